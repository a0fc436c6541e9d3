//! The names that a command could be given, for a shell to complete.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::config;
use crate::model::base::error::Result;
use crate::model::base::ids::Revision;
use crate::ops::Project;
use crate::ops::project::catalog;
use crate::ops::project::configure::Config;
use crate::process::local::LocalEnv;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Lane,
    LaneOrPane,
    ClosedLane,
    Agent,
    Role,
    Branch,
    Ritual,
    Workflow,
}

/// Each with a few words about it. Where Sluice has never been used there are none, since a Tab
/// must make no journal.
pub fn of(local: &LocalEnv, dir: &Path, kind: Kind) -> Result<Vec<(String, String)>> {
    if !Project::exists(dir) {
        return Ok(Vec::new());
    }
    let project = Project::discover(local.clone(), dir)?;
    let bare = |name: &str| (name.to_owned(), String::new());
    Ok(match kind {
        Kind::Lane | Kind::LaneOrPane | Kind::ClosedLane => {
            let closed = kind == Kind::ClosedLane;
            let lanes = project
                .journal
                .lanes_since(Revision(0), closed)?
                .changed
                .into_iter()
                .map(|listed| listed.lane)
                .chain(project.journal.records(closed)?);
            let lanes = lanes.filter(|lane| {
                lane.is_closed() == closed
                    && (lane.parent_lane().is_none() || kind == Kind::LaneOrPane)
            });
            lanes
                .map(|lane| (lane.name().to_owned(), lane.opening.title))
                .collect()
        }
        Kind::Agent => {
            let agents = Config::load(&project, None)?.agents(local, &project.top())?;
            agents
                .iter()
                .filter(|agent| agent.installed)
                .map(|agent| bare(&agent.name))
                .collect()
        }
        Kind::Role => Config::load(&project, None)?
            .role_names()
            .into_iter()
            .map(bare)
            .collect(),
        Kind::Branch => project
            .repo
            .branches()?
            .iter()
            .map(|branch| bare(branch))
            .collect(),
        Kind::Ritual => catalog::rituals(&project)
            .into_iter()
            .flatten()
            .map(described)
            .collect(),
        Kind::Workflow => catalog::workflows(&project)
            .into_iter()
            .flatten()
            .map(described)
            .collect(),
    })
}

fn described(found: catalog::Found) -> (String, String) {
    (found.name, config::about(&found.source))
}
