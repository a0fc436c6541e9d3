//! `flow` and `goal`: workflows, and their runs.

pub mod blocking;
mod checks;
pub mod control;
mod driver;
mod goal;
mod parts;
mod reviser;
mod tasks;
pub mod turn;
mod worker;

pub use self::driver::drive;
pub use self::goal::{Goal, goal};
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::{LaneId, Revision, RunId, Timestamp};
use crate::model::base::sandbox::Sandbox;
use crate::model::workflow::Workflow;
use crate::model::workflow::event::{RunEvent, RunState};
use crate::model::workflow::graph::Graph;
use crate::model::workflow::run::Run;
use crate::model::workflow::summary::Summary;
use crate::ops::lanes::new_lane::{self, NewLane};
use crate::ops::project::catalog;
use crate::ops::project::configure::Config;
use crate::ops::{Project, Reporter, status};
use crate::process::lock;
use crate::store::Writer;

/// A run, kept up with the journal. Any process can hold one, and write to it.
#[derive(Clone)]
pub struct Flow {
    pub id: RunId,
    /// Its own lane, which gets the result.
    pub lane: LaneId,
    pub run: Run,
    pub length: usize,
    cursor: Revision,
}

/// The run with this number or this lane, or else the latest.
pub fn find(project: &Project, name: Option<&str>) -> Result<RunId> {
    let runs = project.journal.runs()?;
    let found = match name {
        None => runs.last().map(|(id, _)| *id),
        Some(name) => runs
            .iter()
            .map(|(id, _)| *id)
            .find(|id| id.to_string() == name)
            .or_else(|| {
                status::state_of(project, project.find(Some(name)).ok()?.id)
                    .ok()?
                    .run_id()
            }),
    };
    found.ok_or_else(|| {
        Error::refused(name.map_or("there is no run yet".into(), |name| {
            format!("there is no run `{name}`")
        }))
        .hint("`sluice flow ls` lists the runs and the workflows")
    })
}

pub fn events(project: &Project, id: RunId) -> Result<Vec<(Timestamp, RunEvent)>> {
    project.journal.run_events(id, &mut Revision(0))
}

/// Opens the run's lane, and records the run. One that is only `proposed` waits for approval.
pub fn create(
    project: &Project,
    workflow: Workflow,
    base: Option<String>,
    sandbox: Option<Sandbox>,
    proposed: bool,
    reporter: &mut Reporter,
) -> Result<RunId> {
    let config = Config::load(project, base.as_deref())?;
    catalog::require_agents(project, &config, &workflow)?;
    let request = NewLane {
        prompt: workflow.objective.clone(),
        needs_scripts: Graph::new(workflow.clone()).scripts_of_the_base(),
        base,
        sandbox,
        prepare_only: true,
        no_pane: true,
        ..NewLane::default()
    };
    let lane = new_lane::open(project, &request, reporter)?
        .pop()
        .ok_or_else(|| Error::refused("no lane was opened"))?;
    let run = Run::new(workflow.clone(), lane.opening.start.clone(), proposed);
    project.journal.write(|writer| {
        let id = writer.add_run(lane.id)?;
        writer.append_to_run(
            id,
            &RunEvent::Created {
                workflow: Box::new(workflow),
                base: run.base.clone(),
                proposed,
            },
        )?;
        writer.save_summary(&Summary::of(id, &run, 1)).map(|()| id)
    })
}

impl Flow {
    pub fn load(project: &Project, id: RunId) -> Result<Self> {
        Self::load_until(project, id, usize::MAX)
    }

    /// The run as it was after `length` events. Only a fully loaded run may be written to.
    pub fn load_until(project: &Project, id: RunId, length: usize) -> Result<Self> {
        let unknown = || Error::refused(format!("there is no run {id}"));
        let lane = project.journal.lane_of_run(id)?.ok_or_else(unknown)?;
        let mut cursor = Revision(0);
        let mut events = project.journal.run_events(id, &mut cursor)?;
        events.truncate(length);
        Ok(Self {
            id,
            lane,
            run: Run::replay(&events).ok_or_else(unknown)?,
            length: events.len(),
            cursor,
        })
    }

    /// For showing: a run that has lost its driver is paused.
    pub fn look(project: &Project, id: RunId) -> Result<Self> {
        let driven = || lock::is_held(&project.layout.run_lock(id));
        let was_driven = driven();
        let mut flow = Self::load(project, id)?;
        if flow.run.state == RunState::Running && !was_driven && !driven() {
            flow.run.state = RunState::Paused;
        }
        Ok(flow)
    }

    pub fn outcome(&self) -> Outcome {
        match self.run.state {
            RunState::Succeeded => Outcome::Done,
            RunState::Failed => Outcome::Negative,
            _ => Outcome::Inconclusive,
        }
    }

    fn catch_up(&mut self, project: &Project) -> Result<()> {
        for (at, event) in project.journal.run_events(self.id, &mut self.cursor)? {
            self.run.apply(&event, at);
            self.length += 1;
        }
        Ok(())
    }

    /// Decides on the run as it is, and appends, in one transaction. After an error it must be
    /// loaded again.
    fn write(
        &mut self,
        project: &Project,
        decide: impl FnOnce(&Run) -> Result<Vec<RunEvent>>,
    ) -> Result<()> {
        project
            .journal
            .write(|writer| self.write_in(project, writer, decide))
    }

    fn write_in(
        &mut self,
        project: &Project,
        writer: &Writer,
        decide: impl FnOnce(&Run) -> Result<Vec<RunEvent>>,
    ) -> Result<()> {
        self.catch_up(project)?;
        for event in decide(&self.run)? {
            writer.append_to_run(self.id, &event)?;
        }
        self.catch_up(project)?;
        writer.save_summary(&Summary::of(self.id, &self.run, self.length))
    }
}
