//! A lane as the operator sees it: its record, its pane and its code, put together.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::model::agent::pane::{Pane, Source, State, Status};
use crate::model::base::change::FileChange;
use crate::model::base::ids::{CommitId, RunId, Timestamp};
use crate::model::evidence::hold::{Hold, HoldKind};
use crate::model::evidence::ledger::{CheckReading, Ledger, Reading};
use crate::model::evidence::plan::When;
use crate::model::landing::radar::ConflictForecast;
use crate::model::landing::{Attempt, Landing, Rejection};
use crate::model::lane::autopilot::Conditions;
use crate::model::lane::{Isolation, Lane, Phase, Unsynced};
use crate::model::workflow::event::RunState;
use crate::model::workflow::summary::Summary;

/// What the journal and the locks say. Cheap to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaneState {
    pub lane: Lane,
    /// Absent unless its supervisor lives.
    pub pane: Option<Pane>,
    /// A command holds the lane's lock.
    pub busy: bool,
    /// The workflow run that delivers its result to this lane.
    pub run: Option<Summary>,
    /// The status of one of the lane's extra panes, if that pane needs the operator.
    pub waiting_pane: Option<Status>,
    /// Its agent crashed, or lost its pane in the middle of a turn.
    pub is_unfinished: bool,
    #[serde(default)]
    pub host: Option<HostState>,
}

/// The other machine that a lane is on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostState {
    pub name: String,
    /// While the link is down, all else that is known of the lane is as old as this.
    pub lost_since: Option<Timestamp>,
}

/// What the lane's code is and what is known of it. Reading this takes a snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// The commit that its changes are measured from.
    pub fork: Option<CommitId>,
    pub changes: Vec<FileChange>,
    pub ledger: Ledger,
    /// A merge is open in the worktree.
    pub merging: bool,
    /// Its index has a conflict, or a rebase is under way.
    pub unresolved: bool,
    pub autopilot: Conditions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaneView {
    pub lane_state: LaneState,
    /// Absent while the code is still being read.
    pub review: Option<Review>,
    pub forecast: ConflictForecast,
    /// Why its pull request could not be looked at.
    pub forge_fault: Option<String>,
    /// Its files have changed since its review was made, so it cannot count as passed.
    pub is_outdated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LaneStatus {
    Open,
    Landed,
    Closed,
}

impl LaneState {
    pub fn status(&self) -> Status {
        let decides_the_status = |run: &&Summary| {
            // Once the work of a failed run has landed, the failure no longer needs attention.
            let is_dealt_with = run.state == RunState::Failed && !self.lane.landings.is_empty();
            self.pane.as_ref().is_none_or(|pane| pane.plain)
                && self.lane.phase == Phase::Open
                && !is_dealt_with
        };
        if let Some((state, detail)) = self
            .run
            .as_ref()
            .filter(decides_the_status)
            .map(Summary::status)
        {
            return Status {
                state,
                source: Source::Process,
                detail: Some(detail),
                since: Timestamp(0),
            };
        }
        if let Some(status) = self
            .waiting_pane
            .as_ref()
            .or(self.pane.as_ref().map(|pane| &pane.status))
        {
            return status.clone();
        }
        let (state, detail) = match (&self.lane.phase, self.busy) {
            (Phase::Opening | Phase::Restoring(_), true) => (State::Starting, None),
            (Phase::Open, true) if !self.lane.briefed => (State::Starting, None),
            (Phase::Opening, false) => (State::Error, Some("opening was cut short")),
            (Phase::Closing(_), false) => (State::Error, Some("closing was cut short")),
            (Phase::Restoring(_), false) => (State::Error, Some("restoring was cut short")),
            (Phase::Open | Phase::Closing(_) | Phase::Closed(_), _) => (State::Stopped, None),
        };
        Status {
            state,
            source: Source::Process,
            detail: detail.map(String::from),
            since: Timestamp(0),
        }
    }

    /// Its host, and when that was last heard, while the link is down.
    pub fn lost_link(&self) -> Option<(&str, Timestamp)> {
        let host = self.host.as_ref()?;
        Some((&host.name, host.lost_since?))
    }

    /// The run that it is the lane of, or a part of.
    pub fn run_id(&self) -> Option<RunId> {
        self.run
            .as_ref()
            .map(|run| run.id)
            .or(self.lane.opening.part.as_ref().map(|part| part.run))
    }

    /// A message is queued or on its way, so the agent's being at its prompt is not the end of its
    /// work.
    pub fn has_pending_message(&self) -> bool {
        self.lane.outbox.next().is_some()
            || self
                .pane
                .as_ref()
                .is_some_and(|pane| pane.sending.is_some())
    }

    pub fn message_waits_for(&self) -> Option<&str> {
        self.pane
            .as_ref()
            .map_or(Some("the agent to be resumed"), |pane| {
                pane.held_for.as_deref()
            })
    }

    /// It has lost its pane, and had an agent in it.
    pub fn was_cut_off(&self) -> bool {
        self.pane.is_none()
            && self.lane.phase == Phase::Open
            && self.lane.briefed
            && !self.busy
            && self.lane.opening.part.is_none()
            && self.lane.opening.trial.is_none()
    }
}

impl LaneView {
    pub fn new(lane_state: LaneState, review: Option<Review>) -> Self {
        Self {
            lane_state,
            review,
            forecast: ConflictForecast::default(),
            forge_fault: None,
            is_outdated: false,
        }
    }
    /// `forecast` is about the base alone. The clashes with other lanes stay as they are.
    pub fn take_review(&mut self, review: Review, forecast: ConflictForecast) {
        self.review = Some(review);
        self.is_outdated = false;
        self.forecast = ConflictForecast {
            lanes: std::mem::take(&mut self.forecast.lanes),
            ..forecast
        };
    }

    /// The sync that was cut short, or whose conflicts are still being resolved.
    pub fn open_sync(&self) -> Option<&Unsynced> {
        let merging = self.review.as_ref().is_some_and(|review| review.merging);
        self.lane().unsynced.as_deref().filter(|sync| {
            if sync.conflicts.is_empty() {
                !self.lane_state.busy
            } else {
                merging
            }
        })
    }

    /// Its pull request is open, and holds all of its present content.
    pub fn is_published(&self) -> bool {
        let tree = self.ledger().and_then(|ledger| ledger.tree.as_ref());
        self.lane().open_pull().is_some()
            && self.lane().pushed.as_ref().map(|pushed| &pushed.tree) == tree
    }
    pub fn lane(&self) -> &Lane {
        &self.lane_state.lane
    }

    pub fn ledger(&self) -> Option<&Ledger> {
        self.review.as_ref().map(|review| &review.ledger)
    }

    pub fn evidence(&self) -> Option<Reading> {
        match self.ledger()?.worst() {
            Reading::Passed if self.is_outdated => Some(Reading::Stale),
            Reading::Passed if self.lane_state.lost_link().is_some() => Some(Reading::Stale),
            reading => Some(reading),
        }
    }

    pub fn changes(&self) -> &[FileChange] {
        self.review.as_ref().map_or(&[], |review| &review.changes)
    }

    /// The last landing, while the lane holds nothing beyond it.
    pub fn landed(&self) -> Option<&Landing> {
        let readable = self
            .review
            .as_ref()
            .is_some_and(|review| review.fork.is_some());
        self.lane()
            .landings
            .last()
            .filter(|_| readable && self.changes().is_empty())
    }

    /// Why the present content was rejected.
    pub fn rejection(&self) -> Option<&Rejection> {
        match &self.lane().attempt {
            Some(Attempt::TurnedBack(rejection))
                if self.ledger()?.tree.as_ref() == Some(&rejection.tree) =>
            {
                // The ledger shows a rejection's holds.
                Some(rejection).filter(|rejection| rejection.holds.is_empty())
            }
            _ => None,
        }
    }

    pub fn status(&self) -> LaneStatus {
        match self.landed() {
            _ if self.lane().is_closed() => LaneStatus::Closed,
            Some(_) => LaneStatus::Landed,
            None if self.forecast.absorbed => LaneStatus::Landed,
            None => LaneStatus::Open,
        }
    }

    pub fn is_checking(&self) -> bool {
        self.lane_state
            .pane
            .as_ref()
            .is_some_and(|pane| pane.checking)
            || self.ledger().is_some_and(Ledger::is_running)
    }

    pub fn holds(&self) -> &[Hold] {
        self.ledger().map_or(&[], |ledger| &ledger.holds)
    }

    /// The other worktree that its agent has moved to.
    pub fn agent_elsewhere(&self) -> Option<&Path> {
        self.lane_state.pane.as_ref()?.elsewhere.as_deref()
    }

    /// Its code has been read, and it has no changes and has never landed any.
    pub fn is_untouched(&self) -> bool {
        let is_read = self
            .review
            .as_ref()
            .is_some_and(|review| review.fork.is_some());
        is_read && self.changes().is_empty() && self.lane().landings.is_empty()
    }

    pub fn has_open_conflict(&self) -> bool {
        self.review.as_ref().is_some_and(|review| review.unresolved)
            || self
                .holds()
                .iter()
                .any(|hold| hold.kind == HoldKind::Markers)
    }

    /// Its agent has finished, and as far as is known a landing would work now.
    pub fn is_ready(&self) -> bool {
        let Some(ledger) = self.ledger() else {
            return false;
        };
        let runs_on_settle = |name: &str| {
            self.lane()
                .plan()
                .check(name)
                .is_some_and(|check| check.when == When::Settle)
        };
        let allows_landing = |check: &CheckReading| {
            check.reading >= Reading::Passed
                || (check.reading >= Reading::Stale && !runs_on_settle(&check.name))
        };
        matches!(
            self.lane_state.status().state,
            State::Settled | State::Exited | State::Stopped
        ) && self.lane().phase == Phase::Open
            && !self.changes().is_empty()
            && self.lane().opening.part.is_none()
            && self.lane().opening.trial.is_none()
            && self.lane().opening.isolation == Isolation::Worktree
            && !self.is_outdated
            && self.lane_state.lost_link().is_none()
            && self.rejection().is_none()
            && !self.lane_state.is_unfinished
            && self.agent_elsewhere().is_none()
            && ledger.holds.is_empty()
            && !ledger.awaits_base_tests
            && self.forecast.waits_for.is_none()
            && !self.lane().is_half_synced()
            && !self.has_open_conflict()
            && self.forecast.base.is_empty()
            && !self.forecast.absorbed
            && !self.forecast.base_is_gone
            && !self.is_published()
            && !self.lane().is_landing()
            && ledger.checks.iter().all(allows_landing)
            && ledger
                .checks
                .iter()
                .any(|check| check.reading == Reading::Passed)
    }
}

#[cfg(test)]
pub mod sample;
