//! Draws a frame from the state. Nothing here changes the state.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::layout;
use super::panels::{self, bars, list, wall};
use super::state::State;
use super::widgets::{Canvas, Target};

pub fn draw(state: &State, buffer: &mut Buffer) {
    // The terminal can shrink a moment before we are told.
    if buffer.area.width >= state.size.columns && buffer.area.height >= state.size.rows {
        paint(state, &mut Canvas::new(buffer));
    }
}

/// What lies under the mouse, topmost first. It comes from drawing the frame again, so a target
/// is always where its picture is.
pub fn targets_at(state: &State, position: Position) -> Vec<Target> {
    let mut buffer = Buffer::empty(Rect::new(0, 0, state.size.columns, state.size.rows));
    let mut canvas = Canvas::new(&mut buffer);
    paint(state, &mut canvas);
    canvas.targets_at(position)
}

fn paint(state: &State, canvas: &mut Canvas) {
    let areas = layout::areas(state);
    bars::header(state, areas.header, canvas);
    bars::banner(state, areas.banner, canvas);
    if state.panels.shows_wall {
        wall::draw(state, areas.body, canvas);
    } else {
        list::draw(state, areas.list, canvas);
        list::draw_strip(state, areas.strip, canvas);
        panels::draw(state, areas.panel, canvas);
    }
    bars::footer(state, areas.footer, canvas);
    state.dialogs.draw(state, canvas);
}
