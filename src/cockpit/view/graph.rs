//! The Graph tab: the run in a line, its drawing, and why the selected node is as it is.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::{Hit, prose, put};
use crate::cockpit::actions::Action;
use crate::cockpit::graph::Shown;
use crate::cockpit::state::State;
use crate::model::base::text;
use crate::model::workflow::run::NodeState;
use crate::present::tone::Tone;
use crate::present::workflow::picture;

/// The heading, the drawing and the selected node's line.
fn split(state: &State) -> [Rect; 3] {
    let [heading, drawing, node] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
    ])
    .areas(super::areas(state).detail);
    [heading, drawing.inner(Margin::new(1, 0)), node]
}

pub fn graph_room(state: &State) -> (usize, usize) {
    let area = split(state)[1];
    (area.width.into(), area.height.into())
}

pub fn hit(state: &State, at: Position) -> Option<Hit> {
    let area = Some(split(state)[1]).filter(|area| area.contains(at))?;
    Some(Hit::Graph(state.graph.node_at(
        (at.x - area.x).into(),
        (at.y - area.y).into(),
        graph_room(state),
    )))
}

pub fn draw(state: &State, shown: &Shown, buffer: &mut Buffer) {
    let [heading, area, last] = split(state);
    let room = graph_room(state);
    let run = &shown.run;
    let (Some(drawing), Some(at)) = (state.graph.drawing(room), state.graph.selected()) else {
        return;
    };
    let window = state.graph.window(room);
    for (row, y) in picture::paint(run, drawing, window, Some(at))
        .iter()
        .zip(area.y..)
    {
        for (dot, x) in row.iter().zip(area.x..) {
            let style = prose::style(dot.tone);
            buffer[(x, y)]
                .set_char(dot.glyph)
                .set_style(if dot.selected {
                    style.reversed()
                } else {
                    style
                });
        }
    }
    let beyond = [
        (window.x > 0, "◀"),
        (window.y > 0, "▲"),
        (window.y + window.height < drawing.height, "▼"),
        (window.x + window.width < drawing.width, "▶"),
    ];
    let beyond: String = beyond
        .iter()
        .filter(|(more, _)| *more)
        .map(|(_, arrow)| *arrow)
        .collect();
    let words = match shown.key.at {
        Some(at) => [
            Tone::Doubt.say(format!(" event {at} of {}", shown.key.length)),
            Tone::Plain.say(format!("  {}", shown.last_event)),
        ],
        None if run.proposed && !run.state.has_ended() => [
            Tone::Doubt.say(" not yet approved"),
            Tone::Plain.say(format!(
                "  {} shows its commands, and asks",
                state.keymap.hint(Action::Resume)
            )),
        ],
        None => [
            run.state.tone().say(format!(" {}", run.state.word())),
            Tone::Faint.say(format!(
                "  {}  {}",
                run.spending(),
                run.revision_sentence().unwrap_or_default()
            )),
        ],
    };
    Line::from_iter(words.iter().map(prose::span)).render(heading, buffer);
    Line::from(if beyond.is_empty() {
        beyond
    } else {
        format!(" more {beyond} ")
    })
    .dim()
    .right_aligned()
    .render(heading, buffer);
    let result = run.graph.result();
    let at = if run.slots[result].state == NodeState::Blocked && state.graph.node.is_none() {
        result
    } else {
        at
    };
    let name = &run.graph.node(at).id;
    let why = text::line(&run.why(at));
    let line = vec![
        format!(" {name}  ").bold(),
        text::cut(&why, usize::from(last.width).saturating_sub(name.len() + 4)).into(),
    ];
    put(&[Line::from(line)], last, buffer);
}
