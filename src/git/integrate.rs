//! Builds the result of a landing, in a worktree that is Sluice's own.

use super::run::{self, Git};
use super::{Checkout, Repo, fields, lossy};
use crate::model::error::{Error, Result};
use crate::model::ids::{CommitId, TreeId};
use crate::model::text;

pub enum Merged {
    Clean(TreeId),
    Conflicted(Vec<String>),
}

impl Repo {
    /// Applies what changed from `fork` to `theirs` onto `ours`. The checkout supplies the merge drivers.
    pub fn merge(
        &self,
        checkout: &Checkout,
        fork: &CommitId,
        ours: &TreeId,
        theirs: &TreeId,
    ) -> Result<Merged> {
        // git 2.39 cannot be told the merge base, so both sides are made children of it.
        let side = |tree| self.synthetic_commit(tree, fork, "One side of a merge");
        let (ours, theirs) = (side(ours)?, side(theirs)?);
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &ours.0, &theirs.0];
        let output = checkout.git().args(merge).output()?;
        let mut fields = fields(&output.stdout).map(lossy);
        match (output.status.code(), fields.next()) {
            (Some(0), Some(tree)) => Ok(Merged::Clean(TreeId(tree))),
            (Some(1), Some(_)) => Ok(Merged::Conflicted(fields.collect())),
            _ => Err(run::failure(&output)),
        }
    }

    /// Adds to the commit's note under `refs/notes/sluice`.
    pub fn note(&self, commit: &CommitId, text: &str) -> Result<()> {
        self.git().args(["notes", "--ref=sluice", "append", "--file=-", &commit.0]).input(text).run()
    }
}

impl Checkout {
    fn quietly(&self) -> Git {
        self.git().config(&["core.hooksPath=/dev/null", "submodule.recurse=false"])
    }

    /// Makes the worktree exactly `commit`, but for ignored files. Only for the integration worktree.
    pub fn force_to(&self, commit: &CommitId) -> Result<()> {
        // The landing lock is ours, so a lock file here was left by a git that was killed.
        for lock in ["index.lock", "HEAD.lock"] {
            let _ = std::fs::remove_file(self.git_dir.join(lock));
        }
        self.quietly().args(["checkout", "--quiet", "--force", "--detach", &commit.0]).run()?;
        self.quietly().args(["clean", "--quiet", "-ffd"]).run()
    }

    /// A new worktree inherits a sparse checkout, and a landing's checks should see every file.
    pub fn fill_if_sparse(&self) -> Result<()> {
        if !self.git_dir.join("info/sparse-checkout").exists() {
            return Ok(());
        }
        crate::process::write_file(&self.git_dir.join("info/sparse-checkout"), "/*\n")?;
        self.git().config(&["index.sparse=false"]).args(["sparse-checkout", "reapply"]).run()
    }

    /// Puts `tree` in the index and on disk, with HEAD where it is.
    pub fn stage(&self, tree: &TreeId) -> Result<()> {
        self.quietly().args(["read-tree", "--reset", "-u", &tree.0]).run()
    }

    /// Commits the index as the user, with their hooks and signing.
    pub fn commit(&self, message: &str) -> Result<()> {
        let commit = ["commit", "--quiet", "--cleanup=whitespace", "--file=-"];
        let output = self
            .git()
            .shielded()
            .config(&["gc.auto=0", "maintenance.auto=false"])
            .args(commit)
            .input(message)
            .output()?;
        if output.status.success() {
            return Ok(());
        }
        let said = run::complaint(&[output.stdout, output.stderr].concat());
        // git exits 1 when a hook says no, and 128 when it cannot do the work itself.
        Err(if output.status.code() == Some(1) {
            Error::negative(format!("a commit hook refused the result\n{said}"))
        } else if said.contains("sign") || said.contains("failed to write commit object") {
            Error::inconclusive(format!("the commit could not be signed\n{said}"))
                .hint("a landing has no terminal to ask on: unlock the key in its agent, and land again")
        } else {
            Error::inconclusive(format!("git could not commit\n{said}"))
        })
    }

    /// The hooks folder, if the operator's checkout has it and this one does not: git would skip the hooks.
    pub fn missing_hooks(&self, source: &Checkout) -> Result<Option<String>> {
        let folder = self.git().args(["config", "--type=path", "core.hooksPath"]).maybe()?;
        Ok(folder
            .filter(|folder| source.work_tree.join(folder).is_dir() && !self.work_tree.join(folder).is_dir()))
    }

    /// What is half done here, if the files are not yet what anyone meant them to be.
    pub fn unresolved(&self) -> Result<Option<String>> {
        if ["rebase-merge", "rebase-apply"].iter().any(|folder| self.git_dir.join(folder).exists()) {
            return Ok(Some("a rebase".into()));
        }
        let unmerged = self.git().args(["ls-files", "-z", "--unmerged"]).line()?;
        let mut paths: Vec<_> =
            unmerged.split('\0').filter_map(|entry| Some(entry.split_once('\t')?.1)).collect();
        paths.dedup();
        Ok((!paths.is_empty()).then(|| format!("a conflict in {}", text::list(&paths))))
    }
}
