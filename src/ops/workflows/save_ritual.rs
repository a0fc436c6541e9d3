//! `ritual save`: records the present set-up.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::base::error::{Context, Error, Result};
use crate::model::base::name::LaneName;
use crate::model::base::tiling::Tiling;
use crate::model::lane::{Isolation, Lane};
use crate::model::workflow::ritual::{IsolationChoice, LaneRecipe, PaneRecipe, Ritual};
use crate::ops::{Project, status};
use crate::process;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedRitual {
    pub path: PathBuf,
    /// The names of the lanes on hosts, which a ritual cannot open.
    pub left_out: Vec<String>,
}

/// Writes the open lanes and their panes as a ritual, and never over a file that exists.
pub fn save(project: &Project, name: &str, shared: bool) -> Result<SavedRitual> {
    let path = new_file(project, name, shared)?;
    let mut ritual = Ritual::default();
    for view in status::list_quickly(project)? {
        if view.lane().parent_lane().is_none() && view.lane_state.run_id().is_none() {
            ritual.lanes.push(lane_recipe(project, view.lane())?);
        }
    }
    if ritual.lanes.is_empty() {
        let cause = "no lane is open on this machine, so there is nothing to record";
        return Err(Error::refused(cause).hint("open the set-up first"));
    }
    let on_hosts = project.journal.records(false)?;
    let left_out = on_hosts.iter().map(|lane| lane.name().into()).collect();
    let text = toml::to_string(&ritual).context("cannot write the ritual")?;
    process::write_file(&path, text)?;
    Ok(SavedRitual { path, left_out })
}

fn new_file(project: &Project, name: &str, shared: bool) -> Result<PathBuf> {
    let folder = if shared {
        (project.location.checkout.as_ref()).map(|top| top.join(".sluice"))
    } else {
        project.local().config_dir()
    };
    let path = folder
        .ok_or_else(|| Error::refused("there is no folder to save the ritual in"))?
        .join(format!("rituals/{}.toml", LaneName::parse(name)?.folder()));
    if path.symlink_metadata().is_ok() {
        return Err(Error::refused(format!("{} exists already", path.display()))
            .hint("choose another name, or remove it first"));
    }
    Ok(path)
}

fn lane_recipe(project: &Project, lane: &Lane) -> Result<LaneRecipe> {
    let opening = &lane.opening;
    let extra_panes = status::extra_panes(project, lane);
    let isolation = match opening.isolation {
        Isolation::None => IsolationChoice::None,
        _ => IsolationChoice::Worktree,
    };
    let layout = match extra_panes.last().map(|last| last.lane.opening.isolation) {
        Some(Isolation::Shared(_, tiling)) => tiling,
        _ => Tiling::Main,
    };
    let panes = extra_panes
        .iter()
        .map(|pane| pane_recipe(project, &pane.lane));
    // A stacked lane's base is a lane of today, and the current branch is the default anyway.
    let current_branch = project.repo.head_branch(project.checkout().as_ref())?;
    let has_own_base = isolation == IsolationChoice::Worktree
        && opening.parent.is_none()
        && current_branch.as_ref() != Some(&opening.base);
    Ok(LaneRecipe {
        first: pane_recipe(project, lane)?,
        base: has_own_base.then(|| opening.base.clone()),
        sandbox: opening.sandbox,
        review: opening.autopilot_options.reviewer.clone(),
        plan: opening.plans.own.clone(),
        isolation,
        layout,
        panes: panes.collect::<Result<_>>()?,
        ..LaneRecipe::default()
    })
}

fn pane_recipe(project: &Project, lane: &Lane) -> Result<PaneRecipe> {
    let opening = &lane.opening;
    let brief = project.journal.brief(lane.id)?;
    // A further pane has its lane's task, and a brief that is only its own prompt.
    let prompt = if lane.parent_lane().is_some() {
        brief.text.trim_start_matches("# Task").trim().to_owned()
    } else {
        project.journal.task(opening.task)?.prompt
    };
    Ok(PaneRecipe {
        name: lane.name().rsplit(':').next().map(String::from),
        agent: opening.command.is_none().then(|| opening.agent.clone()),
        role: None,
        model: opening.model.clone(),
        read_only: opening.read_only,
        prompt: brief.prompted.then_some(prompt),
        command: opening.command.clone(),
    })
}
