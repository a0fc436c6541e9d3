//! Finds what a worktree's folder holds beyond a tree: the files that deleting the folder would
//! lose.
//!
//! It reads the folder itself, so it works in the trash and does not depend on any `.gitignore`.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::run::Git;
use super::{Checkout, Repo, fields, lossy, nested, path_of};
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::{Timestamp, TreeId};

/// Changes whenever a file is written, and stays when its worktree is moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    bytes: u64,
    changed_ns: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnsavedKind {
    /// A file or a link that the tree lacks.
    File,
    /// The tree has this file, but it was written after the tree was taken.
    Edited,
    /// A nested repository or worktree, or a submodule with commits of its own.
    Repository,
}

#[derive(Clone, Debug)]
pub struct Unsaved {
    /// From the top of the worktree.
    pub path: PathBuf,
    pub kind: UnsavedKind,
    pub stamp: Stamp,
    pub modified: Timestamp,
}

pub struct UnsavedSearch<'a> {
    pub checkout: &'a Checkout,
    pub tree: &'a TreeId,
    /// When the tree was taken, if later edits to its files are wanted too.
    pub taken: Option<Timestamp>,
    /// Says whether a folder with no tracked file is a cache. In a cache only repositories are
    /// reported.
    pub is_cache: &'a dyn Fn(&Path) -> bool,
}

#[derive(Default)]
struct Tracked {
    files: HashSet<PathBuf>,
    folders: HashSet<PathBuf>,
    /// The submodules that hold no more than the commit that the tree names and what their remotes
    /// have.
    submodules: HashSet<PathBuf>,
}

impl Repo {
    pub fn unsaved(&self, search: &UnsavedSearch) -> Result<Vec<Unsaved>> {
        let top = &search.checkout.work_tree;
        let mut tracked = Tracked::default();
        tracked.add(search.checkout, Path::new(""), self.git(), &search.tree.0)?;
        let mut unsaved = Vec::new();
        let mut cache: Option<PathBuf> = None;
        let mut walk = WalkDir::new(top)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.context("cannot read the lane's files")?;
            let path = entry.path().strip_prefix(top).unwrap_or(entry.path());
            cache.take_if(|cache| !path.starts_with(cache));
            let is_folder = entry.file_type().is_dir();
            let kind = if is_folder
                && nested::is_repository(entry.path())
                && !tracked.submodules.contains(path)
            {
                walk.skip_current_dir();
                UnsavedKind::Repository
            } else if is_folder {
                if cache.is_none() && !tracked.folders.contains(path) && (search.is_cache)(path) {
                    cache = Some(path.into());
                }
                continue;
            } else if cache.is_some() || entry.file_name() == ".git" {
                continue;
            } else if !tracked.files.contains(path) {
                UnsavedKind::File
            } else if search.taken.is_some() {
                UnsavedKind::Edited
            } else {
                continue;
            };
            let Ok(found) = entry.path().symlink_metadata() else {
                continue;
            };
            let modified = Timestamp(
                found
                    .mtime()
                    .saturating_mul(1_000)
                    .saturating_add(found.mtime_nsec() / 1_000_000),
            );
            let is_saved = kind == UnsavedKind::Edited && Some(modified) <= search.taken;
            // A socket or a pipe holds nothing.
            if !is_saved && (found.is_file() || found.is_symlink() || is_folder) {
                let stamp = if is_folder {
                    Stamp::of_repository(entry.path())
                } else {
                    Stamp::of(&found)
                };
                unsaved.push(Unsaved {
                    path: path.into(),
                    kind,
                    stamp,
                    modified,
                });
            }
        }
        Ok(unsaved)
    }
}

impl Tracked {
    /// Adds the files of `tree`, which is checked out in `folder`, and those of its submodules.
    fn add(&mut self, checkout: &Checkout, folder: &Path, git: Git, tree: &str) -> Result<()> {
        let listing = git
            .args(["ls-tree", "-r", "-t", "-z", "--full-tree", tree])
            .bytes()?;
        for entry in fields(&listing) {
            let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else {
                continue;
            };
            let path = folder.join(path_of(&entry[tab + 1..]));
            match lossy(&entry[..tab]).split(' ').collect::<Vec<_>>()[..] {
                [_, "blob", _] => {
                    self.files.insert(path);
                }
                [_, "commit", commit] => {
                    self.add_submodule(checkout, &path, commit);
                    self.folders.insert(path);
                }
                _ => {
                    self.folders.insert(path);
                }
            }
        }
        Ok(())
    }

    /// A submodule that cannot be read is left out, and so counts as a nested repository.
    fn add_submodule(&mut self, checkout: &Checkout, path: &Path, commit: &str) {
        let Some(git_dir) = submodule_git_dir(checkout, path) else {
            return;
        };
        let work_tree = checkout.work_tree.join(path);
        let git = || {
            let git = Git::in_dir(&git_dir)
                .arg("--git-dir")
                .arg(&git_dir)
                .arg("--work-tree")
                .arg(&work_tree);
            git.env("GIT_NO_LAZY_FETCH", "1")
        };
        let own = [
            "rev-list",
            "--max-count=1",
            "--all",
            "--not",
            "--remotes",
            "--tags",
            commit,
        ];
        if git().args(own).bytes().is_ok_and(|own| own.is_empty())
            && self.add(checkout, path, git(), commit).is_ok()
        {
            self.submodules.insert(path.into());
        }
    }
}

/// In the trash a submodule's `.git` leads nowhere, but it still names its folder in the worktree's
/// git dir.
fn submodule_git_dir(checkout: &Checkout, path: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(checkout.work_tree.join(path).join(".git")).ok()?;
    let link = link.trim_end();
    if link.contains("/modules/..") {
        return None;
    }
    let mut candidates = link
        .match_indices("/modules/")
        .map(|(at, _)| checkout.git_dir.join(&link[at + 1..]));
    candidates.find(|git_dir| git_dir.join("HEAD").is_file())
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        let changed_ns = file
            .ctime()
            .saturating_mul(1_000_000_000)
            .saturating_add(file.ctime_nsec());
        Self {
            bytes: file.len(),
            changed_ns,
        }
    }

    /// Leaves out the index, which `git status` rewrites.
    fn of_repository(folder: &Path) -> Self {
        let mut whole = Self::default();
        for entry in WalkDir::new(folder).into_iter().flatten() {
            if entry.file_type().is_dir() || entry.path().ends_with(".git/index") {
                continue;
            }
            let file = entry
                .path()
                .symlink_metadata()
                .map(|found| Self::of(&found))
                .unwrap_or_default();
            whole.bytes = whole.bytes.saturating_add(file.bytes);
            whole.changed_ns = whole.changed_ns.max(file.changed_ns);
        }
        whole
    }
}
