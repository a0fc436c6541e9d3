//! A model endpoint on loopback: a proxy that records, and a server that replays.
//!
//! A cassette is JSON lines: a heading, and then one exchange a line. It holds no header of a
//! request.

mod difference;
mod reading;
mod record;
mod replay;
mod scrub;
mod stream;

use std::io::Read;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tiny_http::{Header, Request, Response, Server};

pub use self::reading::sent_requests;
pub use self::record::Recorder;
pub use self::replay::Player;
pub use self::scrub::Scrubber;
use crate::model::base::error::{Error, Result};
use crate::process::interrupt::Interrupt;

const FORMAT: u32 = 1;
const MAX_BODY_BYTES: u64 = 64 << 20;
/// The server's library cannot hang up, but a client that reads this in place of a chunk fails as
/// if it had.
const INVALID_CHUNK: &[u8] = b"broken off\r\n";

#[derive(Serialize, Deserialize)]
struct Heading {
    cassette: u32,
    upstream: String,
}

#[derive(Serialize, Deserialize)]
struct Exchange {
    /// In the order in which the requests came. Lines are in the order in which the replies ended.
    number: usize,
    request: RecordedRequest,
    status: u16,
    content_type: Option<String>,
    reply: Body,
    /// The reply broke off, or the agent hung up.
    cut_short: bool,
    /// It was the endpoint that broke off.
    #[serde(default)]
    broke_off: bool,
}

#[derive(Serialize, Deserialize)]
struct RecordedRequest {
    method: String,
    path: String,
    body: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Body {
    Text(String),
    Base64(String),
}

impl Body {
    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.clone().into_bytes(),
            Self::Base64(text) => STANDARD.decode(text).unwrap_or_default(),
        }
    }
}

pub struct Endpoint(Server);

impl Endpoint {
    pub fn listen(port: u16) -> Result<Self> {
        Server::http(("127.0.0.1", port))
            .map(Self)
            .map_err(|error| {
                Error::refused(format!("cannot listen on port {port}: {error}"))
                    .hint("choose another with --port")
            })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.server_addr())
    }

    /// The next request, or `None` once the server is interrupted.
    fn next(&self, interrupt: &Interrupt) -> Option<Request> {
        while interrupt.raised().is_none() {
            if let Some(request) = self.0.recv_timeout(Duration::from_millis(100)).ok()? {
                return Some(request);
            }
        }
        None
    }
}

fn body_of(request: &mut Request) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    request
        .as_reader()
        .take(MAX_BODY_BYTES + 1)
        .read_to_end(&mut body)
        .map_err(|error| format!("cannot read the request: {error}"))?;
    if body.len() as u64 > MAX_BODY_BYTES {
        Err("the request is over the limit of 64 MiB".into())
    } else {
        Ok(body)
    }
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

/// Answers with an error in the form that the providers' clients display.
fn refuse(request: Request, status: u16, cause: &str) {
    let error = serde_json::json!({
        "type": "error",
        "error": {
            "type": "invalid_request_error",
            "message": format!("sluice cassette: {cause}"),
        },
    });
    let mut response = Response::from_string(error.to_string()).with_status_code(status);
    if let Ok(header) = Header::from_bytes("content-type", "application/json") {
        response.add_header(header);
    }
    let _ = request.respond(response);
}
