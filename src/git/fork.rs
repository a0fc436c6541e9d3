//! Finds the commit that a lane's own changes are measured from.

use std::collections::HashSet;

use super::{Merged, Repo};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, Timestamp, TreeId};
use crate::model::base::snapshot::Snapshot;
use crate::model::landing::Landing;
use crate::model::lane::Lane;

const IMAGINED: &str = "What is not a lane's own";
/// With more landings than this, one walk over all of them costs less than a walk for each.
const MAX_SEPARATE_WALKS: usize = 8;

impl Repo {
    /// The merge base for the lane's diffs and landings. `others` gives the landings on the same
    /// base, and may leave out those that are older than the commit that it is given.
    pub fn fork_point(
        &self,
        lane: &Lane,
        snapshot: &Snapshot,
        tip: Option<CommitId>,
        others: impl FnOnce(&CommitId) -> Result<Vec<Landing>>,
    ) -> Result<CommitId> {
        let stands_on = |commit: &&CommitId| {
            [&snapshot.head]
                .into_iter()
                .chain(&snapshot.merging)
                .any(|head| self.contains(head, commit))
        };
        let footing = lane
            .footings
            .iter()
            .rev()
            .map(|footing| &footing.commit)
            .find(stands_on);
        let base = &lane.opening.base;
        let start = footing.unwrap_or(&lane.opening.start);
        let stands = |landing: &Landing| {
            tip.as_ref()
                .is_none_or(|tip| self.has(tip, &landing.commit) && !self.reverted(tip, landing))
        };
        let newer = |fork: Option<&CommitId>, other: &CommitId| -> Result<Option<CommitId>> {
            let mut best = None;
            for head in [&snapshot.head].into_iter().chain(&snapshot.merging) {
                let is_newer = |shared: &CommitId| {
                    best.as_ref()
                        .or(fork)
                        .is_none_or(|fork| fork != shared && self.contains(shared, fork))
                };
                best = self.merge_base(head, other)?.filter(is_newer).or(best);
            }
            Ok(best)
        };

        // What the lane shares with the base, with its start and with the base's upstream is not
        // its own. The last two matter when the local base is behind its remote, or was rewritten.
        let mut fork = None;
        let unpushed = self.unpushed_base(lane, &snapshot.head, tip.as_ref())?;
        for other in [
            tip.clone(),
            Some(start.clone()),
            self.upstream(base),
            unpushed,
        ]
        .iter()
        .flatten()
        {
            fork = newer(fork.as_ref(), other)?.or(fork);
        }
        let mut fork = fork.unwrap_or_else(|| start.clone());
        // A lane that stands on other work and has merged the base has two such commits, and both
        // are not its own.
        if stands_on(&start) && !self.contains(&fork, start) {
            let both = self.join(None, &fork, start)?;
            if both.paths.is_empty() {
                fork = self.imagined_commit(&both.tree, &[&fork, start])?;
            }
        }
        // A squash leaves no trace in the lane's history, until the lane takes in a base that has
        // it.
        let last_standing = lane.landings.iter().rposition(stands);
        if let Some(own) = last_standing
            .map(|at| &lane.landings[at])
            .filter(|own| !self.has(&fork, &own.commit))
        {
            return Ok(own.taken.clone());
        }
        // The same goes for the commits of another lane that this one has merged, though not for
        // what that stood on.
        let mut landings = Vec::new();
        if fork != snapshot.head {
            landings = self.sharing_commits(others(&fork)?, snapshot, &fork)?;
        }
        for landing in landings {
            let began_on_the_base = |began: &CommitId| {
                self.contains(&fork, began)
                    || tip.as_ref().is_some_and(|tip| self.contains(tip, began))
            };
            if let Ok(Some(shared)) = newer(Some(&fork), &landing.taken)
                && landing.fork.as_ref().is_none_or(began_on_the_base)
                && stands(&landing)
            {
                fork = shared;
            }
        }
        let taken_back = lane.landings[last_standing.map_or(0, |at| at + 1)..]
            .iter()
            .chain(lane.undone.iter().rev());
        for landing in taken_back.rev() {
            fork = self.without(fork, landing)?;
        }
        Ok(fork)
    }

    /// Whether the landing, which was recorded at that time, came before `fork` was made. Then no
    /// earlier landing can have taken a commit that was made on top of `fork`.
    pub fn predates(&self, landing: &Landing, recorded: Timestamp, fork: &CommitId) -> bool {
        // A local landing is recorded as its commit is made. Any other is noticed later, and by
        // then newer ones may be on record.
        let is_in_order =
            landing.is_local() || self.commit_time(fork).is_some_and(|made| recorded < made);
        is_in_order && self.contains(fork, &landing.commit)
    }

    /// Leaves out landings that took none of the commits that the snapshot has beyond `fork`.
    fn sharing_commits(
        &self,
        mut landings: Vec<Landing>,
        snapshot: &Snapshot,
        fork: &CommitId,
    ) -> Result<Vec<Landing>> {
        if landings.len() <= MAX_SEPARATE_WALKS {
            return Ok(landings);
        }
        let heads = || [&snapshot.head].into_iter().chain(&snapshot.merging);
        let mut revisions = format!("^{fork}\n");
        for tip in heads().chain(landings.iter().map(|landing| &landing.taken)) {
            revisions += &format!("{tip}\n");
        }
        let list = [
            "rev-list",
            "--parents",
            "--topo-order",
            "--ignore-missing",
            "--stdin",
        ];
        let listed = self.git().args(list).input(revisions).line()?;
        // Each commit comes before its parents.
        let commits: Vec<_> = listed
            .lines()
            .map(|line| line.split_once(' ').unwrap_or((line, "")))
            .collect();
        let mut in_lane: HashSet<_> = heads().map(|head| head.0.as_str()).collect();
        for (commit, parents) in &commits {
            if in_lane.contains(commit) {
                in_lane.extend(parents.split(' '));
            }
        }
        let mut sharing = HashSet::new();
        for (commit, parents) in commits.into_iter().rev() {
            if in_lane.contains(commit) || parents.split(' ').any(|parent| sharing.contains(parent))
            {
                sharing.insert(commit);
            }
        }
        landings.retain(|landing| sharing.contains(landing.taken.0.as_str()));
        Ok(landings)
    }

    /// What a lane that is measured against a remote has taken in from the operator's local base.
    fn unpushed_base(
        &self,
        lane: &Lane,
        head: &CommitId,
        tip: Option<&CommitId>,
    ) -> Result<Option<CommitId>> {
        let Some(local) = self
            .branch(&lane.opening.base)?
            .filter(|local| Some(local) != tip)
        else {
            return Ok(None);
        };
        // Otherwise it is the operator who has merged the lane's own work into the base.
        let is_the_operators = |shared: &CommitId| {
            shared != head
                && lane
                    .pushed
                    .as_ref()
                    .is_none_or(|pushed| !self.contains(&pushed.commit, shared))
        };
        Ok(self.merge_base(head, &local)?.filter(is_the_operators))
    }

    /// A landing that was taken back is the lane's own work again, even where the lane's history
    /// has it from the base.
    fn without(&self, fork: CommitId, landing: &Landing) -> Result<CommitId> {
        let before = before(landing);
        let shared = self.merge_base(&fork, &landing.commit).ok().flatten();
        if !landing.is_local() || shared.is_none_or(|shared| self.contains(&before, &shared)) {
            return Ok(fork);
        }
        let present = self.tree_of(&fork)?;
        match self.merge(None, &landing.commit, &present, &self.tree_of(&before)?)? {
            Merged::Clean(tree) if tree != present => self.imagined_commit(&tree, &[&fork]),
            Merged::Conflicted(_) if self.contains(&landing.taken, &fork) => {
                Ok(landing.fork.clone().unwrap_or(fork))
            }
            _ => Ok(fork),
        }
    }

    /// The fork as it was before the landings that were taken back were left out of it.
    pub fn in_history(&self, fork: &CommitId) -> Result<CommitId> {
        let shown = self
            .git()
            .args([
                "log",
                "-1",
                "--no-show-signature",
                "--format=%P %s",
                &fork.0,
                "--",
            ])
            .line()?;
        match shown.split_once(' ') {
            Some((parent, IMAGINED)) => self.in_history(&CommitId(parent.into())),
            _ => Ok(fork.clone()),
        }
    }

    /// A fork that no history has. It is the same commit every time.
    fn imagined_commit(&self, tree: &TreeId, parents: &[&CommitId]) -> Result<CommitId> {
        let git = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"]
            .iter()
            .fold(self.git().by_sluice(), |git, name| {
                git.env(name, "@1 +0000")
            });
        let git = git.args(["commit-tree", "--no-gpg-sign", &tree.0, "-m", IMAGINED]);
        git.args(parents.iter().flat_map(|parent| ["-p", &parent.0]))
            .line()
            .map(CommitId)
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
        let rewritten = log(&["-1", &commit.0]).and_then(|own| {
            Ok(log(&[&format!("{commit}..{tip}")])?
                .lines()
                .any(|line| line == own))
        });
        let adds_nothing = || {
            let ours = self.tree_of(tip)?;
            Ok(
                matches!(self.merge(None, &parent(commit), &ours, &self.tree_of(commit)?)?,
                    Merged::Clean(tree) if tree == ours),
            )
        };
        rewritten
            .and_then(|rewritten| if rewritten { Ok(true) } else { adds_nothing() })
            .unwrap_or(false)
    }

    /// Whether taking the landing back would change nothing.
    fn reverted(&self, tip: &CommitId, landing: &Landing) -> bool {
        let is_gone = || {
            let present = self.tree_of(tip)?;
            Ok::<_, Error>(matches!(self.merge(None, &landing.commit, &present,
                    &self.tree_of(&before(landing))?)?, Merged::Clean(tree) if tree == present))
        };
        *tip != landing.commit && landing.is_local() && is_gone() == Ok(true)
    }
}

fn before(landing: &Landing) -> CommitId {
    landing
        .before
        .clone()
        .unwrap_or_else(|| parent(&landing.commit))
}

fn parent(commit: &CommitId) -> CommitId {
    CommitId(format!("{commit}^"))
}
