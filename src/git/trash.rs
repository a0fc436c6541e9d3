//! Puts a worktree away whole, and brings it back. Every step can be repeated after a crash.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::run::Git;
use super::{Checkout, Repo, Scratch, fields, lossy, nested};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::process;
use crate::process::logging::OrLog;

/// Ignored folders with these names hold nothing that a build does not make again.
const CACHES: [&str; 6] = [
    "node_modules",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".turbo",
];

/// The two halves of a linked worktree, and where each is kept while it is put away.
pub struct Parts {
    pub checkout: Checkout,
    pub kept: Checkout,
}

impl Checkout {
    /// The linked worktree that a git dir serves, if each still points at the other.
    pub fn of_git_dir(git_dir: &Path) -> Option<Self> {
        Self::at(&registered_at(git_dir)?).filter(|found| found.git_dir == git_dir)
    }

    /// The folder and the branch that a git dir had when it was put away.
    pub fn put_away_from(git_dir: &Path) -> Option<(PathBuf, Option<String>)> {
        let head = fs::read_to_string(git_dir.join("HEAD")).ok()?;
        Some((
            registered_at(git_dir)?,
            head.trim_end()
                .strip_prefix("ref: refs/heads/")
                .filter(|name| *name != ".invalid")
                .map(String::from),
        ))
    }

    /// The other place, if the git dir now serves a worktree somewhere else.
    pub fn moved_to(&self) -> Option<PathBuf> {
        registered_at(&self.git_dir).filter(|top| *top != self.work_tree && top.exists())
    }

    /// What git ignores here. A folder that is itself ignored stands for all that is in it, and
    /// ends in `/`.
    pub fn ignored(&self) -> Result<Vec<Vec<u8>>> {
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignored=matching",
            "--untracked-files=all",
            "--ignore-submodules",
        ];
        Ok(fields(&self.git().args(status).bytes()?)
            .filter_map(|entry| entry.strip_prefix(b"!! "))
            .map(Vec::from)
            .collect())
    }

    /// The ignored folders that can be rebuilt. One with a repository in it cannot.
    pub fn caches(&self) -> Result<Vec<String>> {
        let ignored = self.ignored()?;
        Ok(ignored
            .iter()
            .filter_map(|path| path.strip_suffix(b"/"))
            .map(lossy)
            .filter(|folder| self.is_cache(folder))
            .filter(|folder| {
                nested::repositories_in(&self.work_tree.join(folder))
                    .next()
                    .is_none()
            })
            .collect())
    }

    pub(super) fn is_cache(&self, folder: &str) -> bool {
        let built = || {
            ["CACHEDIR.TAG", "../Cargo.toml", "../pom.xml"]
                .iter()
                .any(|sign| self.work_tree.join(folder).join(sign).exists())
        };
        let name = folder.rsplit('/').next().unwrap_or_default();
        CACHES.contains(&name) || (name == "target" && built())
    }

    /// Every commit that the git dir names: its reflog, an autostash, the heads of a merge or a
    /// rebase.
    pub fn named_commits(&self) -> Result<Vec<CommitId>> {
        let mut walk = ignore::WalkBuilder::new(&self.git_dir);
        walk.standard_filters(false).filter_entry(|entry| {
            !["modules", "index", "lfs"]
                .iter()
                .any(|name| entry.file_name() == *name)
        });
        let texts: Vec<_> = walk
            .build()
            .flatten()
            .filter_map(|entry| fs::read(entry.path()).ok())
            .collect();
        let words = texts
            .iter()
            .flat_map(|text| text.split(|byte| !byte.is_ascii_hexdigit()));
        let mut ids: BTreeSet<_> = words
            .filter(|word| [40, 64].contains(&word.len()))
            .map(lossy)
            .collect();
        let git = || {
            Git::in_dir(&self.git_dir)
                .arg("--git-dir")
                .arg(&self.git_dir)
                .env("GIT_NO_LAZY_FETCH", "1")
        };
        // With reftable, the reflog is no text file.
        ids.extend(
            git()
                .args(["rev-list", "--walk-reflogs", "HEAD"])
                .line()
                .unwrap_or_default()
                .lines()
                .map(String::from),
        );
        let asked: String = ids.iter().map(|id| format!("{id}\n")).collect();
        let found = git()
            .args(["cat-file", "--batch-check=%(objectname) %(objecttype)"])
            .input(asked)
            .line()?;
        Ok(found
            .lines()
            .filter_map(|line| line.strip_suffix(" commit"))
            .map(|id| CommitId(id.into()))
            .collect())
    }

    /// A tree that holds every blob of the index, to keep staged-only versions from garbage
    /// collection.
    pub fn index_tree(&self, scratch: &Scratch) -> Result<TreeId> {
        let index = scratch.copy_index(self)?;
        let git = || {
            let git = Git::in_dir(&self.git_dir)
                .arg("--git-dir")
                .arg(&self.git_dir)
                .env("GIT_INDEX_FILE", &index);
            git.config(&[
                "core.splitIndex=false",
                "core.fsmonitor=false",
                "core.hooksPath=/dev/null",
            ])
        };
        if let Ok(tree) = git().arg("write-tree").line() {
            return Ok(TreeId(tree));
        }
        // An index with conflicts is no tree, so its blobs are listed flat.
        let listing = git().args(["ls-files", "-z", "--stage"]).bytes()?;
        let blobs = fields(&listing)
            .map(lossy)
            .filter(|entry| !entry.starts_with("160000"))
            .enumerate();
        let entries = blobs.filter_map(|(at, entry)| {
            Some(format!("100644 blob {}\t{at}\n", entry.split(' ').nth(1)?))
        });
        git()
            .args(["mktree", "--missing"])
            .input(entries.collect::<String>())
            .line()
            .map(TreeId)
    }
}

impl Repo {
    /// The only function that takes a worktree away. It renames, and deletes nothing.
    pub fn put_away(&self, Parts { checkout, kept }: &Parts) -> Result<()> {
        if checkout.git_dir.parent() != Some(&self.common_dir.join("worktrees")) {
            return Err(Error::refused(format!(
                "{} is not a linked worktree",
                checkout.work_tree.display()
            )));
        }
        // The git dir goes first: with the files gone before it, `git worktree prune` would delete
        // it.
        move_both([
            (&checkout.git_dir, &kept.git_dir),
            (&checkout.work_tree, &kept.work_tree),
        ])?;
        nested::follow_move(&checkout.work_tree, &kept.work_tree)
    }

    /// Returns the checkout, which is a new one if git had already lost the old.
    /// Files that are not in the trash come from `tree`, or else from the index.
    pub fn bring_back(
        &self,
        Parts { checkout, kept }: &Parts,
        head: &CommitId,
        tree: Option<&TreeId>,
    ) -> Result<Checkout> {
        let had_files = kept.work_tree.exists() || checkout.work_tree.exists();
        move_both([
            (&kept.work_tree, &checkout.work_tree),
            (&kept.git_dir, &checkout.git_dir),
        ])?;
        nested::follow_move(&kept.work_tree, &checkout.work_tree)?;
        let belongs = registered_at(&checkout.git_dir).as_ref() == Some(&checkout.work_tree);
        match (had_files, belongs) {
            (true, true)
                if checkout.work_tree.join(".git").is_dir()
                    || Checkout::at(&checkout.work_tree).as_ref() == Some(checkout) =>
            {
                Ok(checkout.clone())
            }
            (true, true) => checkout.relink().map(|()| checkout.clone()),
            (false, true) => {
                checkout.relink()?;
                let scratch = Scratch::new(&checkout.git_dir)?;
                let index = scratch.copy_index(checkout)?;
                let git = || checkout.unhooked().env("GIT_INDEX_FILE", &index);
                if let Some(tree) = tree {
                    git().args(["read-tree", &tree.0]).run()?;
                }
                git()
                    .args(["checkout-index", "--all"])
                    .run()
                    .map(|()| checkout.clone())
            }
            (false, false) => self.add_worktree(&checkout.work_tree, None, head),
            (true, false) => {
                let git_dir = self.register(&checkout.work_tree, head)?;
                let checkout = Checkout {
                    git_dir,
                    work_tree: checkout.work_tree.clone(),
                };
                checkout.relink()?;
                checkout
                    .unhooked()
                    .args(["read-tree", &head.0])
                    .run()
                    .map(|()| checkout)
            }
        }
    }

    /// Makes a git dir for files that have lost theirs.
    fn register(&self, work_tree: &Path, head: &CommitId) -> Result<PathBuf> {
        let beside = tempfile::tempdir_in(work_tree.parent().unwrap_or(work_tree))
            .context("cannot make a folder")?;
        let empty = beside
            .path()
            .join(work_tree.file_name().unwrap_or_default());
        self.git()
            .args(["worktree", "add", "--quiet", "--detach", "--no-checkout"])
            .arg(&empty)
            .arg(&head.0)
            .run()?;
        let made = Checkout::at(&empty).ok_or_else(|| Error::refused("git made no worktree"))?;
        process::write_file(
            &made.git_dir.join("gitdir"),
            format!("{}\n", work_tree.join(".git").display()),
        )?;
        Ok(made.git_dir)
    }

    /// Puts HEAD back on `branch` at `head`. If the branch has moved on or is in use, HEAD is
    /// detached instead.
    pub fn reattach(&self, checkout: &Checkout, branch: &str, head: &CommitId) -> Result<bool> {
        let name = format!("refs/heads/{branch}");
        let elsewhere = |other: &super::worktree::Worktree| {
            other.branch.as_deref() == Some(branch) && other.path != checkout.work_tree
        };
        let free = !self.worktrees()?.iter().any(elsewhere)
            && match self.branch(branch)? {
                Some(tip) => tip == *head,
                None => self
                    .git()
                    .args(["update-ref", &name, &head.0, ""])
                    .run()
                    .is_ok(),
            };
        let point: &[&str] = if free {
            &["symbolic-ref", "HEAD", &name]
        } else {
            &["update-ref", "--no-deref", "HEAD", &head.0]
        };
        checkout.unhooked().args(point).run().map(|()| free)
    }
}

/// Moves both, or neither. A source that is gone was moved by an earlier try.
fn move_both(moves: [(&PathBuf, &PathBuf); 2]) -> Result<()> {
    let moves: Vec<_> = moves
        .into_iter()
        .filter(|(from, _)| from.symlink_metadata().is_ok())
        .collect();
    for (_, to) in &moves {
        if to.symlink_metadata().is_ok() {
            return Err(Error::refused(format!("{} is in the way", to.display()))
                .hint("move it elsewhere, and try again"));
        }
        if let Some(folder) = to.parent() {
            process::make_dir(folder)?;
        }
    }
    for (done, (from, to)) in moves.iter().enumerate() {
        if let Err(error) = fs::rename(from, to) {
            for (from, to) in &moves[..done] {
                fs::rename(to, from).or_log("move a folder back");
            }
            return Err(error).context(format_args!(
                "cannot move {} to {}",
                from.display(),
                to.display()
            ));
        }
    }
    Ok(())
}

/// Where a git dir says that its files are.
fn registered_at(git_dir: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(git_dir.join("gitdir")).ok()?;
    let top = git_dir.join(link.trim_end()).parent()?.to_owned();
    Some(top.canonicalize().unwrap_or(top))
}

impl Checkout {
    /// Points the worktree's `.git` at its git dir, and its submodules' at theirs inside that.
    fn relink(&self) -> Result<()> {
        process::write_file(
            &self.work_tree.join(".git"),
            format!("gitdir: {}\n", self.git_dir.display()),
        )?;
        for submodule in self.submodules()? {
            let inner = Self {
                git_dir: self.git_dir.join("modules").join(&submodule.name),
                work_tree: self.work_tree.join(&submodule.path),
            };
            if inner.git_dir.is_dir() && inner.work_tree.join(".git").is_file() {
                inner.relink()?;
            }
        }
        Ok(())
    }
}
