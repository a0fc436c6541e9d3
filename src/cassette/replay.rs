//! Serves a cassette's replies in their order. Nothing here can reach a live endpoint.

use std::io::Write;
use std::path::Path;

use serde::Serialize;
use serde_json::json;
use tiny_http::{Header, Request, Response};

use super::reading::read_exchanges;
use super::{
    Body, Endpoint, Exchange, INVALID_CHUNK, RecordedRequest, Scrubber, body_of, chunk, difference,
    refuse,
};
use crate::model::base::error::{Error, Result};
use crate::process::interrupt::Interrupt;

/// Providers' clients put a session's or a device's id in these.
const VOLATILE: [&str; 4] = [
    "/metadata",
    "/client_metadata",
    "/prompt_cache_key",
    "/user",
];

#[derive(Serialize)]
pub struct Player {
    #[serde(skip)]
    exchanges: Vec<Exchange>,
    #[serde(skip)]
    ignored: Vec<String>,
    pub recorded: usize,
    pub served: usize,
    pub misses: Vec<String>,
}

impl Player {
    /// `ignored` are JSON pointers into a request's body.
    pub fn load(path: &Path, ignored: &[String]) -> Result<Self> {
        let exchanges = read_exchanges(path)?;
        let ignored = VOLATILE
            .into_iter()
            .chain(ignored.iter().map(String::as_str))
            .map(|pointer| format!("/body{pointer}"))
            .collect();
        Ok(Self {
            recorded: exchanges.len(),
            exchanges,
            ignored,
            served: 0,
            misses: Vec::new(),
        })
    }

    /// Replays until it is interrupted. A request that does not match leaves the position
    /// unchanged.
    pub fn serve(
        &mut self,
        endpoint: &Endpoint,
        scrubber: &Scrubber,
        interrupt: &Interrupt,
        report: impl Fn(Result<String>),
    ) {
        while let Some(mut request) = endpoint.next(interrupt) {
            match self.reply(&mut request, scrubber) {
                Ok(reply) => {
                    let flaw = if self.exchanges[self.served].cut_short {
                        ", which was cut short when it was recorded"
                    } else {
                        ""
                    };
                    self.served += 1;
                    report(Ok(format!(
                        "served {} of {}{flaw}",
                        self.served, self.recorded
                    )));
                    let _ = respond(request, &self.exchanges[self.served - 1], &reply);
                }
                Err(cause) => {
                    let miss = format!("request {} {cause}", self.served + 1);
                    report(Err(Error::negative(&miss)));
                    refuse(request, 400, &miss);
                    self.misses.push(miss);
                }
            }
        }
    }

    fn reply(&self, request: &mut Request, scrubber: &Scrubber) -> Result<Vec<u8>, String> {
        let body = body_of(request)?;
        let scrubbed = scrubber.scrub(request, &body);
        let exchange = self
            .exchanges
            .get(self.served)
            .ok_or("is past the end of the cassette")?;
        let whole = |asked: &RecordedRequest| {
            let address = format!("{} {}", asked.method, asked.path);
            json!({ "address": address, "body": asked.body })
        };
        if let Some(found) = difference::first(
            &whole(&exchange.request),
            &whole(&scrubbed.asked),
            &self.ignored,
        ) {
            return Err(format!("differs {found}"));
        }
        Ok(if let Body::Text(text) = &exchange.reply {
            scrubbed.fill(text).into_bytes()
        } else {
            exchange.reply.bytes()
        })
    }
}

fn respond(request: Request, exchange: &Exchange, reply: &[u8]) -> std::io::Result<()> {
    let kind = exchange
        .content_type
        .as_ref()
        .and_then(|kind| Header::from_bytes("content-type", kind.as_bytes()).ok());
    if exchange.broke_off {
        let kind: String = kind.iter().map(|header| format!("{header}\r\n")).collect();
        let start = format!(
            "HTTP/1.1 {} \r\n{kind}transfer-encoding: chunked\r\n\r\n",
            exchange.status
        );
        let mut agent = request.into_writer();
        let sent = if reply.is_empty() {
            Vec::new()
        } else {
            chunk(reply)
        };
        return agent
            .write_all(&[start.as_bytes(), &sent, INVALID_CHUNK].concat())
            .and_then(|()| agent.flush());
    }
    let mut response = Response::from_data(reply).with_status_code(exchange.status);
    if let Some(header) = kind {
        response.add_header(header);
    }
    request.respond(response)
}
