//! Tells the operator's terminal that a lane has begun to need them.

use std::collections::HashMap;

use super::state::{Board, Row, Spot, State};
use crate::config::Notify;
use crate::model::agent::pane::State as AgentState;
use crate::model::attention::{Attention, Tally};
use crate::model::base::ids::Timestamp;
use crate::model::base::text;
use crate::model::status::view::LaneView;
use crate::present::wording;

/// Remembers which alerts and which title the terminal has been sent.
pub struct Alerts {
    notify: Notify,
    inside_tmux: bool,
    announced: Option<HashMap<Spot, Timestamp>>,
    title: String,
}

/// When the agent began to need the operator. The operator's own actions cause no alert.
fn needs_operator_since(view: &LaneView) -> Option<Timestamp> {
    let pane = view.lane_state.pane.as_ref().filter(|pane| !pane.plain)?;
    let finished = pane.status.state.is_at_rest() && !pane.checking && view.lane_state.lane.briefed;
    let stuck = matches!(pane.status.state, AgentState::Waiting | AgentState::Error);
    let record = &view.lane().autopilot;
    if record.reported.is_some() && record.is_report_a_repeat && !stuck {
        return None;
    }
    let is_stalled = pane.stalled_since.is_some();
    ((stuck || finished || is_stalled) && Attention::of(view).needs_operator())
        .then_some(pane.status.since)
}

impl Alerts {
    pub fn new(notify: Notify, inside_tmux: bool) -> Self {
        Self {
            notify,
            inside_tmux,
            announced: None,
            title: String::new(),
        }
    }

    /// What to write to the terminal. While tmux has the terminal (`is_lent`), only a bell is safe
    /// to mix with tmux's own output.
    pub fn terminal_output(&mut self, state: &State, is_lent: bool) -> String {
        let is_first_call = self.announced.is_none();
        let announced = self.announced.get_or_insert_default();
        let mut newly_waiting = Vec::new();
        for row in state.boards().flat_map(Board::rows) {
            if let Some(since) = needs_operator_since(row.view) {
                let previous = announced.insert(row.spot(), since);
                if previous != Some(since) {
                    newly_waiting.push(row);
                }
            }
        }

        let mut output = String::new();
        if !is_first_call
            && self.notify != Notify::Off
            && let Some(row) = newly_waiting.first()
        {
            if !is_lent {
                output += &self.notification(state, row);
            }
            output.push('\x07');
        }
        if is_lent {
            self.title.clear();
            return output;
        }
        let title = title(state);
        if title != self.title {
            output += &format!("\x1b]2;{title}\x07");
            self.title = title;
        }
        output
    }

    /// The escape sequence for a desktop notification, or nothing if those are turned off.
    fn notification(&self, state: &State, Row { board, view, .. }: &Row) -> String {
        let words = format!(
            "{}{} is {}",
            state.prefix(board.number),
            view.lane().name(),
            wording::state(view).text
        );
        let words = text::cut(&words, 120).replace(';', ",");
        let sequence = match self.notify {
            Notify::Osc9 => format!("\x1b]9;sluice: {words}\x07"),
            Notify::Osc777 => format!("\x1b]777;notify;sluice;{words}\x07"),
            _ => return String::new(),
        };
        if self.inside_tmux {
            format!("\x1bPtmux;\x1b{sequence}\x1b\\")
        } else {
            sequence
        }
    }
}

/// The project's name, and counts of what needs the operator.
fn title(state: &State) -> String {
    let needs = Tally {
        working: 0,
        landing: 0,
        ..Tally::of(state.views())
    };
    let mut title = format!("sluice {}", text::line(&state.here.name));
    for need in needs.phrases() {
        title += &format!(" · {}", need.text);
    }
    title
}
