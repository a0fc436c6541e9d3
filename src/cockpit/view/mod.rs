//! Draws the state. Nothing here changes it.

mod bars;
mod changes;
mod commands;
mod compare;
mod dialogs;
mod form;
mod frame;
mod graph;
mod inbox;
mod key_bar;
mod lanes;
mod lists;
mod prose;
mod rituals;
mod tabs;
mod wall;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::Color;
use ratatui::text::Line;
use ratatui::widgets::Widget;

pub use self::changes::diff_width;
pub use self::dialogs::dialog_overflow;
pub use self::graph::graph_room;
pub use self::inbox::card_overflow;
pub use self::prose::wrap;
pub use self::wall::{wall_grid, wall_tiles};
use super::board::Spot;
use super::state::{State, Tab};

/// Where each part of the screen is.
struct Areas {
    header: Rect,
    banner: Rect,
    lanes: Rect,
    tabs: Rect,
    detail: Rect,
    footer: Rect,
}

/// What is under the mouse.
pub enum Hit {
    Lane(Spot),
    Tab(Tab),
    File(usize),
    /// The drawing, and the node there if there is one.
    Graph(Option<usize>),
    Detail,
}

fn areas(state: &State) -> Areas {
    let screen = Rect::new(0, 0, state.size.columns, state.size.rows);
    // The table takes up to two fifths of the height, or one fifth above a graph.
    let fifths = if state.shown_graph().is_some() { 1 } else { 2 };
    let max_rows = if state.zoomed {
        1
    } else {
        (screen.height.saturating_sub(3) * fifths / 5).max(1)
    };
    let rows = u16::try_from(state.rows().len())
        .unwrap_or(u16::MAX)
        .min(max_rows);
    let banner = u16::from(bars::announcement(state).is_some());
    let [header, banner, lanes, tabs, detail, footer] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Length(banner),
        Constraint::Length(rows),
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
    ])
    .areas(screen);
    Areas {
        header,
        banner,
        lanes,
        tabs,
        detail,
        footer,
    }
}

pub fn draw(state: &State, buffer: &mut Buffer) {
    // The terminal can shrink a moment before we are told.
    if buffer.area.width < state.size.columns || buffer.area.height < state.size.rows {
        return;
    }
    let areas = areas(state);
    bars::header(state, areas.header, buffer);
    bars::banner(state, areas.banner, buffer);
    if state.wall.is_some() {
        wall::draw(state, buffer);
    } else {
        lanes::draw(state, areas.lanes, buffer);
        tabs::draw(state, areas.tabs, areas.detail, buffer);
    }
    bars::footer(state, areas.footer, buffer);
    if let Some(dialog) = &state.dialog {
        dialogs::draw(state, dialog, buffer);
    }
    if !state.colour {
        for cell in &mut buffer.content {
            cell.fg = Color::Reset;
            cell.bg = Color::Reset;
        }
    }
}

pub fn hit(state: &State, at: Position) -> Option<Hit> {
    let areas = areas(state);
    if state.wall.is_some() {
        wall_tiles(state)
            .into_iter()
            .find(|(_, tile)| tile.contains(at))
            .map(|(row, _)| Hit::Lane(row.spot()))
    } else if areas.lanes.contains(at) {
        let row = lanes::first_row(state, areas.lanes) + usize::from(at.y - areas.lanes.y);
        state.rows().get(row).map(|row| Hit::Lane(row.spot()))
    } else if areas.tabs.contains(at) {
        tabs::at(at.x).map(Hit::Tab)
    } else if state.shown_graph().is_some() {
        graph::hit(state, at)
    } else {
        changes::file_at(state, areas.detail, at)
            .map(Hit::File)
            .or(areas.detail.contains(at).then_some(Hit::Detail))
    }
}

/// How far the open tab can scroll.
pub fn overflow(state: &State) -> usize {
    let area = areas(state).detail;
    match state.tab {
        Tab::Changes | Tab::Files => state
            .diff_rows()
            .unwrap_or_default()
            .len()
            .saturating_sub(1),
        Tab::History => state.browse.history.entries.len().saturating_sub(1),
        Tab::Terminal | Tab::Evidence | Tab::Graph => tabs::lines(state, area)
            .len()
            .saturating_sub(area.height.into()),
    }
}

pub fn page(state: &State) -> isize {
    usize::from(areas(state).detail.height.saturating_sub(3).max(1)).cast_signed()
}

/// The first of `length` items to show in `room` lines, so that the one `at` is near the middle.
fn window(at: usize, length: usize, room: u16) -> usize {
    at.saturating_sub(usize::from(room) / 2)
        .min(length.saturating_sub(room.into()))
}

fn put<'a>(lines: impl IntoIterator<Item = &'a Line<'a>>, area: Rect, buffer: &mut Buffer) {
    for (line, row) in lines.into_iter().zip(area.rows()) {
        line.render(row, buffer);
    }
}

#[cfg(test)]
mod tests;
