//! Chooses the autopilot's next action in a project.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::following::{self, agent, is_at_rest};
use super::rules::has_passed;
use super::{Action, Assessment, LaneAction, Slot, Step, assess};
use crate::model::agent::pane::State;
use crate::model::base::ids::{TaskId, Timestamp};
use crate::model::lane::autopilot::{Chore, Conditions};
use crate::model::lane::{Lane, Phase};
use crate::model::status::view::LaneView;

/// A lane that is not closed. Its view has a review only if the autopilot follows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subject {
    pub view: LaneView,
    pub conditions: Conditions,
}

#[derive(Clone, Debug)]
pub struct QueuedTask {
    pub id: TaskId,
    pub agent: String,
    /// Those of its `--after` tasks that have not landed.
    pub waits_for: Vec<TaskId>,
}

pub struct Facts<'a> {
    pub lanes: &'a [Subject],
    /// In the order in which they are to start.
    pub queue: &'a [QueuedTask],
    /// What holds for the project as a whole.
    pub conditions: &'a Conditions,
    /// The slots of the actions that are running.
    pub busy: &'a BTreeSet<Slot>,
    /// How many more lanes each host can take.
    pub hosts: &'a [(String, usize)],
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Do(Action),
    /// There is nothing to do until something changes, or until this time.
    Wait(Option<Timestamp>),
}

struct Assessed<'a> {
    subject: &'a Subject,
    lane: &'a Lane,
    assessment: Option<Assessment>,
}

pub fn next(facts: &Facts, now: Timestamp) -> Next {
    let lanes: Vec<_> = facts.lanes.iter().map(Assessed::of).collect();
    let mut wake = None;
    let mut batch = Vec::new();
    for assessed in &lanes {
        let id = assessed.lane.id;
        if !facts.busy.contains(&Slot::Agent(id))
            && let Some(action) = assessed.interruption()
        {
            return Next::Do(action);
        }
    }
    for assessed in &lanes {
        let id = assessed.lane.id;
        let Some((action, not_before)) = assessed.action() else {
            continue;
        };
        match action {
            _ if facts.busy.contains(&Slot::Lane(id)) => {}
            _ if not_before > now => wake = Some(not_before.min(wake.unwrap_or(not_before))),
            _ if assessed.waits_its_turn(&lanes, facts.busy) => {}
            LaneAction::Do {
                chore: Chore::Land,
                key,
            } => batch.push((assessed.place(), key)),
            action => return Next::Do(Action::Lane(id, action)),
        }
    }
    if !batch.is_empty() {
        batch.sort();
        let orders = batch.into_iter().map(|((_, lane), key)| (lane, key));
        return Next::Do(Action::Land(orders.collect()));
    }
    start_of_a_task(facts, &lanes).map_or(Next::Wait(wake), Next::Do)
}

/// The machine with the most room gets the task, and this one if it has as much as any.
fn start_of_a_task(facts: &Facts, lanes: &[Assessed]) -> Option<Action> {
    let conditions = facts.conditions;
    let at_work = lanes.iter().filter(|lane| lane.takes_a_slot()).count();
    let room = (conditions.policy.max_lanes as usize).saturating_sub(at_work);
    let host = (facts.hosts.iter().rev().max_by_key(|(_, room)| *room))
        .filter(|(_, room_there)| *room_there > room && !facts.busy.contains(&Slot::Sending));
    if facts.busy.contains(&Slot::Queue)
        || conditions.halt.is_some()
        || conditions.spent_budget.is_some()
        || (room == 0 && host.is_none())
    {
        return None;
    }
    let is_limited = |name: &str| {
        lanes.iter().any(|assessed| {
            assessed.lane.opening.agent == name
                && agent(&assessed.subject.view.lane_state)
                    .is_some_and(|pane| pane.usage_limit.is_some())
        })
    };
    let mut queue = facts.queue.iter();
    let task = queue.find(|task| task.waits_for.is_empty() && !is_limited(&task.agent))?;
    Some(match host {
        Some((name, _)) => Action::StartOn(task.id, name.clone()),
        None => Action::Start(task.id),
    })
}

impl Subject {
    /// The lane's next action, whatever the other lanes are doing, and the time before which it
    /// must wait.
    pub fn action(&self) -> Option<(LaneAction, Timestamp)> {
        Assessed::of(self).action()
    }

    pub fn interruption(&self) -> Option<Action> {
        Assessed::of(self).interruption()
    }
}

impl<'a> Assessed<'a> {
    fn of(subject: &'a Subject) -> Self {
        Self {
            subject,
            lane: subject.view.lane(),
            assessment: assess(&subject.view, &subject.conditions),
        }
    }

    fn action(&self) -> Option<(LaneAction, Timestamp)> {
        let Subject { view, conditions } = self.subject;
        let lane_state = &view.lane_state;
        let record = &self.lane.autopilot;
        let at_once = |action| Some((action, Timestamp(0)));
        let own = self
            .assessment
            .as_ref()
            .and_then(|assessment| Some((assessment.action.clone()?, assessment.not_before)));
        if conditions.halt.is_some() {
            return own;
        }
        if !following::is_followed(lane_state, &conditions.policy) {
            return None;
        }
        let wants_look = following::wants_look(lane_state, &conditions.policy);
        match &self.assessment {
            Some(assessment) if matches!(assessment.step, Step::Stopped | Step::Parked) => {
                if wants_look || record.reported.as_ref() != Some(&assessment.reason) {
                    return at_once(LaneAction::Report(assessment.reason.clone()));
                }
                return own;
            }
            Some(_) if own.is_some() => return own,
            Some(assessment) if !matches!(assessment.step, Step::Approved | Step::Following) => {
                return None;
            }
            _ => {}
        }
        let is_settled = is_at_rest(lane_state)
            && view.ledger().is_some_and(|ledger| !ledger.is_running())
            && !view.is_outdated
            && !lane_state.busy
            && !conditions.has_busy_pane
            && !self.lane.is_landing();
        let are_checks_coming = view.is_checking() && !record.needs_look && !has_passed(view);
        if is_settled && !are_checks_coming && (wants_look || record.reported.is_some()) {
            return at_once(LaneAction::Look {
                has_passed: has_passed(view),
            });
        }
        None
    }

    /// A budget holds while the autopilot is paused too.
    fn interruption(&self) -> Option<Action> {
        let Subject { view, conditions } = self.subject;
        let opening = &self.lane.opening;
        let pane = agent(&view.lane_state).filter(|pane| pane.status.state == State::Working)?;
        if opening.part.is_some() || opening.trial.is_some() {
            return None;
        }
        let (key, reason) = match (&conditions.spent_budget, &opening.autopilot_options.issue) {
            (Some(budget), _) => (pane.status.since.0.to_string(), budget.clone()),
            // A later turn is one that the operator wants.
            (None, Some(issue))
                if self.lane.autopilot.issue_closed_at >= Some(pane.status.since) =>
            {
                (
                    issue.url.clone(),
                    format!("issue #{} was closed", issue.number),
                )
            }
            _ => return None,
        };
        let is_done = self.lane.autopilot.done(Chore::Interrupt, &key).is_some();
        (!is_done).then_some(Action::Interrupt {
            lane: self.lane.id,
            key,
            reason,
        })
    }

    fn step(&self) -> Option<Step> {
        self.assessment.as_ref().map(|assessment| assessment.step)
    }

    /// Lanes land in the order of their approval.
    fn place(&self) -> (Timestamp, crate::model::base::ids::LaneId) {
        (self.lane.autopilot.approved_at, self.lane.id)
    }

    /// Of the lanes that conflict in one file, one resolves at a time. Each that lands would make
    /// the others resolve again.
    fn waits_its_turn(&self, lanes: &[Assessed], busy: &BTreeSet<Slot>) -> bool {
        let conflicts = &self.subject.view.forecast.base;
        if self.step() != Some(Step::Syncing) || conflicts.is_empty() {
            return false;
        }
        lanes.iter().any(|other| {
            let is_ahead = match other.step() {
                Some(Step::Syncing) => {
                    other.place() < self.place() || busy.contains(&Slot::Lane(other.lane.id))
                }
                Some(Step::Resolving | Step::Checking | Step::Landing) => true,
                _ => false,
            };
            is_ahead
                && other.lane.id != self.lane.id
                && other.lane.opening.base == self.lane.opening.base
                && following::is_approved(other.lane, &other.subject.conditions.policy)
                && conflicts.iter().any(|path| other.changes(path))
        })
    }

    fn changes(&self, path: &String) -> bool {
        let mut changes = self.subject.view.changes().iter();
        changes.any(|change| change.path == *path)
            || (self.lane.unsynced.as_ref()).is_some_and(|sync| sync.conflicts.contains(path))
    }

    /// It came from the queue, and is neither finished nor left to the operator.
    fn takes_a_slot(&self) -> bool {
        let Subject { view, conditions } = self.subject;
        let lane_state = &view.lane_state;
        let is_starting =
            lane_state.busy && (self.lane.phase == Phase::Opening || !self.lane.briefed);
        let is_in_a_turn = agent(lane_state)
            .is_some_and(|pane| pane.status.state != State::Error && !is_at_rest(lane_state));
        self.lane.opening.autopilot_options.is_from_queue
            && (is_starting
                || is_in_a_turn
                || view.is_checking()
                || following::wants_look(lane_state, &conditions.policy)
                || matches!(
                    self.step(),
                    Some(Step::Repairing | Step::Resolving | Step::Parked)
                ))
    }
}
