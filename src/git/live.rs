//! A snapshot that follows a worktree by the paths that a watcher reports.
//!
//! It is only for showing. A receipt or a landing takes a whole snapshot of its own.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::include::INCLUDE_FILE;
use super::run::Git;
use super::snapshot::{self, STRICT, Taken};
use super::{Checkout, Repo, Scratch, fields, lossy, path_of};
use crate::model::base::error::Result;
use crate::model::base::ids::TreeId;

/// Every version of an edited file adds objects, so after this much it starts with a new folder.
const MAX_WRITTEN_BYTES: u64 = 64 << 20;
/// What an update is taken to add beside the files themselves, for its trees.
const BYTES_PER_UPDATE: u64 = 64 << 10;
const MAX_KNOWN_PATHS: usize = 2_000;
/// A change to one of these changes what other files mean.
const RULE_FILES: [&str; 5] = [
    ".gitignore",
    ".gitattributes",
    ".gitmodules",
    ".git",
    INCLUDE_FILE,
];

pub struct LiveSnapshot {
    pub taken: Taken,
    /// Holds its objects, and the index that it was written from.
    pub scratch: Scratch,
    checkout: Checkout,
    reports: Vec<String>,
    /// What each path that was reported since the last whole snapshot has turned out to be.
    known: HashMap<PathBuf, Kind>,
    written_bytes: u64,
}

enum Kind {
    /// With its `<mode> <object> <stage>` in the worktree's own index.
    Tracked(String),
    Untracked,
    /// git ignores it, or it is a report or an included file.
    LeftOut,
}

impl Repo {
    /// Reads the whole worktree. It keeps the objects of `last`, so that no file is compressed
    /// again.
    pub fn live_snapshot(
        &self,
        checkout: &Checkout,
        reports: &[String],
        scratch_parent: &Path,
        last: Option<LiveSnapshot>,
    ) -> Result<LiveSnapshot> {
        let (scratch, written_bytes) = match last {
            Some(last)
                if last.written_bytes < MAX_WRITTEN_BYTES && last.scratch.path().is_dir() =>
            {
                (last.scratch, last.written_bytes + BYTES_PER_UPDATE)
            }
            _ => (Scratch::new(scratch_parent)?, 0),
        };
        Ok(LiveSnapshot {
            taken: self.scratch_snapshot(checkout, reports, &scratch)?,
            scratch,
            checkout: checkout.clone(),
            reports: reports.into(),
            known: HashMap::new(),
            written_bytes,
        })
    }
}

impl LiveSnapshot {
    /// Whether a change to this path, from the worktree's top, is known to change nothing.
    pub fn leaves_out(&self, path: &Path) -> bool {
        matches!(self.known.get(path), Some(Kind::LeftOut))
    }

    /// Reads these paths again, and no others. If that would not be enough it gives `false`, and
    /// a whole snapshot must be taken.
    pub fn update(&mut self, repo: &Repo, paths: &BTreeSet<PathBuf>) -> Result<bool> {
        // A large file that is read again is written again, however it is read.
        let sizes = paths.iter().filter(|path| !self.leaves_out(path));
        let bytes: u64 = sizes
            .filter_map(|path| Some(self.metadata(path)?.len()))
            .sum();
        let is_simple = self.written_bytes < MAX_WRITTEN_BYTES
            && self.known.len() < MAX_KNOWN_PATHS
            && self.taken.is_of_plain_index(&self.checkout)
            && !self.taken.unresolved
            && paths.iter().all(|path| self.is_one_file(path));
        if !is_simple || !self.classify(repo, paths)? {
            self.written_bytes += bytes;
            return Ok(false);
        }

        let mut to_read = Vec::new();
        let mut to_put_back = Vec::new();
        for path in paths {
            let name = path.as_os_str().as_bytes();
            match self.known.get(path) {
                Some(Kind::Tracked(entry)) if self.checkout.matches_entry(entry, path) => {
                    to_put_back.push([entry.as_bytes(), b"\t", name].concat());
                }
                Some(Kind::Tracked(_)) => to_read.push(name),
                Some(Kind::Untracked) => {
                    snapshot::refuse_if_huge(&self.checkout.work_tree, name)?;
                    to_read.push(name);
                }
                Some(Kind::LeftOut) | None => {}
            }
        }
        if to_read.is_empty() && to_put_back.is_empty() {
            return Ok(true);
        }
        if !to_put_back.is_empty() {
            let update = self.git(repo).args(["update-index", "-z", "--index-info"]);
            update.input(to_put_back.join(&0)).run()?;
        }
        if !to_read.is_empty() {
            let update = [
                "update-index",
                "-z",
                "--add",
                "--remove",
                "--replace",
                "--stdin",
            ];
            self.git(repo).args(update).input(to_read.join(&0)).run()?;
        }
        self.taken.snapshot.tree = TreeId(self.git(repo).arg("write-tree").line()?);
        self.written_bytes += BYTES_PER_UPDATE + bytes;
        Ok(true)
    }

    fn git(&self, repo: &Repo) -> Git {
        repo.with_objects(self.checkout.git(), &[&self.scratch])
            .env("GIT_INDEX_FILE", self.scratch.index())
            .config(STRICT)
    }

    fn metadata(&self, path: &Path) -> Option<std::fs::Metadata> {
        self.checkout.work_tree.join(path).symlink_metadata().ok()
    }

    /// It is no folder, was none, and does not lie in a folder that has turned into something else.
    fn is_one_file(&self, path: &Path) -> bool {
        let is_a_folder = |path: &Path| self.metadata(path).is_some_and(|found| found.is_dir());
        let was_a_folder = |folder: &PathBuf| folder.starts_with(path);
        let mut known_folders = self.taken.folders.range(path.to_owned()..);
        !RULE_FILES.iter().any(|name| path.ends_with(name))
            && !is_a_folder(path)
            && path.ancestors().skip(1).all(is_a_folder)
            && !known_folders.next().is_some_and(was_a_folder)
    }

    /// Asks git about the paths that are new. It gives `false` if one of them is a special case.
    fn classify(&mut self, repo: &Repo, paths: &BTreeSet<PathBuf>) -> Result<bool> {
        let inode = |path: &Path| self.metadata(path).map(|found| found.ino());
        let mut new: HashMap<&Path, Option<u64>> = (paths.iter())
            .filter(|path| !self.known.contains_key(*path))
            .map(|path| (path.as_path(), inode(path)))
            .collect();
        if new.is_empty() {
            return Ok(true);
        }
        let list = [
            "ls-files",
            "-z",
            "-v",
            "--stage",
            "--others",
            "--exclude-standard",
            "--",
        ];
        let git = self
            .checkout
            .git()
            .config(STRICT)
            .arg("--literal-pathspecs");
        let listing = git.args(list).args(new.keys()).bytes()?;
        let copies = repo.copies_in(&self.checkout);

        let mut found = Vec::new();
        for entry in fields(&listing) {
            let (kind, name) = match entry {
                [b'?', b' ', name @ ..] => {
                    let is_left_out =
                        snapshot::is_report(&self.reports, name) || copies.contains(name);
                    (
                        if is_left_out {
                            Kind::LeftOut
                        } else {
                            Kind::Untracked
                        },
                        name,
                    )
                }
                [b'H', b' ', rest @ ..] => match rest.iter().position(|byte| *byte == b'\t') {
                    Some(tab) if !copies.contains(&rest[tab + 1..]) => {
                        (Kind::Tracked(lossy(&rest[..tab])), &rest[tab + 1..])
                    }
                    _ => return Ok(false),
                },
                _ => return Ok(false),
            };
            if new.remove(path_of(name)).is_none() {
                return Ok(false);
            }
            found.push((path_of(name).to_owned(), kind));
        }
        // git lists neither a file that it ignores nor one that is gone.
        for (path, inode_before) in new {
            if self.taken.untracked.contains(path) {
                found.push((path.into(), Kind::Untracked));
            } else if inode_before.is_some() && inode_before == inode(path) {
                found.push((path.into(), Kind::LeftOut));
            }
        }
        for (path, kind) in found {
            if let Some(folder) = path.parent().filter(|folder| *folder != Path::new(""))
                && !matches!(kind, Kind::LeftOut)
            {
                self.taken.folders.insert(folder.into());
            }
            self.known.insert(path, kind);
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// After each step, the paths that it touched are all that the live snapshot is told.
    #[test]
    fn a_live_snapshot_equals_a_whole_one_after_any_edits() {
        const PATHS: [&str; 9] = [
            "a",
            "src/b",
            "src/new",
            "crlf",
            "x.log",
            "src/[y].log",
            "report.xml",
            "deep/er/c",
            "deep",
        ];
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().join("repo");
        for (path, text) in [
            ("a", "1"),
            ("src/b", "1"),
            ("crlf", "1\r\n"),
            (".gitignore", "*.log"),
        ] {
            crate::process::write_file(&top.join(path), text).unwrap();
        }
        Repo::create(&top, "First").unwrap();
        fs::write(top.join(".git/info/attributes"), "crlf text").unwrap();
        let checkout = Checkout::at(&top).unwrap();
        let repo = Repo::at(&checkout.git_dir);
        let reports = ["report.xml".to_owned()];
        let whole = |last| {
            repo.live_snapshot(&checkout, &reports, dir.path(), last)
                .unwrap()
        };

        let mut random = fastrand::Rng::with_seed(7);
        let mut live = whole(None);
        let mut partial_updates = 0;
        for step in 0..80 {
            let mut touched = BTreeSet::new();
            for _ in 0..random.usize(1..3) {
                let name = PATHS[random.usize(..PATHS.len())];
                let path = top.join(name);
                let text = ["1", "2", "1\r\n"][random.usize(..3)];
                // A step that the file system refuses is a touch that changed nothing.
                let _ = match random.usize(..4) {
                    0 => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
                    _ => fs::create_dir_all(path.parent().unwrap())
                        .and_then(|()| fs::write(&path, text)),
                };
                touched.insert(PathBuf::from(name));
            }
            if live.update(&repo, &touched).unwrap() {
                partial_updates += 1;
            } else {
                live = whole(Some(live));
            }
            assert_eq!(
                live.taken.snapshot,
                whole(None).taken.snapshot,
                "step {step}: {touched:?}"
            );
        }
        assert!(partial_updates > 40, "{partial_updates}");
    }
}
