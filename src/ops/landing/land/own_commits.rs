//! Builds a branch with only the lane's own changes, for a lane that stands on commits that the
//! remote lacks.

use crate::git::{Merged, Wording};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::model::base::text;
use crate::model::landing::Order;
use crate::ops::checks::integration::Integration;
use crate::ops::project::configure::Config;
use crate::ops::{Project, Reporter};

pub struct OwnCommits<'a> {
    pub project: &'a Project,
    pub integration: &'a Integration<'a>,
    pub order: &'a Order,
    /// Where the lane's own changes begin.
    pub fork: &'a CommitId,
    /// The base's tip on the remote.
    pub tip: &'a CommitId,
}

/// What the lane's branch on the remote has now.
#[derive(Clone, Copy)]
pub enum Published<'a> {
    Nothing,
    /// Sluice pushed this commit, and may replace it.
    BySluice(&'a CommitId),
    /// Someone else pushed this commit, and the lane has taken it in.
    ByOthers(&'a CommitId),
}

impl OwnCommits<'_> {
    /// Returns the commit to push.
    pub fn build(&self, published: Published, reporter: &mut Reporter) -> Result<CommitId> {
        let repo = &self.project.repo;
        let integration = self.integration;
        let shared_with = |commit| {
            repo.merge_base(commit, self.tip)
                .map(|shared| shared.unwrap_or(self.tip.clone()))
        };
        let starts = match published {
            Published::ByOthers(there) => vec![shared_with(there)?],
            // A conflict with the remote's newer commits need not stop a pull request.
            _ => vec![self.tip.clone(), shared_with(&self.order.taken)?],
        };
        let (start, tree) = self.apply_to_first(starts)?;
        if let Published::BySluice(there) | Published::ByOthers(there) = published
            && repo.tree_of(there)? == tree
        {
            return Ok(there.clone());
        }

        let mut replayed = Vec::new();
        if let Published::ByOthers(there) = published {
            integration.checkout.force_to(there)?;
        } else {
            integration.checkout.force_to(&start)?;
            let head = repo
                .parents(&self.order.taken)?
                .into_iter()
                .next()
                .unwrap_or_default();
            // If one commit conflicts by itself, all of the work goes as a single commit.
            replayed = repo
                .replay(
                    &integration.checkout,
                    &head,
                    &[self.fork, self.tip],
                    &repo.tree_of(&start)?,
                )?
                .unwrap_or_default();
        }
        integration.prepare(
            &tree,
            Config::load(self.project, Some(&self.order.base))?.trusted()?,
            reporter,
        )?;
        for step in &replayed {
            integration.commit(&step.tree, Wording::Of(&step.commit), None, reporter)?;
        }
        if repo.tree_of(&repo.head(&integration.checkout)?)? != tree {
            integration.commit(&tree, Wording::Given(&self.order.message), None, reporter)?;
        }
        repo.head(&integration.checkout)
    }

    /// The first of these commits that takes the lane's changes without a conflict, and the result.
    fn apply_to_first(&self, starts: Vec<CommitId>) -> Result<(CommitId, TreeId)> {
        let repo = &self.project.repo;
        let mut conflicts = Vec::new();
        for start in starts {
            let checkout = Some(&self.integration.checkout);
            match repo.merge(
                checkout,
                self.fork,
                &repo.tree_of(&start)?,
                &self.order.tree,
            )? {
                Merged::Clean(tree) => return Ok((start, tree)),
                Merged::Conflicted(paths) => conflicts = paths,
            }
        }
        let cause = format!(
            "its changes to {} build on commits that the remote's {} does not have",
            text::list(&conflicts),
            self.order.base
        );
        let hint = format!(
            "push those commits first, or run `sluice sync {}` to move the lane off them",
            self.integration.lane.name()
        );
        Err(Error::refused(cause).hint(hint))
    }
}
