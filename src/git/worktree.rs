//! Making worktrees, and finding the ones that exist.

use std::path::{Path, PathBuf};

use super::run::Git;
use super::{Checkout, Repo, lossy, path_of};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::CommitId;
use crate::process::logging::OrLog;
use crate::process::privacy::restrict_like;

#[derive(Clone, Debug, Default)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: Option<String>,
    pub bare: bool,
}

impl Repo {
    /// The primary one comes first.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let listing = self
            .git()
            .args(["worktree", "list", "--porcelain", "-z"])
            .bytes()?;
        let mut worktrees: Vec<Worktree> = Vec::new();
        for line in super::fields(&listing) {
            match (line.strip_prefix(b"worktree "), worktrees.last_mut()) {
                (Some(path), _) => worktrees.push(Worktree {
                    path: path_of(path).into(),
                    ..Worktree::default()
                }),
                (None, Some(last)) if line == b"bare" => last.bare = true,
                (None, Some(last)) => {
                    last.branch = line
                        .strip_prefix(b"branch refs/heads/")
                        .map(lossy)
                        .or(last.branch.take())
                }
                (None, None) => {}
            }
        }
        Ok(worktrees)
    }

    /// The checkout that the git dir belongs to. A bare repository has none.
    pub fn primary(&self) -> Option<Checkout> {
        // A submodule's git dir is kept elsewhere, and says where its files are.
        let top = self
            .git()
            .args(["config", "core.worktree"])
            .maybe()
            .ok()?
            .unwrap_or_else(|| "..".into());
        let found = Checkout::at(&self.common_dir.join(top).canonicalize().ok()?)?;
        let bare = self
            .git()
            .args(["config", "--bool", "core.bare"])
            .maybe()
            .ok()?;
        (found.git_dir == self.common_dir && bare.as_deref() != Some("true")).then_some(found)
    }

    /// A new branch tracks nothing, so that no push from it can reach the base. `post-checkout`
    /// does not run.
    pub fn add_worktree(
        &self,
        path: &Path,
        branch: Option<&str>,
        start: &CommitId,
    ) -> Result<Checkout> {
        match branch {
            Some(branch) => self.add(path, &["--no-track", "-b", branch], &start.0),
            // Twice, so that a record of an earlier worktree at this path is no obstacle, even if
            // locked.
            None => self.add(path, &["--detach", "--force", "--force"], &start.0),
        }
    }

    /// A worktree on a branch that exists.
    pub fn check_out_branch(&self, path: &Path, branch: &str) -> Result<Checkout> {
        self.add(path, &[], branch)
    }

    /// Takes the steps of `git worktree add` apart, since a filter may need something in the new
    /// git dir.
    fn add(&self, path: &Path, options: &[&str], start: &str) -> Result<Checkout> {
        let add = self
            .git()
            .shielded()
            .args(["worktree", "add", "--quiet", "--no-checkout"]);
        add.args(options).arg("--").arg(path).arg(start).run()?;
        let checkout = Checkout::at(path)
            .ok_or_else(|| Error::refused(format!("git made no worktree at {}", path.display())))?;
        let write_files = ["reset", "--quiet", "--hard", "--no-recurse-submodules"];
        let filled = restrict_like(path, &self.common_dir)
            .and_then(|()| self.share_crypt_keys(&checkout))
            .and_then(|()| {
                checkout
                    .git()
                    .without_hooks(self.runs_no_hooks)
                    .shielded()
                    .args(write_files)
                    .run()
            });
        if filled.is_err() {
            // git does the same with a worktree that it could not fill.
            self.git()
                .shielded()
                .args(["worktree", "remove", "--force", "--"])
                .arg(path)
                .run()
                .or_log("remove an unfilled worktree");
        }
        filled.map(|()| checkout)
    }

    /// Runs the hook that `git worktree add` would, if it were given in `source`, the operator's
    /// checkout.
    pub fn run_post_checkout(&self, checkout: &Checkout, source: Option<&Checkout>) -> Result<()> {
        if self.runs_no_hooks {
            return Ok(());
        }
        let asked = ["rev-parse", "--path-format=absolute", "--git-path", "hooks"];
        let hooks = source
            .map_or_else(|| self.git(), Checkout::git)
            .args(asked)
            .line()?;
        let head = self.head(checkout)?;
        Git::in_dir(&checkout.work_tree)
            .shielded()
            .config(&[&format!("core.hooksPath={hooks}")])
            .args(["hook", "run", "--ignore-missing", "post-checkout", "--"])
            .args([&"0".repeat(head.0.len()), &head.0, "1"])
            .run()
    }

    pub fn make_branch(&self, branch: &str, at: &CommitId) -> Result<()> {
        self.git()
            .args(["update-ref", &format!("refs/heads/{branch}"), &at.0, ""])
            .run()
    }

    pub fn rename_branch(&self, from: &str, to: &str) -> Result<()> {
        self.git().args(["branch", "--move", "--", from, to]).run()
    }

    /// Deletes a branch only if it is still where it was made.
    pub fn delete_unused_branch(&self, branch: &str, start: &CommitId) {
        self.git()
            .args([
                "update-ref",
                "-d",
                &format!("refs/heads/{branch}"),
                &start.0,
            ])
            .run()
            .or_log("delete an unused branch");
    }
}
