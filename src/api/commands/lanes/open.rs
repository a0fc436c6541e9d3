//! Opens lanes and panes, and says what they can be opened with.

use crate::api::commands::autopilot::refuse_auto_land_by_agent;
use crate::api::commands::prelude::*;
use crate::config::{self, Role};
use crate::model::base::tiling::Tiling;
use crate::model::lane::Lane;
use crate::model::lane::autopilot::LaneOptions;
use crate::ops::autopilot::issues;
use crate::ops::hosts::open::open_anywhere;
use crate::ops::lanes::new_lane;
pub use crate::ops::lanes::new_lane::{NewLane, Upon};
use crate::ops::project::configure::Config;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OpenLanes {
    pub request: NewLane,
    /// It takes the place of the request's `upon`.
    pub relation: Option<Relation>,
    /// The first agent gets the lane, and each other agent a pane in it.
    pub shares_worktree: bool,
    /// The issue whose task it is to work on.
    pub issue: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Relation {
    StackedOn(LaneRef),
    PaneOf(LaneRef, Tiling),
}

impl Relation {
    fn resolve(&self, call: &Call) -> Result<Upon> {
        match self {
            Self::StackedOn(lane) => Ok(Upon::Lane(call.lane(lane)?.id)),
            Self::PaneOf(lane, tiling) => match call.lane(lane) {
                Ok(lane) => Ok(Upon::Pane(lane.id, *tiling)),
                Err(error) if *lane == LaneRef::Here => {
                    Err(error.hint("name several agents, or use `sluice pane add LANE`"))
                }
                Err(error) => Err(error),
            },
        }
    }
}

impl Action for OpenLanes {
    type Output = Vec<Lane>;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Vec<Lane>> {
        let project = call.project()?;
        let mut request = self.request;
        request.size = call.caller.size;
        request.plan = request.plan.map(|file| call.path(file));
        refuse_auto_land_by_agent(call, request.autopilot.auto_land.is_some())?;
        request.may_land_by_itself = call.caller.is_operator() && !self.shares_worktree;
        call.offer_trust(request.base.as_deref())?;
        if !call.caller.is_operator() {
            let plan = match &request.plan {
                Some(file) => config::read_file(file, config::FILE_LIMIT)?,
                None => String::new(),
            };
            let host = call.host().map(|host| format!("On the host {host}:\n"));
            let details = format!("{}{}\n{plan}", host.unwrap_or_default(), request.prompt);
            call.permit(details.trim_end())?;
        }
        if let Some(relation) = &self.relation {
            request.upon = relation.resolve(call)?;
        }
        let sharing = if self.shares_worktree {
            request.agents.split_off(request.agents.len().min(1))
        } else {
            Vec::new()
        };

        let mut reporter = call.reporter()?;
        if let Some(number) = self.issue {
            if request.autopilot.auto_land.is_some() {
                new_lane::refuse_auto_land(true, true)?;
            }
            let base = request.base.as_deref();
            request.task = Some(issues::task_for(&project, number, base, &mut reporter)?);
        }
        let mut lanes = open_anywhere(&project, &request, call.host(), &mut reporter)?;
        let Some(first) = lanes.first() else {
            return Err(Error::refused("no agent was chosen").into());
        };
        if !sharing.is_empty() {
            let panes = NewLane {
                agents: sharing,
                name: None,
                autopilot: LaneOptions::default(),
                upon: Upon::Pane(first.id, Tiling::Main),
                ..request
            };
            let what = format!("opened {}, but not its further panes", first.name());
            let opened = open_anywhere(&project, &panes, None, &mut reporter);
            lanes.extend(opened.map_err(|error| error.during(what))?);
        }
        Ok(lanes)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListChoices;

/// What a new lane can be opened with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choices {
    /// Those that are installed.
    pub agents: Vec<AgentChoice>,
    /// The first is the default.
    pub roles: Vec<(String, Role)>,
    pub checks: Vec<String>,
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentChoice {
    pub name: String,
    pub about: Option<String>,
}

impl Action for ListChoices {
    type Output = Choices;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Choices> {
        let project = call.project()?;
        let config = Config::load(&project, None)?;
        let mut choices = Choices::default();
        for agent in config.agents(project.local(), &project.top())? {
            if agent.installed {
                choices.agents.push(AgentChoice {
                    name: agent.name,
                    about: agent.manifest.about,
                });
            }
        }
        for name in config.role_names() {
            choices.roles.push((name.into(), config.role(Some(name))?));
        }
        for check in &config.preferences().plan.checks {
            choices.checks.push(check.name.clone());
        }
        choices.hosts = config.preferences().hosts.keys().cloned().collect();
        Ok(choices)
    }
}

/// Says why a role's agent cannot be used, if the role names one that is missing.
#[derive(Clone, Serialize, Deserialize)]
pub struct FindMissingAgent {
    pub role: Option<String>,
}

impl Action for FindMissingAgent {
    type Output = Option<Error>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Option<Error>> {
        let project = call.project()?;
        let config = Config::load(&project, None)?;
        let Some(name) = config.role(self.role.as_deref())?.agent else {
            return Ok(None);
        };
        Ok(config
            .agent(project.local(), &project.top(), Some(&name))
            .err())
    }
}
