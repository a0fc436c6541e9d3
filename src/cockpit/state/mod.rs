//! All that the cockpit shows, as plain data.

mod board;
mod repeats;
mod rows;
mod selection;

use std::collections::HashMap;

pub use self::board::{Board, ProjectNo, Row, Spot};
pub use self::repeats::Gesture;
pub use self::selection::{Focus, Selection, Tab};
use super::dialogs::{Dialogs, MessageDraft, NewLaneForm};
use super::inbox::Inbox;
use super::keymap::Keymap;
use super::message::Effect;
use super::panels::Panels;
use super::theme::Theme;
use super::widgets::Editor;
use crate::api::{Request, local};
use crate::config::Settings;
use crate::model::attention::Tally;
use crate::model::base::error::Error;
use crate::model::base::ids::{LaneId, MessageId, Timestamp};
use crate::model::base::text;
use crate::model::status::view::LaneView;
use crate::model::workflow::summary::Summary;
use crate::present::tone::{Phrase, Tone};
use crate::tmux::Size;

/// Gives the demo's next hint, from the lanes and the selected one.
pub type Guide = fn(&[LaneView], Option<&LaneView>) -> &'static str;

/// What the operator has typed and not yet sent. It outlasts the dialogs that show it.
#[derive(Default)]
pub struct Drafts {
    pub form: NewLaneForm,
    pub goal: Editor,
    pub messages: HashMap<Spot, MessageDraft>,
}

pub struct Preferences {
    pub keymap: Keymap,
    pub back_key: String,
    pub theme: Theme,
    pub guide: Option<Guide>,
}

pub struct State {
    /// The project of the selected lane, which every key acts on.
    pub here: Board,
    pub others: Vec<Board>,
    pub inbox: Inbox,
    pub selection: Selection,
    pub panels: Panels,
    pub dialogs: Dialogs,
    pub drafts: Drafts,
    pub preferences: Preferences,
    pub status_line: Option<Phrase>,
    /// A status line that no key brought up, and when it gives way to the key bar again.
    news: Option<(Phrase, Timestamp)>,
    /// The message whose fate the status line shows, in these words.
    pub followed_message: Option<(Spot, MessageId, Phrase)>,
    pub faults: Vec<Error>,
    /// What the message that is being handled has asked for so far.
    pub effects: Vec<Effect>,
    pub size: Size,
    pub now: Timestamp,
}

impl State {
    pub fn new(project: String, settings: &Settings) -> Self {
        let (keymap, faults) = Keymap::new(&settings.keys);
        Self {
            here: Board::new(ProjectNo(0), project),
            others: Vec::new(),
            inbox: Inbox::new(settings.approval_phrase == Some(true)),
            selection: Selection::default(),
            panels: Panels::default(),
            dialogs: Dialogs::default(),
            drafts: Drafts::default(),
            preferences: Preferences {
                keymap,
                back_key: local::back_key(settings).to_owned(),
                theme: Theme::default(),
                guide: None,
            },
            status_line: None,
            news: None,
            followed_message: None,
            faults,
            effects: Vec::new(),
            size: Size {
                columns: 80,
                rows: 24,
            },
            now: Timestamp(0),
        }
    }

    /// Sends a request to the project of the selected lane.
    pub fn send(&mut self, request: impl Into<Request>) {
        self.send_to(self.here.number, request);
    }

    pub fn send_to(&mut self, project: ProjectNo, request: impl Into<Request>) {
        let request = Box::new(request.into());
        self.effects.push(Effect::Send(project, request));
    }

    /// Shows the words for a few seconds, unless they would replace an error.
    pub fn announce(&mut self, words: &str) {
        const NEWS_MS: i64 = 5_000;
        if self
            .status_line
            .as_ref()
            .is_none_or(|line| line.tone != Tone::Bad)
        {
            self.say(Tone::Good, words);
            self.news = Some((Tone::Good.say(words), Timestamp(self.now.0 + NEWS_MS)));
        }
    }

    pub fn drop_old_news(&mut self) {
        if let Some((news, _)) = self.news.take_if(|(_, until)| *until <= self.now) {
            self.status_line.take_if(|line| *line == news);
        }
    }

    pub fn say(&mut self, tone: Tone, words: impl AsRef<str>) {
        self.status_line = Some(tone.say(words));
    }

    pub fn copy(&mut self, text: String, what: &str) {
        self.say(
            Tone::Plain,
            format!("Sent {what} to your terminal's clipboard."),
        );
        self.effects.push(Effect::Copy(text));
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

    pub fn board_mut(&mut self, number: ProjectNo) -> Option<&mut Board> {
        let mut boards = self.others.iter_mut().chain([&mut self.here]);
        boards.find(|board| board.number == number)
    }

    /// The lanes of every project.
    pub fn views(&self) -> impl Iterator<Item = &LaneView> {
        self.boards().flat_map(|board| &board.lanes)
    }

    pub fn view_at(&self, (project, lane): Spot) -> Option<&LaneView> {
        let board = self.boards().find(|board| board.number == project)?;
        board.view(lane)
    }

    pub fn tally(&self) -> Tally {
        Tally::of(self.views())
    }

    /// What goes before a lane's name, where there are several projects.
    pub fn prefix(&self, number: ProjectNo) -> String {
        self.boards()
            .filter(|board| board.number == number && !self.others.is_empty())
            .map(|board| format!("{} › ", text::cut(&text::line(&board.name), 14)))
            .collect()
    }

    /// The selected lane.
    pub fn lane(&self) -> Option<&LaneView> {
        self.here.view(self.selection.lane?)
    }

    pub fn spot(&self) -> Option<Spot> {
        Some((self.here.number, self.selection.lane?))
    }

    /// The lanes that an action is for: the marked ones, or else the selected one.
    pub fn targets(&self) -> Vec<LaneId> {
        if self.here.marked.is_empty() {
            Vec::from_iter(self.lane().map(|view| view.lane().id))
        } else {
            self.here.marked.clone()
        }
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
}
