//! Standing permissions, and what counts as the same kind of call.

use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::approval::{Act, Call, Scope};
use super::searches;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, RuleId};
use crate::model::base::text;

/// Commands that change nothing, given arguments that `plain_words` accepts.
const READ_ONLY_COMMANDS: &str = "ls,cat,head,tail,wc,grep,pwd,nl,cut,\
    git status,git diff,git log,git show,git blame,git ls-files,git rev-parse,git merge-base,\
    sluice brief,sluice diff,sluice show";
/// Commands that do the same kind of thing whatever their arguments. `*` stands for any one word,
/// such as a script's name.
const BUILD_COMMANDS: &str = "git add,git commit,\
    cargo build,cargo check,cargo test,cargo clippy,cargo fmt,cargo doc,go build,go test,go vet,\
    npm test,npm run *,pnpm test,pnpm run *,yarn test,yarn run *,bun test,\
    pytest,python -m pytest,python3 -m pytest,uv run pytest,tsc";
/// Words of the shell itself, which change the meaning of the commands around them.
const SHELL_WORDS: &str = "cd,pushd,popd,export,unset,set,shopt,alias,hash,source,.,eval,exec,\
    command,builtin,declare,typeset,local,readonly,read,trap,time,coproc,function,\
    if,then,elif,else,fi,for,while,until,do,done,case,esac,select";
/// Options with which those commands write where they are told to, or run some other program.
const UNSAFE_OPTIONS: [&str; 9] = [
    "--output",
    "--config",
    "--ext-diff",
    "--script-shell",
    "--node-options",
    "-exec",
    "-toolexec",
    "-vettool",
    "--exec",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub id: RuleId,
    /// Absent for a rule of the whole project.
    pub lane: Option<LaneId>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// One simple command that starts with these words, and names no path outside the worktree.
    Prefix(Vec<String>),
    /// This command, to the letter.
    Command(String),
    Read(PathBuf),
    Write(PathBuf),
    /// A tool's writes, wherever in its own worktree they are.
    Edits(String),
    Tool(String),
}

/// A rule that the operator makes along with a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewRule {
    pub scope: Scope,
    pub kind: Kind,
}

/// The rules that would together allow the call: one for each part of a compound command.
pub fn kinds_for(call: &Call) -> Vec<Kind> {
    let mut kinds = Vec::new();
    for kind in parts_of(call).iter().filter_map(Kind::of) {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    kinds
}

/// Whether one rule covers the whole call, or each of its parts has a rule.
pub fn allows(kinds: &[&Kind], call: &Call) -> bool {
    let is_covered = |call: &Call| kinds.iter().any(|kind| kind.covers(call));
    is_covered(call) || parts_of(call).iter().all(is_covered)
}

/// The rules for a shell command as a line that the operator can edit, such as
/// `cargo test * && make lint`. Other rules have no such form.
pub fn as_patterns(kinds: &[Kind]) -> Option<String> {
    let mut patterns = Vec::new();
    for kind in kinds {
        patterns.push(match kind {
            Kind::Prefix(words) => format!("{} *", text::command(words)),
            Kind::Command(command) if plain_words(command).is_some() => command.clone(),
            _ => return None,
        });
    }
    Some(patterns.join(" && "))
}

/// Reads an edited line of patterns. The rules must allow the call that they are made for.
pub fn from_patterns(patterns: &str, call: &Call) -> Result<Vec<Kind>> {
    let mut kinds = Vec::new();
    for (_, pattern) in split(patterns) {
        let start = pattern.strip_suffix(" *");
        let words = plain_words(start.unwrap_or(pattern)).filter(|words| !words.is_empty());
        let Some(words) = words else {
            return Err(Error::refused(format!(
                "`{pattern}` cannot be a rule. Write a plain command, with * at its end for any \
                 further arguments."
            )));
        };
        kinds.push(match start {
            Some(_) => Kind::Prefix(words),
            None => Kind::Command(pattern.into()),
        });
    }
    if !allows(&Vec::from_iter(&kinds), call) {
        return Err(Error::refused("That rule would not allow this command."));
    }
    Ok(kinds)
}

/// A call for each simple command of a compound one. A command stays whole if any of its parts
/// could change what another does.
fn parts_of(call: &Call) -> Vec<Call> {
    let Act::Shell(command) = &call.act else {
        return vec![call.clone()];
    };
    let parts = split(command);
    let stands_alone = |(operator, part): &(&str, &str)| {
        let Some(words) = plain_words(part) else {
            return false;
        };
        let changes_the_shell = |first: &String| {
            first.contains('=') || SHELL_WORDS.split(',').any(|word| word == first)
        };
        // What reads a pipe could run it, as `sh` would.
        words.first().is_some_and(|first| !changes_the_shell(first))
            && (*operator != "|" || prefix(&words, READ_ONLY_COMMANDS).is_some())
    };
    if parts.len() == 1 || !call.links_out.is_empty() || !parts.iter().all(stands_alone) {
        return vec![call.clone()];
    }
    let as_call = |(_, part): (&str, &str)| Call {
        act: Act::Shell(part.into()),
        ..call.clone()
    };
    parts.into_iter().map(as_call).collect()
}

/// Cuts a command at each `&&`, `||`, `;` and `|` outside quotes. Each part comes with the
/// operator before it.
fn split(command: &str) -> Vec<(&str, &str)> {
    let mut parts = Vec::new();
    let mut operator = "";
    let mut start = 0;
    let mut quote = None;
    for (at, c) in command.char_indices() {
        match quote {
            _ if at < start => {}
            Some(open) if c == open => quote = None,
            Some(_) => {}
            None if c == '\'' || c == '"' => quote = Some(c),
            None => {
                let mut operators = ["&&", "||", ";", "|"].into_iter();
                if let Some(next) = operators.find(|next| command[at..].starts_with(next)) {
                    parts.push((operator, command[start..at].trim()));
                    operator = next;
                    start = at + next.len();
                }
            }
        }
    }
    parts.push((operator, command[start..].trim()));
    parts
}

impl Kind {
    fn of(call: &Call) -> Option<Self> {
        Some(match &call.act {
            // The rule names where the links lead, so it no longer holds once one leads somewhere
            // else.
            Act::Shell(command) if !call.links_out.is_empty() => {
                let places: Vec<_> = call
                    .links_out
                    .iter()
                    .map(|path| path.display().to_string())
                    .collect();
                Self::Command(format!("{command} # a link leads to {}", places.join(", ")))
            }
            Act::Shell(command) => {
                let prefix = |words: Vec<String>| {
                    prefix(&words, READ_ONLY_COMMANDS).or_else(|| prefix(&words, BUILD_COMMANDS))
                };
                plain_words(command)
                    .filter(|words| !follows_every_link(words))
                    .and_then(prefix)
                    .map_or_else(|| Self::Command(command.clone()), Self::Prefix)
            }
            Act::Read(target) | Act::Write(target) if target.path.as_os_str().is_empty() => {
                return None;
            }
            Act::Read(target) => Self::Read(target.path.clone()),
            Act::Write(target) if target.in_worktree => Self::Edits(call.tool.clone()),
            Act::Write(target) => Self::Write(target.path.clone()),
            Act::Inert | Act::Question | Act::Other => Self::Tool(call.tool.clone()),
        })
    }

    fn covers(&self, call: &Call) -> bool {
        match (self, &call.act) {
            (Self::Prefix(start), Act::Shell(command)) if call.links_out.is_empty() => {
                plain_words(command)
                    .is_some_and(|words| words.starts_with(start) && !follows_every_link(&words))
            }
            (Self::Command(exact), Act::Shell(command)) if call.links_out.is_empty() => {
                exact == command
            }
            _ => Self::of(call).as_ref() == Some(self),
        }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prefix(words) => write!(f, "`{} …`", words.join(" ")),
            Self::Command(command) => write!(f, "exactly `{command}`"),
            Self::Read(path) => write!(f, "reading {}", path.display()),
            Self::Write(path) => write!(f, "writing {}", path.display()),
            Self::Edits(tool) => write!(f, "{tool} inside the worktree"),
            Self::Tool(tool) => write!(f, "any call of {tool}"),
        }
    }
}

/// Whether every part of the command changes nothing.
pub fn only_reads(command: &str) -> bool {
    split(command).into_iter().all(|(_, part)| {
        plain_words(part.trim_end_matches(" 2>/dev/null")).is_some_and(|words| {
            words == ["sluice", "check"]
                || prefix(&words, READ_ONLY_COMMANDS).is_some()
                || searches::only_reads(&words)
        })
    })
}

/// Whether the command walks folders and follows the links that it finds there, which its words do
/// not name.
fn follows_every_link(words: &[String]) -> bool {
    let letters: &[char] = match words.first().map(String::as_str) {
        Some("grep") => &['R', 'S'],
        Some("ls") => &['L'],
        _ => return false,
    };
    words.iter().any(|word| match word.strip_prefix("--") {
        Some(name) => name.starts_with("der"),
        None => word.starts_with('-') && word.contains(letters),
    })
}

fn prefix(words: &[String], table: &str) -> Option<Vec<String>> {
    table.split(',').find_map(|pattern| {
        let start = words.get(..pattern.split(' ').count())?;
        let fits = |(wanted, word): (&str, &String)| {
            wanted == word || (wanted == "*" && !word.starts_with('-'))
        };
        pattern
            .split(' ')
            .zip(start)
            .all(fits)
            .then(|| start.to_vec())
    })
}

/// The words of a command in which a shell would expand nothing and start nothing else.
fn plain_words(command: &str) -> Option<Vec<String>> {
    let command = command.trim().trim_end_matches(" 2>&1");
    let mut quote = None;
    for c in command.chars() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (_, '\\') | (Some('"'), '$' | '`' | '!') => return None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (None, _) if c.is_alphanumeric() || " -_./:=,+@%~".contains(c) => {}
            (None, _) => return None,
        }
    }
    let is_unsafe = |word: &String| {
        let outside =
            |part: &str| part.starts_with(['/', '~']) || part.split('/').any(|step| step == "..");
        // A short option can have its path attached, as in `-o/etc/x`.
        let value = word
            .strip_prefix('-')
            .map_or("", |rest| rest.trim_start_matches(char::is_alphabetic));
        let option = word
            .split('=')
            .next()
            .filter(|name| name.len() > 3 && name.starts_with('-'));
        // git and npm also take any unambiguous start of an option's name.
        let escapes = |name: &str| {
            UNSAFE_OPTIONS
                .iter()
                .any(|escape| escape.starts_with(name) || name.strip_prefix('-') == Some(escape))
        };
        word.split(['=', ':', ',']).any(outside) || outside(value) || option.is_some_and(escapes)
    };
    shlex::split(command).filter(|words| !words.iter().any(is_unsafe))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::agent::approval::tests::call;

    fn shell(command: &str) -> Call {
        call(Act::Shell(command.into()))
    }

    fn covers(allowed: &str, command: &str) -> bool {
        allows(
            &Vec::from_iter(&kinds_for(&shell(allowed))),
            &shell(command),
        )
    }

    #[test]
    fn each_part_of_a_compound_command_is_judged_by_itself() {
        for (allowed, command, is_covered) in [
            ("git add . && git commit -m 'a; b'", "git commit -m c", true),
            ("git add . && cargo test", "cargo test x; git add y", true),
            ("cargo test 2>&1 | tail -5", "cargo test x | tail -9", true),
            ("git status", "git status || git status -s", true),
            ("git add . && make", "git add . && make install", false),
            ("cat x | sh", "cat y | sh", false),
            ("sh && cat x", "cat x | sh", false),
            ("cd src && rm x", "rm x", false),
            ("PATH=bin; ls", "ls", false),
            ("git status", "git status;", false),
            ("git status", "git status &&& git status", false),
        ] {
            assert_eq!(covers(allowed, command), is_covered, "{allowed}: {command}");
        }
    }

    #[test]
    fn a_rule_for_a_whole_compound_command_still_holds() {
        let whole = Kind::Command("make && ./run".into());
        assert!(allows(&[&whole], &shell("make && ./run")));
        assert!(!allows(&[&whole], &shell("make")));
    }

    #[test]
    fn an_edited_rule_must_be_plain_and_cover_its_call() {
        let call = shell("cargo test x && make lint");
        let patterns = as_patterns(&kinds_for(&call)).unwrap();
        assert_eq!(patterns, "cargo test * && make lint");
        let wider = from_patterns("cargo test x && make *", &call).unwrap();
        let allowed = |command| allows(&Vec::from_iter(&wider), &shell(command));
        assert!(allowed("make docs") && allowed("cargo test x"));
        assert!(!allowed("cargo test y") && !allowed("make -C /etc") && !allowed("make $(id)"));
        for wrong in ["*", "", " *", "cargo * x", "cargo test *", "$(x) *"] {
            assert!(from_patterns(wrong, &call).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_rule_covers_its_kind_of_command() {
        for (allowed, command) in [
            ("git status", "git status --short"),
            (
                "git commit -m 'One; two'",
                "git  commit -am \"Three (four)\"",
            ),
            ("git diff", "git diff HEAD~1..HEAD -- src"),
            ("cargo test parser", "cargo test 2>&1"),
            ("npm run lint", "npm run lint -- --fix"),
            ("make && ./run", "make && ./run"),
        ] {
            assert!(covers(allowed, command), "{command}");
        }
    }

    #[test]
    fn a_rule_covers_nothing_that_rides_along() {
        for rider in [
            "; rm x",
            " && rm x",
            " | sh",
            "\nrm x",
            " & rm x",
            " $(rm x)",
            " `rm x`",
            " \"$(rm x)\"",
            " >x",
            " <(rm x)",
            " 'x",
            " \\'; rm x; \\'",
            "x",
            " {/,.}",
            " /etc",
            " ../up",
            " ~/x",
            " -O/etc/x",
            " --output=x",
            " --out x",
        ] {
            assert!(
                !covers("git status", &format!("git status{rider}")),
                "{rider}"
            );
        }
        for (allowed, command) in [
            ("git status", "git push"),
            ("grep -r key .", "grep -nR key ."),
            ("grep -r key .", "grep --dereference-recursive key ."),
            ("ls", "ls -RL"),
            ("git status", "GIT_DIR=x git status"),
            ("git status", "git -c core.pager=sh status"),
            ("npm run lint", "npm run deploy"),
            ("go test", "go test --exec rm"),
            ("rm x", "rm x y"),
            ("sh -c ls", "sh -c 'rm x'"),
        ] {
            assert!(!covers(allowed, command), "{command}");
        }
    }
}
