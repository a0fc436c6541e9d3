//! The wall: as many live panes as fit, a page at a time.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::{agent, list};
use crate::cockpit::actions::Action;
use crate::cockpit::layout;
use crate::cockpit::state::{Row, State};
use crate::cockpit::widgets::frame::{self, Frame};
use crate::cockpit::widgets::{Canvas, Target, prose};
use crate::model::base::text;
use crate::model::lane::Showing;
use crate::present::wording;

const MIN_TILE_WIDTH: u16 = 38;
const MIN_TILE_HEIGHT: u16 = 7;

struct Grid {
    across: usize,
    down: usize,
}

impl Grid {
    fn new(count: usize, area: Rect) -> Self {
        let across = (count.saturating_sub(1).isqrt() + 1)
            .min(usize::from(area.width / MIN_TILE_WIDTH))
            .max(1);
        let down = count
            .div_ceil(across)
            .min(usize::from(area.height / MIN_TILE_HEIGHT))
            .max(1);
        Self { across, down }
    }

    fn tile(&self, at: usize, area: Rect) -> Rect {
        let edge = |length: u16, at: usize, count: usize| (usize::from(length) * at / count) as u16;
        let column = at % self.across;
        let row = at / self.across;
        let x = edge(area.width, column, self.across);
        let y = edge(area.height, row, self.down);
        let width = edge(area.width, column + 1, self.across) - x;
        let height = edge(area.height, row + 1, self.down) - y;
        Rect::new(area.x + x, area.y + y, width, height)
    }
}

/// The tiles of the page that contains the selected lane.
pub fn tiles(state: &State) -> Vec<(Row<'_>, Rect)> {
    if !state.panels.shows_wall {
        return Vec::new();
    }
    let area = layout::areas(state).body;
    let rows = state.rows();
    let grid = Grid::new(rows.len(), area);
    let per_page = grid.across * grid.down;
    let first = state.row_index().unwrap_or(0) / per_page * per_page;
    let places = (0..per_page).map(|at| grid.tile(at, area));
    rows.into_iter().skip(first).zip(places).collect()
}

pub fn perform(state: &mut State, action: Action) -> bool {
    let grid = Grid::new(state.rows().len(), layout::areas(state).body);
    let by = match action {
        Action::Down => grid.across.cast_signed(),
        Action::Up => -grid.across.cast_signed(),
        Action::NextTab => 1,
        Action::PreviousTab => -1,
        _ => return false,
    };
    list::move_by(state, by);
    true
}

pub fn draw(state: &State, area: Rect, canvas: &mut Canvas) {
    let tiles = tiles(state);
    if tiles.is_empty() {
        let key = state.preferences.keymap.hint(Action::New);
        return super::say(
            &format!("No pane is live. {key} opens a lane."),
            area,
            canvas,
        );
    }
    let count = state.rows().len();
    let place = state.row_index().filter(|_| tiles.len() < count);
    let place = place.map(|at| format!(" {} of {count} ", at + 1));
    for (row, tile) in &tiles {
        let place = place.as_deref().filter(|_| state.is_selected(row));
        draw_tile(state, row, place, *tile, canvas);
    }
}

/// `place` says which of the lanes it is, where there are more than one page.
fn draw_tile(state: &State, row: &Row, place: Option<&str>, tile: Rect, canvas: &mut Canvas) {
    let is_selected = state.is_selected(row);
    let mut frame = Frame::draw(tile, is_selected, canvas);
    canvas.add_target(tile, Target::Lane(row.spot()));
    let mark = list::calm(wording::mark(row.view));
    canvas.put_next(&mut frame.top, vec![" ".into(), prose::span(&mark)]);
    canvas.put_last(&mut frame.top, place.unwrap_or_default().dim());
    if row.view.lane().showing == Showing::Pinned {
        canvas.put_last(&mut frame.top, " pinned ".dim());
    }
    let room = usize::from(frame.top.width).saturating_sub(2);
    let label = text::cut(&list::label(state, row), room);
    canvas.put_next(&mut frame.top, frame::title(&label, is_selected));

    let activity = list::activity(state, row);
    let room = usize::from(frame.bottom.width).saturating_sub(2);
    let words = format!(" {} ", text::cut(&activity.text, room));
    canvas.put_next(&mut frame.bottom, prose::span(&activity.tone.say(words)));
    if let Some(screen) = state.panels.screens.get(&row.spot()) {
        let lines = agent::last_output(screen, frame.inner.height.into());
        canvas.put(&lines, frame.inner);
    }
}
