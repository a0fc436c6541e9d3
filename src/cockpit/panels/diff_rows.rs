//! A file as it is drawn, and what that drawing depends on.

use std::sync::Arc;

use ratatui::text::Line;

use crate::cockpit::state::State;
use crate::cockpit::theme::Theme;
use crate::model::base::change::FileChange;
use crate::model::base::ids::LaneId;
use crate::model::lane::comment::Spot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Unified,
    SideBySide,
    /// The file as it is, with no diff.
    Code,
    /// A lock file, in one line.
    Folded,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DiffKey {
    pub lane: LaneId,
    pub change: FileChange,
    pub form: Form,
    pub width: u16,
    pub theme: Theme,
}

#[derive(Clone, Debug, Default)]
pub struct DiffRow {
    pub line: Line<'static>,
    /// The line of code that a comment on this row would refer to.
    pub spot: Option<Spot>,
}

#[derive(Clone)]
pub struct Diff {
    pub key: DiffKey,
    pub rows: Arc<[DiffRow]>,
}

/// The rows of a file of the selected lane. The previous rows stay until newer ones are ready.
pub fn of<'a>(state: &'a State, path: &str) -> Option<&'a Diff> {
    let mut diffs = state.panels.diffs.iter();
    diffs.find(|diff| Some(diff.key.lane) == state.selection.lane && diff.key.change.path == path)
}
