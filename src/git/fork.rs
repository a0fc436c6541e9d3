//! Finds the commit that a lane's own changes are measured from.

use super::Repo;
use crate::model::error::Result;
use crate::model::ids::CommitId;
use crate::model::landing::Landing;
use crate::model::lane::Lane;

impl Repo {
    /// The merge base for the lane's diffs and landings, given its present HEAD.
    pub fn fork_point(&self, lane: &Lane, head: &CommitId) -> Result<CommitId> {
        let base = &lane.opening.base;
        let tip = self.branch(base)?;
        let standing =
            |landing: &&Landing| tip.as_ref().is_none_or(|tip| self.still_has(tip, &landing.commit));
        let landed = lane.landings.iter().rev().find(standing);

        // What the lane shares with the base, with its start and with the base's upstream is not its own.
        // The last two matter when the local base is behind its remote, or was rewritten.
        let mut fork: Option<CommitId> = None;
        let start = Some(lane.opening.start.clone());
        for other in [tip.clone(), start, self.upstream(base)].iter().flatten() {
            let Some(shared) = self.merge_base(head, other)? else { continue };
            if fork.as_ref().is_none_or(|fork| self.contains(&shared, fork)) {
                fork = Some(shared);
            }
        }
        let fork = fork.unwrap_or_else(|| lane.opening.start.clone());
        // A squash leaves no trace in the lane's history, until the lane takes in a base that has it.
        Ok(match landed {
            Some(landing) if !self.still_has(&fork, &landing.commit) => landing.taken.clone(),
            _ => fork,
        })
    }

    /// Whether `tip` has the commit, or the same change after a rebase.
    fn still_has(&self, tip: &CommitId, commit: &CommitId) -> bool {
        if self.contains(tip, commit) || self.contains(commit, tip) {
            return self.contains(tip, commit);
        }
        let twin = self.git().args(["cherry", &tip.0, &commit.0, &format!("{commit}^")]).line();
        twin.is_ok_and(|answer| answer.starts_with('-'))
    }
}
