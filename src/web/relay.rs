//! Stands in for an MCP server on the standard streams, and carries each message to it over HTTP.

use std::io::{BufRead, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::mcp_client::{Client, is_request};
use crate::model::agent::web::HttpServer;
use crate::model::base::error::{Context, Error, Kind, Result};
use crate::process::env::Env;

/// The hidden command that runs a relay.
pub const COMMAND: &str = "__mcp_over_http";
/// Holds the `HttpServer`, whose URL may have a key in it.
pub const SERVER_VARIABLE: &str = "SLUICE_MCP_SERVER";
const CALL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_OPEN_CALLS: usize = 64;

fn print(message: Value) {
    // If the agent has gone, its end of the input closes too.
    let _ = writeln!(std::io::stdout().lock(), "{message}");
}

fn refuse(request: &Value, error: &Error) {
    let error = json!({ "code": -32603, "message": error.cause });
    print(json!({ "jsonrpc": "2.0", "id": request["id"], "error": error }));
}

/// Fails if the server cannot be connected to. A later failure is only that call's.
pub fn run(env: &Env) -> Result<()> {
    let server: HttpServer = serde_json::from_str(env.text(SERVER_VARIABLE).unwrap_or_default())
        .context("cannot read the server's details")?;
    let client = Arc::new(Client::new(&server, env, CALL_TIMEOUT)?);
    loop {
        let mut line = String::new();
        let mut input = std::io::stdin().lock().take(MAX_LINE_BYTES);
        if input
            .read_line(&mut line)
            .context("cannot read the agent's message")?
            == 0
        {
            return Ok(());
        }
        if line.trim().is_empty() {
            continue;
        }
        let message: Value = serde_json::from_str(&line)
            .context("the agent's message is not JSON, or is over 16 MiB")?;
        if message["method"] == "initialize" {
            (client.send(&message, &mut print)).inspect_err(|error| refuse(&message, error))?;
        } else if message["method"] == "server/discover" {
            // An agent tries the stateless form first, which an older server does not know.
            match (client.send(&message, &mut print)).inspect_err(|error| refuse(&message, error)) {
                Err(error) if error.kind == Kind::Forbidden => return Err(error),
                _ => {}
            }
        } else if !is_request(&message) {
            // Nothing waits for an answer, and the order of these matters.
            let _ = client.send(&message, &mut print);
        } else if Arc::strong_count(&client) > MAX_OPEN_CALLS {
            refuse(&message, &Error::refused("too many calls are open"));
        } else {
            let client = client.clone();
            std::thread::spawn(move || {
                if let Err(error) = client.send(&message, &mut print) {
                    refuse(&message, &error);
                }
            });
        }
    }
}
