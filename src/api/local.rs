//! What only a front end on this machine can have, since it is no plain data.

use std::path::PathBuf;

use super::access::out_of_reach;
use super::call::open_project;
use super::caller::{Caller, Role};
use crate::cassette::Scrubber;
use crate::model::base::error::{Error, Result};
use crate::model::base::secrets::Secrets;
use crate::ops::Project;
use crate::ops::project::configure::{Config, SHARED};
use crate::ops::project::{projects, secrets};
use crate::ops::setup::demo;
use crate::process::env;
use crate::process::lock::{Lock, Purpose};
use crate::store::Layout;
use crate::watch::Watch;

pub use crate::ops::project::configure::back_key;
pub use crate::ops::project::projects::names as distinct_names;
pub use crate::ops::setup::demo::Task as DemoTask;

/// Refuses what a supervisor must not run for its agent, and what cannot work in a sandbox.
pub fn require_own_process(caller: &Caller) -> Result<()> {
    if caller.is_confined() || caller.local.env.get(env::SANDBOXED).is_some() {
        return Err(out_of_reach());
    }
    if caller.lane().is_some() {
        return Err(Error::refused(
            "a supervisor does not run that command for its agent",
        ));
    }
    Ok(())
}

/// A project that a screen shows.
#[derive(Clone)]
pub struct OpenProject {
    /// Its commands go to this project, wherever they are sent from.
    pub caller: Caller,
    pub name: String,
    pub top: PathBuf,
}

impl OpenProject {
    fn of(caller: &Caller, project: &Project) -> Self {
        Self {
            caller: Caller {
                project: Some(project.location.clone()),
                local: project.local().clone(),
                ..caller.clone()
            },
            name: project.name(),
            top: project.top(),
        }
    }

    /// Whether it has no config of its own, as before `sluice init`.
    pub fn needs_init(&self) -> bool {
        let has_local_config = (self.caller.project.as_ref())
            .is_some_and(|location| Layout::new(&location.common_dir).config().exists());
        !has_local_config && !self.top.join(SHARED).exists()
    }

    pub fn config(&self) -> Result<Config> {
        Config::load(&open_project(&self.caller)?, None)
    }
}

/// The project that the caller is in, or else the first on their list; and the rest of that list.
pub fn projects_to_show(caller: &Caller) -> Result<(OpenProject, Vec<Result<OpenProject>>)> {
    let (first, others) = projects::for_cockpit(&caller.local, &caller.dir)?;
    let others = others
        .into_iter()
        .map(|other| Ok(OpenProject::of(caller, &other?)));
    Ok((OpenProject::of(caller, &first), others.collect()))
}

/// After each change to the list of projects, passes on the one that the caller is in and all
/// those on the list that open.
pub fn watch_projects(
    caller: &Caller,
    hear: impl Fn(Vec<OpenProject>) + Send + 'static,
) -> Result<Watch> {
    let caller = caller.clone();
    let lock = projects::lock(&caller.local)?;
    // Only a file that exists can be watched.
    drop(Lock::try_take(&lock, Purpose::Other)?);
    Watch::locks(&lock, move || {
        let Ok(paths) = projects::list(&caller.local) else {
            return;
        };
        let opened = (paths.iter()).filter_map(|path| projects::open(&caller.local, path).ok());
        let started_in = Project::discover(caller.local.clone(), &caller.dir).ok();
        let opened = started_in.into_iter().chain(opened);
        hear(Vec::from_iter(
            opened.map(|project| OpenProject::of(&caller, &project)),
        ));
    })
}

/// A throwaway project with scripted agents. Dropping it removes the project.
pub struct Demo {
    pub project: OpenProject,
    files: demo::Demo,
}

impl Demo {
    pub fn start(caller: &Caller) -> Result<Self> {
        require_own_process(caller)?;
        let files = demo::Demo::start(&caller.local)?;
        let operator = Caller {
            role: Role::Operator { can_be_asked: true },
            ..caller.clone()
        };
        let project = OpenProject::of(&operator, &files.project);
        Ok(Self { project, files })
    }

    pub fn open(&self, tasks: &[DemoTask]) -> Result<()> {
        for task in tasks {
            self.files.open(*task, self.project.caller.size)?;
        }
        Ok(())
    }

    pub fn start_workflow(&self) -> Result<()> {
        self.files.start_workflow()
    }
}

/// Takes secrets and the lanes' paths out of a cassette. It works outside a project too.
pub fn scrubber(caller: &Caller) -> Scrubber {
    let project = open_project(caller).ok();
    let known = match &project {
        Some(project) => secrets::of_project(project),
        None => Secrets::among(caller.local.env.pairs()),
    };
    let location = project.map(|project| project.location);
    let worktrees = move || {
        let project = location.as_ref().and_then(|location| location.open().ok());
        let lanes = project.and_then(|project| project.journal.directory().ok());
        lanes.into_iter().flatten().map(|(.., path)| path).collect()
    };
    Scrubber::new(known, worktrees)
}
