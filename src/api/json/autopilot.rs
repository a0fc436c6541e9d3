//! The JSON of the autopilot's status.

use serde::Serialize;

use crate::api::commands::AutopilotOverview;
use crate::model::agent::pane::Spent;
use crate::model::attention;
use crate::model::autopilot::Step;
use crate::model::base::ids::{TaskId, Timestamp};
use crate::model::lane::autopilot::Budget;
use crate::model::status::view::LaneView;

#[derive(Serialize)]
pub struct Autopilot {
    step: Step,
    round: Option<u32>,
    limit: Option<u32>,
    reason: String,
    /// When a parked lane resumes.
    until: Option<Timestamp>,
}

pub fn of_lane(view: &LaneView) -> Option<Autopilot> {
    let assessment = attention::autopilot(view)?;
    Some(Autopilot {
        step: assessment.step,
        round: assessment.round.map(|(round, _)| round),
        limit: assessment.round.map(|(_, limit)| limit),
        until: (assessment.step == Step::Parked).then_some(assessment.not_before),
        reason: assessment.reason,
    })
}

#[derive(Serialize)]
pub struct Overview<'a> {
    paused: bool,
    halted: Option<&'a str>,
    spent_today: Spent,
    day_budget: Budget,
    spent_budget: Option<&'a str>,
    issues_error: Option<&'a str>,
    lanes: Vec<Lane<'a>>,
    queue: Vec<Task<'a>>,
}

#[derive(Serialize)]
struct Lane<'a> {
    name: &'a str,
    #[serde(flatten)]
    autopilot: Autopilot,
}

#[derive(Serialize)]
struct Task<'a> {
    task: TaskId,
    title: &'a str,
    agent: &'a str,
    waits_for: &'a [TaskId],
}

pub fn overview(overview: &AutopilotOverview) -> Overview<'_> {
    let conditions = &overview.conditions;
    let lanes = overview.lanes.iter().filter_map(|view| {
        Some(Lane {
            name: view.lane().name(),
            autopilot: of_lane(view)?,
        })
    });
    let queue = overview.queue.iter().map(|task| Task {
        task: task.id,
        title: &task.title,
        agent: &task.agent,
        waits_for: &task.waits_for,
    });
    Overview {
        paused: overview.is_paused,
        halted: conditions.halt.as_deref(),
        spent_today: overview.spent_today,
        day_budget: conditions.policy.day_budget,
        spent_budget: conditions.spent_budget.as_deref(),
        issues_error: overview.tracker_fault.as_deref(),
        lanes: lanes.collect(),
        queue: queue.collect(),
    }
}
