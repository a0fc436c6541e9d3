//! Finds the commit that a lane's own changes are measured from.

use super::{Merged, Repo};
use crate::model::change;
use crate::model::error::Result;
use crate::model::ids::CommitId;
use crate::model::landing::{Landing, Style};
use crate::model::lane::Lane;
use crate::model::snapshot::Snapshot;

impl Repo {
    /// The merge base for the lane's diffs and landings. `others` gives every landing on the same base.
    pub fn fork_point(
        &self,
        lane: &Lane,
        snapshot: &Snapshot,
        tip: Option<CommitId>,
        others: impl FnOnce() -> Result<Vec<Landing>>,
    ) -> Result<CommitId> {
        let stands_on = |commit: &&CommitId| {
            [&snapshot.head].into_iter().chain(&snapshot.merging).any(|head| self.contains(head, commit))
        };
        let footing = lane.footings.iter().rev().map(|footing| &footing.commit).find(stands_on);
        let (base, start) = (&lane.opening.base, footing.unwrap_or(&lane.opening.start));
        let stands = |landing: &Landing| {
            tip.as_ref().is_none_or(|tip| self.has(tip, &landing.commit) && !self.reverted(tip, landing))
        };
        let newer = |fork: Option<&CommitId>, other: &CommitId| -> Result<Option<CommitId>> {
            let mut best = None;
            for head in [&snapshot.head].into_iter().chain(&snapshot.merging) {
                let is_newer = |shared: &CommitId| {
                    best.as_ref().or(fork).is_none_or(|fork| fork != shared && self.contains(shared, fork))
                };
                best = self.merge_base(head, other)?.filter(is_newer).or(best);
            }
            Ok(best)
        };

        // What the lane shares with the base, with its start and with the base's upstream is not its own.
        // The last two matter when the local base is behind its remote, or was rewritten.
        let mut fork = None;
        for other in [tip.clone(), Some(start.clone()), self.upstream(base)].iter().flatten() {
            fork = newer(fork.as_ref(), other)?.or(fork);
        }
        let mut fork = fork.unwrap_or_else(|| start.clone());

        // A merge that was reverted stays in the base's history, although its changes are gone.
        if let Some(undone) = lane
            .undone
            .as_ref()
            .filter(|undone| undone.style == Style::Merge && self.contains(&undone.taken, &fork))
        {
            fork = undone.fork.clone().unwrap_or(fork);
        }
        // A squash leaves no trace in the lane's history, until the lane takes in a base that has it.
        if let Some(own) = lane
            .landings
            .iter()
            .rev()
            .find(|landing| stands(landing))
            .filter(|own| !self.has(&fork, &own.commit))
        {
            return Ok(own.taken.clone());
        }
        // The same goes for the commits of another lane that this one has merged.
        for landing in if fork == snapshot.head { Vec::new() } else { others()? } {
            fork = newer(Some(&fork), &landing.taken)
                .ok()
                .flatten()
                .filter(|_| stands(&landing))
                .unwrap_or(fork);
        }
        Ok(fork)
    }

    /// Whether `tip` has the commit, be it rebased, amended or squashed into another.
    fn has(&self, tip: &CommitId, commit: &CommitId) -> bool {
        if self.contains(tip, commit) || self.contains(commit, tip) {
            return self.contains(tip, commit);
        }
        let log = |range: &[&str]| {
            self.git()
                .args(["log", "--no-show-signature", "--format=%at %ae %s"])
                .args(range)
                .arg("--")
                .line()
        };
        let rewritten = log(&["-1", &commit.0])
            .and_then(|own| Ok(log(&[&format!("{commit}..{tip}")])?.lines().any(|line| line == own)));
        let adds_nothing = || {
            let ours = self.tree_of(tip)?;
            Ok(
                matches!(self.merge(None, &parent(commit), &ours, &self.tree_of(commit)?)?, Merged::Clean(tree) if tree == ours),
            )
        };
        rewritten.and_then(|rewritten| if rewritten { Ok(true) } else { adds_nothing() }).unwrap_or(false)
    }

    /// Whether every path that the landing changed is back as it was.
    fn reverted(&self, tip: &CommitId, landing: &Landing) -> bool {
        let since_before = |commit| {
            let changes = self.changes(
                &self.tree_of(&landing.before.clone().unwrap_or_else(|| parent(&landing.commit))).ok()?,
                &self.tree_of(commit).ok()?,
                None,
            );
            changes.ok().map(|changes| change::paths(&changes))
        };
        let untouched = || {
            since_before(&landing.commit)
                .zip(since_before(tip))
                .map(|(landed, now)| !landed.iter().any(|path| now.contains(path)))
        };
        *tip != landing.commit && landing.is_local() && untouched() == Some(true)
    }
}

fn parent(commit: &CommitId) -> CommitId {
    CommitId(format!("{commit}^"))
}
