//! Connects an agent to Sluice for one launch, by arguments and variables. None of its settings is edited.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::agent::{Bridge, Manifest};
use crate::model::error::{Context, Error, Result};
use crate::process::{self, env::Env};

pub const HOOK_COMMAND: &str = "__hook";
pub const DRIVE_COMMAND: &str = "__drive";
/// Holds a `Lane` for the bridge.
pub const CONTEXT_VARIABLE: &str = "SLUICE_BRIDGE";

const PI: &str =
    concat!(include_str!("../../assets/bridges/link.js"), include_str!("../../assets/bridges/pi.js"));
const OPENCODE: &str =
    concat!(include_str!("../../assets/bridges/link.js"), include_str!("../../assets/bridges/opencode.js"));
const CLAUDE_HOOKS: [&str; 8] = [
    "PostToolUseFailure",
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Stop",
    "StopFailure",
];
const CODEX_HOOKS: [&str; 7] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Stop",
    "Interrupt",
];
/// A day, in seconds: a request waits as long as its agent does.
const PERMISSION_TIMEOUT: u32 = 86_400;

/// What a bridge is told of its lane.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lane {
    /// The conversation to go back to.
    pub session: Option<String>,
    pub driven: bool,
    pub mcp: Vec<Connector>,
}

/// A command that reaches an MCP server through the supervisor. It holds none of the server's secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Connector {
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
}

#[derive(Default)]
pub struct Wiring {
    /// Goes in front of the agent's whole command.
    pub driver: Vec<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// `folder` takes the files that the agent is to load, and `env` is what it would get without us.
pub fn wire(manifest: &Manifest, lane: &Lane, exe: &str, folder: &Path, env: &Env) -> Result<Wiring> {
    let bridge = manifest.bridge();
    let file = |name: &str, text: &str| {
        process::write_file(&folder.join(name), text).map(|()| folder.join(name).display().to_string())
    };
    let mut wiring = Wiring::default();
    let mut set = |name: &str, value: String| wiring.env.insert(name.into(), value);
    if bridge != Bridge::None {
        set(CONTEXT_VARIABLE, serde_json::to_string(lane).context("cannot describe the lane")?);
        set("SLUICE_PROGRAM", exe.into());
    }
    match bridge {
        Bridge::None | Bridge::Acp => {}
        Bridge::Pi | Bridge::PiRpc => {
            let mut extensions = manifest.extensions.clone().unwrap_or_default();
            if bridge == Bridge::PiRpc {
                wiring.args.extend(["--mode", "rpc", "--no-extensions"].map(String::from));
                extensions.extend(lane.mcp.first().map(|_| "builtin:mcp".into()));
            }
            // Last, so that the gate sees a call as the others have left it.
            extensions.push(file("sluice.js", PI)?);
            wiring.args.extend(extensions.into_iter().flat_map(|extension| ["-e".into(), extension]));
        }
        Bridge::Claude => {
            let hooks: BTreeMap<_, _> = CLAUDE_HOOKS.iter().map(|event| (event, hook(event))).collect();
            wiring
                .args
                .push(format!("--settings={}", file("claude.json", &json!({ "hooks": hooks }).to_string())?));
            let server =
                |mcp: &Connector| (mcp.name.clone(), json!({ "command": mcp.command, "args": mcp.args }));
            let servers: BTreeMap<_, _> = lane.mcp.iter().map(server).collect();
            wiring.args.extend(
                lane.mcp.first().map(|_| format!("--mcp-config={}", json!({ "mcpServers": servers }))),
            );
        }
        Bridge::Codex => {
            let hooks = CODEX_HOOKS.iter().map(|event| (format!("hooks.{event}"), hook(event)));
            let servers = lane.mcp.iter().map(|mcp| {
                (format!("mcp_servers.{}", mcp.name), json!({ "command": mcp.command, "args": mcp.args }))
            });
            for (key, value) in hooks.chain(servers) {
                wiring.args.extend([
                    "-c".into(),
                    format!("{key}={}", toml::Value::try_from(value).context("cannot write a setting")?),
                ]);
            }
        }
        Bridge::Opencode => {
            const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
            set(VARIABLE, opencode_config(env.text(VARIABLE), &file("sluice.js", OPENCODE)?, lane)?);
        }
    }
    if bridge.is_driven() {
        wiring.driver = [exe, DRIVE_COMMAND, if bridge == Bridge::Acp { "acp" } else { "pi-rpc" }]
            .map(String::from)
            .into();
    }
    Ok(wiring)
}

/// The command is the same for every lane, since Codex asks the user to trust each one that it has not seen.
fn hook(event: &str) -> Value {
    // A hook that fails is ignored, unless it exits 2.
    let command = format!(
        "\"$SLUICE_PROGRAM\" {HOOK_COMMAND}{}",
        if event == "PreToolUse" { " || exit 2" } else { "" }
    );
    let mut hook = json!({ "type": "command", "command": command });
    if event == "PermissionRequest" {
        hook["timeout"] = PERMISSION_TIMEOUT.into();
    }
    json!([{ "hooks": [hook] }])
}

fn opencode_config(existing: Option<&str>, plugin: &str, lane: &Lane) -> Result<String> {
    let invalid = || {
        Error::refused("OPENCODE_CONFIG_CONTENT is not a JSON config that Sluice can add to")
            .hint("mend or unset it")
    };
    let mut config: serde_json::Map<_, _> =
        serde_json::from_str(existing.unwrap_or("{}")).map_err(|_| invalid())?;
    let url = plugin.replace('%', "%25").replace('#', "%23").replace('?', "%3F");
    config
        .entry("plugin")
        .or_insert(json!([]))
        .as_array_mut()
        .ok_or_else(invalid)?
        .push(format!("file://{url}").into());
    for mcp in &lane.mcp {
        let command: Vec<_> = [&mcp.command].into_iter().chain(&mcp.args).collect();
        let servers = config.entry("mcp").or_insert(json!({})).as_object_mut().ok_or_else(invalid)?;
        servers.insert(mcp.name.clone(), json!({ "type": "local", "command": command }));
    }
    Ok(Value::Object(config).to_string())
}
