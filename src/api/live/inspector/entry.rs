//! What the inspector knows of one lane, and when it is next to read it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::git::LiveSnapshot;
use crate::model::agent::pane::State;
use crate::model::base::error::{Error, Result};
use crate::model::lane::Lane;
use crate::model::status::view::LaneState;
use crate::ops::Project;
use crate::ops::project::checkout_of;
use crate::ops::status::radar::Radar;

/// Edits come in bursts.
const SETTLE_DELAY: Duration = Duration::from_millis(60);
/// A lane rests this many times as long as its last reading took.
const REST_FACTOR: u32 = 5;
/// With more paths than this, reading the whole worktree is as quick.
const MAX_TOUCHED_PATHS: usize = 200;
/// A watcher can miss things, such as a change to git's global ignore rules. The first edit after
/// this long has the whole worktree read.
const WHOLE_READING_INTERVAL: Duration = Duration::from_secs(120);

/// How much of a lane has to be read again.
#[derive(PartialEq)]
pub enum Extent {
    /// These paths, from the worktree's top.
    Paths(BTreeSet<PathBuf>),
    Whole,
    /// Its folders have changed too, so the watches need renewing.
    WholeAndWatches,
}

pub struct Pending {
    pub extent: Extent,
    /// It is not read before this.
    pub due: Instant,
}

pub struct Entry {
    pub lane: Lane,
    pub pending: Option<Pending>,
    /// The operator may be waiting for it, so its next reading does not wait for the budget.
    pub is_urgent: bool,
    /// Its record has changed since its review was made.
    pub needs_review: bool,
    /// The screens have been told that its review is behind its files.
    pub is_outdated: bool,
    /// When watching it last failed. It is polled for as long as this is set.
    pub unwatched_since: Option<Instant>,
    pub failure: Option<Error>,
    pub live: Option<LiveSnapshot>,
    /// Remembers its merge with its base.
    pub radar: Radar,
    pub cost: Duration,
    is_working: bool,
    rested: Instant,
    read_whole: Instant,
}

fn is_working(lane_state: &LaneState) -> bool {
    lane_state.status().state == State::Working
}

impl Entry {
    pub fn new(lane_state: LaneState) -> Self {
        let now = Instant::now();
        Self {
            is_working: is_working(&lane_state),
            lane: lane_state.lane,
            pending: Some(Pending {
                extent: Extent::WholeAndWatches,
                due: now,
            }),
            is_urgent: true,
            needs_review: false,
            is_outdated: false,
            unwatched_since: None,
            failure: None,
            live: None,
            radar: Radar::default(),
            cost: Duration::ZERO,
            rested: now,
            read_whole: now,
        }
    }

    /// Whether the lane's files mean the same under this record as under the one that they were
    /// read for.
    pub fn can_take(&self, lane: &Lane) -> bool {
        self.lane.phase == lane.phase
            && self.lane.opening.path == lane.opening.path
            && self.lane.landings == lane.landings
            && self.lane.base_name() == lane.base_name()
            && self.lane.plan() == lane.plan()
            && self.lane.footings == lane.footings
    }

    pub fn take(&mut self, lane_state: LaneState) {
        let was_working = std::mem::replace(&mut self.is_working, is_working(&lane_state));
        self.lane = lane_state.lane;
        self.needs_review = true;
        // The end of a turn, or the result of a check, is what the operator acts on.
        if !self.is_working && (was_working || self.pending.is_some()) {
            self.is_urgent = true;
        }
        if self.is_urgent
            && self.unwatched_since.is_some()
            && let Some(pending) = &mut self.pending
        {
            pending.due = self.rested;
        }
    }

    pub fn touch_path(&mut self, path: &Path) {
        if self.live.as_ref().is_some_and(|live| live.leaves_out(path)) {
            return;
        }
        self.touch(Extent::Paths(BTreeSet::from([path.into()])));
    }

    pub fn touch(&mut self, extent: Extent) {
        let due = self.rested.max(Instant::now() + SETTLE_DELAY);
        let Some(pending) = &mut self.pending else {
            self.pending = Some(Pending { extent, due });
            return;
        };
        pending.due = pending.due.min(due);
        match (&mut pending.extent, extent) {
            (Extent::Paths(paths), Extent::Paths(more)) if paths.len() < MAX_TOUCHED_PATHS => {
                paths.extend(more);
            }
            (Extent::WholeAndWatches, _) => {}
            (old, Extent::WholeAndWatches) => *old = Extent::WholeAndWatches,
            (old, _) => *old = Extent::Whole,
        }
    }

    /// Brings its snapshot up to date. It says whether the whole worktree was read.
    pub fn read(&mut self, project: &Project, extent: &Extent) -> Result<bool> {
        if let (Extent::Paths(paths), Some(live)) = (extent, &mut self.live)
            && self.read_whole.elapsed() < WHOLE_READING_INTERVAL
            // Whatever has gone wrong, a whole reading either gets past it or reports it.
            && live.update(&project.repo, paths) == Ok(true)
        {
            return Ok(false);
        }
        let last = self.live.take();
        self.read_whole = Instant::now();
        self.live = Some(project.repo.live_snapshot(
            &checkout_of(&self.lane)?,
            &self.lane.plan().reports(),
            &project.layout.scratch(),
            last,
        )?);
        Ok(true)
    }

    pub fn rest_after(&mut self, cost: Duration) {
        self.cost = cost;
        self.rested = Instant::now() + cost * REST_FACTOR;
        self.is_urgent = false;
    }
}
