//! A lane's code, and how it differs from where the lane forked.

use super::holds::{Scan, TreeFiles};
use crate::git::{LiveSnapshot, Scratch};
use crate::model::base::change::FileChange;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::CommitId;
use crate::model::base::snapshot::Snapshot;
use crate::model::evidence::ledger::Notice;
use crate::model::evidence::notice::{self, EditedLine};
use crate::model::landing::Landing;
use crate::model::lane::{Lane, Phase};
use crate::ops::Project;
use crate::ops::project::checkout_of;
use crate::store::PastLanding;

/// A lane's code, and how it differs from where the lane forked.
#[derive(Debug)]
pub struct Content {
    pub snapshot: Snapshot,
    pub fork: CommitId,
    pub changes: Vec<FileChange>,
    pub unresolved: bool,
    /// The edited lines that say something about tests.
    edited_lines: Vec<EditedLine>,
    pub scan: Scan,
    /// Holds the snapshot's objects, unless the repository does.
    pub scratch: Option<Scratch>,
}

impl Content {
    /// Looks at the worktree, and adds nothing to the repository.
    pub fn scratch_snapshot(project: &Project, lane: &Lane) -> Result<Self> {
        if let Phase::Closed(saved) = &lane.phase {
            let tree = saved
                .tree
                .clone()
                .ok_or_else(|| Error::refused("the lane was closed without a snapshot"))?;
            return Self::of(
                project,
                lane,
                Snapshot {
                    tree,
                    head: saved.head.clone(),
                    ..Snapshot::default()
                },
                None,
            );
        }
        let scratch = Scratch::new(&project.layout.scratch())?;
        let taken =
            project
                .repo
                .scratch_snapshot(&checkout_of(lane)?, &lane.plan().reports(), &scratch)?;
        Ok(Self {
            unresolved: taken.unresolved,
            ..Self::of(project, lane, taken.snapshot, Some(scratch))?
        })
    }
    pub fn of_live(project: &Project, lane: &Lane, live: &LiveSnapshot) -> Result<Self> {
        let snapshot = live.taken.snapshot.clone();
        Ok(Self {
            unresolved: live.taken.unresolved,
            ..Self::of(project, lane, snapshot, Some(live.scratch.clone()))?
        })
    }

    pub fn of(
        project: &Project,
        lane: &Lane,
        snapshot: Snapshot,
        scratch: Option<Scratch>,
    ) -> Result<Self> {
        Self::since(
            project,
            lane,
            fork_point(project, lane, &snapshot)?,
            snapshot,
            scratch,
        )
    }

    /// Measured against `tip` rather than the lane's base. `pending` are landings that only `tip`
    /// has yet.
    pub fn against(
        project: &Project,
        lane: &Lane,
        snapshot: Snapshot,
        tip: &CommitId,
        pending: Vec<Landing>,
    ) -> Result<Self> {
        let landings =
            |fork: &CommitId| Ok([landings_since(project, lane, fork)?, pending].concat());
        Self::since(
            project,
            lane,
            project
                .repo
                .fork_point(lane, &snapshot, Some(tip.clone()), landings)?,
            snapshot,
            None,
        )
    }

    fn since(
        project: &Project,
        lane: &Lane,
        fork: CommitId,
        snapshot: Snapshot,
        scratch: Option<Scratch>,
    ) -> Result<Self> {
        let repo = &project.repo;
        let start = repo.tree_of(&fork)?;
        let (changes, edited_lines) =
            repo.changes_and_lines(notice::signs(), &start, &snapshot.tree, scratch.as_ref())?;
        let files = TreeFiles {
            repo,
            base: &fork,
            scratch: scratch.as_ref(),
        };
        let can_land = !lane.is_closed() && lane.require_own_worktree().is_ok();
        let scan = if can_land {
            Scan::of(project, lane, lane.plan(), &changes, &files)
        } else {
            Scan::default()
        };
        Ok(Self {
            scan,
            edited_lines,
            snapshot,
            fork,
            changes,
            unresolved: false,
            scratch,
        })
    }

    /// Guesses what the lane did to the tests, from the text of its changes.
    pub fn test_notices(&self) -> Vec<Notice> {
        notice::of_changes(&self.scan.test_edits, &self.changes, &self.edited_lines)
    }
}

pub fn fork_point(project: &Project, lane: &Lane, snapshot: &Snapshot) -> Result<CommitId> {
    project
        .repo
        .fork_point(lane, snapshot, project.repo.base_tip(lane)?, |fork| {
            landings_since(project, lane, fork)
        })
}

/// The landings on the lane's base since `fork` was made, and the last one before.
fn landings_since(project: &Project, lane: &Lane, fork: &CommitId) -> Result<Vec<Landing>> {
    let Project { journal, repo, .. } = project;
    // Landings are counted back from the newest. The search doubles its steps until it is past
    // `fork`, and then halves them.
    let mut first = PastLanding::default();
    let mut low = 0;
    let mut high = None;
    while high != Some(low) {
        let newer = match high {
            Some(high) => (low + high) / 2,
            None => 2 * low,
        };
        let Some(past) = journal.past_landing(newer)? else {
            high = Some(newer);
            continue;
        };
        if past
            .landing
            .as_ref()
            .is_some_and(|landing| repo.predates(landing, past.at, fork))
        {
            first = past;
            high = Some(newer);
        } else {
            low = newer + 1;
        }
    }
    journal.landings_since(&lane.opening.base, &first)
}
