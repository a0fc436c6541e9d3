//! The Files tab: the lane's files, and beside them the selected one.

use std::collections::BTreeSet;

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Widget};

use super::{DiffKey, Form, diff_rows};
use crate::cockpit::actions::Action;
use crate::cockpit::dialogs::Search;
use crate::cockpit::layout;
use crate::cockpit::message::Effect;
use crate::cockpit::state::{Focus, State};
use crate::cockpit::widgets::{Canvas, Field, cursor, frame, prose, slide};
use crate::model::base::change::{ChangeKind, FileChange, Side};
use crate::model::base::files::FileRow;
use crate::model::base::ids::{LaneId, TreeId};
use crate::model::base::text;
use crate::model::status::view::LaneView;
use crate::present::tone::Tone;

/// Everything that the list of files depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct FilesKey {
    pub lane: LaneId,
    pub tree: TreeId,
    pub query: String,
    pub open: BTreeSet<String>,
}

#[derive(Default)]
pub struct FilesPanel {
    pub query: Field,
    rows: Vec<FileRow>,
    /// How many files match the query.
    matches: usize,
    at: usize,
    scroll: usize,
    /// The folders that are expanded.
    open: BTreeSet<String>,
    /// A changed file shows its diff rather than its code.
    as_diff: bool,
}

impl FilesPanel {
    pub fn take_rows(&mut self, rows: Vec<FileRow>, matches: usize) {
        self.at = slide(self.at, 0, rows.len());
        self.rows = rows;
        self.matches = matches;
    }

    pub fn move_by(&mut self, by: isize) {
        self.at = slide(self.at, by, self.rows.len());
        self.scroll = 0;
    }

    pub fn key(&self, view: &LaneView) -> Option<FilesKey> {
        Some(FilesKey {
            lane: view.lane().id,
            tree: view.ledger()?.tree.clone()?,
            query: self.query.text().into(),
            open: self.open.clone(),
        })
    }
}

/// The selected file, as something to draw.
pub fn wanted_diff(state: &State, view: &LaneView) -> Option<DiffKey> {
    let panel = &state.panels.files;
    let row = panel.rows.get(panel.at)?;
    let mut changes = view.changes().iter().filter(|_| panel.as_diff);
    let (change, form) = match changes.find(|change| change.path == row.path) {
        Some(change) => (change.clone(), Form::Unified),
        None => {
            let whole = FileChange {
                path: row.path.clone(),
                kind: ChangeKind::Modified,
                from: None,
                lines: None,
                old: Side::Absent,
                new: row.content.clone()?,
            };
            (whole, Form::Code)
        }
    };
    Some(DiffKey {
        lane: view.lane().id,
        change,
        form,
        width: split(layout::panel(state)).1.width,
        theme: state.preferences.theme,
    })
}

pub fn perform(state: &mut State, action: Action) -> bool {
    let has_focus = state.selection.focus == Focus::Panel;
    let panel = &mut state.panels.files;
    let row = panel.rows.get(panel.at).cloned();
    match (action, row) {
        (Action::Down, _) if has_focus => panel.move_by(1),
        (Action::Up, _) if has_focus => panel.move_by(-1),
        (Action::ScrollDown | Action::NextFile, _) => panel.move_by(1),
        (Action::ScrollUp | Action::PreviousFile, _) => panel.move_by(-1),
        (Action::OtherForm, _) => panel.as_diff = !panel.as_diff,
        (Action::Filter, _) => state.dialogs.open(Search::Files),
        (Action::Copy, Some(row)) => state.copy(row.path, "the path"),
        (Action::Open, Some(row)) if row.content.is_none() => {
            if !panel.open.remove(&row.path) {
                panel.open.insert(row.path);
            }
        }
        (Action::Open, Some(row)) => edit(state, &row.path),
        _ => return false,
    }
    true
}

fn edit(state: &mut State, path: &str) {
    let Some(view) = state.lane() else {
        return;
    };
    if let Some(host) = &view.lane_state.host {
        let words = format!("The file is on {}. Edit it in a terminal there.", host.name);
        return state.say(Tone::Doubt, words);
    }
    let file = view.lane().opening.path.join(path);
    state.effects.push(Effect::Edit(file));
}

/// A click opens or closes a folder.
pub fn click(state: &mut State, at: usize) {
    let panel = &mut state.panels.files;
    panel.at = at;
    panel.scroll = 0;
    if panel.rows.get(at).is_some_and(|row| row.content.is_none()) {
        perform(state, Action::Open);
    }
}

pub fn scroll(state: &mut State, by: isize) {
    let height = layout::panel(state).height.saturating_sub(1);
    let positions = shown_rows(state).len().saturating_sub(height.into()) + 1;
    state.panels.files.scroll = slide(state.panels.files.scroll, by, positions);
}

fn shown_rows(state: &State) -> &[super::DiffRow] {
    let panel = &state.panels.files;
    let row = panel.rows.get(panel.at);
    let diff = row.and_then(|row| diff_rows::of(state, &row.path));
    diff.map_or(&[], |diff| &diff.rows)
}

/// The list with its border, and the rest.
pub(super) fn split(area: Rect) -> (Rect, Rect) {
    let list = Constraint::Length((area.width / 4).clamp(26, 44));
    let [list, rest] = area.layout(&Layout::horizontal([list, Constraint::Fill(1)]));
    (list, rest)
}

/// Draws the border of a list of files, and gives the room beside it.
pub(super) fn draw_border(list: Rect, canvas: &mut Canvas) -> Rect {
    let border = Block::new()
        .borders(Borders::RIGHT)
        .border_style(Style::new().dim());
    let inner = border.inner(list);
    border.render(list, canvas);
    inner
}

pub fn draw(state: &State, view: &LaneView, area: Rect, canvas: &mut Canvas) {
    let panel = &state.panels.files;
    let (list, rest) = split(area);
    let list = draw_border(list, canvas);
    canvas.put_list(panel.rows.len(), panel.at, list, |at| {
        let (mark, name) = describe(panel, view, &panel.rows[at]);
        entry(mark, &name, "", list.width, at == panel.at)
    });

    let [heading, body] = rest.layout(&Layout::vertical([
        Constraint::Length(1),
        Constraint::Fill(1),
    ]));
    let path = panel.rows.get(panel.at).map_or("", |row| &row.path);
    let count = text::count(panel.matches, "file");
    let room = usize::from(heading.width).saturating_sub(count.len() + 4);
    let path = shorten(&prose::revealed(path), room);
    Line::from(vec![format!(" {path}  ").bold(), count.dim()]).render(heading, canvas);
    let rows = shown_rows(state);
    canvas.put(rows.iter().skip(panel.scroll).map(|row| &row.line), body);
    let below = rows
        .len()
        .saturating_sub(panel.scroll + usize::from(body.height));
    frame::more(below, body, canvas);
}

/// A row's mark, and its name with its indent.
fn describe(panel: &FilesPanel, view: &LaneView, row: &FileRow) -> (char, String) {
    let name = if panel.query.is_empty() {
        row.path.rsplit('/').next().unwrap_or_default()
    } else {
        &row.path
    };
    let name = prose::revealed(name);
    let indent = "  ".repeat(row.depth);
    let mut changes = view.changes().iter();
    if row.content.is_some() {
        let change = changes.find(|change| change.path == row.path);
        return (
            change.map_or(' ', |change| change.kind.letter()),
            indent + &name,
        );
    }
    let folder = format!("{}/", row.path);
    let has_changes = changes.any(|change| change.path.starts_with(&folder));
    let arrow = if panel.open.contains(&row.path) {
        '▾'
    } else {
        '▸'
    };
    (
        if has_changes { '•' } else { ' ' },
        format!("{indent}{arrow} {name}/"),
    )
}

/// Cuts a path at its start, since a file's name says more than the folders before it.
pub(super) fn shorten(path: &str, room: usize) -> String {
    if text::width(path) > room {
        format!("…{}", text::tail(path, room.saturating_sub(1)))
    } else {
        path.into()
    }
}

pub(super) fn entry(
    mark: char,
    path: &str,
    note: &str,
    width: u16,
    is_selected: bool,
) -> Line<'static> {
    let room = usize::from(width).saturating_sub(text::width(note) + 4);
    let name = text::fit(&shorten(path, room), room);
    Line::from(vec![
        cursor(is_selected),
        format!("{mark} ").dim(),
        if is_selected {
            name.bold()
        } else {
            name.into()
        },
        note.to_owned().dim(),
    ])
}
