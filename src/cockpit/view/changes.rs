//! The Changes tab: the changed files, and the diff of one.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Widget};

use super::{put, tabs, window};
use crate::cockpit::state::{State, Tab};
use crate::model::change::FileChange;
use crate::model::text;

/// Narrower than this, the diff needs all the room, and its heading says which file it is.
const WIDE: u16 = 110;

/// The list, the diff's heading and the diff.
fn split(area: Rect) -> [Rect; 3] {
    let list = if area.width < WIDE { 0 } else { (area.width / 4).clamp(30, 50) };
    let [list, right] = Layout::horizontal([Constraint::Length(list), Constraint::Fill(1)]).areas(area);
    let [heading, diff] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(right);
    [list, heading, diff]
}

pub fn diff_width(state: &State) -> u16 {
    split(super::areas(state).detail)[2].width
}

pub fn overflow(state: &State, area: Rect) -> usize {
    state.diff_lines().map_or(0, <[_]>::len).saturating_sub(split(area)[2].height.into())
}

pub fn file_at(state: &State, area: Rect, position: Position) -> Option<String> {
    let list = Some(split(area)[0]).filter(|list| state.tab == Tab::Changes && list.contains(position))?;
    let (changes, at) = state.changed_file()?;
    changes
        .get(window(at, changes.len(), list.height) + usize::from(position.y - list.y))
        .map(|change| change.path.clone())
}

pub fn draw(state: &State, area: Rect, buffer: &mut Buffer) {
    let Some((changes, at)) = state.changed_file() else { return };
    let [list, heading, diff] = split(area);
    let border = Block::new().borders(Borders::RIGHT).border_style(Style::new().dim());
    let inner = border.inner(list);
    border.render(list, buffer);
    let shown =
        changes.iter().enumerate().skip(window(at, changes.len(), list.height)).take(list.height.into());
    put(
        &shown.map(|(index, change)| entry(change, inner.width.into(), index == at)).collect::<Vec<_>>(),
        inner,
        buffer,
    );

    let change = &changes[at];
    let facts = format!("  {}  file {} of {} ", change.size(), at + 1, changes.len());
    let title = text::cut(
        &text::line(&text::reveal(&change.title())),
        usize::from(heading.width).saturating_sub(text::width(&facts) + 3),
    );
    Line::from(vec![format!(" {} ", change.kind.letter()).dim(), title.bold(), facts.dim()])
        .render(heading, buffer);
    let furthest = overflow(state, area);
    let first = state.scroll.min(furthest);
    put(state.diff_lines().unwrap_or_default().iter().skip(first), diff, buffer);
    tabs::more(state, furthest - first, diff, buffer);
}

fn entry(change: &FileChange, room: usize, selected: bool) -> Line<'static> {
    let size = change.size();
    let room = room.saturating_sub(text::width(&size) + 5);
    let path = text::line(&text::reveal(&change.path));
    // A file's name says more than the folders before it.
    let mut shown = path.clone();
    for (at, _) in path.match_indices('/') {
        if text::width(&shown) > room {
            shown = format!("…{}", &path[at..]);
        }
    }
    let name = text::fit(&shown, room);
    let lead = if selected { "▌".cyan() } else { " ".into() };
    Line::from(vec![
        lead,
        format!("{} ", change.kind.letter()).dim(),
        if selected { name.bold() } else { name.into() },
        format!(" {size}").dim(),
    ])
}
