//! What stands between a lane and its base, and between lanes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::base::change::{self, ChangeKind, FileChange, Side};
use crate::model::base::ids::{CommitId, LaneId};
use crate::model::base::text;

/// How a lane's present content would merge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConflictForecast {
    /// The commit of the base that the merge was tried with.
    pub tip: Option<CommitId>,
    /// The paths in which it conflicts with its base.
    pub base: Vec<String>,
    pub lanes: Vec<Clash>,
    /// Merging would add nothing: its changes reached the base some other way.
    pub absorbed: bool,
    /// The lane under it in a stack that has to land first.
    pub waits_for: Option<String>,
    /// The branch that it was to land on has been deleted.
    pub base_is_gone: bool,
    /// Why a merge could not be tried.
    pub unknown: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clash {
    pub lane: LaneId,
    pub name: String,
    pub paths: Vec<String>,
    /// Both attempt the same task, so only one of them is meant to land.
    pub rival: bool,
}

/// The paths that a set of changes touches, arranged to tell quickly whether another set can
/// conflict with it.
#[derive(Debug, Default)]
pub struct Footprint {
    paths: BTreeSet<String>,
    /// Every folder above those paths.
    folders: BTreeSet<String>,
    /// Folders that files were renamed out of. git moves what the other side added to one.
    vacated: BTreeSet<String>,
    /// The old and the new version of each file that was added or edited in place.
    edits: BTreeMap<String, [Side; 2]>,
}

/// A path, with its old and new version on each of two sides.
pub type SharedEdit<'a> = (&'a str, [Option<&'a [Side; 2]>; 2]);

fn folders_above(path: &str) -> impl Iterator<Item = String> {
    path.match_indices('/')
        .map(|(end, _)| path[..end].to_owned())
}

impl Footprint {
    pub fn of(changes: &[FileChange]) -> Self {
        let paths: BTreeSet<_> = change::paths(changes).into_iter().collect();
        let renamed = changes
            .iter()
            .filter_map(|change| Some((change.from.as_deref()?, &change.path)));
        let vacated = renamed.flat_map(|(from, to)| {
            folders_above(from).filter(move |folder| !to.starts_with(&format!("{folder}/")))
        });
        let edits = changes
            .iter()
            .filter(|change| matches!(change.kind, ChangeKind::Added | ChangeKind::Modified))
            .map(|change| {
                (
                    change.path.clone(),
                    [change.old.clone(), change.new.clone()],
                )
            });
        Self {
            edits: edits.collect(),
            folders: paths.iter().flat_map(|path| folders_above(path)).collect(),
            vacated: vacated.collect(),
            paths,
        }
    }

    pub fn can_collide(&self, other: &Self) -> bool {
        !self.paths.is_disjoint(&other.paths) || self.folders_collide(other)
    }

    fn folders_collide(&self, other: &Self) -> bool {
        let one_way = |a: &Self, b: &Self| {
            !a.paths.is_disjoint(&b.folders) || !a.vacated.is_disjoint(&b.folders)
        };
        one_way(self, other) || one_way(other, self)
    }

    /// The files that alone decide whether the two sides conflict. `None` if a rename, a deletion
    /// or a folder is involved, since git then looks at the whole trees.
    pub fn shared_edits<'a>(&'a self, other: &'a Self) -> Option<Vec<SharedEdit<'a>>> {
        let is_an_edit =
            |path: &String| self.edits.contains_key(path) && other.edits.contains_key(path);
        let shared = self.paths.intersection(&other.paths);
        if self.folders_collide(other) || !shared.clone().all(is_an_edit) {
            return None;
        }
        // These can give a file a merge driver.
        let attributes = self
            .paths
            .union(&other.paths)
            .filter(|path| path.ends_with(".gitattributes"));
        let versions =
            |path: &'a String| (path.as_str(), [self.edits.get(path), other.edits.get(path)]);
        Some(shared.chain(attributes).map(versions).collect())
    }
}

impl ConflictForecast {
    /// A few words for a lane's row.
    pub fn remark(&self, base: &str) -> Option<String> {
        if self.base_is_gone {
            return Some(format!("its base {base} is gone"));
        }
        let lanes = self.lanes.iter().filter(|clash| !clash.rival);
        let clashes: Vec<_> = (!self.base.is_empty())
            .then_some((base, &self.base))
            .into_iter()
            .chain(lanes.map(|clash| (clash.name.as_str(), &clash.paths)))
            .collect();
        let names: Vec<_> = clashes.iter().map(|(name, _)| name).collect();
        let paths: BTreeSet<_> = clashes.iter().flat_map(|(_, paths)| *paths).collect();
        (!names.is_empty()).then(|| {
            format!(
                "conflicts with {} in {}",
                text::list(&names),
                text::list(&Vec::from_iter(paths))
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    fn footprint(change: &str) -> Footprint {
        let (from, path) = change
            .split_once('>')
            .map_or((None, change), |(from, to)| (Some(from.into()), to));
        let kind = ChangeKind::Modified;
        let old = Side::Absent;
        let new = Side::Absent;
        Footprint::of(&[FileChange {
            path: path.into(),
            kind,
            from,
            lines: None,
            old,
            new,
        }])
    }

    #[test]
    fn only_changes_that_git_could_set_against_each_other_can_collide() {
        for (a, b, expected) in [
            ("src/a", "src/a", true),
            ("src/a", "src/b", false),
            ("src/a", "src/a/b", true),
            ("old/a>new/a", "old/a", true),
            ("old/a>new/a", "old/deep/b", true),
            ("src/a>src/c", "src/b", false),
        ] {
            let a = footprint(a);
            let b = footprint(b);
            assert_eq!(
                (a.can_collide(&b), b.can_collide(&a)),
                (expected, expected),
                "{a:?} {b:?}"
            );
        }
    }
}
