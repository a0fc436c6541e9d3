//! Where the operator is in a lane's changes, files and history.

use std::collections::BTreeSet;

use ratatui::text::Line;

use crate::config::Theme;
use crate::model::base::change::{ChangeKind, FileChange, Side};
use crate::model::base::files::FileRow;
use crate::model::base::ids::{LaneId, TreeId};
use crate::model::lane::comment::Spot;
use crate::model::status::view::LaneView;
use crate::present::history::History;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Unified,
    SideBySide,
    /// The file as it is, with no diff.
    Code,
    /// A lock file, in one line.
    Folded,
}

/// Everything that a drawn diff depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct DiffKey {
    pub lane: LaneId,
    pub change: FileChange,
    pub form: Form,
    pub width: u16,
    pub theme: Theme,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub line: Line<'static>,
    /// The line of code that a comment on this row would refer to.
    pub spot: Option<Spot>,
}

/// Everything that the list of files depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct FilesKey {
    pub lane: LaneId,
    pub tree: TreeId,
    pub query: String,
    pub open: BTreeSet<String>,
}

/// The position in the Changes, Files and History tabs. Selecting another lane resets it.
#[derive(Default)]
pub struct Browse {
    /// What the Changes tab lists, and the path that it shows.
    pub changes: Vec<FileChange>,
    pub path: Option<String>,
    /// A checkpoint and the changes that led to it, in place of the lane's own.
    pub turn: Option<(usize, Vec<FileChange>)>,
    /// The lock files that the operator has expanded.
    pub unfolded: BTreeSet<String>,
    pub files: Vec<FileRow>,
    /// How many files match the query.
    pub matches: usize,
    pub file_at: usize,
    pub query: String,
    /// The folders that are expanded.
    pub open: BTreeSet<String>,
    /// The Files tab shows a changed file's diff rather than its code.
    pub as_diff: bool,
    pub history: History,
    /// The selected entry of the history, counted from the newest.
    pub entry_at: usize,
}

impl Browse {
    pub fn refresh(&mut self, view: &LaneView, only_unread: bool) {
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
            None if only_unread => view.changes().iter().filter_map(unread_part).collect(),
            None => view.changes().to_vec(),
        };
    }

    pub fn at(&self) -> usize {
        self.changes
            .iter()
            .position(|change| Some(&change.path) == self.path.as_ref())
            .unwrap_or(0)
    }

    pub fn change(&self) -> Option<&FileChange> {
        self.changes.get(self.at())
    }

    /// The selected row of the Files tab, as something to draw.
    pub fn preview(&self, view: &LaneView) -> Option<(FileChange, Form)> {
        let row = self.files.get(self.file_at)?;
        if let Some(change) = view
            .changes()
            .iter()
            .find(|change| self.as_diff && change.path == row.path)
        {
            return Some((change.clone(), Form::Unified));
        }
        let path = row.path.clone();
        let new = row.content.clone()?;
        Some((
            FileChange {
                path,
                kind: ChangeKind::Modified,
                from: None,
                lines: None,
                old: Side::Absent,
                new,
            },
            Form::Code,
        ))
    }

    pub fn checkpoint(&self) -> Option<usize> {
        self.history
            .entries
            .iter()
            .rev()
            .nth(self.entry_at)?
            .checkpoint
    }
}
