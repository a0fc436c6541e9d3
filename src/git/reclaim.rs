//! Measures the objects of trees that Sluice has kept, and deletes them once nothing uses them.
//!
//! git's own pruning goes by age, so it cannot free a checkpoint without also taking the user's
//! dropped stashes. Only objects that are in the given trees are ever deleted here.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::Repo;
use super::run::Git;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::process::disk;

/// Repacking rewrites the whole repository, so it has to free this much, and a twentieth of that.
const MIN_BYTES_TO_REPACK: u64 = 1 << 20;
const MAX_LOOSE_REFS: usize = 200;
const INDEX_LOCK_TIMEOUT: Duration = Duration::from_secs(3);
/// An older lock was left by a git that died.
const MAX_INDEX_LOCK_AGE: Duration = Duration::from_secs(3600);

/// The objects that are in some trees, and not in the files of some commits.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Objects {
    pub trees: HashSet<TreeId>,
    pub apart_from: HashSet<CommitId>,
}

impl Objects {
    pub fn add(&mut self, other: Self) {
        self.trees.extend(other.trees);
        self.apart_from.extend(other.apart_from);
    }

    fn revisions(&self) -> String {
        let wanted = self.trees.iter().map(|tree| format!("{tree}\n"));
        let unwanted = self
            .apart_from
            .iter()
            .map(|commit| format!("^{commit}^{{tree}}\n"));
        wanted.chain(unwanted).collect()
    }
}

struct LooseObject {
    id: String,
    is_tree: bool,
}

impl Repo {
    pub fn bytes_of(&self, objects: &Objects) -> Result<u64> {
        if objects.trees.is_empty() {
            return Ok(0);
        }
        let bytes = self
            .list_objects(objects.revisions())
            .arg("--disk-usage")
            .line()?;
        Ok(bytes.parse().unwrap_or_default())
    }

    /// Takes unused objects out of their packs, if enough of `objects` is packed. It deletes none.
    pub fn unpack(&self, objects: &Objects) -> Result<()> {
        let mut packed = String::new();
        for id in self.list_objects(objects.revisions()).line()?.lines() {
            if !self.loose_file(id).exists() {
                packed += &format!("{id}\n");
            }
        }
        if packed.is_empty() {
            return Ok(());
        }
        let ask = ["cat-file", "--batch-check=%(objectsize:disk)"];
        let sizes = self.git().args(ask).input(packed).line()?;
        let bytes: u64 = sizes
            .lines()
            .filter_map(|size| size.parse::<u64>().ok())
            .sum();
        let all_packs = disk::used(&self.common_dir.join("objects/pack"));
        if bytes < MIN_BYTES_TO_REPACK.max(all_packs / 20) {
            return Ok(());
        }
        self.git().args(["repack", "-A", "-d", "-l", "-q"]).run()
    }

    /// Deletes those of `objects` that are loose, and that nothing else refers to: no ref, reflog
    /// or index, and no other unreachable object.
    ///
    /// git touches an object's file instead of writing the same content again. So one that was
    /// touched after `idle_since` may be about to be used, and it stays with all that it refers to.
    pub fn delete_unused(&self, objects: &Objects, idle_since: SystemTime) -> Result<()> {
        let listed = self.list_objects(objects.revisions()).line()?;
        let ours: HashSet<_> = listed
            .lines()
            .filter(|id| self.loose_file(id).exists())
            .collect();
        if ours.is_empty() {
            return Ok(());
        }
        self.wait_for_indexes()?;
        let is_idle = |object: &LooseObject| {
            let touched =
                fs::metadata(self.loose_file(&object.id)).and_then(|file| file.modified());
            touched.is_ok_and(|touched| touched < idle_since)
        };
        let (mut unused, staying): (Vec<_>, Vec<_>) = self
            .unreachable()?
            .into_iter()
            .partition(|object| ours.contains(object.id.as_str()) && is_idle(object));
        let staying = staying.iter().map(|object| format!("{}\n", object.id));
        let in_use = self
            .list_objects(staying.collect())
            .args(["--not", "--all"])
            .line()?;
        let in_use: HashSet<_> = in_use.lines().collect();
        unused.retain(|object| !in_use.contains(object.id.as_str()));

        // Whole trees go first and files last, so that a crash leaves no checkpoint with holes.
        unused.sort_by_cached_key(|object| {
            (
                !objects.trees.contains(&TreeId(object.id.clone())),
                !object.is_tree,
            )
        });
        for object in &unused {
            if !is_idle(object) {
                break;
            }
            disk::remove(&self.loose_file(&object.id))?;
        }
        Ok(())
    }

    /// Does what `git gc` would, since many git commands read each loose ref in a folder.
    pub fn pack_refs_if_many(&self) -> Result<()> {
        let folders = [
            "refs/sluice/trees",
            "refs/sluice/lanes",
            "refs/heads/sluice",
        ];
        let loose = folders
            .iter()
            .flat_map(|folder| fs::read_dir(self.common_dir.join(folder)))
            .flatten();
        if loose.take(MAX_LOOSE_REFS).count() < MAX_LOOSE_REFS {
            return Ok(());
        }
        let setting = self
            .git()
            .args(["config", "--type=bool-or-str", "gc.packRefs"])
            .maybe()?;
        if setting.as_deref() == Some("false") {
            return Ok(());
        }
        self.git()
            .without_hooks(true)
            .args(["pack-refs", "--all"])
            .run()
    }

    /// Passes over objects that are gone, and fetches none in a partial clone.
    fn list_objects(&self, revisions: String) -> Git {
        self.git()
            .args([
                "--no-replace-objects",
                "rev-list",
                "--objects",
                "--no-object-names",
            ])
            .args(["--ignore-missing", "--missing=allow-any", "--stdin"])
            .input(revisions)
    }

    fn loose_file(&self, id: &str) -> PathBuf {
        let (folder, name) = id.split_at_checked(2).unwrap_or_default();
        self.common_dir.join("objects").join(folder).join(name)
    }

    /// The loose objects that no ref, reflog or index of any worktree reaches.
    fn unreachable(&self) -> Result<Vec<LooseObject>> {
        let listed = self
            .git()
            .args(["prune", "--dry-run", "--no-progress"])
            .line()?;
        let object = |line: &str| match line.split_once(' ')? {
            (id, kind @ ("blob" | "tree" | "commit" | "tag")) => Some(LooseObject {
                id: id.into(),
                is_tree: kind == "tree",
            }),
            _ => None,
        };
        Ok(listed.lines().filter_map(object).collect())
    }

    /// A `git add` that is under way uses objects that its index does not name yet.
    fn wait_for_indexes(&self) -> Result<()> {
        let is_being_written = |lock: &PathBuf| {
            let taken = fs::metadata(lock).and_then(|file| file.modified());
            taken.is_ok_and(|taken| taken.elapsed().unwrap_or_default() < MAX_INDEX_LOCK_AGE)
        };
        let worktrees = fs::read_dir(self.common_dir.join("worktrees"))
            .into_iter()
            .flatten();
        let mut locks: Vec<_> = worktrees
            .flatten()
            .map(|entry| entry.path().join("index.lock"))
            .collect();
        locks.push(self.common_dir.join("index.lock"));
        let started = Instant::now();
        loop {
            locks.retain(is_being_written);
            match locks.first() {
                None => return Ok(()),
                Some(lock) if started.elapsed() > INDEX_LOCK_TIMEOUT => {
                    return Err(Error::inconclusive(format!(
                        "git is still writing {}",
                        lock.display()
                    ))
                    .hint("run `sluice gc` again when git has finished"));
                }
                Some(_) => std::thread::sleep(INDEX_LOCK_TIMEOUT / 100),
            }
        }
    }
}
