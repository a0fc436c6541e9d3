//! Finds a worktree's symbolic links, and where the other worktrees are.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Checkout, Repo, fields, path_of};
use crate::model::base::error::Result;
use crate::model::base::ids::CommitId;

const LINK_MODE: &[u8] = b"120000 ";

/// Paths from the top of a worktree.
#[derive(Default)]
pub struct LinkListing {
    /// Tracked, untracked and ignored links, but none inside an ignored folder.
    pub links: Vec<PathBuf>,
    pub ignored_folders: Vec<PathBuf>,
}

impl Repo {
    /// The top of each worktree, read from the git dir without running git.
    pub fn worktree_tops(&self) -> Vec<PathBuf> {
        let git_dirs = fs::read_dir(self.common_dir.join("worktrees"))
            .into_iter()
            .flatten()
            .flatten();
        let linked = git_dirs.filter_map(|entry| Checkout::of_git_dir(&entry.path()));
        let primary = self
            .common_dir
            .parent()
            .and_then(Checkout::at)
            .filter(|found| {
                found.git_dir == self.common_dir && found.work_tree.join(".git").is_dir()
            });
        linked
            .chain(primary)
            .map(|checkout| checkout.work_tree)
            .collect()
    }

    /// What the link at `path` holds in `commit`.
    pub fn link_target(&self, commit: &CommitId, path: &Path) -> Option<PathBuf> {
        let object = format!("{commit}:{}", path.to_str()?);
        Some(
            path_of(
                &self
                    .git()
                    .args(["cat-file", "blob", &object])
                    .bytes()
                    .ok()?,
            )
            .into(),
        )
    }
}

impl Checkout {
    pub fn links_and_ignored_folders(&self) -> Result<LinkListing> {
        let mut listing = LinkListing::default();
        let index = self.git().args(["ls-files", "-z", "--stage"]).bytes()?;
        for entry in fields(&index).filter(|entry| entry.starts_with(LINK_MODE)) {
            listing.links.extend(
                entry
                    .splitn(2, |byte| *byte == b'\t')
                    .nth(1)
                    .map(|path| path_of(path).into()),
            );
        }
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignore-submodules",
        ];
        let status = self
            .git()
            .args(status)
            .args(["--ignored=matching", "--untracked-files=all"])
            .bytes()?;
        for entry in fields(&status) {
            let path = entry.get(3..).unwrap_or_default();
            match path.strip_suffix(b"/") {
                Some(folder) if entry.starts_with(b"!!") => {
                    listing.ignored_folders.push(path_of(folder).into())
                }
                _ => listing.links.push(path_of(path).into()),
            }
        }
        // The index may name a path whose folder has since become a link.
        let is_link = |path: &Path| self.work_tree.join(path).is_symlink();
        listing.links.retain(|path| {
            is_link(path)
                && !path
                    .ancestors()
                    .skip(1)
                    .any(|folder| folder != "" && is_link(folder))
        });
        listing.links.sort();
        listing.links.dedup();
        Ok(listing)
    }

    /// The outermost part of `path` that git ignores, which may be `path` itself.
    pub fn ignored_ancestor(&self, path: &Path) -> Option<PathBuf> {
        let mut ancestors: Vec<_> = path
            .ancestors()
            .map(|path| path.as_os_str().as_encoded_bytes())
            .collect();
        ancestors.retain(|path| !path.is_empty());
        ancestors.reverse();
        if ancestors.is_empty() {
            return None;
        }
        let asked = self
            .git()
            .args(["check-ignore", "-z", "--stdin"])
            .input(ancestors.join(&0));
        fields(&asked.output().ok()?.stdout)
            .next()
            .map(|path| path_of(path).into())
    }
}
