//! What a new lane starts from, and where it is to land.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Integrate;
use crate::git::Checkout;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId};
use crate::model::base::tiling::Tiling;
use crate::model::lane::{Isolation, Opening, Provenance};
use crate::ops::project::configure::Config;
use crate::ops::project::{base, checkout_of};
use crate::ops::review::provenance;
use crate::ops::status::Content;
use crate::ops::{Project, Reporter};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Upon {
    #[default]
    Base,
    /// A branch that exists, here or on a remote.
    Branch(String),
    /// A linked worktree that exists.
    Worktree(PathBuf),
    /// All that another lane holds now.
    Lane(LaneId),
    /// A commit, with the base of another lane.
    Commit(CommitId, LaneId),
    /// That lane's own worktree, as a further pane of it.
    Pane(LaneId, Tiling),
    /// The operator's checkout.
    Checkout,
    /// On a host: a start that was worked out at home.
    FromHome {
        base: String,
        start: CommitId,
        remote: Option<String>,
    },
}

#[derive(Default)]
pub struct StartPoint {
    pub base: String,
    pub start: CommitId,
    pub remote: Option<String>,
    pub parent: Option<LaneId>,
    /// The branch that the lane takes over, and its tip.
    pub branch: Option<(String, CommitId)>,
    pub adopted: Option<Checkout>,
    pub isolation: Isolation,
}

impl StartPoint {
    pub fn find(
        project: &Project,
        asked: Option<&str>,
        upon: &Upon,
        reporter: &mut Reporter,
    ) -> Result<Self> {
        let repo = &project.repo;
        if let Upon::Pane(parent_lane, tiling) = upon {
            let parent_lane = project.lane(
                project
                    .lane(*parent_lane)?
                    .parent_lane()
                    .unwrap_or(*parent_lane),
            )?;
            let adopted = Some(checkout_of(&parent_lane)?);
            let Opening {
                base,
                remote,
                start,
                branch,
                ..
            } = parent_lane.opening;
            return Ok(Self {
                base,
                remote,
                branch: Some((branch, start.clone())),
                start,
                adopted,
                isolation: Isolation::Shared(parent_lane.id, *tiling),
                parent: None,
            });
        }
        if let Upon::Checkout = upon {
            let bare = || {
                Error::refused("a bare repository has no checkout to work in")
                    .hint("give the lane a worktree")
            };
            let (base, start) = base(project, None)?;
            let adopted = Some(project.checkout().ok_or_else(bare)?);
            return Ok(Self {
                branch: Some((base.clone(), start.clone())),
                base,
                start,
                adopted,
                isolation: Isolation::None,
                ..Self::default()
            });
        }
        if let Upon::FromHome {
            base,
            start,
            remote,
        } = upon.clone()
        {
            return Ok(Self {
                base,
                start,
                remote,
                ..Self::default()
            });
        }
        if let Upon::Commit(start, like) = upon {
            let Opening { base, remote, .. } = project.lane(*like)?.opening;
            return Ok(Self {
                base,
                remote,
                start: start.clone(),
                ..Self::default()
            });
        }
        if let Upon::Lane(parent) = upon {
            let parent = project.lane(*parent)?;
            parent.require_own_worktree()?;
            let is_empty = Content::scratch_snapshot(project, &parent)?
                .changes
                .is_empty();
            let Opening { base, remote, .. } = parent.opening.clone();
            if is_empty && !parent.landings.is_empty() {
                return Self::find(project, Some(&base), &Upon::Base, reporter);
            }
            return Ok(Self {
                base,
                remote,
                start: provenance::content_commit(project, &parent)?,
                parent: Some(parent.id),
                ..Self::default()
            });
        }
        let (base, start) = base(project, asked)?;
        let mut start_point = Self {
            base,
            start,
            ..Self::default()
        };
        start_point.follow_remote(project, asked, reporter)?;
        let (branch, tip) = match upon {
            Upon::Base
            | Upon::Lane(_)
            | Upon::Commit(..)
            | Upon::Pane(..)
            | Upon::Checkout
            | Upon::FromHome { .. } => {
                return Ok(start_point);
            }
            Upon::Branch(name) => existing_branch(project, name)?,
            Upon::Worktree(path) => {
                let checkout = start_point
                    .adopted
                    .insert(existing_worktree(project, path)?);
                let detached = || {
                    Error::refused(format!("{} is on no branch", path.display()))
                        .hint("make one there with `git switch -c`")
                };
                (
                    repo.head_branch(Some(checkout))?.ok_or_else(detached)?,
                    repo.head(checkout)?,
                )
            }
        };
        if branch == start_point.base {
            return Err(Error::refused(format!(
                "{branch} is the branch that the lane would land on"
            ))
            .hint("name another with --base"));
        }
        let unrelated = || {
            Error::refused(format!(
                "{branch} shares no history with {}",
                start_point.base
            ))
            .hint("name another with --base")
        };
        start_point.start = repo
            .merge_base(&tip, &start_point.start)?
            .ok_or_else(unrelated)?;
        Ok(Self {
            branch: Some((branch, tip)),
            ..start_point
        })
    }

    /// Where work lands by pull request, the base is the remote's branch.
    fn follow_remote(
        &mut self,
        project: &Project,
        asked: Option<&str>,
        reporter: &mut Reporter,
    ) -> Result<()> {
        let config = Config::load(project, Some(&self.base))?;
        let repo = &project.repo;
        let settings = config.trusted()?;
        if settings.integrate != Some(Integrate::Pull) {
            return Ok(());
        }
        let remote = repo.remote_for(&self.base, settings.remote.as_deref())?;
        let tip = base::fetch_base(project, &remote, &self.base, reporter).or_else(|error| {
            let last = repo
                .remote_branch(&remote, &self.base)?
                .ok_or_else(|| error.clone())?;
            reporter.step(&format!("warning: starting from the last fetch: {error}"));
            Ok::<_, Error>(last)
        })?;
        if asked.is_none_or(|asked| asked.ends_with(&self.base)) {
            self.start = tip;
        }
        self.remote = Some(remote);
        Ok(())
    }

    pub fn provenance(&self) -> Provenance {
        match (&self.adopted, &self.branch) {
            (Some(_), _) => Provenance::Adopted,
            (None, Some(_)) => Provenance::Branch,
            (None, None) => Provenance::Made,
        }
    }
}

fn existing_branch(project: &Project, name: &str) -> Result<(String, CommitId)> {
    let repo = &project.repo;
    let found = match repo.resolve(None, name)? {
        None => repo.resolve(None, &format!("origin/{name}"))?,
        found => found,
    };
    let local = found.and_then(|(tip, full)| {
        let remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        Some((
            full.strip_prefix("refs/heads/").or_else(remote)?.to_owned(),
            tip,
        ))
    });
    let unknown = || {
        Error::refused(format!("there is no branch `{name}`"))
            .hint("`git branch --all` lists the branches")
    };
    let (branch, tip) = local
        .filter(|(branch, _)| repo.is_branch_name(branch))
        .ok_or_else(unknown)?;
    if let Some(holder) = repo
        .worktrees()?
        .into_iter()
        .find(|worktree| worktree.branch.as_ref() == Some(&branch))
    {
        return Err(Error::refused(format!(
            "{branch} is checked out in {}",
            holder.path.display()
        ))
        .hint(
            "switch that to another branch, or if it is a linked worktree take it over with \
                 --adopt",
        ));
    }
    let tip = repo.branch(&branch)?.unwrap_or(tip);
    Ok((branch, tip))
}

fn existing_worktree(project: &Project, path: &Path) -> Result<Checkout> {
    let refuse =
        |cause: &str, hint: &str| Error::refused(format!("{} {cause}", path.display())).hint(hint);
    let worktrees = project.repo.common_dir.join("worktrees");
    let linked = |found: &Checkout| {
        found.git_dir.parent() == Some(&worktrees) && !project.is_for_checks(&found.work_tree)
    };
    let checkout = path
        .canonicalize()
        .ok()
        .and_then(|top| Checkout::at(&top))
        .filter(linked);
    let checkout = checkout.ok_or_else(|| {
        refuse(
            "is not a linked worktree of this repository",
            "`git worktree list` shows them, after the primary one",
        )
    })?;
    if project.location.checkout.as_ref() == Some(&checkout.work_tree) {
        return Err(refuse(
            "is the checkout that you are in",
            "run the command from your own checkout",
        ));
    }
    match project.journal.lanes_at(&checkout.work_tree)?.first() {
        Some((_, name)) => Err(refuse(
            &format!("belongs to the lane {name}"),
            "if that is closed, restore it",
        )),
        None => Ok(checkout),
    }
}

/// The branch that a lane would land on.
pub fn base_branch(project: &Project, asked: Option<&str>) -> Result<String> {
    Ok(base(project, asked)?.0)
}

/// The branch to land on, and the commit to start from.
fn base(project: &Project, asked: Option<&str>) -> Result<(String, CommitId)> {
    let repo = &project.repo;
    let checkout = project.checkout();
    let current = || {
        let detached = || {
            Error::refused("HEAD is on no branch, so there is none to land on")
                .hint("name a branch with --base")
        };
        let branch = repo.head_branch(checkout.as_ref())?.ok_or_else(detached)?;
        let unborn = || {
            Error::refused(format!("the branch {branch} has no commits"))
                .hint("make a first commit, or name another branch with --base")
        };
        Ok((branch.clone(), repo.branch(&branch)?.ok_or_else(unborn)?))
    };
    let Some(asked) = asked else { return current() };
    if let Ok(Some(tip)) = repo.branch(asked)
        && repo.is_branch_name(asked)
    {
        return Ok((asked.to_owned(), tip));
    }
    let unknown = || {
        Error::refused(format!("`{asked}` names no branch or commit"))
            .hint("`git branch --all` lists the branches")
    };
    let (start, full_name) = repo
        .resolve(checkout.as_ref(), asked)?
        .ok_or_else(unknown)?;
    let remote = full_name
        .strip_prefix("refs/remotes/")
        .and_then(|name| Some(name.split_once('/')?.1));
    match full_name.strip_prefix("refs/heads/").or(remote) {
        Some(branch) if repo.branch(branch)?.is_some() => Ok((branch.to_owned(), start)),
        Some(branch) => Err(Error::refused(format!(
            "there is no local branch {branch} to land on"
        ))
        .hint(format!("make it with `git branch {branch} {asked}`"))),
        None => Ok((current()?.0, start)),
    }
}
