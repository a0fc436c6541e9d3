//! Moves the base branch, without ever touching the user's own work.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::rollback::{Move, Rollback};
use super::{Checkout, Repo};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::CommitId;
use crate::model::base::text;
use crate::process::disk;

const OPERATIONS: [(&str, &str); 5] = [
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick or revert"),
    ("rebase-apply", "a rebase or `git am`"),
];

/// HEAD is detached during these, and the file names the branch that they will go back to.
const DETACHED_OPERATIONS: [(&str, &str); 3] = [
    ("rebase-merge/head-name", "a rebase"),
    ("rebase-apply/head-name", "a rebase"),
    ("BISECT_START", "a bisection"),
];

#[derive(Debug, PartialEq)]
pub enum Advance {
    Moved,
    /// The branch is no longer where the landing found it.
    Overtaken,
}

impl Repo {
    /// The checkout that has the branch, if one does. Refuses if changing `paths` there would
    /// disturb it.
    pub fn clear_way(&self, branch: &str, paths: &[String]) -> Result<Option<Checkout>> {
        let mut holder = None;
        let worktrees = self.worktrees()?;
        let checkouts = worktrees
            .iter()
            .enumerate()
            .filter(|(_, worktree)| !worktree.bare)
            .filter_map(|(at, worktree)| {
                // git lists a primary worktree by its git dir when that is kept elsewhere.
                let checkout = match Checkout::at(&worktree.path) {
                    None if at == 0 => self.primary(),
                    found => found,
                };
                Some((checkout?, worktree.branch.as_deref() == Some(branch)))
            });
        for (checkout, has_branch) in checkouts {
            let on_branch = |file: &str| {
                let name = fs::read_to_string(checkout.git_dir.join(file)).unwrap_or_default();
                name.trim().trim_start_matches("refs/heads/") == branch
            };
            let operation =
                (DETACHED_OPERATIONS.iter().find(|(file, _)| on_branch(file))).or_else(|| {
                    OPERATIONS
                        .iter()
                        .find(|(file, _)| has_branch && checkout.git_dir.join(file).exists())
                });
            if let Some((_, operation)) = operation {
                let cause = format!(
                    "{operation} of {branch} is in progress in {}",
                    checkout.work_tree.display()
                );
                return Err(Error::refused(cause).hint("finish or abort it, and try again"));
            }
            if has_branch {
                checkout.refuse_overlap(paths)?;
                checkout.refuse_read_only(paths)?;
                holder = holder.or(Some(checkout));
            }
        }
        Ok(holder)
    }

    /// Fast-forwards `branch`, or changes nothing. `paths` are the ones that differ between the two
    /// commits.
    pub fn advance(
        &self,
        branch: &str,
        from: &CommitId,
        to: &CommitId,
        paths: &[String],
        rollback: &Rollback,
    ) -> Result<Advance> {
        let holder = self.clear_way(branch, paths)?;
        let is_at =
            |commit: &CommitId| Ok::<_, Error>(self.branch(branch)?.as_ref() == Some(commit));
        let git = match &holder {
            _ if !is_at(from)? => return Ok(Advance::Overtaken),
            Some(checkout) if self.head_branch(Some(checkout))?.as_deref() != Some(branch) => {
                return Ok(Advance::Overtaken);
            }
            Some(checkout) => (checkout.git().env("GIT_REFLOG_ACTION", "sluice land"))
                .config(&[
                    &format!("branch.{branch}.mergeOptions="),
                    "submodule.recurse=false",
                ])
                .args([
                    "merge",
                    "--quiet",
                    "--ff-only",
                    "--no-autostash",
                    "--no-overwrite-ignore",
                ])
                .args(["--no-verify-signatures", &to.0]),
            None => {
                let name = format!("refs/heads/{branch}");
                self.git()
                    .args(["update-ref", "-m", "sluice land", &name, &to.0, &from.0])
            }
        };
        match rollback.run(self, &planned(branch, from, to, holder), git) {
            _ if self
                .branch(branch)?
                .is_some_and(|tip| self.contains(&tip, to)) =>
            {
                Ok(Advance::Moved)
            }
            Err(error) if is_at(from)? => Err(error.during(format_args!("cannot move {branch}"))),
            _ => Ok(Advance::Overtaken),
        }
    }

    /// Moves `branch` back, or changes nothing. `paths` are the ones that differ between the two
    /// commits.
    pub fn retreat(
        &self,
        branch: &str,
        from: &CommitId,
        to: &CommitId,
        paths: &[String],
        rollback: &Rollback,
    ) -> Result<()> {
        let holder = self.clear_way(branch, paths)?;
        if self.branch(branch)?.as_ref() != Some(from) {
            return Err(Error::inconclusive(format!("{branch} has just moved"))
                .hint("nothing was changed; try again"));
        }
        // `reset --keep` would unstage the user's work. A checkout carries it over, and moves the
        // branch in the same step.
        let git = match &holder {
            Some(checkout) => checkout
                .git()
                .env("GIT_REFLOG_ACTION", "sluice undo")
                .config(&["submodule.recurse=false"])
                .args([
                    "checkout",
                    "--quiet",
                    "--no-overwrite-ignore",
                    "--no-track",
                    "-B",
                    branch,
                    &to.0,
                ]),
            None => {
                let name = format!("refs/heads/{branch}");
                self.git()
                    .args(["update-ref", "-m", "sluice undo", &name, &to.0, &from.0])
            }
        };
        match rollback.run(self, &planned(branch, from, to, holder), git) {
            Err(error) if self.branch(branch)?.as_ref() != Some(to) => {
                Err(error.during(format_args!("cannot move {branch}")))
            }
            _ => Ok(()),
        }
    }
}

fn planned(branch: &str, from: &CommitId, to: &CommitId, holder: Option<Checkout>) -> Move {
    let work_tree = holder.map(|checkout| checkout.work_tree);
    Move {
        branch: branch.into(),
        from: from.clone(),
        to: to.clone(),
        work_tree,
    }
}

impl Checkout {
    /// git only warns of a file that it cannot delete, and moves the branch all the same.
    fn refuse_read_only(&self, paths: &[String]) -> Result<()> {
        let parents: BTreeSet<_> = paths
            .iter()
            .filter_map(|path| Path::new(path).parent())
            .collect();
        for parent in parents {
            let mut folders = parent.ancestors().map(|folder| self.work_tree.join(folder));
            let nearest =
                folders.find(|folder| folder.symlink_metadata().is_ok_and(|found| found.is_dir()));
            if let Some(folder) = nearest.filter(|folder| !disk::is_writable(folder)) {
                return Err(Error::refused(format!(
                    "the folder {} is read-only",
                    folder.display()
                ))
                .hint("nothing was changed; make it writable, and try again"));
            }
        }
        Ok(())
    }

    /// git would refuse most of these itself, but it puts back a file that the user deleted.
    fn refuse_overlap(&self, paths: &[String]) -> Result<()> {
        let paths: BTreeSet<_> = paths.iter().collect();
        let mut overlap = self.dirty_paths()?;
        overlap.retain(|path| paths.contains(path));
        overlap.dedup();
        if overlap.is_empty() {
            return Ok(());
        }
        let cause = format!(
            "your own changes in {} are in the way: {}",
            self.work_tree.display(),
            text::list(&overlap)
        );
        Err(Error::refused(cause).hint("commit or stash them, and try again"))
    }
}
