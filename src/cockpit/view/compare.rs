//! Draws the Compare dialog.

use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{frame, prose, window};
use crate::cockpit::compare::{self, Compare};
use crate::cockpit::state::State;
use crate::model::base::text;
use crate::present::comparison;
use crate::present::tone::Tone;

const MIN_COLUMN_WIDTH: usize = 16;

/// As many columns as fit, around the selected one.
pub fn lines(state: &State, dialog: &Compare) -> Vec<Line<'static>> {
    let width = frame::inner_width(state);
    if let Some((_, diff)) = &dialog.diff {
        return diff
            .iter()
            .map(|line| {
                Line::from_iter(
                    [" ".into()]
                        .into_iter()
                        .chain(line.phrases.iter().map(prose::span)),
                )
            })
            .collect();
    }
    let attempts: Vec<_> = compare::attempts(state)
        .into_iter()
        .map(|view| {
            (
                view,
                dialog
                    .efforts
                    .get(&view.lane().id)
                    .copied()
                    .unwrap_or_default(),
            )
        })
        .collect();
    let mut rows = comparison::table(&attempts);
    let selected = attempts
        .iter()
        .position(|(view, _)| Some(view.lane().id) == state.selected)
        .unwrap_or(0);
    for (name, _) in rows[0]
        .1
        .iter_mut()
        .zip(&attempts)
        .filter(|(_, (view, _))| Some(view.lane().id) == dialog.marked)
    {
        name.text.insert_str(0, "* ");
    }
    let labels = rows
        .iter()
        .map(|(label, _)| text::width(&label.text))
        .max()
        .unwrap_or(0)
        .min(usize::from(width) / 3);
    let room = usize::from(width).saturating_sub(labels + 3);
    let shown = (room / MIN_COLUMN_WIDTH).clamp(1, attempts.len().max(1));
    let first = window(selected, attempts.len(), shown as u16);
    let column = (room / shown).min(30);
    if shown < attempts.len() {
        rows[0].0 = Tone::Faint.say(format!("{} of {}", selected + 1, attempts.len()));
    }
    let mut lines: Vec<_> = rows
        .iter()
        .map(|(label, cells)| {
            let cells = cells
                .iter()
                .enumerate()
                .skip(first)
                .take(shown)
                .flat_map(|(at, cell)| {
                    [
                        if at == selected { "▌" } else { " " }.cyan(),
                        Span::styled(
                            text::fit(&cell.text, column.saturating_sub(2)) + " ",
                            prose::style(cell.tone),
                        ),
                    ]
                });
            Line::from_iter(
                [Span::styled(
                    format!(" {} ", text::fit(&label.text, labels)),
                    prose::style(label.tone),
                )]
                .into_iter()
                .chain(cells),
            )
        })
        .collect();
    let notices = state
        .lane()
        .and_then(|view| view.ledger())
        .into_iter()
        .flat_map(|ledger| &ledger.notices);
    lines.extend(prose::lines(
        &notices
            .flat_map(|notice| Tone::Doubt.lines(0, &format!("! {}", notice.text)))
            .collect::<Vec<_>>(),
        width,
    ));
    lines
}
