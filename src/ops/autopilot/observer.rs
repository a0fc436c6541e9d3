//! Gathers the facts for `model::autopilot::next`. It reads the code of a lane only if the
//! autopilot follows that lane, and only when something about it has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::queue;
use crate::model::autopilot::{self, QueuedTask, Slot, Subject};
use crate::model::base::error::Result;
use crate::model::base::ids::{CommitId, LaneId, Revision, TaskId};
use crate::model::lane::autopilot::Conditions;
use crate::model::status::view::LaneView;
use crate::ops::hosts::cache;
use crate::ops::project::autopilot::{
    ConditionsByBase, conditions_of_lane, could_be_followed, has_issue_to_follow, pending,
};
use crate::ops::{Project, status};
use crate::process::lock;
use crate::store::LaneRow;

/// An edit by hand leaves no trace in the journal.
pub const REREAD_INTERVAL: Duration = Duration::from_secs(30);
const LANDED_TASKS_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Observer {
    cursor: Revision,
    rows: BTreeMap<LaneId, LaneRow>,
    readings: BTreeMap<LaneId, Reading>,
    landed_tasks: BTreeMap<TaskId, bool>,
    landed_tasks_since: Option<Instant>,
}

struct Reading {
    view: LaneView,
    tip: Option<CommitId>,
    at: Instant,
    is_outdated: bool,
}

#[derive(Default)]
pub struct Observed {
    pub lanes: Vec<Subject>,
    pub queue: Vec<QueuedTask>,
    pub conditions: Conditions,
    /// The slots whose locks are held, perhaps by the jobs of an earlier service.
    pub busy: BTreeSet<Slot>,
    pub has_work: bool,
    pub follows_issues: bool,
    /// How many more lanes each host can take.
    pub hosts: Vec<(String, usize)>,
}

impl Observer {
    /// Its job may have found the lane other than it was read here.
    pub fn forget(&mut self, lane: LaneId) {
        if let Some(reading) = self.readings.get_mut(&lane) {
            reading.is_outdated = true;
        }
    }

    pub fn observe(&mut self, project: &Project) -> Result<Observed> {
        self.read_journal(project)?;
        let mut conditions = ConditionsByBase::new(project);
        let mut observed = Observed {
            has_work: !pending(&mut conditions, self.rows.values())?.is_empty(),
            ..Observed::default()
        };
        if !observed.has_work {
            self.readings.clear();
            return Ok(observed);
        }
        let tasks = project.journal.queued_tasks()?;
        observed.follows_issues = conditions.of_project.halt.is_none()
            && !project.is_hosted()
            && (conditions.of_project.policy.issue_label.is_some()
                || tasks.iter().any(|(_, task)| task.issue.is_some())
                || self.rows.values().any(|row| has_issue_to_follow(&row.lane)));
        observed.queue = queue::as_facts(project, &tasks, &mut self.landed_tasks)?;
        if !tasks.is_empty() {
            observed.hosts = cache::rooms(project)?;
        }
        if lock::is_held(&project.layout.queue_lock()) {
            observed.busy.insert(Slot::Queue);
        }
        for row in self.rows.values() {
            let lane = &row.lane;
            let of_base = conditions.of_base(lane);
            let counts_for_the_queue = lane.opening.autopilot_options.is_from_queue;
            if !could_be_followed(row, &of_base.policy) && !counts_for_the_queue {
                self.readings.remove(&lane.id);
                continue;
            }
            let is_busy = lock::is_held(&project.layout.autopilot_lock(lane.id));
            if is_busy {
                observed.busy.insert(Slot::Lane(lane.id));
            }
            let conditions = conditions_of_lane(project, lane, of_base);
            let view = read(project, &mut self.readings, row, &conditions, is_busy);
            observed.lanes.push(Subject { view, conditions });
        }
        observed.conditions = conditions.of_project;
        Ok(observed)
    }

    fn read_journal(&mut self, project: &Project) -> Result<()> {
        let changes = project.journal.lanes_since(self.cursor, false)?;
        self.cursor = changes.revision;
        // A landing of a closed lane can be undone, and no open lane's row shows that.
        let mut has_landings_changed =
            (self.landed_tasks_since).is_none_or(|since| since.elapsed() >= LANDED_TASKS_INTERVAL);
        for row in changes.changed {
            let before = self.rows.get(&row.lane.id).map(|old| &old.lane.landings);
            has_landings_changed |= before != Some(&row.lane.landings);
            self.forget(row.lane.id);
            self.rows.insert(row.lane.id, row);
        }
        let present: BTreeSet<_> = changes.present.into_iter().collect();
        if has_landings_changed || present.len() < self.rows.len() {
            self.landed_tasks.clear();
            self.landed_tasks_since = Some(Instant::now());
        }
        self.rows.retain(|lane, _| present.contains(lane));
        self.readings.retain(|lane, _| present.contains(lane));
        Ok(())
    }
}

/// While a lane is at work, its last reading still says which files it has changed.
fn read(
    project: &Project,
    readings: &mut BTreeMap<LaneId, Reading>,
    row: &LaneRow,
    conditions: &Conditions,
    is_busy: bool,
) -> LaneView {
    let id = row.lane.id;
    let lane_state = status::lane_state(project, row.clone());
    let tip = project.repo.base_tip(&row.lane).ok().flatten();
    let last = readings.get(&id);
    let is_current = last.is_some_and(|last| {
        !last.is_outdated
            && last.tip == tip
            && last.view.lane_state == lane_state
            && last.at.elapsed() < REREAD_INTERVAL
    });
    let is_worth_reading = !is_busy
        && !lane_state.busy
        && !row.lane.is_landing()
        && conditions.halt.is_none()
        && autopilot::is_followed(&lane_state, &conditions.policy)
        && autopilot::is_idle(&lane_state);
    if let Some(last) = last.filter(|_| is_current || !is_worth_reading) {
        return LaneView {
            lane_state,
            is_outdated: !is_current,
            ..last.view.clone()
        };
    }
    let view = is_worth_reading.then(|| status::view(project, id).ok());
    let Some(view) = view.flatten() else {
        return LaneView::new(lane_state, None);
    };
    let reading = Reading {
        view: view.clone(),
        tip,
        at: Instant::now(),
        is_outdated: false,
    };
    readings.insert(id, reading);
    view
}
