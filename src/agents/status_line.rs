//! Claude Code tells its cost only to its status line's command. Sluice takes that place, and then
//! runs the command that the user has set.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{options, transcript};
use crate::model::agent::signal::Signal;
use crate::model::agent::tally::{Tally, TallyUpdate};
use crate::model::base::text;
use crate::process::env::Env;

/// The hidden command. Its arguments are Claude Code's `--setting-sources`, and the status line of
/// the agent's own `--settings`, if they have one.
pub const COMMAND: &str = "__status_line";
const ALL_SOURCES: &str = "user,project,local";

fn command_in(settings: &Value) -> Option<&str> {
    settings["statusLine"]["command"].as_str()
}

/// What to add to `settings`, for an agent that is started with `argv`.
pub fn setting(settings: &Value, argv: &[String]) -> Value {
    let sources = options::take_values(&mut argv.to_vec(), &["--setting-sources"]).pop();
    let mut args = vec![COMMAND, sources.as_deref().unwrap_or(ALL_SOURCES)];
    args.extend(command_in(settings));
    let args = shlex::try_join(args.iter().copied()).unwrap_or_else(|_| text::command(&args));
    let command = format!("\"$SLUICE_PROGRAM\" {args}");
    json!({ "statusLine": { "type": "command", "command": command } })
}

/// The command that Claude Code would have run without Sluice. It is looked up each time, so that a
/// change to it takes effect as it does there.
pub fn users_command(status: &Value, sources: &str, env: &Env) -> Option<String> {
    let project = status["workspace"]["project_dir"].as_str().map(Path::new);
    let of_project = |name: &str| project.map(|top| top.join(".claude").join(name));
    let home = || Some(env.path("HOME")?.join(".claude"));
    let of_user = env.path("CLAUDE_CONFIG_DIR").or_else(home);
    let files: [(&str, Option<PathBuf>); 3] = [
        ("local", of_project("settings.local.json")),
        ("project", of_project("settings.json")),
        ("user", of_user.map(|folder| folder.join("settings.json"))),
    ];
    files.into_iter().find_map(|(source, path)| {
        let is_used = sources.split(',').any(|used| used.trim() == source);
        let text = std::fs::read_to_string(path.filter(|path| is_used && path.is_file())?).ok()?;
        let settings = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        command_in(&settings).map(String::from)
    })
}

/// Returns `None` if the status is of a conversation that the agent has left.
pub fn usage(status: &Value, tally: Tally) -> Option<Signal> {
    if status["session_id"] != *tally.session {
        return None;
    }
    let files = transcript::changes(&tally, &tally.transcript, tally.began);
    Some(Signal::Tallied(Box::new(TallyUpdate {
        tally: Tally { files, ..tally },
        start: None,
        cost_usd: status["cost"]["total_cost_usd"].as_f64(),
        context_window: status["context_window"]["context_window_size"].as_u64(),
    })))
}
