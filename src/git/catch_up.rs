//! The steps of bringing a lane's worktree up to date. None of them runs a hook.

use super::merge::Marked;
use super::run::Git;
use super::{Checkout, Repo, Scratch, Wording};
use crate::model::base::error::Result;
use crate::model::base::ids::{CommitId, TreeId};
use crate::process;

impl Repo {
    /// `tree`, with each path that differs between `from` and `to` as it is in `to`.
    pub fn with_changes(
        &self,
        tree: &TreeId,
        [from, to]: [&TreeId; 2],
        scratch: &Scratch,
    ) -> Result<TreeId> {
        let git = || {
            self.git()
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        let raw = git()
            .args(["diff-tree", "-r", "-z", "--no-renames", &from.0, &to.0])
            .bytes()?;
        let fields: Vec<_> = raw.split(|byte| *byte == 0).collect();
        let entries = fields.chunks_exact(2).filter_map(|change| {
            match change[0].split(|byte| *byte == b' ').collect::<Vec<_>>()[..] {
                [_, mode, _, object, _] => {
                    Some([mode, b" ", object, b"\t", change[1], b"\0"].concat())
                }
                _ => None,
            }
        });
        git().args(["read-tree", &tree.0]).run()?;
        git()
            .args(["update-index", "-z", "--index-info"])
            .input(entries.flatten().collect::<Vec<_>>())
            .run()?;
        git().arg("write-tree").line().map(TreeId)
    }

    /// A commit of the user's, signed if they sign.
    pub fn own_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        wording: Wording,
    ) -> Result<CommitId> {
        let signs = self
            .git()
            .args(["config", "--bool", "commit.gpgSign"])
            .maybe()?
            .as_deref()
            == Some("true");
        let git = self
            .git()
            .shielded()
            .args(["commit-tree", &tree.0])
            .args(signs.then_some("-S"));
        let git = git.args(parents.iter().flat_map(|parent| ["-p", &parent.0]));
        let git = match wording {
            Wording::Given(message) => git.input(message),
            Wording::Of(commit) => {
                let format = "--format=format:%an%x00%ae%x00%ad%x00%B";
                let shown = self
                    .git()
                    .args([
                        "log",
                        "-1",
                        "--no-show-signature",
                        "--date=raw",
                        format,
                        &commit.0,
                        "--",
                    ])
                    .bytes()?;
                let mut parts = shown.splitn(4, |byte| *byte == 0);
                let author = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"]
                    .into_iter()
                    .zip(parts.by_ref());
                author
                    .fold(git, |git, (name, value)| {
                        git.env(name, super::path_of(value))
                    })
                    .input(parts.next().unwrap_or_default())
            }
        };
        git.line().map(CommitId)
    }
}

impl Checkout {
    pub(super) fn unhooked(&self) -> Git {
        self.git()
            .shielded()
            .config(&["core.hooksPath=/dev/null", "submodule.recurse=false"])
    }

    /// Makes the index `tree`, and leaves the files. Unlike `read-tree`, this knows a sparse
    /// checkout.
    pub fn set_index(&self, tree: &TreeId) -> Result<()> {
        self.unhooked()
            .args(["reset", "--quiet", &tree.0, "--", ":/"])
            .run()
    }

    /// Moves HEAD, and the branch that it is on, unless someone else has.
    pub fn move_head(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        self.unhooked()
            .args(["update-ref", "-m", "sluice sync", "HEAD", &to.0, &from.0])
            .run()
    }

    /// Leaves the index and the git dir as `git merge` does at a conflict, so that it is finished
    /// the same way.
    pub fn open_merge(&self, merged: &Marked, other: &CommitId, message: &str) -> Result<()> {
        let cleared = merged.stages.iter().filter_map(|entry| {
            let path = &entry[entry.iter().position(|byte| *byte == b'\t')?..];
            Some([b"0 ", "0".repeat(other.0.len()).as_bytes(), path].concat())
        });
        let entries: Vec<_> = cleared.chain(merged.stages.iter().cloned()).collect();
        self.unhooked()
            .args(["update-index", "-z", "--index-info"])
            .input(entries.join(&0))
            .run()?;
        process::write_file(&self.git_dir.join("MERGE_MSG"), format!("{message}\n"))?;
        process::write_file(&self.git_dir.join("MERGE_HEAD"), format!("{other}\n"))
    }

    pub fn forget_merge(&self) -> Result<()> {
        self.unhooked().args(["merge", "--quit"]).run()
    }
}
