//! Approves lanes for the autopilot, queues tasks for it, and shows, pauses and resumes it.

use crate::api::commands::prelude::*;
use crate::api::commands::{Proposal, describe_proposals, landing_title};
use crate::model::base::ids::{LaneId, TaskId, Timestamp};
use crate::model::lane::Lane;
use crate::model::lane::task::StartOptions;
pub use crate::ops::autopilot::control::{Overview as AutopilotOverview, WaitingTask};
pub use crate::ops::autopilot::second_review::SecondReview;
use crate::ops::autopilot::{approval, control, queue, second_review};
use crate::ops::lanes::tasks::{self, TaskRow};
use crate::present::tone::Tone;
pub use crate::store::LogEntry as AutopilotLogEntry;

pub const WHEN_READY: &str = "Sluice waits for the checks, syncs, has the agent resolve \
     conflicts, and lands. Any other change brings the lane back for your review.";

/// Approves what `ProposeLanding` showed, and returns at once.
#[derive(Clone, Serialize, Deserialize)]
pub struct LandWhenReady {
    pub proposals: Vec<Proposal>,
}

impl Action for LandWhenReady {
    type Output = Vec<Lane>;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Vec<Lane>> {
        let project = call.project()?;
        let mut body = describe_proposals(&self.proposals);
        body.extend(Tone::Plain.lines(0, WHEN_READY));
        let title = format!("{} when ready", landing_title(&self.proposals));
        call.confirm(Confirmation::new(title, body, "approve"), &())?;
        approval::approve(&project, &self.proposals)?;
        let lanes = self
            .proposals
            .iter()
            .map(|each| project.lane(each.order.lane));
        Ok(lanes.collect::<Result<_>>()?)
    }
}

/// Gives each lane, and whether it had an approval.
#[derive(Clone, Serialize, Deserialize)]
pub struct WithdrawApproval {
    pub lanes: Vec<LaneRef>,
}

impl Action for WithdrawApproval {
    type Output = Vec<(Lane, bool)>;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Self::Output> {
        let project = call.project()?;
        let mut results = Vec::new();
        for lane in call.lanes(&self.lanes)? {
            let was_approved = approval::withdraw(&project, lane.id)?;
            results.push((lane, was_approved));
        }
        Ok(results)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct QueueTasks {
    pub tasks: Vec<TaskId>,
    /// Every task that has not been started, in place of `tasks`.
    pub all: bool,
    pub options: StartOptions,
}

/// Only a person can approve work that does not exist yet.
pub(super) fn refuse_auto_land_by_agent(call: &Call, is_asked: bool) -> Result<()> {
    if is_asked && !call.caller.is_operator() {
        return Err(Error::refused("an agent cannot approve a lane in advance")
            .hint("leave out --auto-land"));
    }
    Ok(())
}

impl Action for QueueTasks {
    type Output = Vec<TaskRow>;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Vec<TaskRow>> {
        let project = call.project()?;
        refuse_auto_land_by_agent(call, self.options.auto_land)?;
        call.offer_trust(self.options.base.as_deref())?;
        let ids = if self.all {
            queue::unstarted(&project)?
        } else {
            self.tasks
        };
        let mut prompts = Vec::new();
        for id in &ids {
            prompts.push(project.journal.task(*id)?.prompt);
        }
        call.permit(&prompts.join("\n\n"))?;
        let options = StartOptions {
            is_by_operator: call.caller.is_operator(),
            ..queue::settle_options(&project, &self.options)?
        };
        queue::enqueue(&project, &ids, &options)?;
        let mut rows = tasks::list(&project)?;
        rows.retain(|row| ids.contains(&row.id));
        Ok(rows)
    }
}

/// Has a second agent review a lane's changes.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReviewLane {
    pub lane: LaneRef,
    pub role: Option<String>,
}

impl Action for ReviewLane {
    type Output = SecondReview;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<SecondReview> {
        let project = call.project()?;
        let lane = call.lane(&self.lane)?;
        let lane = project.lane(lane.parent_lane().unwrap_or(lane.id))?;
        let role = self.role.as_deref();
        let mut reporter = call.reporter()?;
        Ok(second_review::review(
            &project,
            lane.id,
            role,
            &mut reporter,
        )?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DismissQuestion {
    pub lane: LaneRef,
}

impl Action for DismissQuestion {
    type Output = LaneId;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<LaneId> {
        let lane = call.lane(&self.lane)?;
        control::dismiss_question(&*call.project()?, lane.id)?;
        Ok(lane.id)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShowAutopilot;

impl Action for ShowAutopilot {
    type Output = AutopilotOverview;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<AutopilotOverview> {
        Ok(control::overview(&*call.project()?)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadQueue;

impl Action for ReadQueue {
    type Output = Vec<WaitingTask>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<WaitingTask>> {
        Ok(control::waiting_tasks(&*call.project()?)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadAutopilotLog {
    /// Without one, the log of the whole project.
    pub lane: Option<LaneRef>,
    pub limit: u32,
}

impl Action for ReadAutopilotLog {
    type Output = Vec<(Timestamp, AutopilotLogEntry)>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Self::Output> {
        let lane = match &self.lane {
            Some(lane) => Some(call.lane(lane)?.id),
            None => None,
        };
        Ok(call.project()?.journal.autopilot_log(lane, self.limit)?)
    }
}

/// Says whether that changed anything.
#[derive(Clone, Serialize, Deserialize)]
pub struct PauseAutopilot {
    pub is_paused: bool,
}

impl Action for PauseAutopilot {
    type Output = bool;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<bool> {
        Ok(control::set_paused(&*call.project()?, self.is_paused)?)
    }
}
