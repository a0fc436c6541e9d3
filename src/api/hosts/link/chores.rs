//! Starts the jobs that a host's lanes need at home: landings, reading pull requests, and the
//! operator's `attention` hook.

use std::collections::HashMap;
use std::process::Child;
use std::time::{Duration, Instant};

use crate::model::agent::approval::Ask;
use crate::model::attention::Group;
use crate::model::autopilot::{Action, LaneAction, Subject};
use crate::model::base::hook::Hook;
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::lane::autopilot::{Chore, Conditions};
use crate::model::status::view::LaneView;
use crate::ops::Project;
use crate::ops::hosts::cache::Cache;
use crate::ops::project::configure::Config;
use crate::ops::project::job::Job;
use crate::process;
use crate::process::logging::OrLog;

/// The host's view may still ask for an action that has just been done.
const REPEAT_DELAY: Duration = Duration::from_secs(3);

struct Started {
    lanes: Vec<LaneId>,
    child: Child,
    ended: Option<Instant>,
}

/// The lane's group, and since when its agent has been in its present state.
type Need = (Group, Timestamp);

/// A request for approval is announced as it arrives.
fn need_of(view: &LaneView) -> Option<Need> {
    let pane = view.lane_state.pane.as_ref()?;
    let group = Group::of(view);
    (!pane.plain && pane.approvals == 0 && view.review.is_some() && group.needs_operator())
        .then_some((group, pane.status.since))
}

pub struct Chores {
    started: Vec<Started>,
    /// For each lane, the need that the operator last heard of.
    announced: HashMap<LaneId, Need>,
}

impl Chores {
    /// An earlier service has announced what the lanes in the cache need.
    pub fn after(cache: &Cache) -> Self {
        let needs = (cache.lanes.iter()).filter_map(|view| Some((view.lane().id, need_of(view)?)));
        Self {
            started: Vec::new(),
            announced: needs.collect(),
        }
    }

    pub fn start_due<'a>(&mut self, project: &Project, views: impl Iterator<Item = &'a LaneView>) {
        for job in &mut self.started {
            if job.ended.is_none() && !matches!(job.child.try_wait(), Ok(None)) {
                job.ended = Some(Instant::now());
            }
        }
        (self.started).retain(|job| job.ended.is_none_or(|ended| ended.elapsed() < REPEAT_DELAY));
        let mut batch = Vec::new();
        for view in views {
            self.announce(project, view);
            let lane = view.lane();
            if self.started.iter().any(|job| job.lanes.contains(&lane.id)) {
                continue;
            }
            match due_at_home(project, view) {
                Some(LaneAction::Do { key, .. }) => {
                    batch.push((lane.autopilot.approved_at, lane.id, key));
                }
                Some(action) => {
                    let job = Job::Autopilot(Action::Lane(lane.id, action));
                    self.start(project, &job, vec![lane.id]);
                }
                None => {}
            }
        }
        if !batch.is_empty() {
            batch.sort();
            let orders = Vec::from_iter(batch.into_iter().map(|(_, lane, key)| (lane, key)));
            let lanes = orders.iter().map(|(lane, _)| *lane).collect();
            self.start(project, &Job::Autopilot(Action::Land(orders)), lanes);
        }
    }

    fn start(&mut self, project: &Project, job: &Job, lanes: Vec<LaneId>) {
        if let Some(child) = job.start(&project.location).ok_or_log("start a job") {
            let ended = None;
            self.started.push(Started {
                lanes,
                child,
                ended,
            });
        }
    }

    pub fn announce_request(&mut self, project: &Project, ask: &Ask) {
        self.run_hook(project, ask.lane, "approval");
    }

    fn announce(&mut self, project: &Project, view: &LaneView) {
        if let Some(need @ (group, _)) = need_of(view)
            && self.announced.insert(view.lane().id, need) != Some(need)
        {
            let reason = match group {
                Group::Blocked => "waiting",
                Group::Failed => "error",
                _ => "done",
            };
            self.run_hook(project, view.lane().id, reason);
        }
    }

    fn run_hook(&mut self, project: &Project, lane: LaneId, reason: &str) {
        let config = Config::load(project, None).unwrap_or_default();
        if config.preferences().hooks.contains_key(&Hook::Attention) {
            let reason = reason.into();
            self.start(project, &Job::Attention { lane, reason }, Vec::new());
        }
    }
}

/// The job asks the host again before it acts.
fn due_at_home(project: &Project, view: &LaneView) -> Option<LaneAction> {
    let lane = view.lane();
    if !lane.has_approval() && lane.open_pull().is_none() {
        return None;
    }
    let subject = Subject {
        conditions: Conditions {
            halt: None,
            ..view.review.as_ref()?.autopilot.clone()
        },
        view: view.clone(),
    };
    let (action, not_before) = subject.action()?;
    let needs_home = matches!(
        action,
        LaneAction::ReadPull { .. }
            | LaneAction::Do {
                chore: Chore::Land,
                ..
            }
    );
    let is_due = needs_home && not_before <= process::now();
    (is_due && project.journal.is_autopilot_paused() == Ok(false)).then_some(action)
}
