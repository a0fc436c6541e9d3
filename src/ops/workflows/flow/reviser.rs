//! Has an agent write a blocked run's automatic revision, and applies it if it only adds work.
//!
//! The agent gets a lane, as a task's does. So it can read the code, it has the run's sandbox, its
//! tokens are counted, and a later driver finds it at work rather than ask again.

use std::path::Path;

use super::turn::{self, TurnEnd};
use super::worker;
use super::{Flow, parts};
use crate::config::workflow::read_additions;
use crate::config::{self, Source};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::base::name::LaneName;
use crate::model::base::text;
use crate::model::evidence::plan::Check;
use crate::model::workflow::auto_revision::{AutoRevision, REVISION};
use crate::model::workflow::event::RunEvent;
use crate::model::workflow::summary::Part;
use crate::model::workflow::{Kind, TaskNode, Workflow};
use crate::ops::lanes::close;
use crate::ops::lanes::new_lane::{self, NewLane, Upon};
use crate::ops::project::configure::Config;
use crate::ops::project::secrets;
use crate::ops::{Project, Reporter};
use crate::process;
use crate::process::interrupt::Interrupt;
use crate::process::logging::OrLog;

const FILE: &str = "sluice-revision.toml";
const MAX_REASON_COLUMNS: usize = 1_000;

/// A config that cannot be read or is not trusted may be the one that turns revisions off.
pub fn is_allowed(project: &Project, own_lane: LaneId) -> bool {
    let rounds = || -> Result<u32> {
        let config = config_of(project, own_lane)?;
        Ok(config.trusted()?.autopilot.policy().repair)
    };
    rounds().is_ok_and(|rounds| rounds > 0)
}

fn config_of(project: &Project, own_lane: LaneId) -> Result<Config> {
    Config::load(project, Some(&project.lane(own_lane)?.opening.base))
}

struct Reviser<'a> {
    project: &'a Project,
    /// The run as it was when the revision was asked for.
    flow: Flow,
    asked: AutoRevision,
    stop: Interrupt,
    tokens: Option<u64>,
}

/// Once `stop` is raised, this records nothing, and the agent goes on for the next driver.
pub fn carry_out(project: &Project, flow: Flow, stop: Interrupt) -> Result<()> {
    let Some(asked) = flow.run.pending_revision().cloned() else {
        return Ok(());
    };
    let mut reviser = Reviser {
        project,
        flow,
        asked,
        stop,
        tokens: None,
    };
    let revised = reviser.revise();
    let Reviser {
        mut flow,
        asked,
        stop,
        tokens,
        ..
    } = reviser;
    let ended = match revised {
        Ok(workflow) => Some(RunEvent::RevisionApplied {
            workflow: Box::new(workflow),
            tokens,
        }),
        Err(_) if stop.raised().is_some() => None,
        Err(error) => Some(RunEvent::RevisionFailed {
            why: text::cut(&text::line(&error.cause), MAX_REASON_COLUMNS),
            tokens,
        }),
    };
    flow.write(project, |run| {
        Ok(Vec::from_iter(ended.filter(|_| run.awaits_revision())))
    })?;
    let Some(lane) = parts::opened_for(project, flow.id, asked.ticket)? else {
        return Ok(());
    };
    // After a failure the lane stays open, so that the operator can read the draft.
    if flow.run.added().is_some() {
        close::close(project, lane.id, true, &mut Reporter::none())
            .or_log("close the lane of a revision");
    } else if flow.run.pending_revision().is_none() {
        turn::stop(project, lane.id);
    }
    Ok(())
}

impl Reviser<'_> {
    fn revise(&mut self) -> Result<Workflow> {
        let project = self.project;
        let config = config_of(project, self.flow.lane)?;
        let checks = &config.trusted()?.plan.checks;
        let pattern = self.pattern(&config)?;
        let lane = match self.asked.lane {
            Some(lane) => lane,
            None => self.tell(&pattern, checks)?,
        };
        match turn::end_of(project, lane, Timestamp(0), &self.stop, |_| Ok(()))? {
            TurnEnd::Done(pane) => self.tokens = turn::tokens_of(&pane),
            TurnEnd::Lost => return Err(Error::inconclusive("its agent is gone")),
            TurnEnd::Failed(why) => {
                return Err(Error::inconclusive(why).during("its agent failed"));
            }
        }
        let additions = read_additions(&self.draft(lane)?, &pattern)?;
        (self.flow.run.with_additions(&additions, checks))
            .map_err(|refusals| Error::refused(refusals.join("; ")))
    }

    fn blocked(&self) -> impl Iterator<Item = usize> {
        (self.asked.blocked.iter()).filter_map(|id| self.flow.run.graph.find(id))
    }

    /// The task whose agent writes the revision and does the new tasks: one that may change files,
    /// and the blocked one if that may.
    fn pattern(&self, config: &Config) -> Result<TaskNode> {
        let graph = &self.flow.run.graph;
        let neighbours = (self.blocked().filter_map(|at| graph.loop_of[at]))
            .flat_map(|each| graph.members[each].iter().copied());
        for at in self.blocked().chain(neighbours).chain(0..graph.result()) {
            if let Kind::Task(task) = &graph.node(at).kind
                && !config.role(task.role.as_deref())?.is_read_only()
            {
                return Ok(task.clone());
            }
        }
        Err(Error::refused("every task of the run is read-only"))
    }

    fn tell(&self, pattern: &TaskNode, checks: &[Check]) -> Result<LaneId> {
        let ticket = self.asked.ticket;
        let mut reporter = Reporter {
            interrupt: self.stop.clone(),
            ..Reporter::none()
        };
        let lane = match parts::recover(self.project, self.flow.id, ticket, &mut reporter)? {
            Some(lane) => lane,
            None => self.open(pattern, checks, &mut reporter)?,
        };
        let told = RunEvent::Told {
            node: REVISION.into(),
            ticket,
            lane,
        };
        self.flow.clone().write(self.project, |_| Ok(vec![told]))?;
        Ok(lane)
    }

    /// The lane has the code that the first blocked node started from.
    fn open(
        &self,
        pattern: &TaskNode,
        checks: &[Check],
        reporter: &mut Reporter,
    ) -> Result<LaneId> {
        let project = self.project;
        let run = &self.flow.run;
        let own = project.lane(self.flow.lane)?;
        let inputs = self.blocked().next().map(|at| run.inputs(at));
        let (input, _) = worker::join(project, &self.flow, REVISION, &inputs.unwrap_or_default())?;
        let prompt = run.revision_prompt(FILE, &run.usable_checks(checks));
        let request = NewLane {
            prompt: secrets::of_lane(project, &own).mask(&prompt),
            stem: LaneName::parse(&format!("{}.revision", own.name())).ok(),
            agents: Vec::from_iter(pattern.agent.clone()),
            role: pattern.role.clone(),
            model: pattern.model.clone(),
            upon: Upon::Commit(input, own.id),
            task: Some(own.opening.task),
            part: Some(Part {
                run: self.flow.id,
                node: REVISION.into(),
                ticket: self.asked.ticket,
            }),
            size: turn::SIZE,
            ..NewLane::default()
        };
        let opened = new_lane::open(project, &request, reporter)?.pop();
        (opened.map(|lane| lane.id)).ok_or_else(|| Error::refused("no lane was opened"))
    }

    /// Secrets are masked, since the draft's text goes to the journal and to other agents.
    fn draft(&self, lane: LaneId) -> Result<Source> {
        let lane = self.project.lane(lane)?;
        let file = process::open_beneath(&lane.opening.path, Path::new(FILE))
            .context(format_args!("its agent left no {FILE} to read"))?;
        let text = config::read_text(file, FILE, config::FILE_LIMIT)?;
        Ok(Source {
            name: FILE.into(),
            text: secrets::of_lane(self.project, &lane).mask(&text),
        })
    }
}
