//! One call of the git program.

use std::ffi::OsStr;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Instant;

use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;
use crate::process::{self, env};

pub struct Git {
    command: Command,
    input: Option<Vec<u8>>,
    runs_no_hooks: bool,
}

impl Git {
    pub fn in_dir(dir: &Path) -> Self {
        let mut command = Command::new("git");
        // An optional lock would make an agent's own git commands fail now and then.
        command
            .current_dir(dir)
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_TERMINAL_PROMPT", "0");
        command.env("LANGUAGE", "en").env_remove(env::LANE_SOCKET);
        for name in env::GIT_LOCATION {
            command.env_remove(name);
        }
        Self {
            command,
            input: None,
            runs_no_hooks: false,
        }
    }

    pub fn within(mut self, dir: &Path) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Settings for this call alone. They go before the subcommand.
    pub fn config(self, settings: &[&str]) -> Self {
        self.args(settings.iter().flat_map(|setting| ["-c", setting]))
    }

    pub fn env(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            input: Some(input.into()),
            ..self
        }
    }

    /// Out of reach of Ctrl-C, and with no terminal to ask questions on.
    pub fn shielded(mut self) -> Self {
        process::detach(&mut self.command);
        self
    }

    /// For the bookkeeping commits that Sluice makes for itself, which need no identity of the
    /// user's.
    pub fn by_sluice(self) -> Self {
        ["AUTHOR", "COMMITTER"].iter().fold(self, |git, role| {
            git.env(&format!("GIT_{role}_NAME"), "Sluice")
                .env(&format!("GIT_{role}_EMAIL"), "sluice@localhost")
        })
    }

    pub fn without_hooks(self, runs_no_hooks: bool) -> Self {
        Self {
            runs_no_hooks,
            ..self
        }
    }

    /// A question about the config still gets the operator's own settings for an answer.
    fn turn_hooks_off(&mut self) {
        const VARIABLE: &str = "GIT_CONFIG_PARAMETERS";
        let is_about_config = || {
            let mut args = self.command.get_args().take_while(|arg| *arg != "--");
            args.any(|arg| arg == "config" || arg == "--git-path")
        };
        if self.runs_no_hooks && !is_about_config() {
            let given = std::env::var(VARIABLE).unwrap_or_default();
            let settings = format!("{given} 'core.hooksPath=/dev/null' 'core.fsmonitor=false'");
            self.command.env(VARIABLE, settings.trim_start());
        }
    }

    pub fn into_command(mut self) -> Command {
        self.turn_hooks_off();
        self.command
    }

    /// Whatever the exit status.
    pub fn output(mut self) -> Result<Output> {
        self.turn_hooks_off();
        self.command.stdin(if self.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        let started = Instant::now();
        let spawned = self
            .command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = match (spawned, self.command.get_current_dir()) {
            (Err(_), Some(dir)) if !dir.is_dir() => {
                return Err(Error::refused(format!(
                    "the folder {} does not exist",
                    dir.display()
                )));
            }
            (Err(error), _) if error.kind() == ErrorKind::NotFound => {
                return Err(
                    Error::refused("git is not installed").hint("install git 2.39 or later")
                );
            }
            (spawned, _) => spawned.context("cannot run git")?,
        };
        let output = std::thread::scope(|scope| {
            if let (Some(mut pipe), Some(input)) = (child.stdin.take(), &self.input) {
                scope.spawn(move || pipe.write_all(input));
            }
            child.wait_with_output().context("cannot read from git")
        })?;
        tracing::debug!(
            command = %self.subcommand(),
            exit = output.status.code(),
            took = ?started.elapsed(),
            "ran git"
        );
        Ok(output)
    }

    /// The one argument that is safe to log. The options before it are paths and settings.
    fn subcommand(&self) -> &str {
        let is_a_name = |arg: &&str| {
            !arg.starts_with('-') && arg.chars().all(|c| c.is_ascii_lowercase() || c == '-')
        };
        let mut args = self.command.get_args().filter_map(OsStr::to_str);
        args.find(is_a_name).unwrap_or_default()
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(failure(&output))
        }
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn line(self) -> Result<String> {
        self.bytes().map(|bytes| trimmed(&bytes))
    }

    /// For a question that git answers "no" with exit status 1.
    pub fn maybe(self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(trimmed(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(failure(&output)),
        }
    }
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .trim_end_matches('\n')
        .to_owned()
}

/// Does two things at once, for two calls of git that do not depend on each other.
pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        (
            first
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            second,
        )
    })
}

pub fn failure(output: &Output) -> Error {
    let said = complaint(&output.stderr);
    let cause = if said.is_empty() {
        let exit = process::exit_of(output.status);
        format!("{exit} with no message, as when a hook of yours fails")
    } else if said.contains("couldn't write") || said.to_lowercase().contains("unable to write") {
        // git often leaves out why.
        format!("{said} (see whether the disk is full)")
    } else {
        said
    };
    let error = Error::refused(format!("git: {cause}"));
    super::failure::explain(error, &process::exit_of(output.status), &output.stderr)
}

/// The end of what git or a hook said, without git's advice.
pub fn complaint(stderr: &[u8]) -> String {
    let said = text::clean(&String::from_utf8_lossy(stderr));
    let lines: Vec<_> = (said.lines().map(str::trim))
        .filter(|line| !line.is_empty() && !line.starts_with("hint:"))
        .map(|line| {
            text::cut(
                line.trim_start_matches("fatal: ")
                    .trim_start_matches("error: "),
                300,
            )
        })
        .collect();
    lines[lines.len().saturating_sub(12)..].join("\n")
}
