//! What the cockpit knows of one project. A lane's id means something only within its project.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use crate::api::live::{AutopilotState, Roster};
use crate::model::agent::pane::{Pane, State};
use crate::model::attention::Group;
use crate::model::base::change::FileChange;
use crate::model::base::ids::{CommitId, LaneId, Timestamp};
use crate::model::landing::radar::ConflictForecast;
use crate::model::lane::Isolation;
use crate::model::status::view::{LaneView, Review};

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
    /// Closed ones too.
    pub lanes: Vec<LaneView>,
    /// It is worked out when a lane changes, since every key sorts the list.
    groups: HashMap<LaneId, Group>,
    /// For each agent that is at work, the file that changed last in this turn.
    last_edits: HashMap<LaneId, String>,
    /// In the order that they are to land.
    pub marked: Vec<LaneId>,
    /// What is edited in the operator's checkout. Absent until it has been read.
    pub checkout: Option<Vec<String>>,
    /// Those of its paths that became so while an agent was working.
    pub strays: Vec<String>,
    pub low_disk: Option<String>,
    pub autopilot: AutopilotState,
    /// It has no config yet.
    pub needs_init: bool,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub board: &'a Board,
    pub view: &'a LaneView,
    /// The group that it is listed in. A further pane is in that of its lane.
    pub group: Group,
}

impl Row<'_> {
    pub fn spot(&self) -> Spot {
        (self.board.number, self.view.lane().id)
    }
}

impl Board {
    pub fn new(number: ProjectNo, name: String) -> Self {
        Self {
            number,
            name,
            ..Self::default()
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.lanes.iter().map(|view| Row {
            board: self,
            view,
            group: self.group(view.lane().parent_lane().unwrap_or(view.lane().id)),
        })
    }

    pub fn view(&self, lane: LaneId) -> Option<&LaneView> {
        self.lanes.iter().find(|view| view.lane().id == lane)
    }

    pub fn group(&self, lane: LaneId) -> Group {
        self.groups.get(&lane).copied().unwrap_or(Group::Done)
    }

    pub fn change(&mut self, lane: LaneId, change: impl FnOnce(&mut LaneView)) {
        if let Some(view) = self.lanes.iter_mut().find(|view| view.lane().id == lane) {
            change(view);
            self.groups.insert(lane, Group::of(view));
            if view.lane_state.status().state != State::Working {
                self.last_edits.remove(&lane);
            }
        }
    }

    pub fn take_review(&mut self, lane: LaneId, review: Review, forecast: ConflictForecast) {
        if let Some(earlier) = self.view(lane).and_then(|view| view.review.as_ref()) {
            let version = |change: &FileChange| (change.path.clone(), change.new.clone());
            let before = BTreeMap::from_iter(earlier.changes.iter().map(version));
            let is_new = |change: &&FileChange| before.get(&change.path) != Some(&change.new);
            if let Some(change) = review.changes.iter().find(is_new) {
                self.last_edits.insert(lane, change.path.clone());
            }
        }
        self.change(lane, |view| view.take_review(review, forecast));
    }

    /// The file's name, without its folders.
    pub fn last_edit(&self, lane: LaneId) -> Option<&str> {
        self.last_edits.get(&lane)?.rsplit('/').next()
    }

    pub fn take_roster(&mut self, roster: Roster) {
        let listed: HashSet<_> = roster.changed.iter().map(|each| each.lane.id).collect();
        self.lanes.retain(|view| {
            let id = view.lane().id;
            !roster.removed.contains(&id) && (!roster.is_complete || listed.contains(&id))
        });
        for lane_state in roster.changed {
            let id = lane_state.lane.id;
            if self.view(id).is_none() {
                self.lanes.push(LaneView::new(lane_state.clone(), None));
            }
            self.change(id, |view| {
                view.lane_state = lane_state;
                // Its files may have changed while nothing was following them.
                view.is_outdated |= roster.is_complete && view.review.is_some();
            });
        }
        self.marked.retain(|lane| {
            self.lanes
                .iter()
                .any(|view| view.lane().id == *lane && !view.lane().is_closed())
        });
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
