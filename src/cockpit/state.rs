//! All that the cockpit shows, as plain data.

use std::collections::HashMap;

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use ratatui::text::Line;
use ratatui_textarea::TextArea;

use super::board::{Board, ProjectNo, Row, Spot};
use super::browse::{self, Browse, DiffKey, Form};
use super::dialog::{self, Dialog, MessageDraft};
use super::form::NewLaneForm;
use super::graph::{GraphView, Shown};
use super::inbox::Inbox;
use super::keys::Keymap;
use crate::api::local;
use crate::config::{Settings, Theme};
use crate::model::attention::{Attention, Tally};
use crate::model::base::change::FileChange;
use crate::model::base::error::Error;
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::base::text;
use crate::model::lane::Showing;
use crate::model::status::view::LaneView;
use crate::model::workflow::summary::Summary;
use crate::present::tone::Phrase;
use crate::tmux::Size;

/// Gives the demo's next hint, from the lanes, the selected one, and whether its evidence is
/// showing.
pub type Guide = fn(&[LaneView], Option<&LaneView>, bool) -> &'static str;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Terminal,
    Changes,
    Evidence,
    Files,
    Graph,
    History,
}

impl Tab {
    pub const ALL: [Self; 6] = [
        Self::Terminal,
        Self::Changes,
        Self::Evidence,
        Self::Files,
        Self::Graph,
        Self::History,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Terminal => "Terminal",
            Self::Changes => "Changes",
            Self::Evidence => "Evidence",
            Self::Files => "Files",
            Self::Graph => "Graph",
            Self::History => "History",
        }
    }
}

pub struct Preview {
    pub lane: LaneId,
    pub lines: Vec<Line<'static>>,
    pub stalled: bool,
}

pub struct State {
    /// The project of the selected lane, which every key acts on.
    pub here: Board,
    pub others: Vec<Board>,
    pub selected: Option<LaneId>,
    /// Until the operator has pressed a key, the selection stays on whichever lane is most urgent.
    pub touched: bool,
    pub show_closed: bool,
    pub filter: String,
    pub tab: Tab,
    pub zoomed: bool,
    /// The wall's screens, while it is up.
    pub wall: Option<HashMap<Spot, Vec<Line<'static>>>>,
    pub scroll: usize,
    pub browse: Browse,
    pub graph: GraphView,
    /// The text of the goal dialog, which is kept when the dialog closes.
    pub goal: TextArea<'static>,
    pub only_unread: bool,
    pub side_by_side: bool,
    pub diff: Option<(DiffKey, Vec<browse::Row>)>,
    pub preview: Option<Preview>,
    pub dialog: Option<Dialog>,
    /// Kept when its dialog closes, so that a prompt is never lost.
    pub form: NewLaneForm,
    /// The message that is being written, which is kept when its dialog closes.
    pub draft: Option<MessageDraft>,
    pub inbox: Inbox,
    pub status_line: Option<Phrase>,
    pub faults: Vec<Error>,
    pub keymap: Keymap,
    pub back_key: String,
    pub theme: Theme,
    pub colour: bool,
    pub guide: Option<Guide>,
    pub size: Size,
    pub now: Timestamp,
}

impl State {
    pub fn new(project: String, settings: &Settings, colour: bool, guide: Option<Guide>) -> Self {
        let (keymap, faults) = Keymap::new(&settings.keys);
        Self {
            here: Board {
                name: project,
                ..Board::default()
            },
            others: Vec::new(),
            selected: None,
            touched: false,
            show_closed: false,
            filter: String::new(),
            tab: Tab::Terminal,
            zoomed: false,
            wall: None,
            scroll: 0,
            browse: Browse::default(),
            graph: GraphView::default(),
            goal: dialog::editor(""),
            only_unread: false,
            side_by_side: false,
            diff: None,
            preview: None,
            dialog: None,
            form: NewLaneForm::default(),
            draft: None,
            inbox: Inbox::new(settings.approval_phrase == Some(true)),
            status_line: None,
            faults,
            keymap,
            back_key: local::back_key(settings).to_owned(),
            theme: settings.theme.unwrap_or_default(),
            colour,
            guide,
            size: Size {
                columns: 80,
                rows: 24,
            },
            now: Timestamp(0),
        }
    }

    pub fn add_fault(&mut self, fault: Error) {
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }

    pub fn boards(&self) -> impl Iterator<Item = &Board> {
        let (before, after) = self.others.split_at(
            self.others
                .partition_point(|board| board.number < self.here.number),
        );
        before.iter().chain([&self.here]).chain(after)
    }

    pub fn board_mut(&mut self, number: ProjectNo) -> &mut Board {
        self.others
            .iter_mut()
            .find(|board| board.number == number)
            .unwrap_or(&mut self.here)
    }

    /// The lanes of every project.
    pub fn views(&self) -> impl Iterator<Item = &LaneView> {
        self.boards().flat_map(|board| &board.lanes)
    }

    pub fn tally(&self) -> Tally {
        let mut tally = Tally::of(self.views());
        let cards = self.inbox.cards.iter();
        tally.approvals += cards.filter(|card| card.ask.lane == LaneId::NONE).count();
        tally
    }

    /// What goes before a lane's name, where there are several projects.
    pub fn prefix(&self, number: ProjectNo) -> String {
        self.boards()
            .filter(|board| board.number == number && !self.others.is_empty())
            .map(|board| format!("{} › ", text::cut(&text::line(&board.name), 14)))
            .collect()
    }

    /// The lanes in the table, or on the wall.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let matcher = (!self.filter.is_empty()).then(SkimMatcherV2::default);
        let is_wanted = |row: &Row| {
            self.is_listed(row.view)
                && matcher
                    .as_ref()
                    .is_none_or(|matcher| self.matches_filter(matcher, row))
        };
        let mut rows: Vec<_> = self
            .boards()
            .flat_map(Board::rows)
            .filter(is_wanted)
            .collect();
        if self.wall.is_some() {
            // On the wall a pane keeps its place, whatever it needs.
            rows.sort_by_key(|row| (row.view.lane().showing != Showing::Pinned, row.spot()));
        } else if !self.others.is_empty() {
            rows.sort_by_cached_key(|Row { board, view }| {
                let parent_lane = view.lane().parent_lane().and_then(|parent_lane| {
                    board
                        .lanes
                        .iter()
                        .find(|other| other.lane().id == parent_lane)
                });
                Attention::of(parent_lane.unwrap_or(view))
            });
        }
        rows
    }

    /// Closed and hidden lanes are left out, but a hidden lane returns when it waits or fails.
    fn is_listed(&self, view: &LaneView) -> bool {
        if self.wall.is_some() && view.lane_state.pane.is_none() {
            return false;
        }
        let is_hidden =
            || view.lane().showing == Showing::Hidden && Attention::of(view) > Attention::Failing;
        self.show_closed || !(view.lane().is_closed() || is_hidden())
    }

    /// The lane's name is matched fuzzily. Its agent, title or project must contain the filter.
    fn matches_filter(&self, matcher: &SkimMatcherV2, row: &Row) -> bool {
        let opening = &row.view.lane().opening;
        let contains = |words: &str| words.to_lowercase().contains(&self.filter.to_lowercase());
        matcher
            .fuzzy_match(opening.name.as_str(), &self.filter)
            .is_some()
            || contains(&opening.agent)
            || contains(&opening.title)
            || (!self.others.is_empty() && contains(&row.board.name))
    }

    /// The selected lane.
    pub fn lane(&self) -> Option<&LaneView> {
        self.here
            .lanes
            .iter()
            .find(|view| Some(view.lane().id) == self.selected)
    }

    /// The run that the selected lane belongs to.
    pub fn run(&self) -> Option<&Summary> {
        let id = self.lane()?.lane_state.run_id()?;
        self.here
            .lanes
            .iter()
            .filter_map(|view| view.lane_state.run.as_ref())
            .find(|run| run.id == id)
    }

    /// The selected lane's run, if it is loaded and the Graph tab is open.
    pub fn shown_graph(&self) -> Option<&Shown> {
        self.graph.shown.as_deref().filter(|shown| {
            self.tab == Tab::Graph
                && self.wall.is_none()
                && self.run().is_some_and(|run| run.id == shown.key.run)
        })
    }

    pub fn row_index(&self) -> Option<usize> {
        self.rows().iter().position(|row| self.is_selected(row))
    }

    pub fn is_selected(&self, row: &Row) -> bool {
        row.board.number == self.here.number && Some(row.view.lane().id) == self.selected
    }

    pub fn go_to(&mut self, (project, lane): Spot) {
        self.enter(project);
        self.select(Some(lane));
    }

    /// Switches to another project, and clears everything that holds an id from the previous one.
    pub fn enter(&mut self, project: ProjectNo) {
        let Some(other) = self.others.iter_mut().find(|board| board.number == project) else {
            return;
        };
        std::mem::swap(&mut self.here, other);
        self.others.sort_by_key(|board| board.number);
        self.selected = None;
        self.scroll = 0;
        self.browse = Browse::default();
        self.graph = GraphView::default();
        self.diff = None;
        self.preview = None;
        self.form.task = None;
        self.form.upon = None;
        self.form.choices = None;
        self.form.role = 0;
    }

    /// Returns to the plain table: no zoom, filter, wall, marks or notice about the checkout.
    pub fn reset_view(&mut self) {
        self.zoomed = false;
        self.filter.clear();
        self.browse.query.clear();
        self.browse.turn = None;
        self.wall = None;
        for board in self.others.iter_mut().chain([&mut self.here]) {
            board.marked.clear();
            board.strays.clear();
        }
    }

    pub fn select(&mut self, lane: Option<LaneId>) {
        if lane != self.selected {
            let run = self.run().map(|run| run.id);
            self.selected = lane;
            self.scroll = 0;
            self.browse = Browse::default();
            if run != self.run().map(|run| run.id) {
                self.graph = GraphView::default();
            }
        }
    }

    /// The file that the open tab shows, and how.
    pub fn shown_file(&self) -> Option<(FileChange, Form)> {
        match self.tab {
            Tab::Files => self.browse.preview(self.lane()?),
            Tab::Changes => {
                let change = self.browse.change()?;
                let form = if change.is_lock_file() && !self.browse.unfolded.contains(&change.path)
                {
                    Form::Folded
                } else if self.side_by_side {
                    Form::SideBySide
                } else {
                    Form::Unified
                };
                Some((change.clone(), form))
            }
            Tab::Terminal | Tab::Evidence | Tab::Graph | Tab::History => None,
        }
    }

    /// The rows of the shown file. The previous rows stay until newer ones are ready.
    pub fn diff_rows(&self) -> Option<&[browse::Row]> {
        let (change, _) = self.shown_file()?;
        let (key, rows) = self.diff.as_ref()?;
        (Some(key.lane) == self.selected && key.change.path == change.path).then_some(rows)
    }
}
