//! The stash, which all worktrees of a repository share.

use super::Repo;
use crate::model::base::error::Result;
use crate::model::base::ids::CommitId;
use crate::model::lane::git_guard::{STASH_REF, Stash};

/// Its reflog holds the copies, so git's own `gc` lets the old ones go.
const COPIES_REF: &str = "refs/sluice/stashes";

impl Repo {
    /// Newest first, as `git stash list` numbers them.
    pub fn stashes(&self) -> Result<Vec<Stash>> {
        self.reflog(STASH_REF)
    }

    /// Keeps each stash reachable after it has been dropped.
    pub fn copy_stashes(&self) -> Result<()> {
        let Some(newest) = self.reference(STASH_REF)? else {
            return Ok(());
        };
        if self.reference(COPIES_REF)?.as_ref() == Some(&newest) {
            return Ok(());
        }
        let mut stashes = self.stashes()?;
        if stashes.is_empty() {
            // git is dropping the last one, and has emptied the list already.
            stashes.push(Stash {
                commit: newest,
                message: "A dropped stash".into(),
            });
        }
        let copies = self.reflog(COPIES_REF)?;
        for stash in stashes.iter().rev() {
            if !copies.iter().any(|copy| copy.commit == stash.commit) {
                self.git()
                    .by_sluice()
                    .config(&["core.hooksPath=/dev/null"])
                    .args([
                        "update-ref",
                        "--create-reflog",
                        "-m",
                        &stash.message,
                        COPIES_REF,
                        &stash.commit.0,
                    ])
                    .run()?;
            }
        }
        Ok(())
    }

    fn reflog(&self, name: &str) -> Result<Vec<Stash>> {
        if self.reference(name)?.is_none() {
            return Ok(Vec::new());
        }
        let log = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%H %gs",
            name,
            "--",
        ];
        let entry = |line: &str| {
            let (commit, message) = line.split_once(' ').unwrap_or((line, ""));
            Stash {
                commit: CommitId(commit.into()),
                message: message.into(),
            }
        };
        Ok(self.git().args(log).line()?.lines().map(entry).collect())
    }
}
