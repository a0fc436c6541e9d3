//! MCP's streamable HTTP transport. It follows no redirect, so a token goes to one server only.

use std::io::{BufRead, BufReader, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use ureq::Body;
use ureq::http::{Response, StatusCode};
use url::Url;

use super::fetch;
use crate::model::agent::web::{HttpServer, names_a_private_host};
use crate::model::base::error::{Context, Error, Kind, Result};
use crate::model::base::text;
use crate::process::env::Env;

const MAX_REPLY_BYTES: u64 = 16 << 20;
const STATELESS_VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const PROTOCOL_VERSION: &str = "2025-06-18";

pub struct Client {
    url: String,
    token: Option<String>,
    http: ureq::Agent,
    session: Mutex<Session>,
}

#[derive(Clone, Default)]
struct Session {
    id: Option<String>,
    version: Option<String>,
    /// The request that began it, with which a new one can be begun.
    greeting: Option<Value>,
}

/// The token that the server is to get, if it takes one.
pub fn token(server: &HttpServer, env: &Env) -> Result<Option<String>> {
    let Some(variable) = &server.token_variable else {
        return Ok(None);
    };
    match env.text(variable).map(str::trim) {
        None | Some("") => Err(Error::refused(format!("{variable} is not set"))),
        Some(token) if !token.chars().all(|c| c.is_ascii_graphic()) => Err(Error::refused(
            format!("{variable} must hold only the token, with no spaces or line breaks"),
        )),
        Some(token) => Ok(Some(token.into())),
    }
}

impl Client {
    pub fn new(server: &HttpServer, env: &Env, timeout: Duration) -> Result<Self> {
        let is_private = Url::parse(&server.url).is_ok_and(|url| names_a_private_host(&url));
        Ok(Self {
            url: server.url.clone(),
            token: token(server, env)?,
            http: fetch::config(timeout, is_private).into(),
            session: Mutex::default(),
        })
    }

    fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn initialize(&self) -> Result<()> {
        let client = json!({ "name": "sluice", "version": env!("CARGO_PKG_VERSION") });
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "capabilities": {},
            "clientInfo": client,
        });
        self.request("initialize", params)?;
        self.confirm_start()
    }

    fn confirm_start(&self) -> Result<()> {
        let notice = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        self.read(self.post(&notice)?, &notice, &mut drop)
    }

    /// The result of one request.
    pub fn request(&self, method: &str, params: Value) -> Result<Value> {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let mut reply = Value::Null;
        self.send(&request, &mut |message| reply = message)?;
        match reply["error"]["message"].as_str() {
            Some(cause) => Err(Error::negative(format!(
                "the server refused {method}: {}",
                text::cut(&text::line(cause), 400)
            ))),
            None => Ok(reply["result"].take()),
        }
    }

    /// Hands over each message that the server answers with. The last is the reply to a request.
    pub fn send(&self, message: &Value, take: &mut dyn FnMut(Value)) -> Result<()> {
        if message["method"] == "initialize" {
            *self.session() = Session {
                greeting: Some(message.clone()),
                ..Session::default()
            };
        }
        let mut response = self.post(message)?;
        let Session { id, greeting, .. } = self.session().clone();
        // The server has forgotten the session, as after a restart, and has not run the request.
        if response.status() == StatusCode::NOT_FOUND
            && let Some(greeting) = greeting.filter(|_| id.is_some())
        {
            self.session().id = None;
            self.read(self.post(&greeting)?, &greeting, &mut drop)?;
            self.confirm_start()?;
            response = self.post(message)?;
        }
        self.read(response, message, take)
    }

    fn headers(&self) -> Vec<(&'static str, String)> {
        let Session { id, version, .. } = self.session().clone();
        let authorization = self.token.as_ref().map(|token| format!("Bearer {token}"));
        let headers = [
            ("authorization", authorization),
            ("mcp-session-id", id),
            ("mcp-protocol-version", version),
        ];
        let present = headers
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        present.collect()
    }

    fn post(&self, message: &Value) -> Result<Response<Body>> {
        let mut request = (self.http.post(&self.url).content_type("application/json"))
            .header("accept", "application/json, text/event-stream");
        for (name, value) in self.headers() {
            request = request.header(name, value);
        }
        // A message of the protocol's stateless form repeats these in headers.
        let params = &message["params"];
        if let Some(version) = params["_meta"][STATELESS_VERSION_KEY].as_str() {
            let name = params["name"].as_str().or(params["uri"].as_str());
            for (header, value) in [
                ("mcp-protocol-version", Some(version)),
                ("mcp-method", message["method"].as_str()),
                ("mcp-name", name),
            ] {
                if let Some(value) = value {
                    request = request.header(header, value);
                }
            }
        }
        (request.send(message.to_string()))
            .map_err(|error| Error::inconclusive(format!("cannot reach the server: {error}")))
    }

    fn read(
        &self,
        response: Response<Body>,
        sent: &Value,
        take: &mut dyn FnMut(Value),
    ) -> Result<()> {
        let status = response.status();
        if !status.is_success() {
            let mut error = Error::inconclusive(format!("the server answered {status}"));
            if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) {
                error.kind = Kind::Forbidden;
            }
            return Err(error);
        }
        if let Some(id) = response.headers().get("mcp-session-id") {
            self.session().id = id.to_str().ok().map(String::from);
        }
        if !is_request(sent) {
            return Ok(());
        }
        let body = response.into_body();
        let is_a_stream = body.mime_type() == Some("text/event-stream");
        let mut body = BufReader::new(body.into_reader().take(MAX_REPLY_BYTES));
        loop {
            let data = if is_a_stream {
                next_event(&mut body)?
            } else {
                std::io::read_to_string(&mut body).context("the server's reply broke off")?
            };
            let message: Value = serde_json::from_str(&data).map_err(|_| {
                Error::inconclusive("the server's reply is not MCP, or is over 16 MiB")
            })?;
            let is_the_reply = message["id"] == sent["id"] && message["method"].is_null();
            if is_the_reply && sent["method"] == "initialize" {
                let version = message["result"]["protocolVersion"].as_str();
                self.session().version = version.map(String::from);
            }
            take(message);
            if is_the_reply {
                return Ok(());
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if self.session().id.is_none() {
            return;
        }
        let farewell = self.http.delete(&self.url).config();
        let mut request = farewell
            .timeout_global(Some(Duration::from_secs(2)))
            .build();
        for (name, value) in self.headers() {
            request = request.header(name, value);
        }
        // The server ends the session itself in time.
        let _ = request.call();
    }
}

pub fn is_request(message: &Value) -> bool {
    !message["id"].is_null() && !message["method"].is_null()
}

/// The data of the next server-sent event that has any.
fn next_event(stream: &mut impl BufRead) -> Result<String> {
    let mut data = String::new();
    for line in stream.lines() {
        let line = line.context("the server's reply broke off")?;
        if let Some(more) = line.strip_prefix("data:") {
            data += more;
            data.push('\n');
        } else if line.is_empty() && !data.trim().is_empty() {
            break;
        }
    }
    Ok(data)
}
