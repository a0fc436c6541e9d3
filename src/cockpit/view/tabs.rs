//! The tab bar, and the tabs that are only lines of text.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::{changes, lists, prose, put};
use crate::cockpit::actions::Action;
use crate::cockpit::state::{State, Tab};
use crate::model::agent::message::Fate;
use crate::model::agent::pane::State as AgentState;
use crate::model::base::text;
use crate::model::status::view::LaneView;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;

const LEAD: &str = "──";

pub fn at(column: u16) -> Option<Tab> {
    let mut end = text::width(LEAD);
    Tab::ALL.into_iter().find(|tab| {
        end += tab.title().len() + 2;
        usize::from(column) < end
    })
}

pub fn draw(state: &State, bar: Rect, area: Rect, buffer: &mut Buffer) {
    Line::from("─".repeat(bar.width.into()))
        .dim()
        .render(bar, buffer);
    let Some(view) = state.lane() else {
        return put(&lines(state, area), area, buffer);
    };
    let title = |tab: Tab| {
        if tab == state.tab {
            format!("[{}]", tab.title()).cyan().bold()
        } else {
            format!(" {} ", tab.title()).into()
        }
    };
    let tabs = Line::from_iter(
        [LEAD.dim()]
            .into_iter()
            .chain(Tab::ALL.map(|tab| title(tab).not_dim())),
    );
    let room = usize::from(bar.width).saturating_sub(tabs.width() + 6);
    tabs.render(bar, buffer);
    let (note, tone) = match state.rows().len() {
        _ if state.tab == Tab::Terminal
            && state
                .preview
                .as_ref()
                .is_some_and(|preview| preview.stalled)
            && view.lane_state.pane.is_some() =>
        {
            (
                "tmux is not answering; this is the last screen".into(),
                Tone::Doubt,
            )
        }
        rows if rows > super::areas(state).lanes.height.into() => (
            format!(
                "{} of {rows} · {}",
                state.row_index().unwrap_or(0) + 1,
                about(view)
            ),
            Tone::Faint,
        ),
        _ => (about(view), Tone::Faint),
    };
    let note = prose::span(&tone.say(format!(" {} ", text::cut(&note, room))));
    Line::from(vec![note, LEAD.dim()])
        .right_aligned()
        .render(bar, buffer);

    if let Some(shown) = state.shown_graph() {
        return super::graph::draw(state, shown, buffer);
    }
    if state.tab == Tab::Files || (state.tab == Tab::Changes && !state.browse.changes.is_empty()) {
        return changes::draw(state, view, area, buffer);
    }
    let lines = lines(state, area);
    let overflow = lines.len().saturating_sub(area.height.into());
    let first = if state.tab == Tab::Terminal {
        overflow.saturating_sub(state.scroll)
    } else {
        state.scroll.min(overflow)
    };
    put(&lines[first..], area, buffer);
    if state.tab == Tab::Evidence {
        more(state, overflow - first, area, buffer);
    }
}

fn about(view: &LaneView) -> String {
    let usage = view
        .lane_state
        .pane
        .as_ref()
        .and_then(|pane| pane.usage.describe());
    let title = &view.lane().opening.title;
    match usage {
        Some(usage) => format!("{usage} · {}", text::cut(title, 40)),
        None => text::cut(title, 80),
    }
}

/// Says in the bottom corner that there are lines below.
pub fn more(state: &State, below: usize, area: Rect, buffer: &mut Buffer) {
    if let Some(last) = area.rows().next_back().filter(|_| below > 0) {
        let note = format!(" {below} more: {} ", state.keymap.hint(Action::PageDown));
        Line::from(note.reset().reversed())
            .right_aligned()
            .render(last, buffer);
    }
}

pub fn lines(state: &State, area: Rect) -> Vec<Line<'static>> {
    let key = |action| state.keymap.hint(action);
    let say =
        |words: String| prose::lines(&Tone::Plain.lines(1, &format!("\n{words}")), area.width);
    let Some(view) = state.lane() else {
        return say(if state.filter.is_empty() {
            format!(
                "No lanes are open. Press {} to give an agent a task.\n\nIt gets a branch, a \
                 worktree and a terminal of its own. Sluice runs the checks when it is done, and \
                 again on the merged result before anything lands.",
                key(Action::New)
            )
        } else {
            "No lane matches. Esc clears the filter.".into()
        });
    };
    let preview = state
        .preview
        .as_ref()
        .filter(|preview| preview.lane == view.lane().id);
    match (state.tab, &view.review) {
        (Tab::Terminal, _) if view.lane().is_closed() => say(format!(
            "This lane is closed. {} restores it.",
            key(Action::Resume)
        )),
        (Tab::Terminal, _) if view.lane_state.pane.is_some() => {
            let mut lines = preview
                .map(|preview| crop(&preview.lines, area.height))
                .unwrap_or_default();
            let queued = view
                .lane()
                .outbox
                .0
                .iter()
                .zip(wording::messages(view))
                .filter(|(message, _)| {
                    message.fate != Fate::Accepted
                        && (message.fate == Fate::Queued
                            || Some(*message) == view.lane().outbox.0.last())
                });
            let notes: Vec<_> = wording::notices(view)
                .into_iter()
                .chain(queued.map(|(_, line)| line).take(3))
                .collect();
            lines.extend(prose::lines(&notes, area.width));
            lines
        }
        (Tab::Terminal, _) if view.lane_state.run.is_some() => say(format!(
            "This lane gets the result of a workflow. {} shows the graph.",
            key(Action::Graph)
        )),
        (Tab::Graph, _) if state.run().is_some() => Vec::new(),
        (Tab::Graph, _) => say(format!(
            "This lane is part of no workflow. {} has an agent plan one for a goal, and `sluice \
             flow run` starts one from a file.",
            key(Action::Goal)
        )),
        (Tab::Terminal, _) if view.lane_state.status().state == AgentState::Starting => {
            say("Starting…".into())
        }
        (Tab::Terminal, _) if view.lane_state.status().state == AgentState::Error => say(format!(
            "Its {}. {} closes it, and loses nothing.",
            view.lane_state.status().detail.unwrap_or_default(),
            key(Action::Close)
        )),
        (Tab::Terminal, _) => say(format!(
            "Its pane is gone, and its files are as they were. {} resumes the agent; {} \
             attaches, and {} comes back.",
            key(Action::Resume),
            key(Action::Attach),
            state.back_key
        )),
        (Tab::History, _) => lists::history(state, area.height),
        (Tab::Changes, _) if state.browse.turn.is_some() => say(
            "The tree was the same at the checkpoint before. Esc goes back to the lane's changes."
                .into(),
        ),
        (Tab::Changes, _) if !view.changes().is_empty() => say(format!(
            "You have viewed every change. {} shows them all again.",
            key(Action::OnlyUnread)
        )),
        (_, None) if view.lane().parent_lane().is_some() => {
            say("This is a further pane. The files and the evidence are its lane's, above.".into())
        }
        (_, None) => say("Reading the lane's files…".into()),
        (Tab::Changes, Some(review)) if review.fork.is_some() && view.landed().is_none() => {
            say(format!(
                "Nothing has changed yet. {} attaches to the lane.",
                key(Action::Attach)
            ))
        }
        (Tab::Changes | Tab::Evidence | Tab::Files, Some(_)) => {
            prose::lines(&evidence(state, view), area.width)
        }
    }
}

fn evidence(state: &State, view: &LaneView) -> Vec<Sentence> {
    let Some(ledger) = view.ledger() else {
        return Vec::new();
    };
    let mut lines = wording::integration(view, state.now);
    if !lines.is_empty() {
        lines.push(Sentence::default());
    }
    if view.is_outdated {
        lines.extend(Tone::Doubt.lines(0, "The files have changed since this was read."));
    }
    lines.extend(wording::ledger(ledger, state.now));
    if ledger.checks.is_empty() {
        let hint = format!(
            "No checks, so nothing is established. {} looks for the project's.",
            state.keymap.hint(Action::Check)
        );
        lines.extend(Tone::Plain.lines(0, &hint));
    }
    lines.extend(wording::claim(view.lane()));
    lines
}

/// Shortens a screen towards `room` rows by dropping blank ones. A full-screen agent has its text
/// at the top and its prompt at the bottom, and both should stay visible.
pub fn crop(screen: &[Line<'static>], room: u16) -> Vec<Line<'static>> {
    let blank = |line: &Line| line.spans.iter().all(|span| span.content.trim().is_empty());
    let mut lines = screen[..screen
        .iter()
        .rposition(|line| !blank(line))
        .map_or(0, |last| last + 1)]
        .to_vec();
    let mut excess = lines.len().saturating_sub(room.into());
    lines.dedup_by(|next, previous| {
        let spare = excess > 0 && blank(next) && blank(previous);
        excess -= usize::from(spare);
        spare
    });
    lines
}
