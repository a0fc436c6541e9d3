//! The one settings file that Claude Code gets. It uses only its last `--settings`, so the user's
//! go into Sluice's.

use std::fs::File;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::wiring::Site;
use crate::model::base::error::{Context, Error, Result};
use crate::process;

const FILE_TOOLS: [&str; 7] = [
    "Read",
    "Edit",
    "Write",
    "MultiEdit",
    "NotebookEdit",
    "Glob",
    "Grep",
];
/// Denied by name too, since the user's own `--tools` adds to the manifest's.
const CHANGING_TOOLS: [&str; 5] = ["Edit", "Write", "NotebookEdit", "Monitor", "PowerShell"];

/// What a read-only lane adds. With Sluice's hook, a command that only reads is allowed. Without
/// it, none runs unasked, since a rule that asks outranks the user's rules that allow.
pub fn read_only<'a>(servers: impl Iterator<Item = &'a str>) -> Value {
    let servers = servers.map(|name| format!("mcp__{name}"));
    let denied: Vec<String> = CHANGING_TOOLS
        .into_iter()
        .map(String::from)
        .chain(servers)
        .collect();
    json!({
        "permissions": { "deny": denied, "ask": ["Bash"] },
        "sandbox": { "autoAllowBashIfSandboxed": false },
    })
}

/// The value of a `--settings`: JSON, or the path of a file.
pub fn read(given: &str, site: &Site) -> Result<Value> {
    let mut folder = site.worktree.to_owned();
    let parsed: serde_json::Result<Map<String, Value>> = if given.trim_start().starts_with('{') {
        serde_json::from_str(given)
    } else {
        let path = site.worktree.join(given);
        // A sandboxed agent could have made it a link to a file that it may not see.
        let file = if site.is_sandboxed && path.starts_with(site.worktree) {
            process::open_beneath(site.worktree, &path)
        } else {
            File::open(&path)
        };
        let text = file.and_then(std::io::read_to_string);
        let text = text
            .context(format_args!(
                "cannot read {}, the agent's --settings",
                path.display()
            ))
            .map_err(|error| {
                error.hint(
                    "a relative path starts at the lane's worktree; give the whole path in `argv`",
                )
            })?;
        folder = path.canonicalize().unwrap_or(path);
        folder.pop();
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
    };
    let mut settings = Value::Object(parsed.map_err(|error| {
        Error::refused(format!(
            "the agent's --settings are not a JSON object: {error}"
        ))
        .hint("fix them, since the agent is not started without its rules")
    })?);
    anchor_rules(&mut settings, &folder);
    Ok(settings)
}

/// In a rule such as `Read(/secrets/**)` the path starts at the folder of the file that has the
/// rule.
fn anchor_rules(settings: &mut Value, folder: &Path) {
    let Some(permissions) = settings
        .get_mut("permissions")
        .and_then(Value::as_object_mut)
    else {
        return;
    };
    for rule in permissions
        .values_mut()
        .filter_map(Value::as_array_mut)
        .flatten()
    {
        if let Some((tool, path)) = rule.as_str().and_then(|rule| rule.split_once("(/"))
            && FILE_TOOLS.contains(&tool)
            && !path.starts_with('/')
        {
            let folder = folder.to_string_lossy();
            let folder = folder
                .trim_end_matches('/')
                .replace('[', r"\[")
                .replace('*', r"\*");
            *rule = format!("{tool}(/{folder}/{path}").into();
        }
    }
}

/// Joins objects and lists, as Claude Code does with the settings of several files.
pub fn merge(settings: &mut Value, more: Value) {
    match (settings, more) {
        (Value::Object(settings), Value::Object(more)) => {
            for (key, value) in more {
                merge(settings.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (value, other) => *value = other,
    }
}
