//! What only an agent gets in its sandbox: its credentials, a copy of its state, and the way to its
//! model.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::model::agent::manifest::Manifest;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::base::sandbox::Sandbox;
use crate::model::lane::Lane;
use crate::ops::Project;
use crate::process::local::LocalEnv;
use crate::process::logging::OrLog;
use crate::process::{self, privacy};
use crate::sandbox::{AgentAccess, Gateway, Locator, ModelAccess, SandboxSpec, StateSource};

/// In a lane's sandbox folder, the link to its copy of the agent's state.
const STATE_LINK: &str = "agent-state";

pub fn access(
    project: &Project,
    lane: &Lane,
    manifest: &Manifest,
    own_variables: &BTreeMap<String, String>,
    spec: &SandboxSpec,
) -> Result<AgentAccess> {
    let needs = &manifest.sandbox;
    let env = project.local().env.clone().with_all(own_variables);
    let locator = Locator {
        env: &env,
        moved_by: &needs.moved_by,
    };
    let ModelAccess {
        mut variables,
        endpoints,
    } = ModelAccess::of(needs, &locator)?;
    variables.extend(
        needs
            .env
            .iter()
            .chain(needs.moved_by.keys())
            .chain(own_variables.keys())
            .cloned(),
    );
    variables.extend(
        manifest
            .login
            .iter()
            .flat_map(|login| login.variables.clone()),
    );

    let mut access = AgentAccess {
        variables,
        ..AgentAccess::default()
    };
    if spec.kind == Sandbox::Model && !endpoints.is_empty() {
        let log = project.layout.lane_dir(lane.id).join("refused-hosts.log");
        access.gateway = Some(Gateway::new(endpoints, &env, log));
    } else if spec.kind == Sandbox::Model && !manifest.is_plain() {
        let agent = &lane.opening.agent;
        return Err(Error::refused(format!(
            "Sluice does not know where {agent} reaches its model"
        ))
        .hint(format!(
            "name the hosts in `agents.{agent}.sandbox.endpoints`"
        )));
    }
    if let Some(state) = &manifest.state {
        let session = lane
            .session
            .as_deref()
            .filter(|session| !session.is_empty());
        let source = StateSource {
            state,
            needs,
            locator: &locator,
            hidden: &spec.hidden,
            session,
        };
        access.state = source.copy_to(&store(project, lane.id)?)?;
    }
    Ok(access)
}

/// The copies hold logins, so they are kept in the home folder and not in a repository, which gets
/// passed around.
pub fn stores(local: &LocalEnv) -> Option<PathBuf> {
    let asked = local
        .env
        .path("XDG_STATE_HOME")
        .filter(|dir| dir.is_absolute());
    Some(
        asked
            .or_else(|| Some(local.home()?.join(".local/state")))?
            .join("sluice/sandboxes"),
    )
}

fn link(project: &Project, lane: LaneId) -> PathBuf {
    project.layout.sandbox_dir(lane).join(STATE_LINK)
}

fn existing_store(link: &Path) -> Option<PathBuf> {
    let is_ours = |store: &PathBuf| {
        store
            .parent()
            .is_some_and(|parent| parent.ends_with("sluice/sandboxes"))
    };
    fs::read_link(link)
        .ok()
        .filter(|store| is_ours(store) && store.is_dir())
}

fn store(project: &Project, lane: LaneId) -> Result<PathBuf> {
    let link = link(project, lane);
    if let Some(store) = existing_store(&link) {
        return Ok(store);
    }
    let stores = stores(project.local()).ok_or_else(|| {
        Error::refused("there is no folder for the agent's state")
            .hint("set HOME or XDG_STATE_HOME")
    })?;
    let store = stores.join(uuid::Uuid::new_v4().to_string());
    privacy::make_trusted_dir(&store)?;
    process::make_dir(&project.layout.sandbox_dir(lane))?;
    let _ = fs::remove_file(&link);
    std::os::unix::fs::symlink(&store, &link)
        .context(format_args!("cannot write {}", link.display()))?;
    Ok(store)
}

/// Deletes the copies of a lane that is being deleted, and of its extra panes.
pub fn delete_agent_state(project: &Project, lane: &Lane) {
    for id in lane.extra_panes.iter().chain([&lane.id]) {
        if let Some(store) = existing_store(&link(project, *id)) {
            process::disk::remove(&store).or_log("delete a sandbox's copy of the agent's state");
        }
    }
}
