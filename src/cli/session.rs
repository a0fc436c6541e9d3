//! What every command starts from: where it was given, by whom, and how to ask them.

use std::io::{IsTerminal, stderr, stdin, stdout};
use std::path::{Path, PathBuf};

use super::output::console::Console;
use super::request::AgentCaller;
use crate::config;
use crate::model::agent::brief::PROMPT_LIMIT;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;
use crate::ops::project::secrets;
use crate::ops::{Progress, Project, Reporter};
use crate::present::tone::Sentence;
use crate::process::interrupt::Interrupt;
use crate::process::local::LocalEnv;
use crate::tmux::Size;

/// For clap: the value that goes with a word.
pub fn one_of<T: Copy>(options: &[(&str, T)], word: &str) -> Result<T, String> {
    let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
    options
        .iter()
        .find(|(name, _)| *name == word)
        .map(|(_, value)| *value)
        .ok_or_else(|| text::suggest(word, &names))
}

pub struct Session {
    pub local: LocalEnv,
    pub dir: PathBuf,
    pub console: Console,
    yes: bool,
    verb: String,
    /// Present when the command runs for an agent.
    pub caller: Option<AgentCaller>,
}

impl Session {
    pub fn new(
        dir: Option<&Path>,
        console: Console,
        yes: bool,
        verb: String,
        caller: Option<AgentCaller>,
    ) -> Result<Self> {
        if dir.is_some()
            && caller
                .as_ref()
                .is_some_and(|caller| caller.request.is_sandboxed)
        {
            return Err(Error::refused("-C would lead out of the sandbox").hint("leave it out"));
        }
        let dir = dir.unwrap_or(Path::new("."));
        let found = dir
            .canonicalize()
            .context(format_args!("cannot use the folder {}", dir.display()));
        let dir = found.map_err(|error| error.hint("name a folder that exists with -C"))?;
        Ok(Self {
            local: LocalEnv::current()?,
            dir,
            console,
            yes,
            verb,
            caller,
        })
    }

    pub fn project(&self) -> Result<Project> {
        let project = Project::discover(self.local.clone(), &self.dir)?;
        let Some(caller) = self
            .caller
            .as_ref()
            .filter(|caller| caller.request.is_sandboxed || caller.called().is_none())
        else {
            return Ok(project);
        };
        // A tool that reaches another lane has a lease or an approval for that.
        let lane = project.lane(caller.request.lane)?;
        Ok(project.seen_from(
            lane.parent_lane().unwrap_or(lane.id),
            caller.called().is_some(),
        ))
    }

    /// For a command whose arguments say all that it does.
    pub fn project_to_change(&self) -> Result<Project> {
        self.permit(&[]).and_then(|()| self.project())
    }

    pub fn is_for_agent(&self) -> bool {
        self.caller.is_some()
    }

    /// Whether the output goes to an agent, and so to its model.
    pub fn is_read_by_agent(&self) -> bool {
        self.is_for_agent()
            || self
                .local
                .env
                .get(crate::process::env::LANE_SOCKET)
                .is_some()
    }

    /// What an agent may do unasked, it may do only in its own project.
    pub fn is_for_agent_of_another(&self, project: &Project) -> bool {
        let own = self
            .caller
            .as_ref()
            .and_then(|caller| caller.request.common_dir.as_ref());
        own.is_some_and(|own| *own != project.location.common_dir)
    }

    /// For what the operator may do unasked. An agent needs an approval, with `details` on its
    /// card.
    pub fn permit(&self, details: &[&str]) -> Result<()> {
        self.caller.as_ref().map_or(Ok(()), |caller| {
            caller.submit(&self.verb, details.iter().map(|words| words.to_string()))
        })
    }

    pub fn input(&self, name: &str) -> Result<String> {
        match &self.caller {
            Some(caller) => Ok(caller
                .called()
                .and_then(|called| called.input.clone())
                .unwrap_or_default()),
            None => config::read_text(stdin().lock(), name, PROMPT_LIMIT),
        }
    }

    pub fn require_terminal(&self, what: &str) -> Result<()> {
        if self.has_terminal() {
            return Ok(());
        }
        Err(Error::refused(format!("{what} needs a terminal"))
            .hint("for scripts there are commands: see `sluice --help`"))
    }

    pub fn has_terminal(&self) -> bool {
        stdin().is_terminal() && stdout().is_terminal() && !self.console.wants_json
    }

    pub fn can_ask(&self) -> bool {
        stdin().is_terminal() && stderr().is_terminal()
    }

    /// Returns only if the answer is yes. An agent's `--yes` is no answer.
    pub fn confirm(&self, what: &[Sentence], question: &str) -> Result<()> {
        if let Some(caller) = &self.caller {
            return caller.submit(
                &self.verb,
                what.iter().map(Sentence::plain).chain([question.into()]),
            );
        }
        if !self.yes {
            return self.ask(what, question);
        }
        self.console.aside(what);
        Ok(())
    }

    /// Like `confirm`, for a question that `--yes` was not given in answer to.
    pub fn ask(&self, what: &[Sentence], question: &str) -> Result<()> {
        self.console.aside(what);
        if !self.can_ask() {
            return Err(
                Error::refused(format!("there is no terminal to ask on: {question}"))
                    .hint("pass --yes to go ahead"),
            );
        }
        if matches!(
            self.answer(&format!("{question} [y/N]"))?
                .to_lowercase()
                .as_str(),
            "y" | "yes"
        ) {
            Ok(())
        } else {
            Err(Error::refused("declined; nothing was done"))
        }
    }

    pub fn answer(&self, question: &str) -> Result<String> {
        self.console.prompt(question);
        let mut answer = String::new();
        stdin()
            .read_line(&mut answer)
            .context("cannot read the answer")?;
        Ok(answer.trim().to_owned())
    }

    /// Tells of a verb's progress on stderr. From here on Ctrl-C stops the verb in good order.
    pub fn reporter(&self, show_output: bool) -> Result<Reporter<'static>> {
        let console = self.console;
        let mut unfinished = Vec::new();
        let project = if show_output && self.is_read_by_agent() {
            self.project().ok()
        } else {
            None
        };
        let secrets = project.as_ref().map(secrets::of_project);
        let hear = move |progress: Progress| match progress {
            Progress::Step(words) => console.note(words),
            Progress::Running(check) => {
                console.note(&format!("running {}", check.definition.describe()))
            }
            Progress::Output(bytes) if show_output => {
                unfinished.extend(bytes);
                let whole = unfinished
                    .iter()
                    .rposition(|byte| *byte == b'\n')
                    .map(|at| at + 1);
                if let Some(end) =
                    whole.or((unfinished.len() > 1 << 16).then_some(unfinished.len()))
                {
                    let lines =
                        String::from_utf8_lossy(unfinished.drain(..end).as_slice()).into_owned();
                    console.note(
                        &secrets
                            .as_ref()
                            .map(|secrets| secrets.mask(&lines))
                            .unwrap_or(lines),
                    );
                }
            }
            Progress::Output(_) => {}
        };
        Ok(Reporter {
            interrupt: Interrupt::catch()?,
            hear: Box::new(hear),
        })
    }

    /// The size that a new window starts with.
    pub fn size(&self) -> Size {
        let terminal = rustix::termios::tcgetwinsize(stderr())
            .ok()
            .filter(|size| size.ws_col > 0);
        terminal.map_or(
            Size {
                columns: 120,
                rows: 40,
            },
            |size| Size {
                columns: size.ws_col,
                rows: size.ws_row,
            },
        )
    }
}
