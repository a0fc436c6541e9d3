//! Standing permissions, and what counts as the same kind of call.

use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::approval::{Act, Call};
use crate::model::base::ids::{LaneId, RuleId};

/// Commands that change nothing, given arguments that `plain_words` accepts.
const READ_ONLY_COMMANDS: &str = "ls,cat,head,tail,wc,grep,pwd,\
    git status,git diff,git log,git show,git blame,git ls-files,git rev-parse,\
    sluice brief,sluice diff,sluice show";
/// Commands that do the same kind of thing whatever their arguments. `*` stands for any one word,
/// such as a script's name.
const BUILD_COMMANDS: &str = "git add,git commit,\
    cargo build,cargo check,cargo test,cargo clippy,cargo fmt,cargo doc,go build,go test,go vet,\
    npm test,npm run *,pnpm test,pnpm run *,yarn test,yarn run *,bun test,\
    pytest,python -m pytest,python3 -m pytest,uv run pytest,tsc";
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

impl Kind {
    pub fn of(call: &Call) -> Option<Self> {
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

    pub fn covers(&self, call: &Call) -> bool {
        Self::of(call).as_ref() == Some(self)
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prefix(words) => write!(f, "`{} …` on its own", words.join(" ")),
            Self::Command(command) => write!(f, "exactly `{command}`"),
            Self::Read(path) => write!(f, "reading {}", path.display()),
            Self::Write(path) => write!(f, "writing {}", path.display()),
            Self::Edits(tool) => write!(f, "{tool} inside the worktree"),
            Self::Tool(tool) => write!(f, "any call of {tool}"),
        }
    }
}

pub fn only_reads(command: &str) -> bool {
    plain_words(command).is_some_and(|words| {
        words == ["sluice", "check"] || prefix(&words, READ_ONLY_COMMANDS).is_some()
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

    fn covers(allowed: &str, command: &str) -> bool {
        Kind::of(&call(Act::Shell(allowed.into())))
            .unwrap()
            .covers(&call(Act::Shell(command.into())))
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
