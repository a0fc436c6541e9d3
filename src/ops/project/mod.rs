//! A repository with its journal, as every operation needs it.

pub mod autopilot;
pub mod base;
pub mod catalog;
pub mod configure;
pub mod expiry;
pub mod hosted;
pub mod job;
pub mod openings;
pub mod page;
pub mod projects;
pub mod recovery;
pub mod renames;
pub mod secrets;
pub mod service;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::git::{Checkout, Repo};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::model::lane::{Event, Lane, Phase, Provenance};
use crate::process::local::LocalEnv;
use crate::process::{env, kept};
use crate::store::{Journal, Layout};

/// Enough to open the project again, on another thread or in another process.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProjectLocation {
    #[serde(rename = "host")]
    pub local: LocalEnv,
    pub common_dir: PathBuf,
    /// The operator's own checkout. Never a lane's, and absent for a bare repository.
    pub checkout: Option<PathBuf>,
}

pub struct Project {
    pub location: ProjectLocation,
    pub repo: Repo,
    pub layout: Layout,
    pub journal: Journal,
    /// The lane whose worktree the command was given in.
    here: Option<LaneId>,
    /// Whether `find` may return only the lane `here`.
    is_confined: bool,
    name_at_home: OnceCell<Option<String>>,
}

impl ProjectLocation {
    /// The project as it is seen from its main checkout.
    pub fn primary(local: &LocalEnv, common_dir: PathBuf) -> Self {
        Self {
            local: local.clone(),
            checkout: Repo::at(&common_dir)
                .primary()
                .map(|checkout| checkout.work_tree),
            common_dir,
        }
    }

    /// Opening a project that has been deleted would make its folders again.
    pub fn exists(&self) -> bool {
        Layout::new(&self.common_dir).journal().exists()
    }

    pub fn open(&self) -> Result<Project> {
        crate::process::logging::start(&self.local.env);
        let layout = Layout::new(&self.common_dir);
        let journal = Journal::open(&layout)?;
        let local = LocalEnv {
            exe: kept::program(&self.local),
            ..self.local.clone()
        };
        Ok(Project {
            location: ProjectLocation {
                local,
                ..self.clone()
            },
            repo: Repo::at(&self.common_dir),
            layout,
            journal,
            here: None,
            is_confined: false,
            name_at_home: OnceCell::new(),
        })
    }
}

impl Project {
    pub fn discover(local: LocalEnv, dir: &Path) -> Result<Self> {
        let (repo, checkout) = Repo::discover(dir)?;
        let mut project = ProjectLocation {
            local,
            common_dir: repo.common_dir,
            checkout: None,
        }
        .open()?;
        let top = checkout.map(|checkout| checkout.work_tree);
        let lanes_here = match &top {
            Some(top) => project.journal.lanes_at(top)?,
            None => Vec::new(),
        };
        let has_own_worktree = |id: &LaneId| {
            !project
                .journal
                .lane(*id)
                .is_ok_and(|listed| listed.lane.require_own_worktree().is_err())
        };
        project.here = lanes_here
            .into_iter()
            .map(|(id, _)| id)
            .find(has_own_worktree);
        let own = top.filter(|top| project.here.is_none() && !project.is_for_checks(top));
        project.location.checkout = own.or_else(|| Some(project.repo.primary()?.work_tree));
        recovery::recover_base_move(&project);
        Ok(project)
    }

    /// The project as that lane sees it.
    pub fn seen_from(self, lane: LaneId, is_confined: bool) -> Self {
        Self {
            here: Some(lane),
            is_confined,
            ..self
        }
    }

    /// Whether Sluice has been used in the repository that `dir` is in.
    pub fn exists(dir: &Path) -> bool {
        Repo::discover(dir).is_ok_and(|(repo, _)| Layout::new(&repo.common_dir).journal().exists())
    }

    pub fn local(&self) -> &LocalEnv {
        &self.location.local
    }

    pub fn checkout(&self) -> Option<Checkout> {
        Checkout::at(self.location.checkout.as_ref()?)
    }

    /// The folder that people think of as the project.
    pub fn top(&self) -> PathBuf {
        let common_dir = &self.repo.common_dir;
        let hidden = common_dir
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        match common_dir.parent() {
            Some(parent) if hidden => parent.into(),
            _ => self
                .repo
                .primary()
                .map_or_else(|| common_dir.clone(), |primary| primary.work_tree),
        }
    }

    pub fn name(&self) -> String {
        let name = self
            .top()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        name.strip_suffix(".git").unwrap_or(&name).to_owned()
    }

    /// Its session on Sluice's tmux server.
    pub fn session(&self) -> String {
        format!("project-{}", self.layout.key())
    }

    pub(super) fn integration_folder(&self) -> String {
        format!("integration-{}", self.layout.key())
    }

    /// Whether this is the integration worktree, or one of those in which workflows run their
    /// checks.
    pub(super) fn is_for_checks(&self, work_tree: &Path) -> bool {
        work_tree
            .file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|name| {
                name.trim_start_matches('.')
                    .starts_with(&self.integration_folder())
            })
    }

    /// The worktree of this repository that `dir` is in, unless that is `own`.
    pub fn other_worktree_of(&self, dir: &Path, own: &Path) -> Option<PathBuf> {
        let dir = dir.canonicalize().ok()?;
        let is_a_worktree = |checkout: &Checkout| {
            checkout.git_dir == self.repo.common_dir
                || checkout.git_dir.parent() == Some(&self.repo.common_dir.join("worktrees"))
        };
        let top = dir
            .ancestors()
            .filter_map(Checkout::at)
            .find(is_a_worktree)?
            .work_tree;
        (Some(&top) != own.canonicalize().ok().as_ref()).then_some(top)
    }

    /// Names a lane among all on this machine.
    pub fn mark(&self, lane: LaneId) -> String {
        format!("{}-{lane}", self.layout.key())
    }

    pub fn socket(&self, lane: LaneId) -> Result<PathBuf> {
        Ok(self.local().run_dir()?.join(self.mark(lane)))
    }

    pub fn lane(&self, id: LaneId) -> Result<Lane> {
        Ok(renames::follow_renames(
            self,
            self.with_current_paths(self.journal.lane(id)?.lane)?,
        ))
    }

    /// Updates the lane's paths if the repository was moved or copied. The stored paths are
    /// absolute, so they would otherwise lead to the original's files.
    pub(super) fn with_current_paths(&self, lane: Lane) -> Result<Lane> {
        let worktrees = self.repo.common_dir.join("worktrees");
        let Some(old) = lane.git_dir.as_ref().filter(|git_dir| {
            git_dir.parent() != Some(&worktrees) && **git_dir != self.repo.common_dir
        }) else {
            return Ok(lane);
        };
        let moved = Checkout::of_git_dir(&worktrees.join(old.file_name().unwrap_or_default()));
        if lane.phase == Phase::Open
            && let Some(Checkout { git_dir, work_tree }) = moved
        {
            let event = Event::Moved {
                path: work_tree,
                git_dir,
            };
            return self.journal.append(lane.id, &event);
        }
        let original = old.ancestors().nth(2).unwrap_or(old).display();
        let cause = format!(
            "{} belongs to the repository that was at {original}",
            lane.name()
        );
        Err(Error::refused(cause).hint(
            "use the lane from that repository; if you moved the repository here, run \
             `git worktree repair FOLDER` for each open lane",
        ))
    }

    /// The lane with this name, or without one the lane that the command was given in.
    pub fn find(&self, name: Option<&str>) -> Result<Lane> {
        let found = match name {
            Some(name) => self.id_of(name)?.filter(|id| self.may_find(*id)),
            None => self.here,
        };
        if let Some(id) = found {
            return self.lane(id);
        }
        let mut lanes = self.journal.directory()?;
        lanes.retain(|(id, ..)| self.may_find(*id));
        let names = lanes.iter().map(|(_, name, _)| name.as_str());
        let hint = match name.and_then(|name| text::nearest(name, names)) {
            Some(near) => format!("did you mean `{near}`?"),
            None if lanes.is_empty() => {
                "there are no lanes yet; `sluice new PROMPT` opens one".into()
            }
            None => "`sluice ls --all` lists the lanes".into(),
        };
        let cause = match name {
            Some(name) => format!("there is no lane `{name}`"),
            None => "name a lane: this folder is not in a lane".into(),
        };
        Err(Error::refused(cause).hint(hint))
    }

    /// In `LANE:PANE`, the lane may be given by its first name, which a model has replaced.
    fn id_of(&self, name: &str) -> Result<Option<LaneId>> {
        let exactly = |name: &str| -> Result<Option<LaneId>> {
            let found = self.journal.lane_named(name)?;
            Ok(found.filter(|(_, exact)| exact == name).map(|(id, _)| id))
        };
        let found = exactly(name)?;
        if found.is_none()
            && let Some((lane, pane)) = name.split_once(':')
            && let Some(lane) = exactly(lane)?
        {
            return exactly(self.lane(lane)?.opening.name.pane(pane).as_str());
        }
        Ok(found)
    }

    fn may_find(&self, lane: LaneId) -> bool {
        !self.is_confined || Some(lane) == self.here
    }

    /// Whether a bare word should be read as something other than a lane's name.
    pub fn is_within_lane_and_not_a_lane(&self, word: &str) -> bool {
        self.here.is_some() && self.find(Some(word)).is_err()
    }
}

/// The supervisor's socket, if this process belongs to an agent. Such a process does not count as
/// the operator in any project.
pub fn calling_agent(local: &LocalEnv) -> Option<PathBuf> {
    local.env.path(env::LANE_SOCKET)
}

/// The worktree of an open lane.
pub fn checkout_of(lane: &Lane) -> Result<Checkout> {
    let name = lane.name();
    if let Some(host) = &lane.opening.host {
        return Err(Error::refused(format!("the files of {name} are on {host}"))
            .hint("this works only for a lane on this machine"));
    }
    let cut_short = |what: &str, verb: &str| {
        Error::refused(format!("the {what} of {name} has not finished"))
            .hint(format!("if it was interrupted, run `sluice {verb} {name}`"))
    };
    match (&lane.phase, &lane.git_dir) {
        (Phase::Open, Some(git_dir)) if git_dir.is_dir() && lane.opening.path.is_dir() => {
            Ok(Checkout {
                git_dir: git_dir.clone(),
                work_tree: lane.opening.path.clone(),
            })
        }
        (Phase::Open, _) => {
            let hint = match lane.opening.provenance {
                Provenance::Adopted => format!("run `sluice close {name}` to close the lane"),
                _ => format!(
                    "`sluice close {name}`, then `sluice restore {name}`, brings back what git \
                     still has"
                ),
            };
            Err(Error::refused(format!(
                "the worktree {} is gone",
                lane.opening.path.display()
            ))
            .hint(hint))
        }
        (Phase::Opening, _) => Err(cut_short("opening", "close")),
        (Phase::Closing(_), _) => Err(cut_short("closing", "close")),
        (Phase::Restoring(_), _) => Err(cut_short("restoring", "restore")),
        (Phase::Closed(_), _) => Err(Error::refused(format!("{name} is closed"))
            .hint(format!("`sluice restore {name}` brings it back"))),
    }
}
