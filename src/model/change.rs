//! What differs between two trees.

use std::time::Duration;

use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use super::ids::BlobId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
    /// The path before a rename.
    pub from: Option<String>,
    /// Absent for a binary file.
    pub lines: Option<LineCount>,
    #[serde(skip)]
    pub old: Side,
    #[serde(skip)]
    pub new: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Deleted,
    Modified,
    Renamed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Side {
    Absent,
    File { blob: BlobId, mode: String },
    Submodule(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LineCount {
    pub added: usize,
    pub removed: usize,
}

impl FileChange {
    pub fn title(&self) -> String {
        self.from.as_ref().map_or_else(|| self.path.clone(), |from| format!("{from} → {}", self.path))
    }

    pub fn size(&self) -> String {
        self.lines.map_or_else(|| "binary".into(), |lines| lines.to_string())
    }
}

impl ChangeKind {
    pub fn letter(self) -> char {
        match self {
            Self::Added => 'A',
            Self::Deleted => 'D',
            Self::Modified => 'M',
            Self::Renamed => 'R',
        }
    }
}

impl LineCount {
    pub fn total(changes: &[FileChange]) -> Self {
        changes.iter().filter_map(|change| change.lines).fold(Self::default(), |sum, lines| Self {
            added: sum.added + lines.added,
            removed: sum.removed + lines.removed,
        })
    }
}

impl std::fmt::Display for LineCount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "+{} −{}", self.added, self.removed)
    }
}

/// Every path that the changes touch. A rename touches two.
pub fn paths(changes: &[FileChange]) -> Vec<String> {
    changes.iter().flat_map(|change| change.from.iter().chain([&change.path])).cloned().collect()
}

/// One line of a unified diff, by its index in the old text, the new text or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffLine {
    Same { old: usize, new: usize },
    Removed { old: usize },
    Added { new: usize },
}

/// The hunks between two lists of lines, with three lines of context.
pub fn hunks(old: &[&str], new: &[&str]) -> Vec<Vec<DiffLine>> {
    // Past the time limit the diff is still right, only no longer the shortest.
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(old, new);
    let line = |change: similar::Change<_>| {
        let (old, new) = (change.old_index().unwrap_or(0), change.new_index().unwrap_or(0));
        match change.tag() {
            ChangeTag::Equal => DiffLine::Same { old, new },
            ChangeTag::Delete => DiffLine::Removed { old },
            ChangeTag::Insert => DiffLine::Added { new },
        }
    };
    let hunk = |ops: &Vec<_>| ops.iter().flat_map(|op| diff.iter_changes(op)).map(line).collect();
    diff.grouped_ops(3).iter().map(hunk).collect()
}
