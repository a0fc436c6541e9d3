//! The sum of the updates so far.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{AutopilotState, CheckoutState, Roster, Update};
use crate::model::base::error::{Error, Kind};
use crate::model::base::ids::LaneId;
use crate::model::landing::radar::{Clash, ConflictForecast};
use crate::model::status::view::LaneView;

/// A project with more faults than this has one that keeps changing its words.
const MAX_FAULTS: usize = 50;

#[derive(Default)]
pub struct LiveView {
    pub lanes: BTreeMap<LaneId, LaneView>,
    checkouts: BTreeMap<Option<PathBuf>, CheckoutState>,
    low_disk: Option<String>,
    autopilot: AutopilotState,
    faults: Vec<Error>,
}

impl LiveView {
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Lanes(roster) => self.take_roster(roster),
            Update::Reviewed(lane, review, forecast) => {
                if let Some(view) = self.lanes.get_mut(&lane) {
                    view.take_review(*review, *forecast);
                }
            }
            Update::Outdated(lane) => {
                if let Some(view) = self.lanes.get_mut(&lane) {
                    view.is_outdated = true;
                }
            }
            Update::Clashes(mut clashes) => {
                for (lane, view) in &mut self.lanes {
                    view.forecast.lanes = clashes.remove(lane).unwrap_or_default();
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
            Update::Autopilot(autopilot) => self.autopilot = autopilot,
            Update::Fault(fault) => {
                if !self.faults.contains(&fault) && self.faults.len() < MAX_FAULTS {
                    self.faults.push(fault);
                }
            }
        }
    }

    fn take_roster(&mut self, roster: Roster) {
        if roster.is_complete {
            self.lanes.clear();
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
            view.is_outdated = false;
            view.forecast = ConflictForecast::default();
        }
        self.checkouts.clear();
        // Any other fault is reported again if it still holds.
        self.faults.retain(|fault| fault.kind == Kind::Damaged);
    }

    /// A snapshot has every fault that still holds.
    pub fn forget_faults(&mut self) {
        self.faults.clear();
    }

    /// What is wrong with the project as a whole.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        let faults = self.faults.iter().map(|fault| fault.cause.as_str());
        faults.chain(self.low_disk.as_deref())
    }

    pub fn clashes(&self) -> BTreeMap<LaneId, Vec<Clash>> {
        let views = self
            .lanes
            .iter()
            .filter(|(_, view)| !view.forecast.lanes.is_empty());
        views
            .map(|(lane, view)| (*lane, view.forecast.lanes.clone()))
            .collect()
    }

    /// The updates that bring a new subscriber to the present, with the lanes and the faults of
    /// `hosts` too.
    pub fn snapshot(&self, hosts: &Self) -> Vec<Update> {
        let lanes = || self.lanes.iter().chain(&hosts.lanes);
        let mut updates = vec![Update::Lanes(Roster {
            is_complete: true,
            changed: lanes().map(|(_, view)| view.lane_state.clone()).collect(),
            removed: Vec::new(),
        })];
        for (lane, view) in lanes() {
            if let Some(review) = &view.review {
                let forecast = Box::new(view.forecast.clone());
                updates.push(Update::Reviewed(*lane, Box::new(review.clone()), forecast));
            }
            if view.is_outdated {
                updates.push(Update::Outdated(*lane));
            }
            if view.forge_fault.is_some() {
                updates.push(Update::Forge(*lane, view.forge_fault.clone()));
            }
        }
        let clashes = self.clashes().into_iter().chain(hosts.clashes()).collect();
        updates.push(Update::Clashes(clashes));
        updates.extend(self.checkouts.values().cloned().map(Update::Checkout));
        updates.push(Update::LowDisk(self.low_disk.clone()));
        updates.push(Update::Autopilot(self.autopilot.clone()));
        updates.extend(
            self.faults
                .iter()
                .chain(&hosts.faults)
                .cloned()
                .map(Update::Fault),
        );
        updates
    }
}
