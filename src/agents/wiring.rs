//! Connects an agent to Sluice for one launch, by arguments and variables. None of its settings is
//! edited.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{claude_settings, codex_hooks, options, status_line};
use crate::model::agent::control;
use crate::model::agent::manifest::{Bridge, Manifest};
use crate::model::base::error::{Context, Error, Result};
use crate::process;
use crate::process::env::Env;

pub const HOOK_COMMAND: &str = "__hook";
pub const DRIVE_COMMAND: &str = "__drive";
/// Holds a `Lane` for the bridge.
pub const CONTEXT_VARIABLE: &str = "SLUICE_BRIDGE";

const PI: &str = concat!(
    include_str!("../../assets/bridges/link.js"),
    include_str!("../../assets/bridges/pi.js")
);
const OPENCODE: &str = concat!(
    include_str!("../../assets/bridges/link.js"),
    include_str!("../../assets/bridges/opencode.js")
);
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
/// These would outrank the read-only sandbox that Codex's manifest gives it, as `--sandbox` would.
const CODEX_UNBOUNDED: [&str; 4] = [
    "--dangerously-bypass-approvals-and-sandbox",
    "--yolo",
    "--full-auto",
    "--approve-for-me",
];
/// OpenCode's permissions for whatever could change something. The last is for the tools of MCP
/// servers. As patterns they are keys of their own, so they come after the user's rules and replace
/// none.
const OPENCODE_CHANGING: [&str; 4] = ["bash*", "edit*", "task*", "*_*"];
/// A day, in seconds: a request waits as long as its agent does.
const PERMISSION_TIMEOUT: u32 = 86_400;

/// What a bridge is told of its lane.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lane {
    /// The conversation to go back to.
    pub session: Option<String>,
    pub driven: bool,
    pub mcp: Vec<Connector>,
    /// The permissions that OpenCode is denied until the plugin is there to judge each call.
    #[serde(default)]
    pub denied_until_loaded: Vec<String>,
}

/// Where an agent is to run.
pub struct Site<'a> {
    pub exe: &'a str,
    /// The folder for the files that the agent is to load.
    pub folder: &'a Path,
    pub worktree: &'a Path,
    /// What the agent would get without Sluice.
    pub env: &'a Env,
    pub is_read_only: bool,
    pub is_sandboxed: bool,
}

/// A command that reaches an MCP server through the supervisor. It holds none of the server's
/// secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Connector {
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
    /// Sluice asks the operator about its calls where that is needed, so the agent need not.
    #[serde(default)]
    pub asks_by_itself: bool,
}

#[derive(Default)]
pub struct Wiring {
    /// Goes in front of the agent's whole command.
    pub driver: Vec<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// Builds the wiring, and removes from `manifest` the options that the wiring replaces.
pub fn wire(manifest: &mut Manifest, mut lane: Lane, site: &Site) -> Result<Wiring> {
    let Site {
        exe, folder, env, ..
    } = *site;
    let bridge = manifest.bridge();
    if bridge == Bridge::Opencode && site.is_read_only {
        lane.denied_until_loaded = OPENCODE_CHANGING.map(String::from).into();
    }
    let lane = &lane;
    let file = |name: &str, text: &str| {
        process::write_file(&folder.join(name), text)
            .map(|()| folder.join(name).display().to_string())
    };
    let mut wiring = Wiring::default();
    let mut set = |name: &str, value: String| wiring.env.insert(name.into(), value);
    if bridge != Bridge::None {
        set(
            CONTEXT_VARIABLE,
            serde_json::to_string(lane).context("cannot describe the lane")?,
        );
        set("SLUICE_PROGRAM", exe.into());
    }
    match bridge {
        Bridge::None | Bridge::Acp => {}
        Bridge::Pi | Bridge::PiRpc => {
            let mut extensions = manifest.extensions.clone().unwrap_or_default();
            if bridge == Bridge::PiRpc {
                wiring
                    .args
                    .extend(["--mode", "rpc", "--no-extensions"].map(String::from));
                if !lane.mcp.is_empty() {
                    extensions.push("builtin:mcp".into());
                }
            }
            // Last, so that the gate sees a call as the others have left it.
            extensions.push(file("sluice.js", PI)?);
            wiring.args.extend(
                extensions
                    .into_iter()
                    .flat_map(|extension| ["-e".into(), extension]),
            );
        }
        Bridge::Claude => {
            let settings = settings_for_claude(manifest, lane, site)?;
            wiring.args.push(format!(
                "--settings={}",
                file("claude.json", &settings.to_string())?
            ));
            let server = |mcp: &Connector| {
                (
                    mcp.name.clone(),
                    json!({ "command": mcp.command, "args": mcp.args }),
                )
            };
            let servers: BTreeMap<_, _> = lane.mcp.iter().map(server).collect();
            if !servers.is_empty() {
                let config = json!({ "mcpServers": servers });
                wiring.args.push(format!("--mcp-config={config}"));
            }
        }
        Bridge::Codex => {
            if site.is_read_only
                && let Some(argv) = &mut manifest.argv
            {
                options::remove_flags(argv, &CODEX_UNBOUNDED);
                options::take_values(argv, &["--sandbox", "-s"]);
            }
            let hooks = CODEX_HOOKS
                .iter()
                .map(|event| (format!("hooks.{event}"), hooks_for(event)));
            let own_hooks = CODEX_HOOKS.iter().map(|event| (*event, hook(event)));
            let trusted = ("hooks.state".into(), codex_hooks::trusted_state(own_hooks));
            let servers = lane.mcp.iter().map(|mcp| {
                (
                    format!("mcp_servers.{}", mcp.name),
                    // A call may wait for a long check or for the operator.
                    json!({ "command": mcp.command, "args": mcp.args,
                        "tool_timeout_sec": PERMISSION_TIMEOUT }),
                )
            });
            // Near a usage limit Codex offers a cheaper model in a menu. It reports no state for
            // its menus, so the Enter after a message would accept the offer.
            let no_offer = ("notice.hide_rate_limit_model_nudge".into(), json!(true));
            for (key, value) in hooks.chain(servers).chain([trusted, no_offer]) {
                wiring.args.extend([
                    "-c".into(),
                    format!(
                        "{key}={}",
                        toml::Value::try_from(value).context("cannot write a setting")?
                    ),
                ]);
            }
        }
        Bridge::Opencode => {
            const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
            set(
                VARIABLE,
                opencode_config(env.text(VARIABLE), &file("sluice.js", OPENCODE)?, lane)?,
            );
        }
    }
    if bridge.is_driven() {
        let protocol = if bridge == Bridge::Acp {
            "acp"
        } else {
            "pi-rpc"
        };
        wiring.driver = [exe, DRIVE_COMMAND, protocol].map(String::from).into();
    }
    Ok(wiring)
}

fn settings_for_claude(manifest: &mut Manifest, lane: &Lane, site: &Site) -> Result<Value> {
    let mut lists = vec![
        &mut manifest.argv,
        &mut manifest.start,
        &mut manifest.resume,
    ];
    if site.is_read_only {
        lists.push(&mut manifest.read_only);
    }
    let mut given = Vec::new();
    for args in lists.into_iter().flatten() {
        given.extend(options::take_values(args, &["--settings"]).pop());
    }
    given.dedup();
    let mut settings = json!({});
    for own in given {
        claude_settings::merge(&mut settings, claude_settings::read(&own, site)?);
    }
    let hooks: BTreeMap<_, _> = CLAUDE_HOOKS
        .iter()
        .map(|event| (event, hooks_for(event)))
        .collect();
    claude_settings::merge(&mut settings, json!({ "hooks": hooks }));
    let status_line = status_line::setting(&settings, manifest.argv.as_deref().unwrap_or_default());
    claude_settings::merge(&mut settings, status_line);
    // In auto mode Claude Code would judge these before Sluice's hook hears of them.
    let own = lane.mcp.iter().filter(|mcp| mcp.asks_by_itself);
    let allowed = Vec::from_iter(own.map(|mcp| format!("mcp__{}", mcp.name)));
    claude_settings::merge(
        &mut settings,
        json!({ "permissions": { "allow": allowed } }),
    );
    if site.is_read_only {
        let servers = lane
            .mcp
            .iter()
            .map(|mcp| mcp.name.as_str())
            .filter(|name| *name != control::SERVER);
        claude_settings::merge(&mut settings, claude_settings::read_only(servers));
    }
    Ok(settings)
}

fn hooks_for(event: &str) -> Value {
    json!([{ "hooks": [hook(event)] }])
}

fn hook(event: &str) -> Value {
    // A hook that fails is ignored, unless it exits 2.
    let on_failure = if event == "PreToolUse" {
        " || exit 2"
    } else {
        ""
    };
    let command = format!("\"$SLUICE_PROGRAM\" {HOOK_COMMAND}{on_failure}");
    let mut hook = json!({ "type": "command", "command": command });
    if event == "PermissionRequest" {
        hook["timeout"] = PERMISSION_TIMEOUT.into();
    }
    hook
}

fn opencode_config(existing: Option<&str>, plugin: &str, lane: &Lane) -> Result<String> {
    let invalid = || {
        Error::refused("OPENCODE_CONFIG_CONTENT is not a JSON config that Sluice can add to")
            .hint("fix or unset it")
    };
    let mut config: serde_json::Map<_, _> =
        serde_json::from_str(existing.unwrap_or("{}")).map_err(|_| invalid())?;
    let url = plugin
        .replace('%', "%25")
        .replace('#', "%23")
        .replace('?', "%3F");
    config
        .entry("plugin")
        .or_insert(json!([]))
        .as_array_mut()
        .ok_or_else(invalid)?
        .push(format!("file://{url}").into());
    for mcp in &lane.mcp {
        let command: Vec<_> = [&mcp.command].into_iter().chain(&mcp.args).collect();
        let servers = config
            .entry("mcp")
            .or_insert(json!({}))
            .as_object_mut()
            .ok_or_else(invalid)?;
        servers.insert(
            mcp.name.clone(),
            json!({ "type": "local", "command": command }),
        );
    }
    let mut config = Value::Object(config);
    if !lane.denied_until_loaded.is_empty() {
        // The rules of OpenCode's own agents come after the general ones.
        for path in [
            &["permission"][..],
            &["agent", "build", "permission"],
            &["agent", "plan", "permission"],
        ] {
            let mut rules = &mut config;
            for key in path {
                rules = rules
                    .as_object_mut()
                    .ok_or_else(invalid)?
                    .entry(*key)
                    .or_insert(json!({}));
            }
            if rules.is_string() {
                *rules = json!({ "*": rules.take() });
            }
            let denials = lane
                .denied_until_loaded
                .iter()
                .map(|name| (name.clone(), json!("deny")));
            rules.as_object_mut().ok_or_else(invalid)?.extend(denials);
        }
    }
    Ok(config.to_string())
}
