//! Starts, steers and reads the runs of workflows.

use std::collections::BTreeMap;
use std::path::Path;

use super::WorkflowFile;
use crate::api::Role;
use crate::api::commands::prelude::*;
use crate::config::{self, Source};
use crate::model::agent::control::BlockerKind;
use crate::model::base::error::{Context, Outcome};
use crate::model::base::ids::{LaneId, RunId, Timestamp};
use crate::model::base::sandbox::Sandbox;
use crate::model::workflow::Workflow;
use crate::model::workflow::event::{RunEvent, RunState, Ticket};
use crate::model::workflow::run::Run;
use crate::ops::project::catalog;
pub use crate::ops::workflows::flow::Goal;
pub use crate::ops::workflows::flow::blocking::Declared;
pub use crate::ops::workflows::flow::control::{Resumption, node as find_node};
use crate::ops::workflows::flow::{self, Flow, blocking, control};
use crate::ops::{Project, Reporter};
use crate::present::tone::Sentence;
use crate::present::workflow::picture;
use crate::process;

/// A run's number or the name of its lane. Without either, the latest run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunRef(pub Option<String>);

impl From<RunId> for RunRef {
    fn from(id: RunId) -> Self {
        Self(Some(id.to_string()))
    }
}

impl RunRef {
    fn find(&self, project: &Project) -> Result<RunId> {
        flow::find(project, self.0.as_deref())
    }
}

/// A run as its events, from which a front end replays it.
#[derive(Serialize, Deserialize)]
pub struct RunRecord {
    pub id: RunId,
    /// Its own lane, which gets the result.
    pub lane: LaneId,
    /// It differs from the replayed state if the run has lost its driver.
    pub state: RunState,
    pub events: Vec<(Timestamp, RunEvent)>,
    /// The names of its own lane and of its tasks' lanes.
    pub lane_names: BTreeMap<LaneId, String>,
}

impl RunRecord {
    fn of(project: &Project, flow: &Flow) -> Result<Self> {
        let mut events = flow::events(project, flow.id)?;
        events.truncate(flow.length);
        let mut lane_names = BTreeMap::new();
        let task_lanes = flow.run.slots.iter().filter_map(|slot| slot.lane);
        let reviser = flow
            .run
            .revision
            .iter()
            .filter_map(|revision| revision.lane);
        for id in task_lanes.chain(reviser).chain([flow.lane]) {
            if let Ok(lane) = project.lane(id) {
                lane_names.insert(id, lane.name().to_owned());
            }
        }
        Ok(Self {
            id: flow.id,
            lane: flow.lane,
            state: flow.run.state,
            events,
            lane_names,
        })
    }

    fn read(project: &Project, id: RunId) -> Result<Self> {
        Self::of(project, &Flow::look(project, id)?)
    }

    /// Drives the run until it ends or blocks, or with `detach` leaves that to another process.
    fn drive(project: &Project, id: RunId, detach: bool, reporter: &mut Reporter) -> Result<Self> {
        if detach {
            control::drive_in_background(project, id)?;
            return Self::read(project, id);
        }
        Self::of(project, &flow::drive(project, id, reporter)?)
    }

    pub fn replay(&self) -> Result<Run> {
        let missing = || Error::refused(format!("there is no run {}", self.id));
        let mut run = Run::replay(&self.events).ok_or_else(missing)?;
        run.state = self.state;
        Ok(run)
    }

    pub fn outcome(&self) -> Outcome {
        match self.state {
            RunState::Succeeded => Outcome::Done,
            RunState::Failed => Outcome::Negative,
            _ => Outcome::Inconclusive,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadRun {
    pub run: RunRef,
    /// As it was after this many events.
    pub at: Option<usize>,
}

impl Action for ReadRun {
    type Output = RunRecord;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<RunRecord> {
        let project = call.project()?;
        let id = self.run.find(&project)?;
        let Some(at) = self.at else {
            return Ok(RunRecord::read(&project, id)?);
        };
        let flow = Flow::load_until(&project, id, at)?;
        if flow.length < at {
            let error = Error::refused(format!("run {id} has only {} events", flow.length));
            return Err(error.hint("`sluice flow history` lists them").into());
        }
        Ok(RunRecord::of(&project, &flow)?)
    }
}

pub(super) fn as_text(lines: &[Sentence]) -> String {
    let lines: Vec<_> = lines.iter().map(Sentence::plain).collect();
    lines.join("\n")
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StartRun {
    pub file: WorkflowFile,
    pub base: Option<String>,
    pub sandbox: Option<Sandbox>,
    pub detach: bool,
}

impl Action for StartRun {
    type Output = RunRecord;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<RunRecord> {
        let project = call.project()?;
        let workflow = self.file.read_to_run(call, self.base.as_deref())?;
        call.permit_about(&as_text(&workflow.describe()), &workflow)?;
        let mut reporter = call.reporter()?;
        let id = flow::create(
            &project,
            workflow,
            self.base,
            self.sandbox,
            false,
            &mut reporter,
        )?;
        Ok(RunRecord::drive(&project, id, self.detach, &mut reporter)?)
    }
}

/// Has an agent write a workflow. The run that it gives waits for `ResumeRun`.
#[derive(Clone, Serialize, Deserialize)]
pub struct PlanGoal {
    pub goal: Goal,
}

impl Action for PlanGoal {
    type Output = RunId;

    fn access(&self) -> Access<'_> {
        Access::Change(&self.goal.text)
    }

    fn run(self, call: &Call) -> Handled<RunId> {
        call.offer_trust(self.goal.base.as_deref())?;
        Ok(flow::goal(
            &*call.project()?,
            &self.goal,
            &mut call.reporter()?,
        )?)
    }
}

/// Goes on with a run. One that an agent has proposed is shown to the operator first.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResumeRun {
    pub run: RunRef,
    pub how: Resumption,
    pub detach: bool,
}

impl Action for ResumeRun {
    type Output = RunRecord;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<RunRecord> {
        let project = call.project()?;
        let id = self.run.find(&project)?;
        let run = Flow::load(&project, id)?.run;
        if run.proposed {
            let mut body = picture::sentences(&run, call.caller.size.columns.into());
            body.extend(run.graph.workflow.describe());
            let hint = format!(
                "run {id} waits: `sluice flow resume {id}` asks again, and `flow revise` changes it"
            );
            let confirmation = Confirmation::new("Run this workflow", body, "run it")
                .weighing(Weight::Heavy)
                .with_hint(hint);
            call.confirm(confirmation, &(id, &run.graph.workflow))?;
        } else {
            call.permit_about("", &id)?;
        }
        let mut reporter = call.reporter()?;
        control::resume(&project, id, &self.how)?;
        Ok(RunRecord::drive(&project, id, self.detach, &mut reporter)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PauseRun {
    pub run: RunRef,
}

impl Action for PauseRun {
    type Output = RunRecord;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<RunRecord> {
        let project = call.project()?;
        let flow = control::pause(&project, self.run.find(&project)?)?;
        Ok(RunRecord::of(&project, &flow)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CancelRun {
    pub run: RunRef,
}

impl Action for CancelRun {
    type Output = RunRecord;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<RunRecord> {
        let project = call.project()?;
        let flow = control::cancel(&project, self.run.find(&project)?)?;
        Ok(RunRecord::of(&project, &flow)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AnswerRun {
    pub run: RunRef,
    pub node: String,
    /// The asking that was shown. Without one, whichever is open.
    pub ticket: Option<Ticket>,
    pub answer: String,
}

impl Action for AnswerRun {
    type Output = RunRecord;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<RunRecord> {
        let project = call.project()?;
        let id = self.run.find(&project)?;
        control::answer(&project, id, &self.node, self.ticket, &self.answer)?;
        Ok(RunRecord::read(&project, id)?)
    }
}

fn revise(call: &Call, flow: &Flow, workflow: Workflow) -> Handled<RunRecord> {
    let project = call.project()?;
    let is_by_agent = !call.caller.is_operator();
    let body = control::propose_revision(flow, &workflow, is_by_agent)?;
    let confirmation = Confirmation::new(format!("Revise run {}", flow.id), body, "revise");
    call.confirm(confirmation, &(&flow.run.graph.workflow, &workflow))?;
    control::revise(&project, flow, workflow, is_by_agent)?;
    Ok(RunRecord::read(&project, flow.id)?)
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReviseRun {
    pub run: RunRef,
    pub file: WorkflowFile,
}

impl Action for ReviseRun {
    type Output = RunRecord;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<RunRecord> {
        let project = call.project()?;
        let flow = Flow::load(&project, self.run.find(&project)?)?;
        let base = project.lane(flow.lane)?.opening.base;
        revise(call, &flow, self.file.read_to_run(call, Some(&base))?)
    }
}

/// An agent proposes a new workflow for the run that its lane is part of.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProposeRevision {
    /// A file in the agent's worktree.
    pub path: String,
}

impl Action for ProposeRevision {
    type Output = RunRecord;

    fn access(&self) -> Access<'_> {
        Access::LaneAgent
    }

    fn run(self, call: &Call) -> Handled<RunRecord> {
        let project = call.project()?;
        let opening = call.lane(&LaneRef::Here)?.opening;
        let file = process::open_beneath(&opening.path, Path::new(&self.path))
            .context(format_args!("cannot read {}", self.path))?;
        let source = Source {
            text: config::read_text(file, &self.path, config::FILE_LIMIT)?,
            name: self.path,
        };
        let Some(part) = opening.part else {
            return Err(Error::refused("your lane is no part of a run").into());
        };
        let workflow = catalog::read(&project, &source, Some(&opening.base), &BTreeMap::new())?;
        revise(call, &Flow::load(&project, part.run)?, workflow)
    }
}

/// An agent says that its own task cannot be done. It names no lane, so it can be about no other.
#[derive(Clone, Serialize, Deserialize)]
pub struct DeclareBlocked {
    pub kind: BlockerKind,
    pub reason: String,
}

impl Action for DeclareBlocked {
    type Output = Declared;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::LaneAgent
    }

    fn run(self, call: &Call) -> Handled<Declared> {
        let project = call.project()?;
        // The agent chooses the folder that it runs a command in, and another project has other
        // lanes with the same ids.
        let lane = match &call.caller.role {
            Role::Agent {
                lane, common_dir, ..
            } if common_dir
                .iter()
                .all(|own| *own == project.location.common_dir) =>
            {
                project.lane(*lane)?
            }
            _ => {
                let error = Error::refused("your lane is not in this project");
                return Err(error.hint("run the command in your own worktree").into());
            }
        };
        Ok(blocking::declare(&project, &lane, self.kind, &self.reason)?)
    }
}
