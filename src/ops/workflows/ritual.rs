//! `ritual run`: opens a known set-up.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::flow::{self, Flow, control};
use crate::config::{self, Param};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::name::LaneName;
use crate::model::evidence::plan::Plan;
use crate::model::lane::Lane;
use crate::model::lane::autopilot::LaneOptions;
use crate::model::workflow::Workflow;
use crate::model::workflow::ritual::{IsolationChoice, LaneRecipe, PaneRecipe, Ritual};
use crate::ops::agents::program;
use crate::ops::lanes::new_lane::{self, NewLane, Upon};
use crate::ops::project::catalog::{self, Found};
use crate::ops::project::configure::{Config, Untrusted};
use crate::ops::{Project, ProjectLocation, Reporter};
use crate::present::tone::{Sentence, Tone};
use crate::process;
use crate::tmux::Size;

/// A ritual that has been read and validated. Nothing is opened before that.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub ritual: Ritual,
    pub workflow: Option<Workflow>,
    pub untrusted: Option<Untrusted>,
}

/// What a launch made, whether or not it got to its end.
#[derive(Clone, Default)]
pub struct Launched {
    pub lanes: Vec<(ProjectLocation, Lane)>,
    pub failure: Option<Error>,
}

/// A ritual as a list offers it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub found: Found,
    pub is_workflow: bool,
    pub about: String,
    pub params: Vec<Param>,
    /// What it would open, or what is wrong with it.
    pub preview: Vec<Sentence>,
}

/// The project's default comes first. A file that cannot be read hides no other.
pub fn offers(project: &Project, with_workflows: bool) -> Result<(Vec<Offer>, Vec<Error>)> {
    let known = catalog::known(project, None)?;
    let mut files = Vec::from_iter(
        catalog::rituals(project)
            .into_iter()
            .map(|file| (file, false)),
    );
    if with_workflows {
        files.extend(
            catalog::workflows(project)
                .into_iter()
                .map(|file| (file, true)),
        );
    }
    let mut offers = Vec::new();
    let mut faults = Vec::new();
    for (found, is_workflow) in files {
        let found = match found {
            Ok(found) => found,
            Err(error) => {
                faults.push(error);
                continue;
            }
        };
        let params = config::params(&found.source);
        let placeholders = params
            .iter()
            .filter(|param| param.default.is_none())
            .map(|param| (param.name.clone(), param.name.to_uppercase()))
            .collect();
        let preview = if is_workflow {
            config::workflow::read(&found.source, &known, &placeholders).map(|read| read.describe())
        } else {
            config::ritual::read(&found.source, &known, &placeholders).map(|read| read.describe())
        };
        offers.push(Offer {
            about: config::about(&found.source),
            params,
            preview: preview.unwrap_or_else(|error| Tone::Bad.lines(0, &error.cause)),
            found,
            is_workflow,
        });
    }
    let default = catalog::default_ritual(project).map_err(|fault| faults.push(fault));
    let default = default.unwrap_or_default();
    offers.sort_by_key(|offer| offer.is_workflow || Some(&offer.found.name) != default.as_ref());
    Ok((offers, faults))
}

pub fn prepare(
    project: &Project,
    found: &Found,
    given: &BTreeMap<String, String>,
) -> Result<Prepared> {
    let ritual = config::ritual::read(&found.source, &catalog::known(project, None)?, given)?;
    require_support(project, &ritual)?;
    let mut roots = ritual.lanes.iter().filter_map(|lane| lane.project.as_ref());
    if let Some(root) = roots.find(|root| !project.top().join(root).is_dir()) {
        let cause = format!(
            "{} opens a lane in {root}, which is no folder",
            found.source.name
        );
        return Err(Error::refused(cause).hint("change its `projectRoot`"));
    }
    let mut commands = if found.shared {
        ritual.commands()
    } else {
        Vec::new()
    };
    let mut workflow = None;
    if let Some((name, values)) = &ritual.workflow {
        let file = catalog::choose(
            project.location.checkout.as_ref().unwrap_or(&project.top()),
            name,
            catalog::workflows(project),
        )?;
        let read = workflow.insert(catalog::read(project, &file.source, None, values)?);
        if found.shared || file.shared {
            commands.extend(read.commands());
        }
    }
    Ok(Prepared {
        ritual,
        workflow,
        untrusted: Untrusted::among(project, &found.source.name, commands)?,
    })
}

/// Refuses a pane that asks of its agent what that cannot do.
fn require_support(project: &Project, ritual: &Ritual) -> Result<()> {
    let config = Config::load(project, None)?;
    let here = ritual
        .lanes
        .iter()
        .filter(|recipe| recipe.project.is_none());
    for pane in here.flat_map(|recipe| [&recipe.first].into_iter().chain(&recipe.panes)) {
        let Ok(role) = config.role(pane.role.as_deref()) else {
            continue;
        };
        for name in role.agents(&pane.agents()) {
            let agent = config.agent(project.local(), &project.top(), name);
            let read_only = pane.read_only || role.is_read_only();
            if let Ok(agent) = agent {
                program::require_support(&agent, pane.model.as_deref(), read_only)?;
                program::require_budget_units(&agent, &config.preferences().autopilot.policy())?;
            }
        }
    }
    Ok(())
}

impl Prepared {
    pub fn describe(&self) -> Vec<Sentence> {
        [
            self.ritual.describe(),
            self.workflow.iter().flat_map(Workflow::describe).collect(),
        ]
        .concat()
    }
}

pub fn launch(
    project: &Project,
    prepared: &Prepared,
    size: Size,
    reporter: &mut Reporter,
) -> Launched {
    let mut launched = Launched::default();
    let mut open = || {
        for recipe in &prepared.ritual.lanes {
            let Some(root) = &recipe.project else {
                open_lanes(project, recipe, size, &mut launched.lanes, reporter)?;
                continue;
            };
            let folder = project.top().join(root);
            let owner = Project::discover(project.local().clone(), &folder)?;
            let recipe = starting_in(recipe, &folder, &owner)?;
            open_lanes(&owner, &recipe, size, &mut launched.lanes, reporter)?;
        }
        let Some(workflow) = &prepared.workflow else {
            return Ok(());
        };
        let run = flow::create(project, workflow.clone(), None, None, false, reporter)?;
        launched.lanes.push((
            project.location.clone(),
            project.lane(Flow::load(project, run)?.lane)?,
        ));
        control::drive_in_background(project, run)
    };
    launched.failure = open().err();
    launched
}

/// A terminal starts in its folder, even if that is below the top of its repository.
fn starting_in(recipe: &LaneRecipe, folder: &Path, owner: &Project) -> Result<LaneRecipe> {
    let mut recipe = recipe.clone();
    let folder =
        (folder.canonicalize()).context(format_args!("cannot use {}", folder.display()))?;
    if recipe.isolation == IsolationChoice::None && folder != owner.top() {
        let enter = format!("cd {}", process::ssh::quote(&folder.to_string_lossy()));
        let command = recipe
            .first
            .command
            .as_deref()
            .unwrap_or(r#"exec "${SHELL:-sh}""#);
        recipe.first.command = Some(format!("{enter} || exit\n{command}"));
    }
    Ok(recipe)
}

fn open_lanes(
    project: &Project,
    recipe: &LaneRecipe,
    size: Size,
    opened: &mut Vec<(ProjectLocation, Lane)>,
    reporter: &mut Reporter,
) -> Result<()> {
    let request = |pane: &PaneRecipe, agent: Option<&String>, upon| NewLane {
        prompt: pane.prompt.clone().unwrap_or_default(),
        stem: pane.name.as_ref().map(|name| {
            LaneName::parse(name).unwrap_or_else(|_| LaneName::from_prompt(name, "lane"))
        }),
        agents: Vec::from_iter(agent.cloned()),
        role: pane.role.clone(),
        model: pane.model.clone(),
        read_only: pane.read_only,
        command: pane.command.clone(),
        upon,
        size,
        ..NewLane::default()
    };
    let upon = match (recipe.isolation, opened.last()) {
        (IsolationChoice::Shared, Some((_, before))) => Upon::Pane(before.id, recipe.layout),
        (IsolationChoice::None, _) => Upon::Checkout,
        _ => Upon::Base,
    };
    let mut open = |request: NewLane| {
        let lane = new_lane::open(project, &request, reporter)?
            .pop()
            .ok_or_else(|| Error::refused("no lane was opened"))?;
        opened.push((project.location.clone(), lane.clone()));
        Ok::<_, Error>(lane)
    };
    let agents = recipe.first.agents();
    let mut task = None;
    for attempt in 0..agents.len().max(1) * (1 + recipe.more_copies as usize) {
        let first = request(
            &recipe.first,
            agents.get(attempt % agents.len().max(1)),
            upon.clone(),
        );
        // Later attempts have the plan from their task.
        let lane = open(NewLane {
            task,
            base: recipe.base.clone(),
            sandbox: recipe.sandbox,
            autopilot: LaneOptions {
                reviewer: recipe.review.clone(),
                ..LaneOptions::default()
            },
            extra_plan: if task.is_none() {
                recipe.plan.clone()
            } else {
                Plan::default()
            },
            ..first
        })?;
        task = Some(lane.opening.task);
        for pane in &recipe.panes {
            open(request(
                pane,
                pane.agents().first(),
                Upon::Pane(lane.id, recipe.layout),
            ))?;
        }
    }
    Ok(())
}

impl Launched {
    /// The failure, naming the lanes that were opened before it.
    pub fn failure_with_context(&self) -> Option<Error> {
        let names: Vec<_> = self.lanes.iter().map(|(_, lane)| lane.name()).collect();
        let failure = self.failure.clone()?;
        Some(if names.is_empty() {
            failure
        } else {
            failure.during(format_args!(
                "the ritual stopped after opening {}",
                names.join(", ")
            ))
        })
    }
}
