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
const EVIDENCE: usize = 5;
const REMARK: usize = 8;
/// Room for each column's usual words, so that the table does not shift as they change.
const STEADY: [usize; COLUMNS] = [1, 0, 0, 8, 3, 15, 0, 0, 0];
const WIDEST: [usize; COLUMNS] = [1, 44, 18, 36, 4, 20, 16, 34, usize::MAX];
/// When the table is too wide, these columns are cut to these widths, in this order.
const SACRIFICES: [(usize, usize); 14] = [
    (REMARK, 30),
    (3, 16),
    (2, 8),
    (1, 20),
    (4, 0),
    (3, 10),
    (6, 0),
    (7, 14),
    (2, 0),
    (REMARK, 16),
    (1, 14),
    (REMARK, 0),
    (7, 0),
    (1, 6),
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
        if board.outdated.contains(&view.lane().id) && cells[EVIDENCE].tone == Tone::Good {
            (cells[EVIDENCE], cells[REMARK]) = (Tone::Faint.say("… rereading"), Phrase::default());
        }
        cells[1].text.insert_str(0, &state.prefix(board.number));
        if let Some(place) = board.marked.iter().position(|lane| *lane == view.lane().id) {
            cells[1] = Tone::Active.say(format!("{}. {}", place + 1, cells[1].text));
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
    if column == 0 || column == REMARK {
        1
    } else {
        2
    }
}

fn widths<'a>(rows: impl Iterator<Item = &'a [Phrase; COLUMNS]>, room: usize) -> [usize; COLUMNS] {
    let mut widths = STEADY;
    for (column, cell) in rows.flat_map(|cells| cells.iter().enumerate()) {
        widths[column] = widths[column]
            .max(text::width(&cell.text))
            .min(WIDEST[column]);
    }
    for (column, least) in SACRIFICES {
        let used = widths
            .iter()
            .enumerate()
            .filter(|(_, width)| **width > 0)
            .map(|(column, width)| width + gap(column));
        let excess = used.sum::<usize>().saturating_sub(room);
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
    let used: usize = widths
        .iter()
        .enumerate()
        .filter(|(_, width)| **width > 0)
        .map(|(column, width)| width + gap(column))
        .sum();
    widths[REMARK] += if widths[REMARK] > 0 {
        room.saturating_sub(used)
    } else {
        0
    };
    widths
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
        line.push_span(if selected && column == 1 {
            span.reversed()
        } else {
            span
        });
        line.push_span(" ".repeat(gap(column)));
    }
    line
}
