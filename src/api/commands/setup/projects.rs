//! The projects that every cockpit shows, and the names that a shell can complete.

use std::path::PathBuf;

use crate::api::commands::prelude::*;
use crate::model::attention::Tally;
use crate::ops::Project;
use crate::ops::hosts::cache::list_everywhere;
use crate::ops::project::projects;
use crate::ops::setup::names;
pub use crate::ops::setup::names::Kind as NameKind;

#[derive(Clone, Serialize, Deserialize)]
pub struct ListProjects;

#[derive(Serialize, Deserialize)]
pub struct ListedProject {
    pub path: PathBuf,
    pub tally: Result<Tally>,
}

impl Action for ListProjects {
    type Output = Vec<ListedProject>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<ListedProject>> {
        let local = &call.caller.local;
        let mut listed = Vec::new();
        for path in projects::list(local)? {
            let lanes = projects::open(local, &path).and_then(|open| list_everywhere(&open, false));
            listed.push(ListedProject {
                path,
                tally: lanes.map(|(views, _)| Tally::of(&views)),
            });
        }
        Ok(listed)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AddProject {
    pub folder: PathBuf,
}

impl Action for AddProject {
    type Output = ();

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<()> {
        let project = Project::discover(call.caller.local.clone(), &call.path(self.folder))?;
        Ok(projects::add(&project)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RemoveProject {
    /// Its folder's name, or its path.
    pub project: PathBuf,
}

impl Action for RemoveProject {
    type Output = ();

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<()> {
        let caller = call.caller;
        Ok(projects::remove(&caller.local, &caller.dir, &self.project)?)
    }
}

/// Gives each name of a kind, with a few words about it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListNames {
    pub kind: NameKind,
}

impl Action for ListNames {
    type Output = Vec<(String, String)>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Self::Output> {
        Ok(names::of(&call.caller.local, &call.caller.dir, self.kind)?)
    }
}
