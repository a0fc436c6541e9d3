//! What a command has at hand while it runs.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Serialize;

use super::caller::{Caller, Reach, Role};
use super::request::{Confirmation, LaneRef, Listener, Progress, Request, Weight};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::Digest;
use crate::model::base::secrets::Secrets;
use crate::model::base::text;
use crate::model::lane::Lane;
use crate::ops::project::configure::{self, Config, Untrusted};
use crate::ops::project::secrets;
use crate::ops::{self, Project, Reporter};
use crate::present::tone::Tone;
use crate::process::interrupt::Interrupt;

/// Output with no line break is passed on in pieces of this size.
const MAX_LINE_BYTES: usize = 1 << 16;

pub type Handled<T> = Result<T, Stop>;

/// Why a command ended without its output.
pub enum Stop {
    Failed(Error),
    Confirm(Box<Confirmation>),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Call<'a> {
    pub caller: &'a Caller,
    request: &'a Request,
    listener: &'a dyn Listener,
    project: OnceCell<Rc<Project>>,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        caller: &'a Caller,
        request: &'a Request,
        listener: &'a dyn Listener,
    ) -> Self {
        Self {
            caller,
            request,
            listener,
            project: OnceCell::new(),
        }
    }

    pub fn project(&self) -> Result<Rc<Project>> {
        if let Some(project) = self.project.get() {
            return Ok(project.clone());
        }
        let project = Rc::new(open_project(self.caller)?);
        Ok(self.project.get_or_init(|| project).clone())
    }

    /// For a command that also works outside a project, and must leave no journal behind.
    pub fn project_in_use(&self) -> Option<Rc<Project>> {
        let is_open = self.caller.project.is_some() || self.project.get().is_some();
        (is_open || Project::exists(&self.caller.dir)).then(|| self.project().ok())?
    }

    /// The machine that the operator has named for the command.
    pub fn host(&self) -> Option<&str> {
        self.request.host.as_deref()
    }

    /// The project, if the command has needed it.
    pub(super) fn opened_project(&self) -> Option<&Project> {
        self.project.get().map(Rc::as_ref)
    }

    pub fn lane(&self, lane: &LaneRef) -> Result<Lane> {
        let project = self.project()?;
        match lane {
            LaneRef::Here => project.find(None),
            LaneRef::Named(name) => project.find(Some(name)),
            // Only a search by name keeps a sandboxed agent to its own lane.
            LaneRef::Id(id) if self.caller.is_confined() => {
                project.find(Some(project.lane(*id)?.name()))
            }
            LaneRef::Id(id) => project.lane(*id),
        }
    }

    /// Each lane once. An empty list means the lane that the caller is in.
    pub fn lanes(&self, lanes: &[LaneRef]) -> Result<Vec<Lane>> {
        if lanes.is_empty() {
            return Ok(vec![self.lane(&LaneRef::Here)?]);
        }
        let mut found: Vec<Lane> = Vec::new();
        for lane in lanes {
            let lane = self.lane(lane)?;
            if !found.iter().any(|other| other.id == lane.id) {
                found.push(lane);
            }
        }
        Ok(found)
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.caller.dir.join(path)
    }

    pub fn tell(&self, progress: Progress) {
        self.listener.hear(progress);
    }

    /// Returns only if the operator has said yes to this, about the same `subject`. The command
    /// then runs again from its start, so it must have had no effect up to here.
    pub fn confirm(&self, confirmation: Confirmation, subject: &impl Serialize) -> Handled<()> {
        let is_expected = confirmation.weight != Weight::Unexpected;
        if self.caller.is_operator() && self.request.assume_yes && is_expected {
            self.tell(Progress::Assumed(confirmation.body));
            return Ok(());
        }
        let covered = serde_json::to_vec(&(&self.request.command, &confirmation.title, subject));
        let digest = Digest::of(covered.context("cannot describe the command")?);
        if self.request.confirmed.contains(&digest) {
            return Ok(());
        }
        Err(Stop::Confirm(Box::new(Confirmation {
            digest,
            ..confirmation
        })))
    }

    /// For what the operator may do unasked. An agent needs an approval, which shows `details`.
    pub fn permit(&self, details: &str) -> Handled<()> {
        self.permit_about(details, &())
    }

    /// Like `permit`, where `details` only summarise the `subject` that the approval is bound to.
    pub fn permit_about(&self, details: &str, subject: &impl Serialize) -> Handled<()> {
        if self.caller.is_operator() {
            return Ok(());
        }
        let body = Tone::Plain.lines(0, &text::reveal(details));
        self.confirm(Confirmation::new("", body, "allow"), &(details, subject))
    }

    pub fn can_ask_the_operator(&self) -> bool {
        self.caller.role == Role::Operator { can_be_asked: true }
    }

    /// Saves a person the detour through `sluice trust`. For any other caller the operation itself
    /// refuses an untrusted config.
    pub fn offer_trust(&self, base: Option<&str>) -> Handled<()> {
        if self.can_ask_the_operator()
            && let Some(untrusted) = Config::load(&*self.project()?, base)?.untrusted
        {
            self.require_trust(&untrusted, "`sluice trust` asks again")?;
        }
        Ok(())
    }

    /// For a ritual or a workflow of the project's own, which may have arrived with a clone.
    pub fn require_trust_in_file(&self, untrusted: Option<&Untrusted>) -> Handled<()> {
        let Some(untrusted) = untrusted else {
            return Ok(());
        };
        let hint = format!(
            "run it at a terminal, or give this path in place of its name to trust it: {}",
            untrusted.file
        );
        self.require_trust(untrusted, &hint)
    }

    fn require_trust(&self, untrusted: &Untrusted, hint: &str) -> Handled<()> {
        if !self.caller.is_operator() {
            let cause = format!("{} has commands that are not trusted", untrusted.file);
            return Err(Error::refused(cause).hint(hint).into());
        }
        let confirmation = Confirmation::new("Trust these commands", untrusted.describe(), "trust")
            .weighing(Weight::Unexpected)
            .with_hint(hint);
        self.confirm(confirmation, &untrusted.commands)?;
        Ok(configure::trust(&*self.project()?, untrusted)?)
    }

    /// Call this after the last question.
    pub fn reporter(&self) -> Result<Reporter<'a>> {
        self.reporter_with_output(false)
    }

    /// For the part of a command that comes before its questions.
    pub fn quiet_reporter(&self) -> Result<Reporter<'a>> {
        let listener = self.listener;
        let hear = move |progress: ops::Progress| {
            if let ops::Progress::Step(words) = progress {
                listener.hear(Progress::Step(words.into()));
            }
        };
        Ok(Reporter {
            interrupt: Interrupt::default(),
            hear: Box::new(hear),
        })
    }

    /// Once the work has begun, raising this stops it in good order.
    pub(super) fn interrupt(&self) -> Result<Interrupt> {
        self.listener.interrupt()
    }

    /// An agent gets the output with secrets masked, since it goes on to the agent's model.
    pub fn reporter_with_output(&self, shows_output: bool) -> Result<Reporter<'a>> {
        let secrets = if shows_output && !self.caller.is_operator() {
            Some(secrets::of_project(&*self.project()?))
        } else {
            None
        };
        let mut output = OutputLines {
            unfinished: Vec::new(),
            secrets,
        };
        let listener = self.listener;
        let interrupt = listener.interrupt()?;
        listener.hear(Progress::Started);
        let hear = move |progress: ops::Progress| match progress {
            ops::Progress::Step(words) => listener.hear(Progress::Step(words.into())),
            ops::Progress::Running(check) => {
                let words = format!("running {}", check.definition.describe());
                listener.hear(Progress::Step(words));
            }
            ops::Progress::Output(bytes) => {
                if shows_output && let Some(lines) = output.add(bytes) {
                    listener.hear(Progress::Output(lines));
                }
            }
        };
        Ok(Reporter {
            interrupt,
            hear: Box::new(hear),
        })
    }
}

pub(super) fn open_project(caller: &Caller) -> Result<Project> {
    let project = match &caller.project {
        Some(location) => location.open()?,
        None => Project::discover(caller.local.clone(), &caller.dir)?,
    };
    match caller.role {
        Role::Agent { lane, reach, .. } if reach != Reach::Anywhere => {
            let owner = project.lane(lane)?.parent_lane().unwrap_or(lane);
            Ok(project.seen_from(owner, reach == Reach::Sandbox))
        }
        _ => Ok(project),
    }
}

/// Gathers output into whole lines, so that no secret is split in two before it is masked.
struct OutputLines {
    unfinished: Vec<u8>,
    secrets: Option<Secrets>,
}

impl OutputLines {
    fn add(&mut self, bytes: &[u8]) -> Option<String> {
        self.unfinished.extend(bytes);
        let end = match self.unfinished.iter().rposition(|byte| *byte == b'\n') {
            Some(last_break) => last_break + 1,
            None if self.unfinished.len() > MAX_LINE_BYTES => self.unfinished.len(),
            None => return None,
        };
        let lines = String::from_utf8_lossy(self.unfinished.drain(..end).as_slice()).into_owned();
        Some(match &self.secrets {
            Some(secrets) => secrets.mask(&lines),
            None => lines,
        })
    }
}
