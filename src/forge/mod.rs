//! GitHub, through the user's own `gh`. Every call ends by itself, however `gh` behaves.

mod address;
mod issues;
mod replies;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;

pub use self::address::{Kinship, kinship};
pub use self::issues::TrackerIssue;
use self::replies::{Comment, PullDetails, PullRow};
use crate::model::base::error::{Error, Kind, ProgramFailure, Result};
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::model::landing::pull::{CiFailure, Pull, Remark};
use crate::present::ledger;
use crate::process::env::Env;
use crate::process::guarded::{self, Limits, Stream};
use crate::process::interrupt::Interrupt;

const GH_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_LOGS: usize = 3;

pub struct Forge {
    env: Env,
    dir: PathBuf,
    interrupt: Interrupt,
}

/// The branch that a pull request is from.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    /// The account whose fork has it.
    pub owner: Option<&'a str>,
    pub branch: &'a str,
}

pub struct NewPull<'a> {
    pub head: Head<'a>,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

/// What CI and people have said.
pub struct Feedback {
    pub failures: Vec<CiFailure>,
    pub remarks: Vec<Remark>,
    /// How many remarks were left out because their authors are not members of the repository.
    pub strangers: usize,
}

impl Forge {
    /// `url` is the remote's. Left to itself, `gh` prefers a remote called `upstream`.
    pub fn new(env: Env, dir: PathBuf, url: Option<&str>, interrupt: Interrupt) -> Self {
        let mut env = env.without(&["GH_FORCE_TTY", "CLICOLOR_FORCE"]);
        if env.get("GH_REPO").is_none()
            && let Some(name) = url.and_then(address::repository)
        {
            let host = name.split('/').next().unwrap_or_default();
            env = env.with("GH_HOST", host).with("GH_REPO", &name);
        }
        for name in ["GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER", "NO_COLOR"] {
            env = env.with(name, "1");
        }
        Self {
            env,
            dir,
            interrupt,
        }
    }

    fn gh(&self, args: &[&str], input: Option<&str>) -> Result<Vec<u8>> {
        let missing = || {
            Error::inconclusive("gh is not installed")
                .hint("install the GitHub CLI, and run `gh auth login`")
        };
        let mut command = self
            .env
            .command(self.env.find_program("gh", &self.dir).ok_or_else(missing)?);
        command.args(args).current_dir(&self.dir);
        let timeout = self
            .env
            .text("SLUICE_GH_TIMEOUT")
            .and_then(|words| humantime::parse_duration(words).ok())
            .unwrap_or(GH_TIMEOUT);
        let mut out = VecDeque::new();
        let mut stderr = VecDeque::new();
        let finished = guarded::run(
            command,
            input,
            Limits {
                timeout,
                interrupt: &self.interrupt,
            },
            &mut |stream, bytes| {
                let kept = if stream == Stream::Out {
                    &mut out
                } else {
                    &mut stderr
                };
                kept.extend(bytes);
                kept.drain(..kept.len().saturating_sub(MAX_REPLY_BYTES));
            },
        );
        let stderr = text::line(&String::from_utf8_lossy(stderr.make_contiguous()));
        tracing::debug!(command = args.first(), exit = %finished.exit, "ran gh");
        let kind = failure_kind(&finished.exit, &stderr);
        let error = match &finished.exit {
            Exit::Code(0) => return Ok(out.into()),
            Exit::Code(code) if *code == 4 || stderr.contains("HTTP 401") => {
                Error::inconclusive("gh is not logged in").hint("run `gh auth login`")
            }
            Exit::Code(_) => Error::inconclusive(format!("gh: {}", text::cut(stderr.trim(), 400))),
            Exit::TimedOut => {
                Error::inconclusive(format!("gh did not answer within {}", text::took(timeout)))
            }
            other => Error::inconclusive(format!("gh: {other}")),
        };
        let source = ProgramFailure {
            program: "gh",
            ending: finished.exit.to_string(),
        };
        Err(error.caused_by(kind, source))
    }

    /// One value for each page.
    fn read<T: DeserializeOwned>(&self, args: &[&str]) -> Result<Vec<T>> {
        let pages = serde_json::Deserializer::from_slice(&self.gh(args, None)?)
            .into_iter()
            .collect::<Result<_, _>>();
        pages.map_err(|error| Error::inconclusive(format!("cannot read gh's output: {error}")))
    }

    fn view(&self, number: u64) -> Result<PullDetails> {
        let details = self
            .read(&[
                "pr",
                "view",
                &number.to_string(),
                "--json",
                PullDetails::FIELDS,
            ])?
            .pop();
        details.ok_or_else(|| Error::inconclusive("gh printed nothing"))
    }

    pub fn pull(&self, number: u64) -> Result<Pull> {
        self.view(number).map(|details| details.pull())
    }

    /// The open pull request from that branch. Anyone's fork may have a branch of the same name.
    pub fn find(&self, Head { owner, branch }: Head) -> Result<Option<u64>> {
        let listed: Vec<Vec<PullRow>> = self.read(&[
            "pr",
            "list",
            "--state=open",
            &format!("--head={branch}"),
            "--json",
            PullRow::FIELDS,
        ])?;
        Ok(listed
            .into_iter()
            .flatten()
            .find(|pull| pull.is_from(owner))
            .map(|pull| pull.number))
    }

    pub fn create(&self, new: &NewPull) -> Result<u64> {
        let head = match new.head.owner {
            Some(owner) => format!("--head={owner}:{}", new.head.branch),
            None => format!("--head={}", new.head.branch),
        };
        let base = format!("--base={}", new.base);
        let title = format!("--title={}", new.title);
        let mut args = vec!["pr", "create", "--body-file=-", &head, &base, &title];
        if new.draft {
            args.push("--draft");
        }
        let output = self.gh(&args, Some(new.body))?;
        let url = String::from_utf8_lossy(&output);
        let number = url
            .trim()
            .rsplit('/')
            .next()
            .and_then(|number| number.parse().ok());
        number.ok_or_else(|| Error::inconclusive("gh did not name the pull request"))
    }

    /// Not `gh pr edit`, which also asks for things that a token may not be allowed to see.
    pub fn rewrite_body(&self, number: u64, rewrite: impl FnOnce(&str) -> String) -> Result<()> {
        let change = serde_json::json!({"body": rewrite(&self.view(number)?.body)}).to_string();
        self.gh(
            &[
                "api",
                "--method=PATCH",
                &format!("repos/{{owner}}/{{repo}}/pulls/{number}"),
                "--input=-",
            ],
            Some(&change),
        )
        .map(drop)
    }

    pub fn feedback(&self, number: u64) -> Result<Feedback> {
        let mut failures = self.view(number)?.failures();
        for failure in failures.iter_mut().take(MAX_LOGS) {
            failure.log = self.job_log(&failure.url).unwrap_or_default();
        }
        let mut comments: Vec<Comment> = Vec::new();
        for list in [
            format!("pulls/{number}/reviews"),
            format!("pulls/{number}/comments"),
            format!("issues/{number}/comments"),
        ] {
            comments.extend(
                self.read::<Vec<Comment>>(&[
                    "api",
                    "--paginate",
                    &format!("repos/{{owner}}/{{repo}}/{list}"),
                ])?
                .into_iter()
                .flatten(),
            );
        }
        let (known, strangers): (Vec<_>, Vec<_>) = comments
            .into_iter()
            .filter(Comment::says_something)
            .partition(Comment::is_from_member_or_bot);
        Ok(Feedback {
            failures,
            remarks: known.into_iter().map(Comment::remark).collect(),
            strangers: strangers.len(),
        })
    }

    /// Only a job of GitHub Actions has a log that GitHub serves.
    fn job_log(&self, url: &str) -> Option<String> {
        let (_, run) = url.split_once("/actions/runs/")?;
        let (_, job) = run.rsplit_once('/')?;
        let job: u64 = job.parse().ok()?;
        let log = self
            .gh(
                &[
                    "api",
                    &format!("repos/{{owner}}/{{repo}}/actions/jobs/{job}/logs"),
                ],
                None,
            )
            .ok()?;
        let untimed = |line: &str| {
            text::cut(
                &text::line(line.split_once("Z ").map_or(line, |(_, rest)| rest)),
                240,
            )
        };
        Some(ledger::failure_excerpt(
            &String::from_utf8_lossy(&log)
                .lines()
                .map(untimed)
                .collect::<Vec<_>>(),
        ))
    }
}

/// `gh` exits 1 for nearly every failure, so its own words tell them apart.
fn failure_kind(exit: &Exit, stderr: &str) -> Kind {
    let is_unreachable = stderr.starts_with("error connecting to ") || stderr.contains("\": dial ");
    if *exit == Exit::TimedOut || is_unreachable {
        Kind::Network
    } else if stderr.contains("HTTP 404") {
        Kind::Missing
    } else {
        Kind::Other
    }
}
