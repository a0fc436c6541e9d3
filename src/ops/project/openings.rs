//! Keeps a copy of each lane's opening outside the journal, for `doctor --rebuild`.

use std::fs;

use crate::model::base::error::{Context, Result};
use crate::model::base::ids::LaneId;
use crate::model::lane::{Isolation, Lane, Opening};
use crate::ops::Project;
use crate::process;
use crate::store::Layout;

/// Keeps beside the journal what git cannot say of a lane, such as its plan and its sandbox.
pub fn remember(project: &Project, lane: &Lane) -> Result<()> {
    process::write_file(
        &project.layout.opening(lane.id),
        serde_json::to_vec(&lane.opening).context("cannot describe the lane")?,
    )
}

pub fn remembered(layout: &Layout, id: LaneId) -> Option<Opening> {
    serde_json::from_slice::<Opening>(&fs::read(layout.opening(id)).ok()?)
        .ok()
        .filter(|opening| opening.isolation == Isolation::Worktree)
}
