//! The History tab: what has happened in the lane, newest first.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::api::commands::{ReadTurn, Rewind};
use crate::cockpit::actions::Action;
use crate::cockpit::state::State;
use crate::cockpit::update::begin;
use crate::cockpit::widgets::{Canvas, cursor, prose, slide};
use crate::model::base::text;
use crate::present::history::History;

#[derive(Default)]
pub struct HistoryPanel {
    pub history: History,
    /// The selected entry, counted from the newest.
    at: usize,
}

impl HistoryPanel {
    pub fn checkpoint(&self) -> Option<usize> {
        self.history.entries.iter().rev().nth(self.at)?.checkpoint
    }
}

pub fn perform(state: &mut State, action: Action) -> bool {
    let chosen = state.selection.lane.zip(state.panels.history.checkpoint());
    match (action, chosen) {
        (Action::Open, Some((lane, checkpoint))) => state.send(ReadTurn { lane, checkpoint }),
        (Action::Rewind, Some((lane, checkpoint))) => {
            let lane = lane.into();
            begin(state, Rewind { lane, checkpoint });
        }
        _ => return action == Action::Open,
    }
    true
}

pub fn scroll(state: &mut State, by: isize) {
    let panel = &mut state.panels.history;
    panel.at = slide(panel.at, by, panel.history.entries.len());
}

/// A second click opens the entry.
pub fn click(state: &mut State, at: usize) {
    if std::mem::replace(&mut state.panels.history.at, at) == at {
        perform(state, Action::Open);
    }
}

pub fn draw(state: &State, area: Rect, canvas: &mut Canvas) {
    let HistoryPanel { history, at } = &state.panels.history;
    let length = history.entries.len();
    canvas.put_list(length, *at, area, |index| {
        let entry = &history.entries[length - 1 - index];
        let mut words = prose::span(&entry.words);
        words.content = text::cut(&words.content, usize::from(area.width).saturating_sub(7)).into();
        Line::from(vec![
            cursor(index == *at),
            format!("{:>4}  ", text::age(state.now.since(entry.at))).dim(),
            words,
        ])
    });
}
