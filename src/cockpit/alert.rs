//! Tells the operator's terminal that a lane has begun to need them.

use std::collections::HashMap;

use super::board::{Board, Row, Spot};
use super::state::State;
use crate::config::Notify;
use crate::model::agent::pane::State as AgentState;
use crate::model::base::ids::Timestamp;
use crate::model::base::text;
use crate::model::status::attention::{Attention, Tally};
use crate::model::status::view::LaneView;
use crate::present::wording;

/// What has been told already.
pub struct Alerts {
    notify: Notify,
    inside_tmux: bool,
    told: Option<HashMap<Spot, Timestamp>>,
    title: String,
}

/// When the agent came to need the operator. What the operator does to a lane themselves is no
/// news.
fn since(view: &LaneView) -> Option<Timestamp> {
    let pane = view.lane_state.pane.as_ref().filter(|pane| !pane.plain)?;
    let finished = pane.status.state.is_at_rest() && !pane.checking && view.lane_state.lane.briefed;
    let stuck = matches!(pane.status.state, AgentState::Waiting | AgentState::Error);
    ((stuck || finished) && Attention::of(view).needs_operator()).then_some(pane.status.since)
}

impl Alerts {
    pub fn new(notify: Notify, inside_tmux: bool) -> Self {
        Self {
            notify,
            inside_tmux,
            told: None,
            title: String::new(),
        }
    }
    /// The bytes for the terminal. While it is lent to tmux, only a bell is safe among tmux's own
    /// output.
    pub fn status_line(&mut self, state: &State, lent: bool) -> String {
        let Self {
            notify,
            inside_tmux,
            ..
        } = *self;
        let first = self.told.is_none();
        let told = self.told.get_or_insert_default();
        let is_new = |row: &Row| {
            since(row.view).is_some_and(|since| told.insert(row.spot(), since) != Some(since))
        };
        let fresh: Vec<_> = state
            .boards()
            .flat_map(Board::rows)
            .filter(is_new)
            .collect();
        let mut out = String::new();
        if let Some(Row { board, view }) = fresh.first().filter(|_| !first && notify != Notify::Off)
        {
            let words = text::cut(
                &format!(
                    "{}{} is {}",
                    state.prefix(board.number),
                    view.lane().name(),
                    wording::state(view).text
                ),
                120,
            )
            .replace(';', ",");
            let note = match notify {
                Notify::Osc9 if !lent => format!("\x1b]9;sluice: {words}\x07"),
                Notify::Osc777 if !lent => format!("\x1b]777;notify;sluice;{words}\x07"),
                _ => String::new(),
            };
            let wrapped =
                (inside_tmux && !note.is_empty()).then(|| format!("\x1bPtmux;\x1b{note}\x1b\\"));
            out = wrapped.unwrap_or(note) + "\x07";
        }
        let needs = Tally {
            working: 0,
            landing: 0,
            ..Tally::of(state.views())
        }
        .phrases();
        let title = needs.iter().fold(
            format!("sluice {}", text::line(&state.here.name)),
            |title, need| format!("{title} · {}", need.text),
        );
        if !lent && title != self.title {
            out += &format!("\x1b]2;{title}\x07");
        }
        self.title = if lent { String::new() } else { title };
        out
    }
}
