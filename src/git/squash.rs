//! Finds out whether the base took a lane's changes outside Sluice, whatever it has done to those
//! lines since.

use std::collections::{BTreeMap, BTreeSet};

use super::{Checkout, Repo, Scratch, fields, lossy, path_of};
use crate::model::base::error::Result;
use crate::model::base::ids::{CommitId, TreeId};

/// Each try is a merge, and this runs whenever a conflicting lane changes.
const TRIES: usize = 6;
const COMMITS_OF_THE_LANE: &str = "--max-count=10";
/// With more paths than this, git is not asked to leave out the commits that touch none of them.
const MAX_PATHSPECS: usize = 200;

/// The added and deleted lines of each path. git counts none for a binary file.
type Counts<'a> = BTreeMap<&'a [u8], LineCounts<'a>>;

#[derive(Clone, Copy, PartialEq)]
struct LineCounts<'a> {
    added: &'a [u8],
    deleted: &'a [u8],
}

struct BaseCommit<'a> {
    id: CommitId,
    counts: Counts<'a>,
}

/// What changed from `fork` to `tree`.
pub struct Work<'a> {
    pub fork: &'a CommitId,
    pub tree: &'a TreeId,
    /// It supplies the merge drivers.
    pub checkout: Option<&'a Checkout>,
    /// As for `Repo::merge_among`.
    pub scratches: &'a [&'a Scratch],
}

#[derive(PartialEq)]
enum Share {
    All,
    /// The work would merge cleanly, and change every one of its files.
    Nothing,
    Unclear,
}

impl Repo {
    /// Whether some commit of `tip` has all of the work, and no later one has reverted it.
    pub fn was_squashed(&self, work: &Work, tip: &CommitId) -> Result<bool> {
        if work.fork == tip {
            return Ok(false);
        }
        let diff = [
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--numstat",
            &work.fork.0,
            &work.tree.0,
        ];
        let diff = self
            .with_objects(self.git(), work.scratches)
            .args(diff)
            .bytes()?;
        let own: Counts = fields(&diff).filter_map(numstat).collect();
        if own.is_empty() {
            return Ok(false);
        }
        let list = [
            "--literal-pathspecs",
            "rev-list",
            "--reverse",
            "--topo-order",
            "--max-count=1000",
        ];
        let mut paths = Vec::new();
        if own.len() <= MAX_PATHSPECS {
            paths.extend(own.keys().map(|path| path_of(path)));
        }
        let list = self
            .git()
            .args(list)
            .arg(format!("{}..{tip}", work.fork))
            .arg("--");
        let ids = list.args(paths.clone()).bytes()?;
        if ids.is_empty() {
            return Ok(false);
        }
        let log = [
            "--literal-pathspecs",
            "diff-tree",
            "--stdin",
            "-r",
            "-z",
            "--no-renames",
            "--numstat",
            "--",
        ];
        let log = self.git().args(log).args(paths).input(ids).bytes()?;
        let commits = parse_log(&log, &own);

        // No commit can have the work before the base has touched each of its files.
        let mut untouched: BTreeSet<_> = own.keys().collect();
        let first = commits.iter().position(|commit| {
            untouched.retain(|path| !commit.counts.contains_key(**path));
            untouched.is_empty()
        });
        let Some(first) = first else { return Ok(false) };
        match self.share(work, own.len(), tip)? {
            Share::All => return Ok(true),
            Share::Nothing => return Ok(false),
            Share::Unclear => {}
        }
        let mut likeliest: Vec<_> = (first..commits.len()).collect();
        likeliest.sort_by_key(|at| commits[*at].counts != own);
        for at in likeliest.into_iter().take(TRIES) {
            if self.share(work, own.len(), &commits[at].id)? == Share::All {
                return Ok(!self.is_reverted(work, &own, &commits[at + 1..])?);
            }
        }
        Ok(false)
    }

    /// The latest of `head` and the few commits before it that `tip` has squashed, with all before
    /// that one.
    pub fn last_squashed(
        &self,
        checkout: &Checkout,
        fork: &CommitId,
        head: &CommitId,
        tip: &CommitId,
    ) -> Result<Option<CommitId>> {
        let list = [
            "rev-list",
            "--first-parent",
            COMMITS_OF_THE_LANE,
            &head.0,
            "--not",
            &fork.0,
            &tip.0,
            "--",
        ];
        for commit in self
            .git()
            .args(list)
            .line()?
            .lines()
            .map(|id| CommitId(id.into()))
        {
            let work = Work {
                fork,
                tree: &self.tree_of(&commit)?,
                checkout: Some(checkout),
                scratches: &[],
            };
            if self.contains(&commit, fork) && self.was_squashed(&work, tip)? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    fn is_reverted(&self, work: &Work, own: &Counts, later: &[BaseCommit]) -> Result<bool> {
        let undoes = |commit: &BaseCommit| {
            own.iter().all(|(path, lines)| {
                let back = commit.counts.get(path);
                back.is_some_and(|back| back.added == lines.deleted && back.deleted == lines.added)
            })
        };
        // A revert touches each of the files, and may take other work back with it.
        let mut likeliest: Vec<_> = later
            .iter()
            .filter(|commit| commit.counts.len() == own.len())
            .collect();
        likeliest.sort_by_key(|commit| !undoes(commit));
        for commit in likeliest.into_iter().take(TRIES) {
            if self.share(work, own.len(), &commit.id)? == Share::Nothing {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How much of the work, which changes that many files, the commit has.
    fn share(&self, work: &Work, files: usize, commit: &CommitId) -> Result<Share> {
        let tree = self.tree_of(commit)?;
        let merged =
            self.merge_among(work.checkout, work.scratches, work.fork, [&tree, work.tree])?;
        if !merged.paths.is_empty() {
            return Ok(Share::Unclear);
        }
        if merged.tree == tree {
            return Ok(Share::All);
        }
        let diff = [
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--name-only",
            &tree.0,
            &merged.tree.0,
        ];
        let changed = self
            .with_objects(self.git(), work.scratches)
            .args(diff)
            .bytes()?;
        Ok(if fields(&changed).count() >= files {
            Share::Nothing
        } else {
            Share::Unclear
        })
    }
}

/// Reads `<added>\t<deleted>\t<path>`.
fn numstat(field: &[u8]) -> Option<(&[u8], LineCounts<'_>)> {
    let mut parts = field.splitn(3, |byte| *byte == b'\t');
    let lines = LineCounts {
        added: parts.next()?,
        deleted: parts.next()?,
    };
    Some((parts.next()?, lines))
}

/// Each commit's id is followed by its files. Only those in `own` are kept, and only the commits
/// that have one.
fn parse_log<'a>(log: &'a [u8], own: &Counts) -> Vec<BaseCommit<'a>> {
    let mut commits: Vec<BaseCommit> = Vec::new();
    for field in fields(log) {
        match (numstat(field), commits.last_mut()) {
            (None, _) => commits.push(BaseCommit {
                id: CommitId(lossy(field)),
                counts: Counts::new(),
            }),
            (Some((path, lines)), Some(commit)) if own.contains_key(path) => {
                commit.counts.insert(path, lines);
            }
            _ => {}
        }
    }
    commits.retain(|commit| !commit.counts.is_empty());
    commits
}
