//! Keeps a sandbox's private repositories in step with the worktree's.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::submodules::Submodules;
use super::{is_sealed, own_spec, with_private};
use crate::git::{Checkout, Inner, Position, Private, Repo, Scratch};
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::{CommitId, LaneId, TreeId};
use crate::model::base::sandbox::Sandbox;
use crate::model::base::text;
use crate::model::lane::Lane;
use crate::ops::project::checkout_of;
use crate::ops::{Project, Reporter};
use crate::process;
use crate::process::lock::Lock;

/// The two repositories of the worktree, or of one of its submodules.
struct Pair<'a> {
    project: &'a Project,
    owner: LaneId,
    repo: &'a Repo,
    checkout: &'a Checkout,
    private: &'a Private<'a>,
}

pub(super) fn record_agreed_position(dir: &Path, position: &Position) -> Result<()> {
    process::write_file(
        &dir.join("agreed"),
        serde_json::to_vec(position).unwrap_or_default(),
    )
}

/// Copies new commits from the sandbox's repository to the worktree's, or the other way. A failure
/// is only a warning, since the work itself is in the files.
pub fn reconcile(project: &Project, lane: &Lane) {
    unresolved_inside(project, lane);
}

/// What git is in the middle of in the lane, inside its sandbox or out.
pub fn unresolved(project: &Project, lane: &Lane) -> Result<Option<String>> {
    let checkout = checkout_of(lane)?;
    match unresolved_inside(project, lane) {
        Some(operation) => Ok(Some(operation)),
        None => checkout.unresolved(),
    }
}

/// The lane's index, with what is staged inside its sandbox. The two are in step, and have no
/// conflict.
pub fn staged(project: &Project, lane: &Lane, head: &CommitId) -> Result<TreeId> {
    let repo = &project.repo;
    let scratch = || Scratch::new(&project.layout.scratch());
    let checkout = &checkout_of(lane)?;
    let outer = checkout.index_tree(&scratch()?)?;
    let Some(kind) = lane.opening.sandbox else {
        return Ok(outer);
    };
    let inner = with_private(
        project,
        &own_spec(project, lane, kind)?,
        checkout,
        |private| {
            Pair {
                project,
                owner: lane.parent_lane().unwrap_or(lane.id),
                repo,
                checkout,
                private,
            }
            .take_staged(head)
        },
    )?;
    repo.with_changes(&outer, [&repo.tree_of(head)?, &inner], &scratch()?)
}

fn unresolved_inside(project: &Project, lane: &Lane) -> Option<String> {
    let kind = lane.opening.sandbox.filter(|_| checkout_of(lane).is_ok())?;
    bring_all_into_step(project, lane, kind).unwrap_or_else(|error| {
        let warning = format!("cannot import the sandbox's commits: {error}");
        Reporter::none().warn(project, lane.parent_lane().unwrap_or(lane.id), &warning);
        None
    })
}

fn bring_all_into_step(project: &Project, lane: &Lane, kind: Sandbox) -> Result<Option<String>> {
    let repo = &project.repo;
    let owner = lane.parent_lane().unwrap_or(lane.id);
    let checkout = &checkout_of(lane)?;
    let spec = own_spec(project, lane, kind)?;
    let dir = project.layout.sandbox_dir(owner);
    let _turn = Lock::take(&project.layout.sandbox_lock(owner))?;
    let mut unresolved = None;
    if !spec.pins.is_empty() {
        for module in Submodules::of(project, checkout, &dir)?.filled.iter().rev() {
            let checkout = &module.checkout;
            let repo = &Repo::at(&checkout.git_dir);
            let operation = with_private(project, &spec, checkout, |private| {
                Pair {
                    project,
                    owner,
                    repo,
                    checkout,
                    private,
                }
                .bring_into_step(&module.dir)
            })?;
            unresolved = operation
                .map(|operation| format!("{operation} in a submodule"))
                .or(unresolved);
        }
    }
    with_private(project, &spec, checkout, |private| {
        if !is_sealed(lane) {
            let landmarks = repo.landmarks(&lane.opening.base, repo.base_tip(lane)?)?;
            if fs::read(dir.join("landmarks"))
                .ok()
                .is_none_or(|known| known != landmarks.as_bytes())
                && private.set_refs(&landmarks).is_ok()
            {
                process::write_file(&dir.join("landmarks"), landmarks)?;
            }
        }
        Ok(Pair {
            project,
            owner,
            repo,
            checkout,
            private,
        }
        .bring_into_step(&dir)?
        .or(unresolved))
    })
}

impl Pair<'_> {
    /// Returns what git is in the middle of inside. `dir` holds where the two last agreed.
    fn bring_into_step(&self, dir: &Path) -> Result<Option<String>> {
        let Self {
            project,
            owner,
            repo,
            checkout,
            private,
        } = *self;
        let agreed: Position =
            serde_json::from_slice(&fs::read(dir.join("agreed")).unwrap_or_default())
                .context("cannot read the sandbox's last known commit")?;
        let Inner {
            head,
            is_merging,
            unresolved,
            left_out,
        } = private.inner()?;
        let outer = repo.position(checkout)?;
        if head != agreed.head {
            repo.import(private, checkout, &head, &agreed.head)?;
            repo.take_lfs_objects(&dir.join("repository"))?;
            repo.keep(&format!("lanes/{owner}/sandbox/{head}"), &head.0)?;
        }
        if outer != agreed {
            let is_at_rest =
                unresolved.is_none() && agreed.merging.is_none() && outer.merging.is_none();
            let staged = if is_at_rest {
                self.still_staged(&head)?
            } else {
                None
            };
            private.follow(checkout, &outer)?;
            if let Some(tree) = staged {
                private.stage(&tree)?;
            }
            if head != agreed.head && head != outer.head {
                let warning = format!(
                    "its branch moved outside the sandbox too, so the work of {} is uncommitted \
                     again",
                    head.short()
                );
                Reporter::none().warn(project, owner, &warning);
            }
            return record_agreed_position(dir, &repo.position(checkout)?).map(|()| None);
        }
        if unresolved.is_none() && (head != agreed.head || (outer.merging.is_some() && !is_merging))
        {
            checkout.set_index(&repo.tree_of(&head)?)?;
            checkout.move_head(&outer.head, &head)?;
            if outer.merging.is_some() && !is_merging {
                checkout.forget_merge()?;
            }
            record_agreed_position(dir, &repo.position(checkout)?)?;
        }
        match unresolved {
            None if !left_out.is_empty() => self.narrowing(&left_out),
            unresolved => Ok(unresolved),
        }
    }

    /// A file that only the sandbox's sparse checkout leaves out would land as deleted.
    fn narrowing(&self, left_out_inside: &[String]) -> Result<Option<String>> {
        let outside = self.checkout.left_out()?;
        let outside: HashSet<_> = outside.lines().collect();
        Ok(left_out_inside
            .iter()
            .find(|path| !outside.contains(path.as_str()))
            .map(|path| {
                let path = text::line(&text::cut(path, 200));
                format!(
                    "a sparse checkout without {path} (`git sparse-checkout add` brings it back)"
                )
            }))
    }

    fn take_staged(&self, head: &CommitId) -> Result<TreeId> {
        let take = || {
            let commit = self.private.staged()?;
            self.repo
                .import(self.private, self.checkout, &commit, head)?;
            self.repo.tree_of(&commit)
        };
        take().map_err(|error| error.during("cannot import the sandbox's staged changes"))
    }

    /// The sandbox's index for after a move outside: what it had staged stays so, in the paths that
    /// the move left alone.
    fn still_staged(&self, head: &CommitId) -> Result<Option<TreeId>> {
        let scratch = || Scratch::new(&self.project.layout.scratch());
        let committed = self.repo.tree_of(head)?;
        let staged = self.take_staged(head)?;
        if staged == committed {
            return Ok(None);
        }
        self.repo.keep(
            &format!("lanes/{}/sandbox/{staged}-index", self.owner),
            &staged.0,
        )?;
        let outer = self.checkout.index_tree(&scratch()?)?;
        self.repo
            .with_changes(&staged, [&committed, &outer], &scratch()?)
            .map(Some)
    }
}
