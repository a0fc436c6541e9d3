//! The Agent tab while the keys are elsewhere: a picture of the lane's pane.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::cockpit::actions::Action;
use crate::cockpit::layout;
use crate::cockpit::state::State;
use crate::cockpit::widgets::{Canvas, prose};
use crate::model::agent::message::Fate;
use crate::model::agent::pane::State as AgentState;
use crate::model::base::ids::LaneId;
use crate::model::status::view::LaneView;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;

const MAX_QUEUED_SHOWN: usize = 3;
/// An agent's input box and the lines under it take no more than this.
const MAX_INPUT_BOX_HEIGHT: usize = 9;

#[derive(Default)]
pub struct AgentPanel {
    pub preview: Option<Preview>,
    /// How many lines the view is above the end. While it is above, the picture stands still.
    pub scroll: usize,
    pub is_stalled: bool,
}

pub struct Preview {
    pub lane: LaneId,
    pub lines: Vec<Line<'static>>,
    pub has_scrollback: bool,
}

pub fn take_preview(state: &mut State, preview: Preview) {
    if Some(preview.lane) == state.selection.lane {
        state.panels.agent.preview = Some(preview);
        state.panels.agent.is_stalled = false;
        scroll(state, 0);
    }
}

pub fn scroll(state: &mut State, by: isize) {
    let area = layout::panel(state);
    let preview = state.panels.agent.preview.as_ref();
    // How far it can go is not known until the scrollback has come.
    let furthest = match state.lane().zip(preview) {
        Some((_, preview)) if !preview.has_scrollback => usize::MAX,
        Some((view, _)) => (lines(state, view, area).len()).saturating_sub(area.height.into()),
        None => 0,
    };
    let scroll = &mut state.panels.agent.scroll;
    *scroll = scroll.saturating_add_signed(-by).min(furthest);
}

pub fn draw(state: &State, view: &LaneView, area: Rect, canvas: &mut Canvas) {
    if let Some(words) = without_a_pane(state, view) {
        return super::say(&words, area, canvas);
    }
    let lines = lines(state, view, area);
    let scroll = state.panels.agent.scroll;
    let first = (lines.len()).saturating_sub(usize::from(area.height).saturating_add(scroll));
    canvas.put(&lines[first..], area);
    if scroll > 0
        && let Some(mut last) = area.rows().next_back()
    {
        canvas.put_last(&mut last, format!(" ↓ {scroll} newer ").reversed());
    }
}

fn without_a_pane(state: &State, view: &LaneView) -> Option<String> {
    let key = |action| state.preferences.keymap.hint(action);
    let status = view.lane_state.status();
    Some(if view.lane().is_closed() {
        format!("This lane is closed. {} restores it.", key(Action::Resume))
    } else if let Some((host, _)) = view.lane_state.lost_link() {
        format!("There is no link to {host}. The lane goes on there, and Sluice keeps trying.")
    } else if view.lane_state.pane.is_some() {
        return None;
    } else if view.lane_state.run.is_some() {
        let graph = key(Action::Graph);
        format!("This lane gets the result of a workflow. {graph} shows the graph.")
    } else if status.state == AgentState::Starting {
        "Starting…".into()
    } else if status.state == AgentState::Error {
        let cause = status.detail.unwrap_or_default();
        let close = key(Action::Close);
        format!("Its {cause}. {close} closes it, and loses nothing.")
    } else {
        let resume = key(Action::Resume);
        format!("Its pane is gone, and its files are as they were. {resume} resumes the agent.")
    })
}

fn lines(state: &State, view: &LaneView, area: Rect) -> Vec<Line<'static>> {
    let panel = &state.panels.agent;
    let mut notes = wording::notices(view);
    notes.extend(undelivered(view));
    if panel.is_stalled {
        notes.extend(Tone::Doubt.lines(0, "! tmux is not answering; this is the last screen"));
    }
    let notes = prose::lines(&notes, area.width);
    let room = usize::from(area.height).saturating_sub(notes.len());
    let screen = panel.preview.as_ref().map(|preview| &preview.lines[..]);
    let screen = screen.unwrap_or_default();
    let mut lines = crop(screen, room);
    // Below a list, there may be room only for the agent's words.
    if lines.len() > room && panel.scroll == 0 && area.height < layout::terminal(state).height {
        lines = last_output(screen, room);
    }
    lines.extend(notes);
    lines
}

/// The messages that still wait, and the last one if it did not arrive.
fn undelivered(view: &LaneView) -> Vec<Sentence> {
    let messages = &view.lane().outbox.0;
    let mut lines = Vec::new();
    for (message, line) in messages.iter().zip(wording::messages(view)) {
        let is_last = Some(message) == messages.last();
        if message.fate == Fate::Queued || (is_last && message.fate != Fate::Accepted) {
            lines.push(line);
        }
    }
    lines.truncate(MAX_QUEUED_SHOWN);
    lines
}

fn is_blank(line: &Line) -> bool {
    line.spans.iter().all(|span| span.content.trim().is_empty())
}

/// Shortens a screen towards `room` rows by dropping blank ones. A full-screen agent has its text
/// at the top and its prompt at the bottom, and both should stay visible.
fn crop(screen: &[Line<'static>], room: usize) -> Vec<Line<'static>> {
    let end = screen.iter().rposition(|line| !is_blank(line));
    let mut lines = screen[..end.map_or(0, |last| last + 1)].to_vec();
    let mut excess = lines.len().saturating_sub(room);
    lines.dedup_by(|next, previous| {
        let is_spare = excess > 0 && is_blank(next) && is_blank(previous);
        excess -= usize::from(is_spare);
        is_spare
    });
    lines
}

/// The last `room` rows of what an agent has printed, without its empty input box.
pub fn last_output(screen: &[Line<'static>], room: usize) -> Vec<Line<'static>> {
    let mut lines = crop(screen, 0);
    let texts: Vec<_> = lines.iter().map(Line::to_string).collect();
    let first = texts.len().saturating_sub(MAX_INPUT_BOX_HEIGHT);
    if let Some(start) = input_box_start(&texts[first..]) {
        lines = crop(&lines[..first + start], 0);
    }
    lines.split_off(lines.len().saturating_sub(room))
}

/// Claude Code and Pi put their input between two rules, and Codex after a `›`. A box with a
/// numbered choice in it is a dialog, which the operator must see.
fn input_box_start(rows: &[String]) -> Option<usize> {
    let is_rule = |row: &String| row.chars().filter(|c| *c == '─').count() >= 20;
    let mut rules = (0..rows.len()).filter(|at| is_rule(&rows[*at])).rev();
    if let Some((bottom, top)) = rules.next().zip(rules.next())
        && bottom - top == 2
    {
        return Some(top);
    }
    let start = rows.iter().rposition(|row| row.starts_with("› "))?;
    let is_a_choice = rows[start]
        .chars()
        .nth(2)
        .is_some_and(|c| c.is_ascii_digit());
    (!is_a_choice).then_some(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_input_box_is_left_out_and_a_dialog_is_kept() {
        let rule = "─".repeat(40);
        for (screen, expected) in [
            (
                "one\ntwo\n\nRULE\n❯ \nRULE\n ? for shortcuts\n\n",
                "one two",
            ),
            ("one\ntwo\n\n\n› Ask Codex\n\n  gpt · ~/shop", "one two"),
            ("Run it?\n› 1. Yes\n  2. No", "› 1. Yes   2. No"),
            ("RULE\nRun it?\n1. Yes\n2. No", "1. Yes 2. No"),
            ("$ make\nok\n$ ", "ok $ "),
            ("", ""),
        ] {
            let screen = screen.replace("RULE", &rule);
            let lines: Vec<_> = screen.lines().map(|row| row.to_owned().into()).collect();
            let shown: Vec<_> = last_output(&lines, 2).iter().map(Line::to_string).collect();
            assert_eq!(shown.join(" "), expected, "{screen}");
        }
    }
}
