//! Gets a URL, and asks before any step of the way reaches a private address.

use std::io::Read;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use url::Url;

use crate::model::agent::web::is_public;
use crate::model::base::error::{Error, Result};
use crate::model::base::text;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BYTES: u64 = 2 << 20;
const MAX_REDIRECTS: usize = 5;
const MAX_URL_BYTES: usize = 4_096;
/// As many as the HTTP library takes.
const MAX_ADDRESSES: usize = 16;

/// Is given a URL and the private address that it leads to, and fails unless it may be read.
pub type Approve<'a> = &'a mut dyn FnMut(&Url, SocketAddr) -> Result<()>;

pub struct Page {
    /// Where the redirects ended.
    pub url: Url,
    pub media_type: String,
    pub text: String,
    pub is_cut: bool,
}

/// Connects to the addresses that were judged, whatever a second lookup of the name would give.
#[derive(Debug)]
struct Pinned {
    host: String,
    addresses: Vec<SocketAddr>,
}

impl Resolver for Pinned {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let is_the_proxy = config.proxy().is_some_and(|proxy| proxy.uri() == uri);
        if is_the_proxy && uri.host() != Some(&self.host) {
            return DefaultResolver::default().resolve(uri, config, timeout);
        }
        let mut addresses = self.empty();
        for address in self.addresses.iter().take(MAX_ADDRESSES) {
            addresses.push(*address);
        }
        Ok(addresses)
    }
}

/// A proxy that the environment names is not used for this machine or its own network.
pub fn config(timeout: Duration, is_private: bool) -> Config {
    let mut config = ureq::Agent::config_builder()
        .user_agent(concat!("sluice/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_global(Some(timeout));
    if is_private {
        config = config.proxy(None);
    }
    config.build()
}

/// The URL, and the addresses of its host.
pub fn resolve(url: &str) -> Result<(Url, Vec<SocketAddr>)> {
    if url.len() > MAX_URL_BYTES {
        return Err(Error::refused(format!(
            "a URL has at most {MAX_URL_BYTES} bytes"
        )));
    }
    let parsed = Url::parse(url.trim()).map_err(|error| {
        Error::refused(format!("`{}` is not a URL: {error}", text::cut(url, 200)))
    })?;
    if !["http", "https"].contains(&parsed.scheme()) {
        return Err(Error::refused("only http and https URLs can be read"));
    }
    let host = parsed.host_str().unwrap_or_default();
    let addresses = (parsed.socket_addrs(|| None))
        .map_err(|error| Error::inconclusive(format!("cannot find {host}: {error}")))?;
    Ok((parsed, addresses))
}

pub fn get(first: &str, approve: Approve) -> Result<Page> {
    let mut next = first.to_owned();
    let mut approved = Vec::new();
    let mut time_left = TIMEOUT;
    for _ in 0..=MAX_REDIRECTS {
        let (url, addresses) = resolve(&next)?;
        let private = addresses.iter().find(|address| !is_public(address.ip()));
        if let Some(address) = private.filter(|address| !approved.contains(*address)) {
            approve(&url, *address)?;
            approved.push(*address);
        }
        let config = config(time_left, private.is_some());
        let started = Instant::now();
        let pinned = Pinned {
            host: url.host_str().unwrap_or_default().into(),
            addresses,
        };
        let client = ureq::Agent::with_parts(config, DefaultConnector::new(), pinned);
        let failed = |error| Error::inconclusive(format!("cannot read {url}: {error}"));
        let mut response = client.get(url.as_str()).call().map_err(failed)?;
        time_left = time_left.saturating_sub(started.elapsed());
        let status = response.status();
        let location = response.headers().get("location");
        if let Some(location) = location.filter(|_| status.is_redirection()) {
            let target = url.join(&String::from_utf8_lossy(location.as_bytes()));
            next = target.map_or_else(|_| String::new(), String::from);
            continue;
        }
        if !status.is_success() {
            return Err(Error::negative(format!("{url} answered {status}")));
        }
        let body = response.body_mut();
        let media_type = body.mime_type().unwrap_or("text/plain").to_lowercase();
        let label = body.charset().unwrap_or_default().trim_matches('"');
        let encoding = encoding_rs::Encoding::for_label(label.as_bytes());
        if !is_text(&media_type) {
            let kind = text::cut(&media_type, 80);
            return Err(Error::refused(format!(
                "{url} is {kind}, and only text can be read"
            )));
        }
        let mut bytes = Vec::new();
        let read = body.as_reader().take(MAX_BYTES + 1).read_to_end(&mut bytes);
        read.map_err(|error| failed(error.into()))?;
        let (text, ..) = encoding.unwrap_or(encoding_rs::UTF_8).decode(&bytes);
        return Ok(Page {
            is_cut: bytes.len() as u64 > MAX_BYTES,
            text: text.into_owned(),
            media_type,
            url,
        });
    }
    Err(Error::negative(format!(
        "{first} redirects more than {MAX_REDIRECTS} times"
    )))
}

fn is_text(media_type: &str) -> bool {
    let endings = ["json", "xml", "javascript", "yaml", "toml"];
    media_type.starts_with("text/") || endings.iter().any(|end| media_type.ends_with(end))
}
