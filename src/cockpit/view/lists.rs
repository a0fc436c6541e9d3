//! Draws the History tab, the backlog and a check's log.

use ratatui::buffer::Buffer;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{frame, prose, put, window};
use crate::api::commands::TaskRow;
use crate::cockpit::dialog::LogView;
use crate::cockpit::state::State;
use crate::model::base::text;

fn lead(selected: bool) -> Span<'static> {
    if selected { "▌" } else { " " }.cyan()
}

/// Newest first.
pub fn history(state: &State, room: u16) -> Vec<Line<'static>> {
    let entries = &state.browse.history.entries;
    let at = state.browse.entry_at;
    let shown = entries
        .iter()
        .rev()
        .enumerate()
        .skip(window(at, entries.len(), room))
        .take(room.into());
    shown
        .map(|(index, entry)| {
            Line::from(vec![
                lead(index == at),
                format!("{:>4}  ", text::age(state.now.since(entry.at))).dim(),
                prose::span(&entry.words),
            ])
        })
        .collect()
}

pub fn tasks(state: &State, tasks: &[TaskRow], at: usize, buffer: &mut Buffer) {
    let hints = [
        ("Enter", "open a lane, or edit"),
        ("n", "new"),
        ("+", "queue"),
        ("s", "next status"),
        ("Esc", "close"),
    ];
    let area = frame::draw(state, "Tasks", tasks.len().max(1), &hints, buffer);
    let line = |(index, listed): (usize, &TaskRow)| {
        let cells = listed.row().into_iter().zip([
            3,
            8,
            usize::from(area.width) / 2,
            9,
            usize::from(area.width) / 3,
        ]);
        let cells = cells.map(|(cell, width)| {
            Span::styled(text::fit(&cell.text, width) + " ", prose::style(cell.tone))
        });
        Line::from_iter([lead(index == at)].into_iter().chain(cells))
    };
    let mut lines: Vec<_> = tasks
        .iter()
        .enumerate()
        .skip(window(at, tasks.len(), area.height))
        .take(area.height.into())
        .map(line)
        .collect();
    if tasks.is_empty() {
        lines.push(Line::from(
            " None yet. In the new-lane dialog, Ctrl-t keeps a task for later.",
        ));
    }
    put(&lines, area, buffer);
}

pub fn log(state: &State, log: &LogView, buffer: &mut Buffer) {
    let hints = [
        ("/", "search"),
        ("n N", "older, newer match"),
        ("End", "follow"),
        ("Tab", "next check"),
        ("Esc", "close"),
    ];
    let search = if log.searching || !log.query.is_empty() {
        format!("  /{}", log.query)
    } else {
        String::new()
    };
    let area = frame::draw(
        state,
        &format!("Log of {}{search}", log.check),
        usize::MAX,
        &hints,
        buffer,
    );
    let last = log.lines.len().saturating_sub(1);
    let first = window(log.at.unwrap_or(last), log.lines.len(), area.height);
    let rows = |(at, line): (usize, &String)| {
        let words = if log.matches(line) {
            line.clone().yellow()
        } else {
            line.clone().into()
        };
        prose::wrap(&[words], usize::from(area.width).saturating_sub(2).max(8))
            .into_iter()
            .map(move |row| Line::from_iter([lead(Some(at) == log.at)].into_iter().chain(row)))
    };
    let lines: Vec<_> = log
        .lines
        .iter()
        .enumerate()
        .skip(first)
        .take(area.height.into())
        .flat_map(rows)
        .collect();
    // Long lines take several rows, and the selected line, or the end, has to stay in sight.
    let anchor = lines
        .iter()
        .position(|line| line.spans[0].content != " ")
        .unwrap_or(lines.len());
    put(
        &lines[window(anchor, lines.len(), area.height)..],
        area,
        buffer,
    );
}
