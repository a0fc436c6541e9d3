//! What the autopilot has to go by, and whether it has work. `ops::autopilot` does that work.

use super::configure::Config;
use crate::model::agent::pane::Spent;
use crate::model::autopilot;
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::model::lane::Lane;
use crate::model::lane::autopilot::{Conditions, Policy};
use crate::model::status::view::LaneState;
use crate::ops::Project;
use crate::process::{self, lock};
use crate::store::LaneRow;

/// What holds for the whole project, or for the lanes that land on `base`. If that cannot be found
/// out, the autopilot halts, since a budget might be among what is missing.
pub fn conditions(project: &Project, base: Option<&str>) -> Conditions {
    let read = || {
        let config = Config::load(project, base)?;
        let policy = config.preferences().autopilot.policy();
        let halt = if project.journal.is_autopilot_paused()? {
            Some("the autopilot is paused".into())
        } else if !config.faults.is_empty() {
            Some("the autopilot waits for the config to be fixed".into())
        } else {
            None
        };
        let mut spent_budget = None;
        if policy.day_budget.is_set() {
            let spent = project.journal.spent_on_day_of(process::now())?;
            let limit = policy.day_budget.reached_by(spent);
            spent_budget = limit.map(|limit| format!("the day's budget of {limit} is spent"));
        }
        Ok(Conditions {
            policy,
            halt,
            spent_budget,
            ..Conditions::default()
        })
    };
    or_halt(read(), Conditions::default())
}

/// Adds what holds for one lane to the conditions of its base.
pub fn conditions_of_lane(project: &Project, lane: &Lane, of_base: &Conditions) -> Conditions {
    let read = || {
        let mut conditions = of_base.clone();
        for extra_pane in &lane.extra_panes {
            if let Ok(row) = project.journal.lane(*extra_pane) {
                conditions.has_extra_panes |= !row.lane.is_closed();
                conditions.has_busy_pane |= is_in_a_turn(&quick_state(project, row));
            }
        }
        let budget = of_base.policy.lane_budget;
        if budget.is_set()
            && let Some(limit) = budget.reached_by(spent_in_worktree(project, lane)?)
        {
            conditions.spent_budget = Some(format!("the lane's budget of {limit} is spent"));
        }
        Ok(conditions)
    };
    or_halt(read(), of_base.clone())
}

pub fn conditions_of(project: &Project, lane: &Lane) -> Conditions {
    let of_base = conditions(project, Some(&lane.opening.base));
    conditions_of_lane(project, lane, &of_base)
}

fn or_halt(read: Result<Conditions>, fallback: Conditions) -> Conditions {
    read.unwrap_or_else(|error| Conditions {
        halt: Some(format!("the autopilot cannot go on: {error}")),
        ..fallback
    })
}

/// A lane shares its budget with its extra panes.
fn spent_in_worktree(project: &Project, lane: &Lane) -> Result<Spent> {
    let owner = project.lane(lane.parent_lane().unwrap_or(lane.id))?;
    let mut total = Spent::default();
    for id in owner.extra_panes.iter().chain([&owner.id]) {
        let spent = project.journal.spent_by(*id)?;
        total.tokens = total.tokens.saturating_add(spent.tokens);
        total.usd += spent.usd;
    }
    Ok(total)
}

fn has_live_agent(lane_state: &LaneState) -> bool {
    (lane_state.pane.as_ref()).is_some_and(|pane| !pane.plain && pane.exit.is_none())
}

fn is_in_a_turn(lane_state: &LaneState) -> bool {
    let is_idle = autopilot::is_idle(lane_state);
    has_live_agent(lane_state) && (!is_idle || lane_state.has_pending_message())
}

/// Enough of a lane's state to tell whether it is followed. Unlike `status::lane_state`, it
/// recovers nothing and so never writes.
pub fn quick_state(project: &Project, LaneRow { lane, pane, run }: LaneRow) -> LaneState {
    let pane_lock = project.layout.pane_lock(lane.id);
    LaneState {
        pane: pane.filter(|pane| lock::is_held_by(&pane_lock, pane.supervisor)),
        lane,
        run,
        busy: false,
        waiting_pane: None,
        is_unfinished: false,
        host: None,
    }
}

/// The conditions of each base, read once.
pub struct ConditionsByBase<'a> {
    project: &'a Project,
    pub of_project: Conditions,
    of_bases: Vec<(String, Conditions)>,
}

impl<'a> ConditionsByBase<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self {
            project,
            of_project: conditions(project, None),
            of_bases: Vec::new(),
        }
    }

    pub fn of_base(&mut self, lane: &Lane) -> &Conditions {
        let base = &lane.opening.base;
        let known = self.of_bases.iter().position(|(name, _)| name == base);
        let at = known.unwrap_or_else(|| {
            let conditions = conditions(self.project, Some(base));
            self.of_bases.push((base.clone(), conditions));
            self.of_bases.len() - 1
        });
        &self.of_bases[at].1
    }
}

/// Whether the tracker has to be asked about this lane's issue.
pub fn has_issue_to_follow(lane: &Lane) -> bool {
    lane.opening.autopilot_options.issue.is_some()
        && !lane.is_closed()
        && lane.autopilot.issue_closed_at.is_none()
        && lane.landings.is_empty()
}

/// What keeps the service running for the autopilot, in words.
pub fn pending<'a>(
    conditions: &mut ConditionsByBase,
    rows: impl IntoIterator<Item = &'a LaneRow>,
) -> Result<Vec<String>> {
    let project = conditions.project;
    let mut work = Vec::new();
    let mut watches_budgets = false;
    for row in rows {
        let Conditions { policy, halt, .. } = conditions.of_base(&row.lane);
        if !could_be_followed(row, policy) {
            continue;
        }
        let lane_state = quick_state(project, row.clone());
        watches_budgets |= policy.has_budget() && has_live_agent(&lane_state);
        let name = row.lane.name();
        if halt.is_none() && autopilot::is_followed(&lane_state, policy) {
            work.push(format!("running the autopilot in {name}"));
        } else if halt.is_none() && has_issue_to_follow(&row.lane) && !project.is_hosted() {
            work.push(format!("following the issue of {name}"));
        }
    }
    if watches_budgets {
        work.push("watching the budgets".into());
    }
    if conditions.of_project.halt.is_none() {
        let queued = project.journal.queued_tasks()?.len();
        if queued > 0 {
            work.push(format!("starting {}", text::count(queued, "queued task")));
        }
        if let Some(label) = &conditions.of_project.policy.issue_label {
            work.push(format!("queueing the issues with the label {label}"));
        }
    }
    Ok(work)
}

/// False for the usual lane, with no need to look at its locks.
pub fn could_be_followed(row: &LaneRow, policy: &Policy) -> bool {
    let has_usage_limit = (row.pane.as_ref()).is_some_and(|pane| pane.usage_limit.is_some());
    policy.has_budget() || has_usage_limit || autopilot::has_anything_open(&row.lane, policy)
}
