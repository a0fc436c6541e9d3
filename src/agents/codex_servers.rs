//! Keeps the user's MCP servers from a Codex that answers one question. It has no option for that,
//! so each server is switched off by its name.

use serde::Deserialize;

use crate::model::base::error::{Context, Result};

/// The servers of plugins are left out, since `once` switches plugins off as a whole.
pub const LIST_ARGS: [&str; 5] = ["mcp", "list", "--json", "-c", "features.plugins=false"];

#[derive(Deserialize)]
struct Server {
    name: String,
}

/// The arguments that switch off each server in what `LIST_ARGS` printed.
pub fn switch_off(listing: &str) -> Result<[String; 2]> {
    let servers: Vec<Server> =
        serde_json::from_str(listing).context("cannot read Codex's list of MCP servers")?;
    let settings: toml::Table = servers
        .into_iter()
        .map(|server| (server.name, toml::toml! { enabled = false }.into()))
        .collect();
    Ok([
        "-c".into(),
        format!("mcp_servers={}", toml::Value::from(settings)),
    ])
}
