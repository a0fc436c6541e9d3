//! The Changes and Files tabs: a list of files, and beside it one of them.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Widget};

use super::{put, tabs, window};
use crate::cockpit::browse::Row;
use crate::cockpit::state::{State, Tab};
use crate::model::base::change::FileChange;
use crate::model::base::files::FileRow;
use crate::model::base::text;
use crate::model::status::view::LaneView;

/// Narrower than this, a diff needs all the room, and its heading says which file it is.
const MIN_WIDTH_FOR_LIST: u16 = 110;

/// The list, the file's heading and the file.
fn split(state: &State, area: Rect) -> [Rect; 3] {
    let list = if area.width < MIN_WIDTH_FOR_LIST && state.tab == Tab::Changes {
        0
    } else {
        (area.width / 4).clamp(30, 50)
    };
    let [list, right] =
        Layout::horizontal([Constraint::Length(list), Constraint::Fill(1)]).areas(area);
    let [heading, diff] =
        Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(right);
    [list, heading, diff]
}

/// The width of the diff, without the cursor's column.
pub fn diff_width(state: &State) -> u16 {
    split(state, super::areas(state).detail)[2]
        .width
        .saturating_sub(1)
}

/// The list's length, and which of its rows is selected.
fn extent(state: &State) -> (usize, usize) {
    let browse = &state.browse;
    if state.tab == Tab::Files {
        (browse.files.len(), browse.file_at)
    } else {
        (browse.changes.len(), browse.at())
    }
}

pub fn file_at(state: &State, area: Rect, position: Position) -> Option<usize> {
    let list = Some(split(state, area)[0])
        .filter(|list| matches!(state.tab, Tab::Changes | Tab::Files) && list.contains(position))?;
    let (length, at) = extent(state);
    Some(window(at, length, list.height) + usize::from(position.y - list.y))
        .filter(|row| *row < length)
}

pub fn draw(state: &State, view: &LaneView, area: Rect, buffer: &mut Buffer) {
    let browse = &state.browse;
    let [list, heading, body] = split(state, area);
    let (length, at) = extent(state);
    let border = Block::new()
        .borders(Borders::RIGHT)
        .border_style(Style::new().dim());
    let inner = border.inner(list);
    let room = usize::from(list.width.saturating_sub(1));
    border.render(list, buffer);
    let entry = |row: usize| match state.tab {
        Tab::Files => file(state, view, &browse.files[row], room, row == at),
        _ => change(view, &browse.changes[row], room, row == at),
    };
    put(
        &(window(at, length, list.height)..length)
            .take(list.height.into())
            .map(entry)
            .collect::<Vec<_>>(),
        inner,
        buffer,
    );

    let (title, facts) = match (state.tab, browse.change()) {
        (Tab::Changes, Some(change)) => {
            let comments = Some(view.lane().comments.len())
                .filter(|count| *count > 0)
                .map(|count| text::count(count, "comment"));
            let scope = browse
                .turn
                .as_ref()
                .map(|(number, _)| format!("up to checkpoint {number}"))
                .or(state.only_unread.then(|| "since you looked".into()));
            let facts = [
                Some(change.size()),
                Some(format!("file {} of {length}", at + 1)),
                is_viewed(view, change).then(|| "viewed".into()),
                comments,
                scope,
            ];
            (
                format!("{} {}", change.kind.letter(), change.title()),
                facts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            )
        }
        _ => (
            browse
                .files
                .get(at)
                .map(|row| row.path.clone())
                .unwrap_or_default(),
            text::count(browse.matches, "file"),
        ),
    };
    let title = text::cut(
        &shown(&title),
        usize::from(heading.width).saturating_sub(text::width(&facts) + 4),
    );
    Line::from(vec![format!(" {title}  ").bold(), facts.dim()]).render(heading, buffer);

    let rows = state.diff_rows().unwrap_or_default();
    let cursor = state.scroll.min(rows.len().saturating_sub(1));
    let first = window(cursor, rows.len(), body.height);
    let mut lines = Vec::new();
    for (index, Row { line, spot }) in rows.iter().enumerate().skip(first).take(body.height.into())
    {
        let lead = if index == cursor && state.tab == Tab::Changes {
            "▶".cyan()
        } else {
            " ".into()
        };
        lines.push(Line::from_iter(
            [lead].into_iter().chain(line.spans.iter().cloned()),
        ));
        let ends = rows.get(index + 1).is_none_or(|next| next.spot != *spot);
        let comment = view
            .lane()
            .comments
            .iter()
            .find(|comment| ends && spot.as_ref().is_some_and(|spot| comment.spot.is_at(spot)));
        if let Some(comment) = comment {
            let by = comment.reviewer.as_ref().map(|name| format!("{name}: "));
            let words = format!("     └ {}{}", by.unwrap_or_default(), comment.text);
            let words = text::line(&words);
            lines.push(Line::from(words.yellow()));
        }
    }
    put(&lines, body, buffer);
    tabs::more(
        state,
        rows.len().saturating_sub(first + usize::from(body.height)),
        body,
        buffer,
    );
}

fn shown(path: &str) -> String {
    text::line(&text::reveal(path))
}

fn is_viewed(view: &LaneView, change: &FileChange) -> bool {
    view.lane().viewed.get(&change.path) == Some(&change.new)
}

fn entry(mark: char, path: &str, note: &str, room: usize, selected: bool) -> Line<'static> {
    let room = room.saturating_sub(text::width(note) + 4);
    // A file's name says more than the folders before it.
    let path = if text::width(path) > room {
        format!("…{}", text::tail(path, room.saturating_sub(1)))
    } else {
        path.into()
    };
    let name = text::fit(&path, room);
    let lead = if selected { "▌".cyan() } else { " ".into() };
    Line::from(vec![
        lead,
        format!("{mark} ").yellow(),
        if selected { name.bold() } else { name.into() },
        note.to_owned().dim(),
    ])
}

fn change(view: &LaneView, change: &FileChange, room: usize, selected: bool) -> Line<'static> {
    let mark = if is_viewed(view, change) {
        '✓'
    } else {
        change.kind.letter()
    };
    entry(
        mark,
        &shown(&change.path),
        &format!(" {}", change.size()),
        room,
        selected,
    )
}

fn file(
    state: &State,
    view: &LaneView,
    row: &FileRow,
    room: usize,
    selected: bool,
) -> Line<'static> {
    let name = if state.browse.query.is_empty() {
        row.path.rsplit('/').next().unwrap_or_default()
    } else {
        &row.path
    };
    let folder = format!("{}/", row.path);
    let changes = view.changes();
    let (mark, name) = match row.content {
        Some(_) => (
            changes
                .iter()
                .find(|change| change.path == row.path)
                .map(|change| change.kind.letter()),
            shown(name),
        ),
        None => {
            let arrow = if state.browse.open.contains(&row.path) {
                '▾'
            } else {
                '▸'
            };
            (
                changes
                    .iter()
                    .any(|change| change.path.starts_with(&folder))
                    .then_some('•'),
                format!("{arrow} {}/", shown(name)),
            )
        }
    };
    entry(
        mark.unwrap_or(' '),
        &format!("{}{name}", "  ".repeat(row.depth)),
        "",
        room,
        selected,
    )
}
