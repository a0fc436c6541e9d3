//! Finds a worktree's symbolic links, and where the other worktrees are.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Checkout, Repo, fields, path_of};
use crate::model::base::error::Result;
use crate::model::base::ids::CommitId;

const LINK_MODE: &[u8] = b"120000 ";
/// git compares each path with each folder that it is given, so beyond this it reads everything.
const MAX_NAMED_FOLDERS: usize = 50;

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
    /// Reads only the names in the tracked folders, since `git status` would look at every file.
    /// git is asked about the other folders.
    pub fn links_and_ignored_folders(&self) -> Result<LinkListing> {
        let mut listing = LinkListing::default();
        let index = self.git().args(["ls-files", "-z", "--stage"]).bytes()?;
        let mut tracked_folders = HashSet::from([Path::new("")]);
        for entry in fields(&index) {
            let Some(path) = entry.splitn(2, |byte| *byte == b'\t').nth(1).map(path_of) else {
                continue;
            };
            if entry.starts_with(LINK_MODE) {
                listing.links.push(path.into());
            }
            for folder in path.ancestors().skip(1) {
                if !tracked_folders.insert(folder) {
                    break;
                }
            }
        }

        let mut other_folders = Vec::new();
        let mut to_read = vec![PathBuf::new()];
        while let Some(folder) = to_read.pop() {
            let entries = fs::read_dir(self.work_tree.join(&folder));
            for entry in entries.into_iter().flatten().flatten() {
                let kind = match entry.file_type() {
                    Ok(kind) if !kind.is_file() && entry.file_name() != ".git" => kind,
                    _ => continue,
                };
                let path = folder.join(entry.file_name());
                if !kind.is_dir() {
                    listing.links.push(path);
                } else if tracked_folders.contains(path.as_path()) {
                    to_read.push(path);
                } else {
                    other_folders.push(path);
                }
            }
        }
        if !other_folders.is_empty() {
            self.list_untracked(&other_folders, &mut listing)?;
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

    /// Adds the ignored folders in `folders`, and every other untracked path there as a possible
    /// link.
    fn list_untracked(&self, folders: &[PathBuf], listing: &mut LinkListing) -> Result<()> {
        let mut status = self.git().args([
            "--literal-pathspecs",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignore-submodules",
            "--ignored=matching",
            "--untracked-files=all",
        ]);
        if folders.len() <= MAX_NAMED_FOLDERS {
            status = status.arg("--").args(folders);
        }
        for entry in fields(&status.bytes()?) {
            let path = entry.get(3..).unwrap_or_default();
            match path.strip_suffix(b"/") {
                Some(folder) if entry.starts_with(b"!!") => {
                    listing.ignored_folders.push(path_of(folder).into())
                }
                _ => listing.links.push(path_of(path).into()),
            }
        }
        Ok(())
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

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::process::write_file;

    #[test]
    fn every_link_outside_an_ignored_folder_is_found() {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().join("repo");
        for path in ["src/deep/kept", "src/replaced", "moved/file"] {
            write_file(&top.join(path), "1").unwrap();
        }
        write_file(&top.join(".gitignore"), "cache/\n*.log").unwrap();
        symlink("/", top.join("src/tracked")).unwrap();
        symlink("/", top.join("moved/link")).unwrap();
        Repo::create(&top, "First").unwrap();
        fs::remove_file(top.join("src/replaced")).unwrap();
        fs::rename(top.join("moved"), dir.path().join("moved")).unwrap();
        symlink("../moved", top.join("moved")).unwrap();
        let added = [
            "[new]/er/link",
            "src/deep/ignored.log",
            "src/replaced",
            "untracked",
        ];
        let in_ignored_folders = ["[new]/cache/link", "src/cache/link"];
        for link in added.iter().chain(&in_ignored_folders) {
            fs::create_dir_all(top.join(link).parent().unwrap()).unwrap();
            symlink("/", top.join(link)).unwrap();
        }
        let mut expected: Vec<_> = (added.iter().chain(&["moved", "src/tracked"]))
            .map(PathBuf::from)
            .collect();
        expected.sort();

        for empty_folders in [0, MAX_NAMED_FOLDERS] {
            for number in 0..empty_folders {
                fs::create_dir(top.join(format!("empty-{number}"))).unwrap();
            }
            let checkout = Checkout::at(&top).unwrap();
            let listing = checkout.links_and_ignored_folders().unwrap();
            assert_eq!(listing.links, expected);
            assert_eq!(
                listing.ignored_folders,
                ["[new]/cache", "src/cache"].map(PathBuf::from)
            );
        }
    }
}
