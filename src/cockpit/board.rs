//! What the cockpit knows of one project. A lane's id means something only within its project.

use std::collections::HashSet;
use std::time::Duration;

use crate::api::live::Roster;
use crate::model::agent::pane::{Pane, State};
use crate::model::attention;
use crate::model::base::ids::{CommitId, LaneId, Timestamp};
use crate::model::lane::Isolation;
use crate::model::status::view::LaneView;

/// A project's place among those that the cockpit shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProjectNo(pub usize);

/// One lane among those of all projects.
pub type Spot = (ProjectNo, LaneId);

#[derive(Default)]
pub struct Board {
    pub number: ProjectNo,
    pub name: String,
    pub base: Option<(String, CommitId)>,
    /// In attention order, closed ones too.
    pub lanes: Vec<LaneView>,
    /// In the order that they are to land.
    pub marked: Vec<LaneId>,
    /// What is edited in the operator's checkout. Absent until it has been read.
    pub checkout: Option<Vec<String>>,
    /// Those of its paths that became so while an agent was working.
    pub strays: Vec<String>,
    pub low_disk: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub board: &'a Board,
    pub view: &'a LaneView,
}

impl Row<'_> {
    pub fn spot(&self) -> Spot {
        (self.board.number, self.view.lane().id)
    }
}

impl Board {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.lanes.iter().map(|view| Row { board: self, view })
    }

    pub fn change(&mut self, lane: LaneId, change: impl FnOnce(&mut LaneView)) {
        if let Some(view) = self.lanes.iter_mut().find(|view| view.lane().id == lane) {
            change(view);
        }
        attention::sort(&mut self.lanes);
    }

    pub fn take_roster(&mut self, roster: Roster) {
        let listed: HashSet<_> = roster.changed.iter().map(|each| each.lane.id).collect();
        self.lanes.retain(|view| {
            let id = view.lane().id;
            !roster.removed.contains(&id) && (!roster.is_complete || listed.contains(&id))
        });
        for lane_state in roster.changed {
            match self
                .lanes
                .iter_mut()
                .find(|view| view.lane().id == lane_state.lane.id)
            {
                Some(view) => {
                    view.lane_state = lane_state;
                    // Its files may have changed while nothing was following them.
                    view.is_outdated |= roster.is_complete && view.review.is_some();
                }
                None => self.lanes.push(LaneView::new(lane_state, None)),
            }
        }
        self.marked.retain(|lane| {
            self.lanes
                .iter()
                .any(|view| view.lane().id == *lane && !view.lane().is_closed())
        });
        attention::sort(&mut self.lanes);
    }

    /// Sluice cannot tell who wrote a file, only that an agent was at work when it changed.
    pub fn take_checkout(&mut self, edited: Vec<String>, edited_at: Timestamp) {
        let is_working = |view: &LaneView| {
            let just_stopped =
                |pane: &Pane| edited_at.since(pane.status.since) < Duration::from_secs(3);
            view.lane_state.pane.as_ref().is_some_and(|pane| {
                !pane.plain
                    && (!pane.status.state.is_at_rest() && pane.status.state != State::Waiting
                        || just_stopped(pane))
            })
        };
        let is_meant = self
            .lanes
            .iter()
            .any(|view| view.lane().opening.isolation == Isolation::None && is_working(view));
        if let Some(before) = self
            .checkout
            .as_ref()
            .filter(|_| !is_meant && self.lanes.iter().any(is_working))
        {
            let before: HashSet<_> = before.iter().collect();
            self.strays
                .extend(edited.iter().filter(|path| !before.contains(path)).cloned());
        }
        let present: HashSet<_> = edited.iter().collect();
        self.strays.retain(|path| present.contains(path));
        self.checkout = Some(edited);
    }
}
