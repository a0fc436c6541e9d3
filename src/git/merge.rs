//! Merges that touch no worktree.

use super::run::{self, Git};
use super::{Checkout, Repo, Scratch, fields, lossy};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, TreeId};

pub enum Merged {
    Clean(TreeId),
    Conflicted(Vec<String>),
}

/// A merge's result, with markers in the files that conflict.
pub struct Marked {
    pub tree: TreeId,
    pub paths: Vec<String>,
    /// The index entries of those files, as `update-index --index-info` takes them.
    pub(super) stages: Vec<Vec<u8>>,
}

/// A commit, and the tree that it has once it is replayed.
pub struct Replayed {
    pub commit: CommitId,
    pub tree: TreeId,
}

impl Repo {
    /// Applies what changed from `fork` to `theirs` onto `ours`. The checkout supplies the merge
    /// drivers.
    pub fn merge(
        &self,
        checkout: Option<&Checkout>,
        fork: &CommitId,
        ours: &TreeId,
        theirs: &TreeId,
    ) -> Result<Merged> {
        let Marked { tree, paths, .. } = self.merge_among(checkout, &[], fork, [ours, theirs])?;
        Ok(if paths.is_empty() {
            Merged::Clean(tree)
        } else {
            Merged::Conflicted(paths)
        })
    }

    /// Like `merge`, for trees whose objects are in `scratches`. New objects go to the first of
    /// those.
    pub fn merge_among(
        &self,
        checkout: Option<&Checkout>,
        scratches: &[&Scratch],
        fork: &CommitId,
        trees: [&TreeId; 2],
    ) -> Result<Marked> {
        let git = || {
            self.with_objects(
                checkout.map_or_else(|| self.git(), Checkout::git),
                scratches,
            )
        };
        merge_tree(
            git(),
            [&side(git(), fork, trees[0])?, &side(git(), fork, trees[1])?],
        )
    }

    /// Merges two commits by their own histories.
    pub fn join(&self, checkout: Option<&Checkout>, a: &CommitId, b: &CommitId) -> Result<Marked> {
        merge_tree(
            checkout.map_or_else(|| self.git(), Checkout::git),
            [&a.0, &b.0],
        )
    }

    /// A merge for someone to finish. Its markers are labelled `<name>/lane` and `<name>/base`.
    pub fn merge_labelled(
        &self,
        checkout: &Checkout,
        name: &str,
        fork: &CommitId,
        [lane, base]: [&TreeId; 2],
    ) -> Result<Marked> {
        let labelled = |label: &str, tree| {
            self.keep(&format!("{name}/{label}"), &side(self.git(), fork, tree)?)?;
            Ok::<_, Error>(format!("refs/sluice/{name}/{label}"))
        };
        merge_tree(
            checkout.git(),
            [&labelled("lane", lane)?, &labelled("base", base)?],
        )
    }

    /// Picks the commits that `head` has and none of `known` has onto a tree, oldest first and less
    /// the merges. Those that add nothing are dropped. The error is the commit that conflicts.
    pub fn replay(
        &self,
        checkout: &Checkout,
        head: &CommitId,
        known: &[&CommitId],
        onto: &TreeId,
    ) -> Result<Result<Vec<Replayed>, CommitId>> {
        let list = self.git().args([
            "rev-list",
            "--reverse",
            "--topo-order",
            "--no-merges",
            "--parents",
            &head.0,
            "--not",
        ]);
        let mut replayed: Vec<Replayed> = Vec::new();
        for line in list
            .args(known.iter().map(|id| &id.0))
            .arg("--")
            .line()?
            .lines()
        {
            let Some((commit, parent)) = line.split_once(' ') else {
                return Ok(Err(CommitId(line.into())));
            };
            let commit = CommitId(commit.into());
            let before = replayed.last().map_or(onto, |last| &last.tree);
            match self.merge(
                Some(checkout),
                &CommitId(parent.into()),
                before,
                &self.tree_of(&commit)?,
            )? {
                Merged::Clean(tree) if tree == *before => {}
                Merged::Clean(tree) => replayed.push(Replayed { commit, tree }),
                Merged::Conflicted(_) => return Ok(Err(commit)),
            }
        }
        Ok(Ok(replayed))
    }
}

/// git 2.39 cannot be told the merge base, so both sides are made children of it.
fn side(git: Git, fork: &CommitId, tree: &TreeId) -> Result<String> {
    git.by_sluice()
        .args([
            "commit-tree",
            "--no-gpg-sign",
            &tree.0,
            "-p",
            &fork.0,
            "-m",
            "One side of a merge",
        ])
        .line()
}

fn merge_tree(git: Git, sides: [&str; 2]) -> Result<Marked> {
    let output = git
        .args(["merge-tree", "--write-tree", "--no-messages", "-z"])
        .args(sides)
        .output()?;
    let mut fields = fields(&output.stdout);
    let (Some(code @ (0 | 1)), Some(tree)) = (output.status.code(), fields.next()) else {
        return Err(run::failure(&output));
    };
    let stages: Vec<_> = fields.map(Vec::from).collect();
    let mut paths: Vec<_> = stages
        .iter()
        .filter_map(|entry| Some(lossy(entry).split_once('\t')?.1.to_owned()))
        .collect();
    paths.dedup();
    // A folder that was renamed in two directions is a conflict of no file.
    if code == 1 && paths.is_empty() {
        paths.push("a renamed folder".into());
    }
    Ok(Marked {
        tree: TreeId(lossy(tree)),
        paths,
        stages,
    })
}
