//! The one way out of a sandbox that may reach only its agent's model.
//!
//! The sandbox's network has only loopback. Its first process opens listeners there and hands them
//! out, and threads outside serve them: an HTTP proxy for the allowed endpoints, and the very port
//! of each endpoint that is on loopback, since clients use no proxy for those.

use std::fs;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use crate::model::base::error::{Context, Error, Result};
use crate::process::env::Env;
use crate::process::logging::OrLog;

const MAX_LISTENERS: usize = 64;
const MAX_CONNECTIONS: usize = 200;
const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_LOG_BYTES: usize = 16 << 10;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Endpoint {
    /// An allowed one may start with `*`.
    host: String,
    port: u16,
}

impl Endpoint {
    /// From a URL, `host:port`, or a host that is reached by HTTPS.
    pub fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.trim().parse().ok()?;
        let usual = if uri.scheme_str() == Some("http") {
            80
        } else {
            443
        };
        let host = uri.host()?.trim_matches(['[', ']']).to_lowercase();
        Some(Self {
            host,
            port: uri.port_u16().unwrap_or(usual),
        })
    }

    fn allows(&self, asked: &Self) -> bool {
        let is_same_host = match self.host.strip_prefix('*') {
            Some(ending) => asked.host.ends_with(ending),
            None => asked.host == self.host,
        };
        is_same_host && asked.port == self.port
    }

    fn on_loopback(&self) -> Option<SocketAddr> {
        let ip = match self.host.as_str() {
            "localhost" | "0.0.0.0" => IpAddr::V4(Ipv4Addr::LOCALHOST),
            host => host.parse().ok().filter(IpAddr::is_loopback)?,
        };
        Some(SocketAddr::new(ip, self.port))
    }

    fn connect(&self) -> io::Result<TcpStream> {
        TcpStream::connect((self.host.as_str(), self.port))
    }
}

/// The operator's own proxy, which the gateway goes through in turn.
#[derive(Clone, Serialize, Deserialize)]
struct Upstream {
    endpoint: Endpoint,
    /// A header line, or nothing.
    authorization: String,
    /// The entries of NO_PROXY.
    direct: Vec<String>,
}

impl Upstream {
    fn of(env: &Env) -> Option<Self> {
        let url = env.text("https_proxy").or(env.text("HTTPS_PROXY"))?;
        let rest = url
            .strip_prefix("http://")
            .or((!url.contains("://")).then_some(url))?;
        let authorization = rest.rsplit_once('@').map(|(login, _)| {
            let login: Vec<u8> = percent_encoding::percent_decode_str(login).collect();
            format!(
                "Proxy-Authorization: Basic {}\r\n",
                BASE64_STANDARD.encode(login)
            )
        });
        let direct = env
            .text("no_proxy")
            .or(env.text("NO_PROXY"))
            .unwrap_or_default()
            .split(',');
        Some(Self {
            endpoint: Endpoint::parse(&format!("http://{rest}"))?,
            authorization: authorization.unwrap_or_default(),
            direct: direct
                .map(|entry| entry.trim().trim_start_matches('.').to_lowercase())
                .collect(),
        })
    }

    fn serves(&self, asked: &Endpoint) -> bool {
        let covers = |entry: &String| {
            entry == "*" || asked.host == *entry || asked.host.ends_with(&format!(".{entry}"))
        };
        asked.on_loopback().is_none() && !self.direct.iter().any(covers)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Gateway {
    endpoints: Vec<Endpoint>,
    upstream: Option<Upstream>,
    /// Gets a line for each endpoint that was refused.
    log: PathBuf,
}

/// What the sandbox's first process needs to open the listeners.
#[derive(Serialize, Deserialize)]
pub(super) struct Handover {
    channel: RawFd,
    addresses: Vec<SocketAddr>,
}

impl Gateway {
    pub fn new(endpoints: Vec<Endpoint>, env: &Env, log: PathBuf) -> Self {
        Self {
            endpoints,
            upstream: Upstream::of(env),
            log,
        }
    }

    /// Serves the sandbox that `command` will make, for as long as this process lives.
    pub(super) fn serve(&self, command: &mut Command) -> io::Result<Handover> {
        let mut addresses = Vec::new();
        let mut targets = Vec::new();
        for endpoint in &self.endpoints {
            if let Some(address) = endpoint.on_loopback()
                && !addresses.contains(&address)
            {
                addresses.push(address);
                targets.push(Some(endpoint.clone()));
            }
        }
        // The proxy's listener comes last.
        targets.push(None);
        let (outer, inner) = UnixStream::pair()?;
        let gateway = Arc::new(self.clone());
        thread::Builder::new().spawn(move || {
            for (listener, target) in receive_listeners(&outer).into_iter().zip(targets) {
                let gateway = Arc::clone(&gateway);
                thread::Builder::new()
                    .spawn(move || gateway.accept(&listener, target))
                    .or_log("start the sandbox's gateway");
            }
        })?;
        let handover = Handover {
            channel: inner.as_raw_fd(),
            addresses,
        };
        // SAFETY: `fcntl` is async-signal-safe.
        unsafe { command.pre_exec(move || Ok(fcntl_setfd(&inner, FdFlags::empty())?)) };
        Ok(handover)
    }

    fn accept(self: Arc<Self>, listener: &TcpListener, target: Option<Endpoint>) {
        for client in listener.incoming() {
            let Ok(client) = client else {
                thread::sleep(Duration::from_millis(100));
                continue;
            };
            if Arc::strong_count(&self) > MAX_CONNECTIONS {
                continue;
            }
            let gateway = Arc::clone(&self);
            let target = target.clone();
            let serve = move || match target {
                Some(endpoint) => splice(&client, &client, &endpoint.connect()?),
                None => gateway.proxy(&client),
            };
            thread::Builder::new()
                .spawn(serve)
                .or_log("serve a connection from the sandbox");
        }
    }

    /// A connection only ever leads to the endpoint that its first request named.
    fn proxy(&self, mut client: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(client);
        let lines = reader
            .by_ref()
            .take(MAX_HEAD_BYTES)
            .lines()
            .map_while(io::Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let words: Vec<_> = head.first().map_or("", String::as_str).split(' ').collect();
        let [method, target, version] = words[..] else {
            return answer(client, "400 Bad request");
        };
        let Some(asked) = Endpoint::parse(target) else {
            return answer(client, "400 Bad request");
        };
        if !self
            .endpoints
            .iter()
            .any(|endpoint| endpoint.allows(&asked))
        {
            self.note_refusal(&asked);
            return answer(
                client,
                &format!(
                    "403 {} is not in this agent's sandbox.endpoints",
                    asked.host
                ),
            );
        }
        let is_tunnel = method == "CONNECT";
        let upstream = self
            .upstream
            .as_ref()
            .filter(|upstream| is_tunnel && upstream.serves(&asked));
        let mut server = match upstream
            .map_or(&asked, |upstream| &upstream.endpoint)
            .connect()
        {
            Ok(server) => server,
            Err(error) => {
                return answer(client, &format!("502 Cannot reach {}: {error}", asked.host));
            }
        };
        if let Some(Upstream { authorization, .. }) = upstream {
            return tunnel_through(authorization, &asked, reader, &server);
        }
        if is_tunnel {
            client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
        } else {
            let uri: Uri = target.parse().map_err(io::Error::other)?;
            let path = uri.path_and_query().map_or("/", |path| path.as_str());
            let mut request = format!("{method} {path} {version}\r\nConnection: close\r\n");
            for line in &head[1..] {
                if !["proxy-", "connection:"]
                    .iter()
                    .any(|name| line.to_lowercase().starts_with(name))
                {
                    request += &format!("{line}\r\n");
                }
            }
            server.write_all(format!("{request}\r\n").as_bytes())?;
        }
        splice(reader, client, &server)
    }

    fn note_refusal(&self, asked: &Endpoint) {
        let line = format!("{}:{}", asked.host, asked.port);
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        if log.len() < MAX_LOG_BYTES && !log.lines().any(|known| known == line) {
            crate::process::write_file(&self.log, format!("{log}{line}\n"))
                .or_log("record an endpoint that the sandbox refused");
        }
    }
}

/// Nothing that the client sends is passed on until the tunnel is open. Otherwise the client could
/// ask the proxy for a different tunnel.
fn tunnel_through(
    authorization: &str,
    asked: &Endpoint,
    reader: BufReader<&TcpStream>,
    mut proxy: &TcpStream,
) -> io::Result<()> {
    let mut client = *reader.get_ref();
    let target = format!("{}:{}", asked.host, asked.port);
    write!(
        proxy,
        "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{authorization}\r\n"
    )?;
    let lines = BufReader::with_capacity(1, proxy)
        .lines()
        .map_while(io::Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let status = head.first().map_or("", String::as_str);
    if status.split(' ').nth(1) != Some("200") {
        return answer(client, &format!("502 Your own proxy said: {status}"));
    }
    client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
    splice(reader, client, proxy)
}

fn answer(mut client: &TcpStream, status: &str) -> io::Result<()> {
    let length = status.len() + 1;
    write!(
        client,
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{status}\n"
    )
}

/// Copies both ways until the server is done. `from_client` may hold bytes that were read already.
fn splice(
    mut from_client: impl Read + Send,
    mut client: &TcpStream,
    mut server: &TcpStream,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, move || {
            let _ = io::copy(&mut from_client, &mut server);
            let _ = server.shutdown(Shutdown::Write);
        })?;
        let _ = io::copy(&mut server, &mut client);
        client.shutdown(Shutdown::Both)
    })
}

fn receive_listeners(channel: &UnixStream) -> Vec<TcpListener> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_LISTENERS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let _ = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(
            channel,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::empty(),
        )
    });
    let mut listeners = Vec::new();
    for message in control.drain() {
        let RecvAncillaryMessage::ScmRights(files) = message else {
            continue;
        };
        for file in files {
            let _ = fcntl_setfd(&file, FdFlags::CLOEXEC);
            listeners.push(TcpListener::from(file));
        }
    }
    listeners
}

impl Handover {
    /// Runs inside. Opens the listeners, hands them out, and points `command` at the proxy.
    pub fn complete(&self, command: &mut Command) -> Result<()> {
        const FAILED: &str = "cannot connect the sandbox to the model";
        // SAFETY: the descriptor was inherited for this one use, and nothing else in the process
        // knows of it.
        let channel = unsafe { OwnedFd::from_raw_fd(self.channel) };
        let mut listeners = Vec::new();
        for address in &self.addresses {
            listeners
                .push(TcpListener::bind(address).context(format_args!("{FAILED} at {address}"))?);
        }
        let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context(FAILED)?;
        let url = format!("http://{}", proxy.local_addr().context(FAILED)?);
        listeners.push(proxy);

        let files: Vec<BorrowedFd> = listeners.iter().map(AsFd::as_fd).collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_LISTENERS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !control.push(SendAncillaryMessage::ScmRights(&files)) {
            return Err(Error::refused(format!(
                "{FAILED}: too many endpoints are on loopback"
            )));
        }
        rustix::net::sendmsg(
            &channel,
            &[IoSlice::new(&[0])],
            &mut control,
            SendFlags::empty(),
        )
        .context(FAILED)?;

        for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
            command.env(name, &url);
        }
        for name in ["NO_PROXY", "no_proxy"] {
            command.env(name, "localhost,127.0.0.1,::1");
        }
        command.env_remove("ALL_PROXY").env_remove("all_proxy");
        Ok(())
    }
}
