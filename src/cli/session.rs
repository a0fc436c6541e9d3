//! What every command starts from: where it was given, by whom, and how to ask them.

use std::io::{IsTerminal, stderr, stdin, stdout};
use std::path::{Path, PathBuf};

use super::console::Console;
use crate::model::error::{Context, Error, Result};
use crate::model::text;
use crate::model::wording::Sentence;
use crate::ops::{Audience, Progress, Project};
use crate::process::host::Host;
use crate::process::interrupt::Interrupt;
use crate::tmux::Size;

pub struct Session {
    pub host: Host,
    pub dir: PathBuf,
    pub console: Console,
    yes: bool,
}

impl Session {
    pub fn new(dir: Option<&Path>, json: bool, yes: bool) -> Result<Self> {
        let dir = dir.unwrap_or(Path::new("."));
        let found = dir.canonicalize().context(format_args!("cannot use the folder {}", dir.display()));
        let dir = found.map_err(|error| error.hint("name a folder that exists with -C"))?;
        Ok(Self { host: Host::current()?, dir, console: Console::new(json), yes })
    }

    pub fn project(&self) -> Result<Project> {
        Project::discover(self.host.clone(), &self.dir)
    }

    /// For what only the operator may do.
    pub fn project_to_change(&self, what: &str) -> Result<Project> {
        let project = self.project()?;
        match project.calling_agent() {
            Some(_) => {
                Err(Error::refused(format!("an agent cannot {what}")).hint("ask the operator to do it"))
            }
            None => Ok(project),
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

    /// Returns only if the answer is yes.
    pub fn confirm(&self, what: &[Sentence], question: &str) -> Result<()> {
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
            return Err(Error::refused(format!("there is no terminal to ask on: {question}"))
                .hint("pass --yes to go ahead"));
        }
        self.console.prompt(question);
        let mut answer = String::new();
        stdin().read_line(&mut answer).context("cannot read the answer")?;
        if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            Ok(())
        } else {
            Err(Error::refused("declined; nothing was done"))
        }
    }

    /// Tells of a verb's progress on stderr. From here on Ctrl-C stops the verb in good order.
    pub fn audience(&self, show_output: bool) -> Result<Audience<'static>> {
        let console = self.console;
        let mut unfinished = Vec::new();
        let hear = move |progress: Progress| match progress {
            Progress::Step(words) => console.note(words),
            Progress::Running(check) => {
                console.note(&format!("running {}", text::command(&check.definition.argv)))
            }
            Progress::Output(bytes) if show_output => {
                unfinished.extend(bytes);
                let whole = unfinished.iter().rposition(|byte| *byte == b'\n').map(|at| at + 1);
                if let Some(end) = whole.or((unfinished.len() > 1 << 16).then_some(unfinished.len())) {
                    console.note(&String::from_utf8_lossy(unfinished.drain(..end).as_slice()));
                }
            }
            Progress::Output(_) => {}
        };
        Ok(Audience { interrupt: Interrupt::catch()?, hear: Box::new(hear) })
    }

    /// The size that a new window starts with.
    pub fn size(&self) -> Size {
        let terminal = rustix::termios::tcgetwinsize(stderr()).ok().filter(|size| size.ws_col > 0);
        terminal
            .map_or(Size { columns: 120, rows: 40 }, |size| Size { columns: size.ws_col, rows: size.ws_row })
    }
}
