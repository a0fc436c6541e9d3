//! Runs `gh` and `glab`. Every call ends by itself, however they behave.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::model::base::error::{Error, Kind, ProgramFailure, Result};
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::process::env::Env;
use crate::process::guarded::{self, Limits, Stream};
use crate::process::interrupt::Interrupt;

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(super) struct Program {
    pub name: &'static str,
    pub about: &'static str,
}

pub(super) const GH: Program = Program {
    name: "gh",
    about: "the GitHub CLI",
};
pub(super) const GLAB: Program = Program {
    name: "glab",
    about: "the GitLab CLI",
};

/// Where the programs run.
pub struct Site {
    pub(super) env: Env,
    dir: PathBuf,
    /// Git's `core.sshCommand`.
    pub(super) ssh_command: Option<String>,
    interrupt: Interrupt,
}

impl Site {
    pub fn new(env: Env, dir: PathBuf, ssh_command: Option<String>, interrupt: Interrupt) -> Self {
        let mut env = env.without(&["GH_FORCE_TTY", "CLICOLOR_FORCE"]);
        for name in [
            "GH_PROMPT_DISABLED",
            "GH_NO_UPDATE_NOTIFIER",
            "GLAB_NO_PROMPT",
            "NO_COLOR",
        ] {
            env = env.with(name, "1");
        }
        Self {
            env: env.with("GLAB_CHECK_UPDATE", "false"),
            dir,
            ssh_command,
            interrupt,
        }
    }

    pub(super) fn run(
        &self,
        program: Program,
        args: &[&str],
        input: Option<&str>,
    ) -> Result<Vec<u8>> {
        let Program { name, about } = program;
        let Some(path) = self.env.find_program(name, &self.dir) else {
            return Err(Error::inconclusive(format!("{name} is not installed"))
                .hint(format!("install {about}, and run `{name} auth login`")));
        };
        let mut command = self.env.command(path);
        command.args(args).current_dir(&self.dir);
        let timeout = match self.env.text("SLUICE_GH_TIMEOUT") {
            None => TIMEOUT,
            Some(words) => text::duration(words).ok_or_else(|| {
                Error::refused(format!("SLUICE_GH_TIMEOUT cannot be `{words}`"))
                    .hint(text::DURATION_HINT)
            })?,
        };
        let mut stdout = VecDeque::new();
        let mut stderr = VecDeque::new();
        let limits = Limits {
            timeout,
            interrupt: &self.interrupt,
        };
        let finished = guarded::run(command, input, limits, &mut |stream, bytes| {
            let kept = if stream == Stream::Out {
                &mut stdout
            } else {
                &mut stderr
            };
            kept.extend(bytes);
            kept.drain(..kept.len().saturating_sub(MAX_REPLY_BYTES));
        });
        let stderr = text::line(&String::from_utf8_lossy(stderr.make_contiguous()));
        let stderr = Vec::from_iter(stderr.split_whitespace()).join(" ");
        tracing::debug!(command = args.first(), exit = %finished.exit, "ran {name}");
        let is_logged_out = stderr.contains("HTTP 401") || stderr.contains("Unauthenticated");
        let error = match &finished.exit {
            Exit::Code(0) => return Ok(stdout.into()),
            Exit::Code(code) if *code == 4 || is_logged_out => {
                Error::inconclusive(format!("{name} is not logged in"))
                    .hint(format!("run `{name} auth login`"))
            }
            Exit::Code(_) => {
                let words = stderr.trim_start_matches(&format!("{name}: "));
                Error::inconclusive(format!("{name}: {}", text::cut(words, 400)))
            }
            Exit::TimedOut => Error::inconclusive(format!(
                "{name} did not answer within {}",
                text::took(timeout)
            )),
            other => Error::inconclusive(format!("{name}: {other}")),
        };
        let source = ProgramFailure {
            program: name,
            ending: finished.exit.to_string(),
        };
        Err(error.caused_by(failure_kind(&finished.exit, &stderr), source))
    }

    /// One value for each page.
    pub(super) fn read<T: DeserializeOwned>(
        &self,
        program: Program,
        args: &[&str],
        input: Option<&str>,
    ) -> Result<Vec<T>> {
        let output = self.run(program, args, input)?;
        let pages = serde_json::Deserializer::from_slice(&output).into_iter();
        pages.collect::<Result<_, _>>().map_err(|error| {
            Error::inconclusive(format!("cannot read {}'s output: {error}", program.name))
        })
    }

    pub(super) fn read_one<T: DeserializeOwned>(
        &self,
        program: Program,
        args: &[&str],
        input: Option<&str>,
    ) -> Result<T> {
        let last = self.read(program, args, input)?.pop();
        last.ok_or_else(|| Error::inconclusive(format!("{} printed nothing", program.name)))
    }

    /// The items of all pages.
    pub(super) fn read_list<T: DeserializeOwned>(
        &self,
        program: Program,
        args: &[&str],
    ) -> Result<Vec<T>> {
        let pages: Vec<Vec<T>> = self.read(program, args, None)?;
        Ok(pages.into_iter().flatten().collect())
    }
}

/// Both programs exit 1 for nearly every failure, so their own words tell them apart.
fn failure_kind(exit: &Exit, stderr: &str) -> Kind {
    let is_unreachable = stderr.starts_with("error connecting to ") || stderr.contains("\": dial ");
    if *exit == Exit::TimedOut || is_unreachable {
        Kind::Network
    } else if stderr.contains("HTTP 404") {
        Kind::Missing
    } else if stderr.contains("Resource not accessible") || stderr.contains("HTTP 403") {
        Kind::Forbidden
    } else if stderr.contains("unknown flag") {
        Kind::Unsupported
    } else {
        Kind::Other
    }
}
