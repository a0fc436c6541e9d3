//! The wall: as many live panes as fit, a page at a time.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Widget};

use super::{prose, put, tabs};
use crate::cockpit::actions::Action;
use crate::cockpit::board::Row;
use crate::cockpit::state::State;
use crate::model::lane::Showing;
use crate::present::wording;

/// The smallest useful tile, in columns and rows.
const MIN_TILE_SIZE: (u16, u16) = (38, 7);

fn area(state: &State) -> Rect {
    let areas = super::areas(state);
    Rect {
        y: areas.lanes.y,
        height: areas.footer.y.saturating_sub(areas.lanes.y),
        ..areas.header
    }
}

/// How many tiles across, and down.
pub fn wall_grid(state: &State) -> (usize, usize) {
    let area = area(state);
    let count = state.rows().len().max(1);
    let across = ((count - 1).isqrt() + 1)
        .min(usize::from(area.width / MIN_TILE_SIZE.0))
        .max(1);
    (
        across,
        count
            .div_ceil(across)
            .min(usize::from(area.height / MIN_TILE_SIZE.1))
            .max(1),
    )
}

/// The tiles of the page that contains the selected lane.
pub fn wall_tiles(state: &State) -> Vec<(Row<'_>, Rect)> {
    if state.wall.is_none() {
        return Vec::new();
    }
    let area = area(state);
    let (across, down) = wall_grid(state);
    let edge = |length: u16, at: usize, count: usize| (usize::from(length) * at / count) as u16;
    let tile = |at: usize| {
        let x = edge(area.width, at % across, across);
        let y = edge(area.height, at / across, down);
        Rect::new(
            x,
            area.y + y,
            edge(area.width, at % across + 1, across) - x,
            edge(area.height, at / across + 1, down) - y,
        )
    };
    let first = state.row_index().unwrap_or(0) / (across * down) * (across * down);
    state
        .rows()
        .into_iter()
        .skip(first)
        .zip((0..across * down).map(tile))
        .collect()
}

pub fn draw(state: &State, buffer: &mut Buffer) {
    let tiles = wall_tiles(state);
    if tiles.is_empty() {
        return put(
            &[
                Line::default(),
                Line::from(format!(
                    " No pane is live. {} opens a lane.",
                    state.keymap.hint(Action::New)
                )),
            ],
            area(state),
            buffer,
        );
    }
    for (row @ Row { board, view }, tile) in &tiles {
        let [mark, name, _, status, ..] = wording::row(view, state.now);
        let selected = state.is_selected(row);
        let pin = if view.lane().showing == Showing::Pinned {
            "pinned "
        } else {
            ""
        };
        let name = if selected {
            prose::span(&name).reversed()
        } else {
            prose::span(&name)
        };
        let title = Line::from(vec![
            " ".into(),
            prose::span(&mark),
            " ".into(),
            state.prefix(board.number).dim(),
            name,
            " ".into(),
            prose::span(&status),
            " ".into(),
            pin.dim(),
        ]);
        let block = Block::bordered().title(title.not_dim());
        let block = if selected {
            block
                .border_type(BorderType::Thick)
                .border_style(Style::new().cyan())
        } else {
            block.border_style(Style::new().dim())
        };
        let inner = block.inner(*tile);
        let screen = state.wall.as_ref().and_then(|wall| wall.get(&row.spot()));
        block.render(*tile, buffer);
        let lines = screen
            .map(|screen| tabs::crop(screen, inner.height))
            .unwrap_or_default();
        put(
            &lines[lines.len().saturating_sub(inner.height.into())..],
            inner,
            buffer,
        );
    }
    if let Some(last) = area(state)
        .rows()
        .next_back()
        .filter(|_| tiles.len() < state.rows().len())
    {
        Line::from(format!(
            " {} of {} ",
            state.row_index().unwrap_or(0) + 1,
            state.rows().len()
        ))
        .right_aligned()
        .render(last, buffer);
    }
}
