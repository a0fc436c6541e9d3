//! Repositories and worktrees inside a worktree's folder, and the locks of `git worktree lock`.

use std::fs;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use serde::{Deserialize, Serialize};

use super::{Checkout, Repo};
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::process;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeLock {
    pub path: PathBuf,
    /// Empty if none was given.
    pub reason: String,
}

impl WorktreeLock {
    pub fn describe(&self) -> String {
        let locked = format!("the worktree {} is locked", self.path.display());
        if self.reason.is_empty() {
            locked
        } else {
            format!("{locked} ({})", self.reason)
        }
    }
}

impl Repo {
    /// The lock on this worktree, or on another of the repository's that is inside its folder.
    pub fn lock_within(&self, checkout: &Checkout) -> Option<WorktreeLock> {
        let lock = |git_dir: &Path, path: PathBuf| {
            let reason = fs::read(git_dir.join("locked")).ok()?;
            let reason = text::line(&text::cut(String::from_utf8_lossy(&reason).trim(), 200));
            Some(WorktreeLock { path, reason })
        };
        let inner = |entry: fs::DirEntry| {
            let top = registered_top(&entry.path())?;
            let is_inside =
                top.starts_with(&checkout.work_tree) && top != checkout.work_tree && top.exists();
            if is_inside {
                lock(&entry.path(), top)
            } else {
                None
            }
        };
        lock(&checkout.git_dir, checkout.work_tree.clone()).or_else(|| {
            fs::read_dir(self.common_dir.join("worktrees"))
                .ok()?
                .flatten()
                .find_map(inner)
        })
    }
}

/// Some tools leave an empty file named `.git`, which is no repository.
pub(super) fn is_repository(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.metadata().is_ok_and(|found| {
        if found.is_dir() {
            git.join("HEAD").exists()
        } else {
            found.len() > 0
        }
    })
}

/// The repositories and worktrees in `top`, which may be one itself.
pub(super) fn repositories_in(top: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkDir::new(top)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    let folders = walk.flatten().filter(|entry| entry.file_type().is_dir());
    folders
        .map(|entry| entry.into_path())
        .filter(|folder| is_repository(folder))
}

/// Tells git where the worktrees inside a moved folder are now, whichever repository they belong
/// to.
///
/// Otherwise `git worktree prune` and `git gc` would delete their indexes and their detached
/// commits.
pub(super) fn follow_move(from: &Path, to: &Path) -> Result<()> {
    for top in repositories_in(to).filter(|top| top != to) {
        let old_top = from.join(top.strip_prefix(to).unwrap_or(&top));
        let Ok(link) = fs::read_to_string(top.join(".git")) else {
            continue;
        };
        let Some(target) = link.trim_end().strip_prefix("gitdir: ") else {
            continue;
        };
        let git_dir = without_dots(&old_top.join(target));
        if registered_top(&git_dir) != Some(old_top) {
            continue;
        }
        if Path::new(target).is_relative() {
            process::write_file(
                &top.join(".git"),
                format!("gitdir: {}\n", git_dir.display()),
            )?;
        }
        process::write_file(
            &git_dir.join("gitdir"),
            format!("{}\n", top.join(".git").display()),
        )?;
    }
    Ok(())
}

/// Where a git dir says that its files are, whether or not they are there.
fn registered_top(git_dir: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(git_dir.join("gitdir")).ok()?;
    Some(without_dots(git_dir.join(link.trim_end()).parent()?))
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
