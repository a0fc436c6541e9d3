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

/// What a shell is to load.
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

/// Answers a shell, and says whether it was one that called.
pub fn answer() -> Result<bool> {
    if std::env::var_os(VARIABLE).is_none() {
        return Ok(false);
    }
    let asked = CompleteEnv::with_factory(|| with_names(Cli::command(), "")).var(VARIABLE);
    asked
        .try_complete(std::env::args_os(), Some(&dir()))
        .map_err(|error| Error::refused(error.to_string().trim_end()))
}

/// What `-C` names on the line, which the shell has not expanded yet. The last word is still being
/// typed.
fn dir() -> PathBuf {
    let words: Vec<_> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let named = |(at, word): (usize, &String)| match word.strip_prefix("-C")? {
        "" => words.get(at + 1).filter(|_| at + 2 < words.len()).cloned(),
        joined => Some(joined.to_owned()).filter(|_| at + 1 < words.len()),
    };
    let given = words
        .iter()
        .enumerate()
        .find_map(named)
        .unwrap_or_else(|| ".".into());
    given
        .strip_prefix("~/")
        .zip(std::env::home_dir())
        .map_or_else(|| given.clone().into(), |(rest, home)| home.join(rest))
}

/// `verb` is the command's words after `sluice`.
fn with_names(command: clap::Command, verb: &str) -> clap::Command {
    let named = |arg: clap::Arg| match offer(verb, arg.get_id().as_str())
        .filter(|_| arg.get_action().takes_values())
    {
        Some(offer) => arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
            offer.candidates(typed)
        })),
        None => arg,
    };
    command.mut_args(named).mut_subcommands(|inner| {
        let verb = format!("{verb} {}", inner.get_name());
        with_names(inner, verb.trim_start())
    })
}

#[derive(Clone, Copy)]
enum Offer {
    Names(Kind),
    NamesAndFiles(Kind),
}

fn offer(verb: &str, argument: &str) -> Option<Offer> {
    use Offer::*;
    Some(match (verb, argument) {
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
            .and_then(|caller| api::run(&caller, ListNames { kind }, false, &Silent, |_| Ok(())))
            .unwrap_or_default();
        let candidate = |(name, about): (String, String)| {
            CompletionCandidate::new(text::line(&name))
                .help((!about.is_empty()).then(|| text::cut(&text::line(&about), 60).into()))
        };
        let fitting = known
            .into_iter()
            .filter(|(name, _)| name.starts_with(&*typed.to_string_lossy()));
        let files = matches!(self, Self::NamesAndFiles(_))
            .then(|| PathCompleter::any().current_dir(dir).complete(typed));
        fitting
            .map(candidate)
            .chain(files.unwrap_or_default())
            .collect()
    }
}
