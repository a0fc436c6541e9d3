//! The sum of the updates so far.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::{CheckoutState, Roster, Update};
use crate::model::base::error::Error;
use crate::model::base::ids::LaneId;
use crate::model::landing::radar::ConflictForecast;
use crate::model::status::view::LaneView;

/// A project with more faults than this has one that keeps changing its words.
const MAX_FAULTS: usize = 50;

#[derive(Default)]
pub struct LiveView {
    pub lanes: BTreeMap<LaneId, LaneView>,
    outdated: BTreeSet<LaneId>,
    checkouts: BTreeMap<Option<PathBuf>, CheckoutState>,
    low_disk: Option<String>,
    faults: Vec<Error>,
}

impl LiveView {
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Lanes(roster) => self.take_roster(roster),
            Update::Reviewed(lane, review) => {
                self.outdated.remove(&lane);
                if let Some(view) = self.lanes.get_mut(&lane) {
                    view.review = Some(*review);
                }
            }
            Update::Outdated(lane) => {
                self.outdated.insert(lane);
            }
            Update::Forecasts(mut forecasts) => {
                for (lane, view) in &mut self.lanes {
                    view.forecast = forecasts.remove(lane).unwrap_or_default();
                }
            }
            Update::Forge(lane, fault) => {
                if let Some(view) = self.lanes.get_mut(&lane) {
                    view.forge_fault = fault;
                }
            }
            Update::Checkout(checkout) => {
                self.checkouts.insert(checkout.top.clone(), checkout);
            }
            Update::LowDisk(warning) => self.low_disk = warning,
            Update::Fault(fault) => {
                if !self.faults.contains(&fault) && self.faults.len() < MAX_FAULTS {
                    self.faults.push(fault);
                }
            }
        }
    }

    fn take_roster(&mut self, roster: Roster) {
        if roster.is_complete {
            let listed: BTreeSet<_> = roster.changed.iter().map(|state| state.lane.id).collect();
            self.lanes.retain(|lane, _| listed.contains(lane));
        }
        for lane in roster.removed {
            self.lanes.remove(&lane);
        }
        for lane_state in roster.changed {
            match self.lanes.get_mut(&lane_state.lane.id) {
                Some(view) => view.lane_state = lane_state,
                None => {
                    let view = LaneView::new(lane_state, None);
                    self.lanes.insert(view.lane().id, view);
                }
            }
        }
    }

    /// Drops all that was read from worktrees, since nothing keeps it up to date any more.
    pub fn forget_files(&mut self) {
        self.lanes.retain(|_, view| !view.lane().is_closed());
        for view in self.lanes.values_mut() {
            view.review = None;
            view.forecast = ConflictForecast::default();
        }
        self.outdated.clear();
        self.checkouts.clear();
    }

    /// The updates that bring a new subscriber to the present.
    pub fn snapshot(&self) -> Vec<Update> {
        let mut updates = vec![Update::Lanes(Roster {
            is_complete: true,
            changed: (self.lanes.values())
                .map(|view| view.lane_state.clone())
                .collect(),
            removed: Vec::new(),
        })];
        let mut forecasts = BTreeMap::new();
        for (lane, view) in &self.lanes {
            if let Some(review) = &view.review {
                updates.push(Update::Reviewed(*lane, Box::new(review.clone())));
            }
            if view.forge_fault.is_some() {
                updates.push(Update::Forge(*lane, view.forge_fault.clone()));
            }
            if view.forecast != ConflictForecast::default() {
                forecasts.insert(*lane, view.forecast.clone());
            }
        }
        // The forecasts go before the reviews, so that no lane with a conflict reads as ready.
        updates.insert(1, Update::Forecasts(forecasts));
        updates.extend(self.outdated.iter().copied().map(Update::Outdated));
        updates.extend(self.checkouts.values().cloned().map(Update::Checkout));
        updates.push(Update::LowDisk(self.low_disk.clone()));
        updates.extend(self.faults.iter().cloned().map(Update::Fault));
        updates
    }
}
