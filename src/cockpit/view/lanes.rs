//! The table of lanes.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{prose, put, window};
use crate::cockpit::board::Row;
use crate::cockpit::state::State;
use crate::model::base::text;
use crate::present::tone::{Phrase, Tone};
use crate::present::wording;

const COLUMNS: usize = 9;
const MARK: usize = 0;
const NAME: usize = 1;
const AGENT: usize = 2;
const STATE: usize = 3;
const AGE: usize = 4;
const EVIDENCE: usize = 5;
const SIZE: usize = 6;
const PULL_REQUEST: usize = 7;
const REMARK: usize = 8;
/// Room for each column's usual words, so that the table does not shift as they change.
const MIN_WIDTHS: [usize; COLUMNS] = [1, 0, 0, 8, 3, 15, 0, 0, 0];
const MAX_WIDTHS: [usize; COLUMNS] = [1, 44, 18, 36, 4, 20, 16, 34, usize::MAX];
/// When the table is too wide, these columns are cut to these widths, in this order.
const SHRINK_ORDER: [(usize, usize); 14] = [
    (REMARK, 30),
    (STATE, 16),
    (AGENT, 8),
    (NAME, 20),
    (AGE, 0),
    (STATE, 10),
    (SIZE, 0),
    (PULL_REQUEST, 14),
    (AGENT, 0),
    (REMARK, 16),
    (NAME, 14),
    (REMARK, 0),
    (PULL_REQUEST, 0),
    (NAME, 6),
];

pub fn first_row(state: &State, area: Rect) -> usize {
    window(
        state.row_index().unwrap_or(0),
        state.rows().len(),
        area.height,
    )
}

pub fn draw(state: &State, area: Rect, buffer: &mut Buffer) {
    let views = state.rows();
    let shown = views
        .iter()
        .skip(first_row(state, area))
        .take(area.height.into());
    let cells = |row: &Row| {
        let Row { board, view } = row;
        let mut cells = wording::row(view, state.now);
        if view.is_outdated && cells[EVIDENCE].tone == Tone::Good {
            cells[EVIDENCE] = Tone::Faint.say("… rereading");
            cells[REMARK] = Phrase::default();
        }
        cells[NAME].text.insert_str(0, &state.prefix(board.number));
        if let Some(place) = board.marked.iter().position(|lane| *lane == view.lane().id) {
            cells[NAME] = Tone::Active.say(format!("{}. {}", place + 1, cells[NAME].text));
        }
        (cells, state.is_selected(row))
    };
    let rows: Vec<_> = shown.map(cells).collect();
    let widths = widths(rows.iter().map(|(cells, _)| cells), area.width.into());
    let lines: Vec<_> = rows
        .iter()
        .map(|(cells, selected)| line(cells, &widths, *selected))
        .collect();
    put(&lines, area, buffer);
}

fn gap(column: usize) -> usize {
    if column == MARK || column == REMARK {
        1
    } else {
        2
    }
}

fn widths<'a>(rows: impl Iterator<Item = &'a [Phrase; COLUMNS]>, room: usize) -> [usize; COLUMNS] {
    let mut widths = MIN_WIDTHS;
    for (column, cell) in rows.flat_map(|cells| cells.iter().enumerate()) {
        widths[column] = widths[column]
            .max(text::width(&cell.text))
            .min(MAX_WIDTHS[column]);
    }
    for (column, least) in SHRINK_ORDER {
        let excess = total_width(&widths).saturating_sub(room);
        if excess > 0 {
            widths[column] = if least == 0 {
                0
            } else {
                widths[column]
                    .saturating_sub(excess)
                    .max(least.min(widths[column]))
            };
        }
    }
    // Dropping a whole column can free more than was needed.
    if widths[REMARK] > 0 {
        widths[REMARK] += room.saturating_sub(total_width(&widths));
    }
    widths
}

fn total_width(widths: &[usize; COLUMNS]) -> usize {
    widths
        .iter()
        .enumerate()
        .filter(|(_, width)| **width > 0)
        .map(|(column, width)| width + gap(column))
        .sum()
}

fn line(cells: &[Phrase; COLUMNS], widths: &[usize; COLUMNS], selected: bool) -> Line<'static> {
    let mut line = Line::from(if selected { "▌".cyan() } else { " ".into() });
    for (column, (cell, width)) in cells
        .iter()
        .zip(widths)
        .enumerate()
        .filter(|(_, (_, width))| **width > 0)
    {
        let span = Span::styled(text::fit(&cell.text, *width), prose::style(cell.tone));
        line.push_span(if selected && column == NAME {
            span.reversed()
        } else {
            span
        });
        line.push_span(" ".repeat(gap(column)));
    }
    line
}
