//! Runs the threads that work out the live view. Each sleeps until something happens.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::checkout::CheckoutFeed;
use super::inspector::{InspectorFeed, Job};
use super::roster::RosterFeed;
use super::{Interest, LiveView, Sink, Update, radar};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::status::view::LaneState;
use crate::ops::ProjectLocation;
use crate::ops::status::Content;

/// Each lane's latest snapshot. Its objects last only as long as it does.
#[derive(Clone, Default)]
pub(super) struct Contents(Arc<Mutex<HashMap<LaneId, Arc<Content>>>>);

impl Contents {
    pub fn lock(&self) -> MutexGuard<'_, HashMap<LaneId, Arc<Content>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// It follows the journal at all times, and the worktrees only while a screen wants them.
pub struct Follower {
    pub view: LiveView,
    location: ProjectLocation,
    sink: Sink,
    roster: RosterFeed,
    inspector: Option<InspectorFeed>,
    /// It is raised to silence the threads of the present inspector, which may outlive that.
    has_left_files: Arc<AtomicBool>,
    checkouts: BTreeMap<Option<PathBuf>, CheckoutFeed>,
}

/// A further pane has no files of its own.
fn with_own_files<'a>(lanes: impl Iterator<Item = &'a LaneState>) -> Vec<LaneState> {
    lanes
        .filter(|lane_state| lane_state.lane.parent_lane().is_none())
        .cloned()
        .collect()
}

impl Follower {
    /// Each update that goes to `sink` must come back through `apply`. `on_change` hears of every
    /// change to the journal or a lock, also one that is about no lane.
    pub fn start(
        location: &ProjectLocation,
        sink: Sink,
        on_change: impl Fn() + Send + 'static,
    ) -> Result<Self> {
        let mut view = LiveView::default();
        let (roster, first_updates) = RosterFeed::start(location.open()?, sink.clone(), on_change)?;
        for update in first_updates {
            view.apply(update);
        }
        Ok(Self {
            view,
            location: location.clone(),
            sink,
            roster,
            inspector: None,
            has_left_files: Arc::default(),
            checkouts: BTreeMap::new(),
        })
    }

    pub fn apply(&mut self, update: Update) {
        if let (Update::Lanes(roster), Some(inspector)) = (&update, &self.inspector) {
            inspector.send(Job::Lanes {
                changed: with_own_files(roster.changed.iter()),
                removed: roster.removed.clone(),
            });
        }
        self.view.apply(update);
    }

    /// Starts to read the lanes' files, and those of a screen's checkout.
    pub fn follow_files(&mut self, checkout: Option<PathBuf>) -> Result<()> {
        let location = ProjectLocation {
            checkout: checkout.clone(),
            ..self.location.clone()
        };
        let has_left = self.has_left_files.clone();
        let outer = self.sink.clone();
        let sink: Sink = Arc::new(move |update| {
            if !has_left.load(Ordering::Relaxed) {
                outer(update);
            }
        });
        if self.inspector.is_none() {
            let contents = Contents::default();
            let radar = radar::start(location.open()?, contents.clone(), sink.clone());
            let inspector = InspectorFeed::start(location.open()?, contents, radar, sink.clone());
            inspector.send(Job::Lanes {
                changed: with_own_files(self.view.lanes.values().map(|view| &view.lane_state)),
                removed: Vec::new(),
            });
            self.inspector = Some(inspector);
        }
        self.checkouts
            .entry(checkout)
            .or_insert_with(|| CheckoutFeed::start(&location, sink));
        Ok(())
    }

    /// For when the last screen has gone. It returns once the snapshots are removed.
    pub fn leave_files(&mut self) {
        std::mem::take(&mut self.has_left_files).store(true, Ordering::Relaxed);
        self.inspector = None;
        self.checkouts.clear();
        self.roster.include_closed(false);
        self.view.forget_files();
    }

    /// Takes what all the screens show.
    pub fn attend_to<'a>(&mut self, interests: impl Iterator<Item = &'a Interest> + Clone) {
        let with_closed = interests.clone().any(|interest| interest.closed_lanes);
        self.roster.include_closed(with_closed);
        if let Some(inspector) = &self.inspector {
            inspector.send(Job::Shown {
                with_closed,
                selected: interests.filter_map(|interest| interest.selected).collect(),
            });
        }
    }
}
