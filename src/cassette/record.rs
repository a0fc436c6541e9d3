//! Passes requests on to the endpoint, streams the replies back, and keeps both.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tiny_http::Request;
use ureq::http::{self, Uri};

use super::{
    Body, Endpoint, Exchange, FORMAT, Heading, INVALID_CHUNK, MAX_BODY_BYTES, Scrubber, body_of,
    chunk, refuse,
};
use crate::model::base::error::{Context, Error, Result};
use crate::process::interrupt::Interrupt;

/// These are about one connection, or would have the reply compressed.
const NOT_PASSED: [&str; 8] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "keep-alive",
    "upgrade",
    "expect",
];

pub struct Recorder {
    upstream: String,
    client: ureq::Agent,
    file: Mutex<File>,
}

impl Recorder {
    /// Starts a new cassette. It never overwrites an existing file.
    pub fn create(path: &Path, upstream: &str) -> Result<Self> {
        let is_plain = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.query().is_none()
                && url
                    .authority()
                    .is_some_and(|host| !host.as_str().contains('@'))
        };
        if !upstream.parse().is_ok_and(|url| is_plain(&url)) {
            return Err(Error::refused(
                "--to takes an http or https address, with no credentials and no query",
            )
            .hint("such as https://api.anthropic.com"));
        }
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
            .context(format_args!("cannot create {}", path.display()))
            .map_err(|error| error.hint("name a new file"))?;
        let client = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(30)))
            .build()
            .into();
        let recorder = Self {
            upstream: upstream.trim_end_matches('/').into(),
            client,
            file: file.into(),
        };
        recorder
            .append(&Heading {
                cassette: FORMAT,
                upstream: recorder.upstream.clone(),
            })
            .map(|()| recorder)
    }

    fn append(&self, line: &impl serde::Serialize) -> Result<()> {
        let line = serde_json::to_string(line).context("cannot write the cassette")? + "\n";
        self.file
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write_all(line.as_bytes())
            .context("cannot write the cassette")
    }

    /// Records until it is interrupted. `report` gets the outcome of each request.
    pub fn serve(
        self,
        endpoint: &Endpoint,
        scrubber: Scrubber,
        interrupt: &Interrupt,
        report: impl Fn(Result<String>) + Clone + Send + 'static,
    ) {
        let shared = std::sync::Arc::new((self, scrubber));
        let mut in_flight = Vec::new();
        for (request, number) in std::iter::from_fn(|| endpoint.next(interrupt)).zip(1..) {
            let shared = shared.clone();
            let report = report.clone();
            in_flight.retain(|(_, thread): &(usize, JoinHandle<()>)| !thread.is_finished());
            in_flight.push((
                number,
                std::thread::spawn(move || {
                    let (recorder, scrubber) = &*shared;
                    report(recorder.pass(request, number, scrubber));
                }),
            ));
        }
        // An endpoint that hangs must not keep Ctrl-C from ending the recording.
        let since = Instant::now();
        while since.elapsed() < Duration::from_secs(1)
            && in_flight.iter().any(|(_, thread)| !thread.is_finished())
        {
            std::thread::sleep(Duration::from_millis(10));
        }
        for (number, _) in in_flight.iter().filter(|(_, thread)| !thread.is_finished()) {
            report(Err(Error::inconclusive(format!(
                "request {number} is not recorded: its reply had not ended"
            ))));
        }
    }

    fn pass(&self, mut request: Request, number: usize, scrubber: &Scrubber) -> Result<String> {
        let sent = body_of(&mut request).and_then(|body| {
            let scrubbed = scrubber.scrub(&request, &body);
            let passed = request
                .headers()
                .iter()
                .filter(|header| !NOT_PASSED.iter().any(|name| header.field.equiv(name)));
            let path = Some(request.url())
                .filter(|path| path.starts_with('/'))
                .ok_or("the request is not for a path")?;
            let start = http::Request::builder()
                .method(request.method().as_str())
                .uri(format!("{}{path}", self.upstream))
                .header("accept-encoding", "identity");
            let onward = passed.fold(start, |onward, header| {
                onward.header(header.field.as_str().as_str(), header.value.as_str())
            });
            let response = if body.is_empty() {
                onward.body(()).map(|onward| self.client.run(onward))
            } else {
                onward.body(body).map(|onward| self.client.run(onward))
            };
            match response
                .map_err(|error| error.to_string())
                .and_then(|response| response.map_err(|error| error.to_string()))
            {
                Ok(response) => Ok((scrubbed, response)),
                Err(cause) => Err(scrubbed.clean(&format!("{}: {cause}", self.upstream))),
            }
        });
        let (scrubbed, response) = match sent {
            Ok(sent) => sent,
            Err(cause) => {
                refuse(request, 502, &cause);
                return Err(Error::inconclusive(format!(
                    "request {number} is not recorded: {cause}"
                )));
            }
        };
        let (head, body) = response.into_parts();
        let mut start =
            format!("HTTP/1.1 {}\r\ntransfer-encoding: chunked\r\n", head.status).into_bytes();
        for (name, value) in head
            .headers
            .iter()
            .filter(|(name, _)| !NOT_PASSED.contains(&name.as_str()))
        {
            start.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        }
        // The library's own response would hold a stream back until its buffer is full.
        let mut agent = request.into_writer();
        let mut reader = body.into_reader().take(MAX_BODY_BYTES);
        let mut reply = Vec::new();
        let mut buffer = [0; 8192];
        let mut send = |parts: &[&[u8]]| {
            agent
                .write_all(&parts.concat())
                .and_then(|()| agent.flush())
        };
        let mut is_connected = send(&[&start, b"\r\n"]).is_ok();
        let mut broke_off = false;
        while is_connected && !broke_off {
            match reader.read(&mut buffer) {
                Ok(0) if reader.limit() > 0 => break,
                Ok(0) | Err(_) => broke_off = true,
                Ok(length) => {
                    reply.extend(&buffer[..length]);
                    is_connected = send(&[&chunk(&buffer[..length])]).is_ok();
                }
            }
        }
        let is_whole = is_connected && !broke_off;
        let last = if broke_off {
            INVALID_CHUNK.into()
        } else {
            chunk(&[])
        };
        if head
            .headers
            .get("content-encoding")
            .is_some_and(|encoding| encoding != "identity")
        {
            let _ = send(&[&last]);
            return Err(Error::inconclusive(format!(
                "request {number} is not recorded: its reply is compressed, which could hide a \
                 credential"
            )));
        }
        let lossy = String::from_utf8_lossy(&reply);
        let cleaned = super::stream::edit(&lossy, |text| scrubbed.clean(text));
        let reply = if std::str::from_utf8(&reply).is_ok() || cleaned != lossy {
            Body::Text(cleaned)
        } else {
            Body::Base64(STANDARD.encode(&reply))
        };
        let words = format!(
            "{number}: {} {} {}{}",
            scrubbed.asked.method,
            scrubbed.asked.path,
            head.status.as_u16(),
            if is_whole { "" } else { ", cut short" }
        );
        let content_type = head
            .headers
            .get("content-type")
            .and_then(|kind| kind.to_str().ok())
            .map(String::from);
        let kept = self.append(&Exchange {
            number,
            request: scrubbed.asked,
            status: head.status.as_u16(),
            content_type,
            reply,
            cut_short: !is_whole,
            broke_off,
        });
        let _ = send(&[&last]);
        kept.map(|()| words)
    }
}
