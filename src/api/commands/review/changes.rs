//! Reads a lane's changes and files.

use crate::api::commands::prelude::*;
pub use crate::git::Blob;
use crate::git::Scratch;
use crate::model::base::change::{FileChange, Side};
use crate::model::base::ids::{BlobId, LaneId, TreeId};
use crate::model::base::snapshot::Gap;
use crate::ops::Project;
use crate::ops::review::provenance;
use crate::ops::status::Content;
use crate::ops::worktrees::sandboxing;

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadDiff {
    pub lane: LaneRef,
    /// A checkpoint. Without one, where the lane forked.
    pub from: Option<usize>,
    /// A checkpoint. Without one, the present.
    pub to: Option<usize>,
    /// Only what is new since the approval that lapsed, in place of `from`.
    pub since_approval: bool,
    pub with_patch: bool,
}

#[derive(Serialize, Deserialize)]
pub struct LaneDiff {
    pub from: TreeId,
    pub to: TreeId,
    pub files: Vec<FileChange>,
    pub patch: Option<Vec<u8>>,
    /// What the worktree holds that a diff cannot show.
    pub gaps: Vec<Gap>,
}

impl Action for ReadDiff {
    type Output = LaneDiff;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<LaneDiff> {
        let project = call.project()?;
        let lane = call.lane(&self.lane)?;
        sandboxing::reconcile(&project, &lane);
        let content = Content::scratch_snapshot(&project, &lane)?;
        let scratch = content.scratch.as_ref();
        let from = match self.from {
            Some(checkpoint) => provenance::tree_at(&project, &lane, checkpoint)?,
            None if self.since_approval => {
                let record = &lane.autopilot;
                let lapsed = record.lapse.as_ref().map(|lapse| &lapse.approved);
                let approved = record.approval.as_ref().map(|approval| &approval.tree);
                approved.or(lapsed).cloned().ok_or_else(|| {
                    Error::refused(format!("{} has not been approved", lane.name()))
                        .hint("leave out --since-approval")
                })?
            }
            None => project.repo.tree_of(&content.fork)?,
        };
        let to = match self.to {
            Some(checkpoint) => provenance::tree_at(&project, &lane, checkpoint)?,
            None => content.snapshot.tree.clone(),
        };
        let files = if self.from.is_some() || self.to.is_some() || self.since_approval {
            project.repo.changes(&from, &to, scratch)?
        } else {
            content.changes.clone()
        };
        let patch = if self.with_patch {
            Some(project.repo.patch(&from, &to, scratch)?)
        } else {
            None
        };
        Ok(LaneDiff {
            from,
            to,
            files,
            patch,
            gaps: content.snapshot.gaps.clone(),
        })
    }
}

/// Reads objects that may exist only in the live view's latest snapshot of a lane.
fn with_live_objects<T>(
    project: &Project,
    lane: LaneId,
    read: impl Fn(Option<&Scratch>) -> Result<T>,
) -> Result<T> {
    let attempt = || read(Scratch::existing(&project.layout.live_objects(lane)).as_ref());
    // A newer snapshot may have replaced that one during the first attempt.
    attempt().or_else(|_| attempt())
}

/// Reads one version of a file that the live view has named.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReadBlob {
    pub lane: LaneId,
    pub blob: BlobId,
    pub max_bytes: u64,
}

impl Action for ReadBlob {
    type Output = Blob;
    const STARTS_THE_SERVICE: bool = false;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Blob> {
        let project = call.project()?;
        let read =
            |scratch: Option<&Scratch>| project.repo.blob(&self.blob, self.max_bytes, scratch);
        Ok(with_live_objects(&project, self.lane, read)?)
    }
}

/// Lists the files of a tree that the live view has named.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListFiles {
    pub lane: LaneId,
    pub tree: TreeId,
}

impl Action for ListFiles {
    type Output = Vec<(String, Side)>;
    const STARTS_THE_SERVICE: bool = false;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Self::Output> {
        let project = call.project()?;
        let read = |scratch: Option<&Scratch>| project.repo.files(&self.tree, scratch);
        Ok(with_live_objects(&project, self.lane, read)?)
    }
}
