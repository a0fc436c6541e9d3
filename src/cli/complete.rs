//! Completions. The shell asks the program at each Tab, so they know the project's lanes and never
//! go stale.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::engine::ValueCompleter;
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate, PathCompleter, Shell};

use super::{Cli, session};
use crate::api::commands::{ListNames, NameKind as Kind};
use crate::api::{self, Silent};
use crate::model::base::error::{Error, Result};
use crate::model::base::text;

const VARIABLE: &str = "SLUICE_COMPLETE";

/// The script that sets up completions in a shell.
pub fn script(shell: Shell) -> String {
    match shell {
        Shell::Zsh => format!(
            "#compdef sluice\nsource <({VARIABLE}=zsh sluice)\n[[ $funcstack[1] != _sluice ]] \
             || $_comps[sluice] \"$@\"\n"
        ),
        Shell::Fish => format!("{VARIABLE}=fish sluice | source\n"),
        Shell::Elvish => format!("eval (E:{VARIABLE}=elvish sluice | slurp)\n"),
        Shell::PowerShell => format!(
            "$env:{VARIABLE} = 'powershell'; sluice | Out-String | Invoke-Expression; \
             Remove-Item Env:{VARIABLE}\n"
        ),
        _ => format!("eval \"$({VARIABLE}=bash sluice)\"\ncompopt -o default sluice 2>/dev/null\n"),
    }
}

/// Prints completions if a shell has asked for them, and returns whether one had.
pub fn answer() -> Result<bool> {
    if std::env::var_os(VARIABLE).is_none() {
        return Ok(false);
    }
    let asked = CompleteEnv::with_factory(|| with_completers(Cli::command(), "")).var(VARIABLE);
    asked
        .try_complete(std::env::args_os(), Some(&dir()))
        .map_err(|error| Error::refused(error.to_string().trim_end()))
}

/// The directory that `-C` names on the line being completed, or else the current one. The shell
/// has not expanded `~` in it yet.
fn dir() -> PathBuf {
    let mut words: Vec<_> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    // The last word is still being typed.
    words.pop();
    let named = |(at, word): (usize, &String)| match word.strip_prefix("-C")? {
        "" => words.get(at + 1).cloned(),
        joined => Some(joined.to_owned()),
    };
    let Some(given) = words.iter().enumerate().find_map(named) else {
        return ".".into();
    };
    match (given.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(&given),
    }
}

/// Adds a completer to each argument that takes a name. `command_path` is the words after `sluice`
/// that select the command, such as `flow run`.
fn with_completers(command: clap::Command, command_path: &str) -> clap::Command {
    let named = |arg: clap::Arg| match offer(command_path, arg.get_id().as_str())
        .filter(|_| arg.get_action().takes_values())
    {
        Some(offer) => arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
            offer.candidates(typed)
        })),
        None => arg,
    };
    command.mut_args(named).mut_subcommands(|inner| {
        let command_path = format!("{command_path} {}", inner.get_name());
        with_completers(inner, command_path.trim_start())
    })
}

#[derive(Clone, Copy)]
enum Offer {
    Names(Kind),
    NamesAndFiles(Kind),
}

fn offer(command_path: &str, argument: &str) -> Option<Offer> {
    use Offer::*;
    Some(match (command_path, argument) {
        ("restore", "lane") | ("gc", "lanes") => Names(Kind::ClosedLane),
        (_, "pane") | ("attach" | "stop" | "resume" | "wait", "lane") | ("send", "first") => {
            Names(Kind::LaneOrPane)
        }
        (_, "lane" | "lanes" | "on" | "run") => Names(Kind::Lane),
        (_, "agent") => Names(Kind::Agent),
        (_, "role") => Names(Kind::Role),
        (_, "base" | "branch") => Names(Kind::Branch),
        ("flow show", "name") => Names(Kind::Workflow),
        ("compare", "names") | ("timeline", "name") => NamesAndFiles(Kind::Lane),
        ("ritual run", "name") => NamesAndFiles(Kind::Ritual),
        ("flow run" | "flow validate", "file")
        | ("flow export", "what")
        | ("flow revise", "words") => NamesAndFiles(Kind::Workflow),
        _ => return None,
    })
}

impl Offer {
    fn candidates(self, typed: &OsStr) -> Vec<CompletionCandidate> {
        let (Self::Names(kind) | Self::NamesAndFiles(kind)) = self;
        let dir = dir();
        let known = session::caller_in(&dir)
            .and_then(|caller| {
                api::run(
                    &caller,
                    ListNames { kind },
                    Default::default(),
                    &Silent,
                    |_| Ok(()),
                )
            })
            .unwrap_or_default();
        let candidate = |(name, about): (String, String)| {
            CompletionCandidate::new(text::line(&name))
                .help((!about.is_empty()).then(|| text::cut(&text::line(&about), 60).into()))
        };
        let fitting = known
            .into_iter()
            .filter(|(name, _)| name.starts_with(&*typed.to_string_lossy()));
        let mut candidates: Vec<_> = fitting.map(candidate).collect();
        if matches!(self, Self::NamesAndFiles(_)) {
            candidates.extend(PathCompleter::any().current_dir(dir).complete(typed));
        }
        candidates
    }
}
