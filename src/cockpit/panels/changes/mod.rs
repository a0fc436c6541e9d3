//! The Changes tab, where a lane is reviewed: a summary, and then all its files as one diff.

mod page;
mod summary;

use std::collections::BTreeSet;
use std::time::Duration;

pub use self::page::draw;
use super::{DiffKey, DiffRow, Form, diff_rows};
use crate::api::commands::MarkViewed;
use crate::cockpit::actions::Action;
use crate::cockpit::dialogs::Prompt;
use crate::cockpit::layout;
use crate::cockpit::state::{State, Tab};
use crate::cockpit::widgets::slide;
use crate::model::base::change::FileChange;
use crate::model::base::ids::{Timestamp, TreeId};
use crate::model::status::view::LaneView;

/// This many files on either side of the cursor are drawn, which fills any screen.
const NEIGHBOURS: usize = 16;
/// This is longer than the delay before a held key repeats.
const MIN_REVIEW_TIME: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct ChangesPanel {
    /// A checkpoint and the changes that led to it, in place of the lane's own.
    pub turn: Option<(usize, Vec<FileChange>)>,
    pub only_unread: bool,
    pub is_side_by_side: bool,
    changes: Vec<FileChange>,
    /// The cursor's file, and its row there.
    path: Option<String>,
    row: usize,
    /// The lock files that the operator has expanded.
    unfolded: BTreeSet<String>,
    /// The lane's content when the review came on the screen, and when that was.
    opened: Option<(TreeId, Timestamp)>,
}

impl ChangesPanel {
    pub fn leave_lane(&mut self) {
        *self = Self {
            only_unread: self.only_unread,
            is_side_by_side: self.is_side_by_side,
            ..Self::default()
        };
    }

    pub fn leave_tab(&mut self) {
        self.turn = None;
        self.opened = None;
    }

    pub fn refresh(&mut self, view: &LaneView, now: Timestamp) {
        let viewed = &view.lane().viewed;
        let unread_part = |change: &FileChange| match viewed.get(&change.path) {
            Some(version) if *version == change.new => None,
            Some(version) => Some(FileChange {
                old: version.clone(),
                ..change.clone()
            }),
            None => Some(change.clone()),
        };
        self.changes = match &self.turn {
            Some((_, changes)) => changes.clone(),
            None if self.only_unread => view.changes().iter().filter_map(unread_part).collect(),
            None => view.changes().to_vec(),
        };
        if self.turn.is_some() {
            self.opened = None;
        } else if self.opened.is_none() {
            let tree = view.ledger().and_then(|ledger| ledger.tree.clone());
            self.opened = tree.map(|tree| (tree, now));
        }
    }

    /// The content that the operator has had before them since the review opened.
    pub fn reviewed_tree(&self) -> Option<&TreeId> {
        self.opened.as_ref().map(|(tree, _)| tree)
    }

    /// How long it is until the review takes an approval, if it does not yet.
    pub fn time_to_approval(&self, now: Timestamp) -> Option<Duration> {
        let (_, since) = self.opened.as_ref()?;
        MIN_REVIEW_TIME
            .checked_sub(now.since(*since))
            .filter(|left| !left.is_zero())
    }

    /// Whether a key came too soon after the review opened to be meant for it. Each such key
    /// starts the wait again, so that holding one down approves a single lane.
    pub fn is_key_too_soon(&mut self, now: Timestamp) -> bool {
        let is_too_soon = self.time_to_approval(now).is_some();
        if let Some((_, since)) = self.opened.as_mut().filter(|_| is_too_soon) {
            *since = now;
        }
        is_too_soon
    }

    fn at(&self) -> usize {
        let is_current = |change: &FileChange| Some(&change.path) == self.path.as_ref();
        self.changes.iter().position(is_current).unwrap_or(0)
    }

    fn form_of(&self, change: &FileChange) -> Form {
        if change.is_lock_file() && !self.unfolded.contains(&change.path) {
            Form::Folded
        } else if self.is_side_by_side {
            Form::SideBySide
        } else {
            Form::Unified
        }
    }
}

/// The files around the cursor, nearest first.
pub fn wanted_diffs(state: &State, view: &LaneView) -> Vec<DiffKey> {
    let panel = &state.panels.changes;
    let at = panel.at();
    let width = page::diff_width(panel, layout::panel(state));
    let end = (at + NEIGHBOURS + 1).min(panel.changes.len());
    let mut near = Vec::from_iter(at.saturating_sub(NEIGHBOURS)..end);
    near.sort_by_key(|other| other.abs_diff(at));
    let key = |other: usize| DiffKey {
        lane: view.lane().id,
        change: panel.changes[other].clone(),
        form: panel.form_of(&panel.changes[other]),
        width,
        theme: state.preferences.theme,
    };
    near.into_iter().map(key).collect()
}

/// A file that is not drawn yet has no rows.
fn rows_of(state: &State, file: usize) -> &[DiffRow] {
    let change = state.panels.changes.changes.get(file);
    let diff = change.and_then(|change| diff_rows::of(state, &change.path));
    diff.map_or(&[], |diff| &diff.rows)
}

/// The cursor's file and row.
fn cursor(state: &State) -> (usize, usize) {
    let file = state.panels.changes.at();
    let row = slide(state.panels.changes.row, 0, rows_of(state, file).len());
    (file, row)
}

pub fn select(state: &mut State, file: usize, row: usize) {
    let panel = &mut state.panels.changes;
    if let Some(change) = panel.changes.get(file) {
        panel.path = Some(change.path.clone());
        panel.row = row;
    }
}

/// A second click on a row comments on it.
pub fn click_row(state: &mut State, file: usize, row: usize) {
    if cursor(state) == (file, row) {
        comment(state);
    }
    select(state, file, row);
}

/// Moves the cursor, from one file into the next. It stops at a file that is not drawn yet.
pub fn scroll(state: &mut State, by: isize) {
    let (mut file, row) = cursor(state);
    let length = |file| rows_of(state, file).len().cast_signed();
    let mut row = row.cast_signed().saturating_add(by);
    while row < 0 && file > 0 && length(file) > 0 {
        file -= 1;
        row += length(file);
    }
    let count = state.panels.changes.changes.len();
    while row >= length(file) && file + 1 < count && length(file) > 0 {
        row -= length(file);
        file += 1;
    }
    let row = row.min(length(file) - 1).max(0).cast_unsigned();
    select(state, file, row);
}

pub fn turn_file(state: &mut State, by: isize) {
    if state.selection.tab != Tab::Changes {
        return super::focus(state, Tab::Changes);
    }
    let panel = &state.panels.changes;
    select(state, slide(panel.at(), by, panel.changes.len()), 0);
}

pub fn perform(state: &mut State, action: Action) -> bool {
    let panel = &mut state.panels.changes;
    let Some(change) = panel.changes.get(panel.at()).cloned() else {
        return false;
    };
    match action {
        Action::Comment => {
            comment(state);
        }
        Action::Viewed if panel.turn.is_none() => {
            toggle_viewed(state, change);
        }
        Action::Open if panel.form_of(&change) == Form::Folded => {
            panel.unfolded.insert(change.path);
        }
        Action::Copy => state.copy(change.path, "the path"),
        _ => return false,
    }
    true
}

fn comment(state: &mut State) -> Option<()> {
    let (file, row) = cursor(state);
    let spot = rows_of(state, file).get(row)?.spot.clone()?;
    let lane = state.lane()?.lane();
    let existing = (lane.comments.iter()).find(|comment| comment.spot.is_at(&spot));
    let start = existing.map_or("", |comment| &comment.text);
    let prompt = Prompt::comment(lane.id, spot, start);
    state.dialogs.open(prompt);
    Some(())
}

fn toggle_viewed(state: &mut State, change: FileChange) -> Option<()> {
    let view = state.lane()?;
    let lane = view.lane().id;
    let version = (!is_viewed(view, &change)).then_some(change.new);
    if version.is_some() {
        turn_file(state, 1);
    }
    let path = change.path;
    state.send(MarkViewed {
        lane,
        path,
        version,
    });
    Some(())
}

fn is_viewed(view: &LaneView, change: &FileChange) -> bool {
    view.lane().viewed.get(&change.path) == Some(&change.new)
}
