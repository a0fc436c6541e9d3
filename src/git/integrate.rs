//! Builds the result of a landing, in a worktree that is Sluice's own.

use super::run::{self, Git};
use super::{Checkout, Repo, lossy};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::process::disk;
use crate::process::guarded::{self, Limits};
use crate::process::logging::OrLog;

/// Where a commit's message comes from.
pub enum Wording<'a> {
    Given(&'a str),
    /// That commit's, and its author too.
    Of(&'a CommitId),
}

impl Repo {
    /// Adds to the commit's note under `refs/notes/sluice`, unless that has the text already.
    pub fn note(&self, commit: &CommitId, text: &str) -> Result<()> {
        let present = self
            .git()
            .args(["notes", "--ref=sluice", "show", &commit.0])
            .line();
        if present.is_ok_and(|present| present.contains(text.trim())) {
            return Ok(());
        }
        self.git()
            .args(["notes", "--ref=sluice", "append", "--file=-", &commit.0])
            .input(text)
            .run()
    }
}

impl Checkout {
    fn quietly(&self) -> Git {
        self.git()
            .config(&["core.hooksPath=/dev/null", "submodule.recurse=false"])
    }

    /// A check may leave read-only folders, as Go's module cache has. Only for the integration
    /// worktree.
    fn despite_read_only(&self, change: impl Fn() -> Result<()>) -> Result<()> {
        change().or_else(|error| {
            if disk::make_folders_writable(&self.work_tree) {
                change()
            } else {
                Err(error)
            }
        })
    }

    /// Makes the worktree exactly `commit`, but for ignored files. Only for the integration
    /// worktree.
    pub fn force_to(&self, commit: &CommitId) -> Result<()> {
        // The landing lock is ours, so a lock file here was left by a git that was killed.
        for lock in ["index.lock", "HEAD.lock"] {
            disk::remove(&self.git_dir.join(lock)).or_log("delete a stale git lock");
        }
        self.leave_landing_branch()?;
        self.despite_read_only(|| {
            self.quietly()
                .args(["checkout", "--quiet", "--force", "--detach", &commit.0])
                .run()?;
            self.quietly().args(["clean", "--quiet", "-ffd"]).run()
        })?;
        for submodule in self.submodules()? {
            if let Some(inner) = Checkout::at(&self.work_tree.join(submodule.path))
                && inner.git_dir.starts_with(&self.git_dir)
            {
                inner.force_to(&CommitId("HEAD".into()))?;
            }
        }
        Ok(())
    }

    /// Deletes the ignored files, but for `kept` and build caches. Only for the integration
    /// worktree.
    ///
    /// Python's bytecode goes too: it is trusted by a file's size and second, which two landings
    /// can share.
    pub fn delete_ignored(&self, kept: &[Vec<u8>]) -> Result<()> {
        for path in self.ignored()?.iter().filter(|path| !kept.contains(path)) {
            let name = lossy(path);
            let place = self.work_tree.join(super::path_of(path));
            let is_cache = name.strip_suffix('/').is_some_and(|folder| {
                (self.is_cache(folder) || place.join("CACHEDIR.TAG").exists())
                    && !folder.ends_with("__pycache__")
            });
            if !is_cache {
                self.despite_read_only(|| disk::remove(&place))?;
            }
        }
        Ok(())
    }

    /// Deletes the caches that a set-up installs or builds into: `made`, and installed packages.
    ///
    /// Cargo's folder stays, since Cargo rebuilds what has changed. Only for the integration
    /// worktree.
    pub fn delete_installed(&self, made: &[Vec<u8>]) -> Result<()> {
        for path in self.ignored()? {
            let Some(folder) = path.strip_suffix(b"/") else {
                continue;
            };
            let place = self.work_tree.join(super::path_of(folder));
            let is_installed = place.ends_with("node_modules") || place.join("pyvenv.cfg").exists();
            if is_installed || (made.contains(&path) && !place.join(".rustc_info.json").exists()) {
                self.despite_read_only(|| disk::remove(&place))?;
            }
        }
        Ok(())
    }

    /// A new worktree inherits a sparse checkout, and a landing's checks should see every file.
    pub fn fill_if_sparse(&self) -> Result<()> {
        if !self.git_dir.join("info/sparse-checkout").exists() {
            return Ok(());
        }
        crate::process::write_file(&self.git_dir.join("info/sparse-checkout"), "/*\n")?;
        self.git()
            .config(&["index.sparse=false"])
            .args(["sparse-checkout", "reapply"])
            .run()
    }

    /// Puts `tree` in the index and on disk, with HEAD where it is.
    pub fn stage(&self, tree: &TreeId) -> Result<()> {
        self.despite_read_only(|| {
            self.quietly()
                .args(["read-tree", "--reset", "-u", &tree.0])
                .run()
        })
    }

    /// Commits the index as the user, with their hooks and signing.
    pub fn commit(
        &self,
        wording: Wording,
        merging: Option<&CommitId>,
        limits: Limits,
    ) -> Result<()> {
        if let Some(commit) = merging {
            crate::process::write_file(&self.git_dir.join("MERGE_HEAD"), format!("{commit}\n"))?;
            // Without this, git drops a parent that the other contains.
            crate::process::write_file(&self.git_dir.join("MERGE_MODE"), "no-ff")?;
        }
        let git = self
            .git()
            .config(&["gc.auto=0", "maintenance.auto=false"])
            .args(["commit", "--quiet", "--cleanup=whitespace"]);
        let (command, message) = match wording {
            Wording::Given(message) => (git.arg("--file=-").into_command(), Some(message)),
            Wording::Of(commit) => (
                git.args(["--allow-empty", "--allow-empty-message", "-C", &commit.0])
                    .into_command(),
                None,
            ),
        };
        let mut output = Vec::new();
        let finished = guarded::run(command, message, limits, &mut |_, bytes| {
            output.extend(bytes);
            output.drain(..output.len().saturating_sub(1 << 16));
        });
        let code = match finished.exit {
            Exit::Code(0) => return Ok(()),
            Exit::Code(code) => code,
            other => {
                return Err(
                    Error::inconclusive(format!("the commit did not finish: {other}"))
                        .hint("the base does not have it"),
                );
            }
        };
        let said = run::complaint(&output);
        // git exits 1 when a hook says no, and 128 when it cannot do the work itself.
        if code == 1 {
            return Err(Error::negative(format!(
                "a commit hook refused the result\n{said}"
            )));
        }
        let error = if said.contains("sign") || said.contains("failed to write commit object") {
            Error::inconclusive(format!("the commit could not be signed\n{said}")).hint(
                "a landing has no terminal to ask on: unlock the key in its agent, and land again",
            )
        } else {
            Error::inconclusive(format!("git could not commit\n{said}"))
        };
        Err(super::failure::explain(error, &finished.exit, &output))
    }

    /// The hooks folder, if the operator's checkout has it and this one does not: git would skip
    /// the hooks.
    pub fn missing_hooks(&self, source: &Checkout) -> Result<Option<String>> {
        let folder = self
            .git()
            .args(["config", "--type=path", "core.hooksPath"])
            .maybe()?;
        Ok(folder.filter(|folder| {
            source.work_tree.join(folder).is_dir() && !self.work_tree.join(folder).is_dir()
        }))
    }

    pub(super) fn is_rebasing(&self) -> bool {
        ["rebase-merge", "rebase-apply"]
            .iter()
            .any(|folder| self.git_dir.join(folder).exists())
    }

    /// Describes the unfinished rebase or the unresolved conflict, if there is one.
    pub fn unresolved(&self) -> Result<Option<String>> {
        if self.is_rebasing() {
            return Ok(Some("a rebase".into()));
        }
        let unmerged = self.git().args(["ls-files", "-z", "--unmerged"]).line()?;
        let mut paths: Vec<_> = unmerged
            .split('\0')
            .filter_map(|entry| Some(entry.split_once('\t')?.1))
            .collect();
        paths.dedup();
        Ok((!paths.is_empty()).then(|| {
            format!(
                "a conflict in {} (`git add` marks a file resolved)",
                text::list(&paths)
            )
        }))
    }
}
