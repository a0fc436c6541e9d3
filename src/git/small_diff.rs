//! Works out a small difference between two trees without starting git, which costs far more than
//! the comparison. Whatever could make git's answer differ is left to git: renames, links,
//! submodules, binary or large files, and attributes about diffs.

use std::collections::BTreeSet;

use git2::{DiffOptions, Odb, Oid, Patch, Repository, Tree, TreeEntry};

use super::{Repo, Scratch};
use crate::model::base::change::{ChangeKind, FileChange, LineCount, Side};
use crate::model::base::ids::{BlobId, TreeId};

const MAX_FILES: usize = 30;
const MAX_FILE_BYTES: usize = 256 << 10;
const FOLDER_MODE: i32 = 0o040_000;
const FILE_MODES: [i32; 2] = [0o100_644, 0o100_755];

#[derive(Default)]
pub struct SmallDiff {
    pub changes: Vec<FileChange>,
    /// The added and the removed lines, one after another.
    pub edited_text: Vec<u8>,
}

fn is_about_diffs(attributes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(attributes);
    text.contains("diff") || text.contains("binary")
}

impl Repo {
    /// `None` means that the git program has to be asked.
    pub(super) fn small_diff(
        &self,
        from: &TreeId,
        to: &TreeId,
        scratch: Option<&Scratch>,
    ) -> Option<SmallDiff> {
        let own_attributes = std::fs::read(self.common_dir.join("info/attributes"));
        if from.0.len() != 40 || own_attributes.is_ok_and(|text| is_about_diffs(&text)) {
            return None;
        }
        let odb = Odb::new().ok()?;
        let objects = self.common_dir.join("objects");
        for folder in scratch.map(Scratch::path).into_iter().chain([&*objects]) {
            odb.add_disk_alternate(folder.to_str()?).ok()?;
        }
        let repo = Repository::from_odb(odb).ok()?;
        let tree = |id: &TreeId| repo.find_tree(id.0.parse().ok()?).ok();
        let mut diff = SmallDiff::default();
        diff.add_folder(&repo, "", [Some(tree(from)?), Some(tree(to)?)])?;
        let has = |kind| diff.changes.iter().any(|change| change.kind == kind);
        if has(ChangeKind::Added) && has(ChangeKind::Deleted) {
            return None;
        }
        diff.changes.sort_by(|a, b| a.path.cmp(&b.path));
        Some(diff)
    }
}

impl SmallDiff {
    fn add_folder(
        &mut self,
        repo: &Repository,
        path: &str,
        trees: [Option<Tree>; 2],
    ) -> Option<()> {
        let find = |name: &str| {
            let [old, new] = &trees;
            [old, new].map(|tree| tree.as_ref().and_then(|tree| tree.get_name(name)))
        };
        let mut names = BTreeSet::new();
        for (own, other) in [(&trees[0], &trees[1]), (&trees[1], &trees[0])] {
            for entry in own.iter().flat_map(Tree::iter) {
                let name = str::from_utf8(entry.name_bytes()).ok()?;
                if name == ".gitattributes" && is_about_diffs(&content(repo, entry.id())?) {
                    return None;
                }
                let twin = other.as_ref().and_then(|other| other.get_name(name));
                if twin.is_none_or(|twin| version(&twin) != version(&entry)) {
                    names.insert(name.to_owned());
                }
            }
        }
        for name in names {
            let entries = find(&name);
            let path = format!("{path}{name}");
            let mut modes = entries.iter().flatten().map(TreeEntry::filemode);
            if modes.clone().all(|mode| mode == FOLDER_MODE) {
                let mut inner = [None, None];
                for (tree, entry) in inner.iter_mut().zip(&entries) {
                    if let Some(entry) = entry {
                        *tree = Some(repo.find_tree(entry.id()).ok()?);
                    }
                }
                // A tree that deep is no small change, and must not overflow the stack.
                if path.len() > 1_000 {
                    return None;
                }
                self.add_folder(repo, &format!("{path}/"), inner)?;
            } else if modes.all(|mode| FILE_MODES.contains(&mode)) {
                self.add_file(repo, path, &entries)?;
            } else {
                return None;
            }
        }
        Some(())
    }

    fn add_file(
        &mut self,
        repo: &Repository,
        path: String,
        [old, new]: &[Option<TreeEntry>; 2],
    ) -> Option<()> {
        if self.changes.len() == MAX_FILES {
            return None;
        }
        let read = |entry: &Option<TreeEntry>| match entry {
            Some(entry) => content(repo, entry.id()),
            None => Some(Vec::new()),
        };
        let (before, after) = (read(old)?, read(new)?);
        let mut options = DiffOptions::new();
        options.context_lines(0).force_text(true);
        let mut patch =
            Patch::from_buffers(&before, None, &after, None, Some(&mut options)).ok()?;
        let (_, added, removed) = patch.line_stats().ok()?;
        let mut keep_line =
            |_: git2::DiffDelta, _: Option<git2::DiffHunk>, line: git2::DiffLine| {
                if matches!(line.origin(), '+' | '-') {
                    self.edited_text.extend(line.content());
                }
                true
            };
        patch.print(&mut keep_line).ok()?;
        self.changes.push(FileChange {
            path,
            kind: match (old, new) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            },
            from: None,
            lines: Some(LineCount { added, removed }),
            old: side(old.as_ref()),
            new: side(new.as_ref()),
        });
        Some(())
    }
}

fn version(entry: &TreeEntry) -> (Oid, i32) {
    (entry.id(), entry.filemode())
}

/// The content of a small text file.
fn content(repo: &Repository, blob: Oid) -> Option<Vec<u8>> {
    let odb = repo.odb().ok()?;
    if odb.read_header(blob).ok()?.0 > MAX_FILE_BYTES {
        return None;
    }
    let bytes = odb.read(blob).ok()?.data().to_vec();
    (!bytes.contains(&0)).then_some(bytes)
}

fn side(entry: Option<&TreeEntry>) -> Side {
    entry.map_or(Side::Absent, |entry| Side::File {
        blob: BlobId(entry.id().to_string()),
        mode: format!("{:06o}", entry.filemode()),
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::super::Checkout;
    use super::*;

    #[test]
    fn it_agrees_with_git_whenever_it_answers() {
        const PATHS: [&str; 8] = ["a", "a.b", "a/b", "a/c/d", "a-b", "é f", "z/y", "z/x"];
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().join("repo");
        crate::process::write_file(&top.join("first"), "1\n").unwrap();
        Repo::create(&top, "First").unwrap();
        let checkout = Checkout::at(&top).unwrap();
        let repo = Repo::at(&checkout.git_dir);
        let scratch = Scratch::new(dir.path()).unwrap();
        let mut before = repo.tree_of(&repo.head(&checkout).unwrap()).unwrap();
        let mut random = fastrand::Rng::with_seed(3);
        let mut answers = 0;
        for step in 0..80 {
            for _ in 0..random.usize(1..4) {
                let path = top.join(PATHS[random.usize(..PATHS.len())]);
                let lines = ["x\n", "y\n", "z\r\n", "\n", "no end"];
                let mut text: String = (0..random.usize(..12))
                    .map(|_| lines[random.usize(..lines.len())])
                    .collect();
                if random.usize(..15) == 0 {
                    text.push('\0');
                }
                // A step that the file system refuses changes nothing.
                let _ = match random.usize(..12) {
                    0 | 1 => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
                    2 => fs::set_permissions(&path, fs::Permissions::from_mode(0o755)),
                    3 => std::os::unix::fs::symlink("nowhere/at/all", &path),
                    _ => fs::create_dir_all(path.parent().unwrap())
                        .and_then(|()| fs::write(&path, text)),
                };
            }
            let taken = repo.scratch_snapshot(&checkout, &[], &scratch).unwrap();
            let after = taken.snapshot.tree;
            if let Some(diff) = repo.small_diff(&before, &after, Some(&scratch)) {
                let by_git = repo.changes_by_git(&before, &after, Some(&scratch));
                assert_eq!(diff.changes, by_git.unwrap(), "step {step}");
                answers += usize::from(!diff.changes.is_empty());
            }
            before = after;
        }
        assert!(answers > 30, "{answers}");
    }
}
