//! Where the operator is: which lane, which tab, and which part has the keys.

use super::repeats::Repeats;
use super::{ProjectNo, Spot, State};
use crate::cockpit::widgets::Field;
use crate::model::base::ids::{LaneId, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Agent,
    Changes,
    Evidence,
    Files,
    Graph,
    History,
}

impl Tab {
    pub const ALL: [Self; 6] = [
        Self::Agent,
        Self::Changes,
        Self::Evidence,
        Self::Files,
        Self::Graph,
        Self::History,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Agent => "Agent",
            Self::Changes => "Changes",
            Self::Evidence => "Evidence",
            Self::Files => "Files",
            Self::Graph => "Graph",
            Self::History => "History",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    List,
    Panel,
    /// Every key goes to the selected lane's own terminal.
    Terminal,
}

#[derive(Default)]
pub struct Selection {
    pub lane: Option<LaneId>,
    pub tab: Tab,
    pub focus: Focus,
    pub is_zoomed: bool,
    pub filter: Field,
    /// Closed, hidden and folded lanes are listed too.
    pub shows_all: bool,
    /// Until the operator has pressed a key, the selection stays on whichever lane is most urgent.
    pub is_touched: bool,
    /// The operator was taken to this lane because it needs them.
    pub is_visited: bool,
    /// The terminal was opened from the graph of this lane, to which leaving it returns.
    pub graph_to_return_to: Option<LaneId>,
    /// A terminal ended while the operator typed in it. Keys up to this time were meant for it.
    pub stray_keys_until: Timestamp,
    pub repeats: Repeats,
}

impl State {
    pub fn go_to(&mut self, (project, lane): Spot) {
        self.enter(project);
        if self.here.number == project {
            self.select(Some(lane));
        }
    }

    /// Switches to another project, and clears everything that holds an id from the previous one.
    pub fn enter(&mut self, project: ProjectNo) {
        if self.selection.focus == Focus::Terminal {
            return;
        }
        let Some(other) = self.others.iter_mut().find(|board| board.number == project) else {
            return;
        };
        std::mem::swap(&mut self.here, other);
        self.others.sort_by_key(|board| board.number);
        self.selection.lane = None;
        self.panels.leave_lane(false);
        self.drafts.form.leave_project();
    }

    /// Says whether the project is gone. The last one stays, and so does one that the operator is
    /// typing in.
    pub fn remove_project(&mut self, project: ProjectNo) -> bool {
        if let Some(next) = self.others.first().filter(|_| project == self.here.number) {
            self.enter(next.number);
            // What they were about belongs to the project that is gone.
            self.dialogs.close_all();
        }
        if project == self.here.number {
            return false;
        }
        self.others.retain(|board| board.number != project);
        self.inbox.remove_where(|card| card.project == project);
        true
    }

    /// Nothing moves the selection away from a terminal that the operator is typing in.
    pub fn select(&mut self, lane: Option<LaneId>) {
        if lane == self.selection.lane || self.selection.focus == Focus::Terminal {
            return;
        }
        let run = self.run().map(|run| run.id);
        self.selection.lane = lane;
        self.selection.is_visited = false;
        if lane.is_none() {
            self.selection.focus = Focus::List;
        }
        let is_same_run = run == self.run().map(|run| run.id);
        self.panels.leave_lane(is_same_run);
    }

    /// Returns to the plain list: no zoom, filter, wall, marks or notice about the checkout.
    pub fn reset_view(&mut self) {
        self.selection.is_zoomed = false;
        self.selection.filter = Field::default();
        self.panels.shows_wall = false;
        for board in self.others.iter_mut().chain([&mut self.here]) {
            board.marked.clear();
            board.strays.clear();
        }
    }
}
