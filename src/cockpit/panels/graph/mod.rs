//! The Graph tab: the run in a line, its drawing, and why the selected node is as it is.

mod actions;
mod position;

use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

pub use self::actions::{click, pan, perform};
pub use self::position::{GraphKey, GraphView, Shown};
use crate::cockpit::actions::Action;
use crate::cockpit::layout;
use crate::cockpit::state::{State, Tab};
use crate::cockpit::widgets::{Canvas, Target, prose};
use crate::model::base::text;
use crate::model::workflow::run::NodeState;
use crate::present::tone::{Phrase, Sentence, Tone};
use crate::present::workflow::layout::{Area, Drawing, Item};
use crate::present::workflow::picture;

/// Below a drawing that leaves this many lines go the selected node's details, and the other nodes.
const MIN_DETAILS_HEIGHT: u16 = 4;

/// The selected lane's run, if it is loaded and the Graph tab is open.
pub fn shown(state: &State) -> Option<&Shown> {
    state.panels.graph.shown.as_deref().filter(|shown| {
        state.selection.tab == Tab::Graph
            && !state.panels.shows_wall
            && state.run().is_some_and(|run| run.id == shown.key.run)
    })
}

/// The heading, the drawing and the selected node's line.
fn split(area: Rect) -> [Rect; 3] {
    let [heading, drawing, node] = area.layout(&Layout::vertical([
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
    ]));
    [heading, drawing.inner(Margin::new(1, 0)), node]
}

/// The columns and rows that the drawing has.
pub fn room(state: &State) -> (usize, usize) {
    let area = split(layout::panel(state))[1];
    (area.width.into(), area.height.into())
}

pub fn draw(state: &State, area: Rect, canvas: &mut Canvas) {
    if state.run().is_none() {
        let key = |action| state.preferences.keymap.hint(action);
        let words = format!(
            "This lane is part of no workflow. {} has an agent plan one for a goal, and {} starts \
             one from a file.",
            key(Action::Goal),
            key(Action::Rituals)
        );
        return super::say(&words, area, canvas);
    }
    let view = &state.panels.graph;
    let room = room(state);
    let (Some(shown), Some(drawing), Some(at)) =
        (shown(state), view.drawing(room), view.selected())
    else {
        return;
    };
    let [mut heading, mut picture, last] = split(area);
    let window = view.window(room);
    let hidden_sides = hidden_sides(drawing, window);
    if !hidden_sides.is_empty() {
        canvas.put_last(&mut heading, format!(" more {hidden_sides} ").dim());
    }
    let words = describe_run(state, shown);
    canvas.put_next(&mut heading, Line::from_iter(words.iter().map(prose::span)));

    let spare = |room: usize, used: usize| room.saturating_sub(used) as u16;
    let margin = spare(room.0, drawing.width) / 2;
    picture.x += margin;
    picture.width -= margin;
    let spare_rows = spare(room.1, drawing.height);
    if spare_rows > 1 {
        picture.y += 1;
        picture.height -= spare_rows;
    }
    draw_nodes(shown, drawing, window, at, picture, canvas);

    let run = &shown.run;
    let result = run.graph.result();
    let is_result_blocked = run.slots[result].state == NodeState::Blocked;
    let at = if is_result_blocked && view.node.is_none() {
        result
    } else {
        at
    };
    let name = &run.graph.node(at).id;
    if spare_rows > MIN_DETAILS_HEIGHT + 1 {
        let y = picture.bottom() + 1;
        let below = Rect::new(area.x, y, area.width, area.bottom() - y);
        let mut details = Tone::Strong.lines(0, name);
        details.extend(run.details(at, false));
        details.push(Sentence::default());
        for other in (0..result)
            .filter(|other| *other != at)
            .take(below.height.into())
        {
            let name = Tone::Plain.say(format!("{}  ", run.graph.node(other).id));
            details.push(Sentence::new(0, [name, Tone::Faint.say(run.why(other))]));
        }
        canvas.put(&prose::lines(&details, area.width), below);
    } else {
        let room = usize::from(last.width).saturating_sub(name.len() + 4);
        let why = text::cut(&text::line(&run.why(at)), room);
        canvas.put(
            [&Line::from(vec![format!(" {name}  ").bold(), why.into()])],
            last,
        );
    }
}

fn draw_nodes(
    shown: &Shown,
    drawing: &Drawing,
    window: Area,
    selected: usize,
    area: Rect,
    canvas: &mut Canvas,
) {
    let dots = picture::paint(&shown.run, drawing, window, Some(selected));
    for (dots, row) in dots.iter().zip(area.rows()) {
        for (dot, place) in dots.iter().zip(row.positions()) {
            let style = prose::style(dot.tone);
            let style = if dot.selected {
                style.reversed()
            } else {
                style
            };
            canvas[place].set_char(dot.glyph).set_style(style);
        }
    }
    for (item, node) in &drawing.areas {
        let visible = |start: usize, length: usize, corner: usize| {
            let clamp =
                |edge: usize| u16::try_from(edge.saturating_sub(corner)).unwrap_or(u16::MAX);
            (clamp(start), clamp(start + length) - clamp(start))
        };
        let (x, width) = visible(node.x, node.width, window.x);
        let (y, height) = visible(node.y, node.height, window.y);
        let place = Rect::new(
            area.x.saturating_add(x),
            area.y.saturating_add(y),
            width,
            height,
        );
        if let Item::Node(at) = item {
            canvas.add_target(place.intersection(area), Target::Item(*at));
        }
    }
}

/// An arrow for each side on which the drawing goes on.
fn hidden_sides(drawing: &Drawing, window: Area) -> String {
    let sides = [
        (window.x > 0, '◀'),
        (window.y > 0, '▲'),
        (window.y + window.height < drawing.height, '▼'),
        (window.x + window.width < drawing.width, '▶'),
    ];
    let hidden = sides.into_iter().filter(|(is_hidden, _)| *is_hidden);
    hidden.map(|(_, arrow)| arrow).collect()
}

fn describe_run(state: &State, shown: &Shown) -> [Phrase; 2] {
    let run = &shown.run;
    match shown.key.at {
        Some(at) => [
            Tone::Doubt.say(format!(" event {at} of {}", shown.key.length)),
            Tone::Plain.say(format!("  {}", shown.last_event)),
        ],
        None if run.proposed && !run.state.has_ended() => [
            Tone::Doubt.say(" not yet approved"),
            Tone::Plain.say(format!(
                "  {} shows its commands, and asks",
                state.preferences.keymap.hint(Action::Resume)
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
    }
}
