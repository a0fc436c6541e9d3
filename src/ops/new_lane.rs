//! `new`: opens a task, and a lane on it for each agent.

use std::fs;
use std::path::{Path, PathBuf};

use super::configure::{Agent, Config};
use super::launch;
use super::program::{self, Program};
use super::{Audience, Project, close};
use crate::config::{self, Role, Settings, Source};
use crate::git::Checkout;
use crate::model::brief;
use crate::model::error::{Context, Error, Result};
use crate::model::ids::{CommitId, TaskId};
use crate::model::lane::{Event, Lane, Opening, Plans};
use crate::model::name::LaneName;
use crate::model::plan::Plan;
use crate::model::task::{Task, TaskStatus};
use crate::process::lock::{Lock, Purpose};
use crate::tmux::{Server, Size};

#[derive(Clone, Debug, Default)]
pub struct NewLane {
    pub prompt: String,
    pub name: Option<String>,
    /// Empty for the role's agent.
    pub agents: Vec<String>,
    pub role: Option<String>,
    pub model: Option<String>,
    pub read_only: bool,
    pub base: Option<String>,
    pub plan: Option<PathBuf>,
    /// Added to the plan of the file or the task.
    pub jotted: Plan,
    /// Another attempt at this task, whose prompt and plan stand in for any that are not given.
    pub task: Option<TaskId>,
    /// Opens a shell, and leaves the agent for `resume`.
    pub prepare_only: bool,
    pub size: Size,
}

/// A request that has been found sound. Nothing is made before there is one.
struct Draft<'a> {
    project: &'a Project,
    request: &'a NewLane,
    settings: &'a Settings,
    role: Role,
    base: String,
    start: CommitId,
    plans: Plans,
    lanes_dir: PathBuf,
}

pub fn open(project: &Project, request: &NewLane, audience: &mut Audience) -> Result<Vec<Lane>> {
    let host = project.host();
    let task = request.task.map(|task| project.journal.task(task)).transpose()?.unwrap_or_default();
    let request = &NewLane {
        prompt: if request.prompt.is_empty() { task.prompt } else { request.prompt.clone() },
        ..request.clone()
    };
    brief::check_prompt(&request.prompt)?;
    let given = request.name.as_deref().map(LaneName::parse).transpose()?;
    let (base, start) = base(project, request.base.as_deref())?;
    Server::new(host, &host.tmux_socket)?;
    let config = Config::load(project, Some(&base))?;
    let settings = config.trusted()?;
    settings.warnings.iter().for_each(|warning| audience.step(warning));
    let own = plans(request.plan.as_deref(), &task.plan, settings)?.own.with(&request.jotted);
    let plans = plans(None, &own, settings)?;
    let top = project.place.checkout.clone().unwrap_or_else(|| project.top());
    let role = config.role(request.role.as_deref())?;
    let names: Vec<_> = request.agents.iter().map(|name| Some(name.as_str())).collect();
    let names = if names.is_empty() { vec![role.agent.as_deref()] } else { names };
    let agents = names
        .into_iter()
        .map(|name| {
            config.agent(host, &top, name).or_else(|error| {
                if request.prepare_only && name.is_none() {
                    config.agent(host, &top, Some("shell"))
                } else {
                    Err(error)
                }
            })
        })
        .collect::<Result<Vec<_>>>()?;
    let draft = Draft {
        project,
        request,
        settings,
        role,
        base,
        start,
        plans,
        lanes_dir: lanes_dir(project, settings)?,
    };

    for agent in &agents {
        program::require_support(agent, draft.model(agent).as_deref(), draft.read_only())?;
    }

    let mut lanes: Vec<Lane> = Vec::new();
    for agent in &agents {
        let stem = given.clone().unwrap_or_else(|| LaneName::draw(&request.prompt, &agent.name));
        let wanted = if agents.len() > 1 { stem.with_suffix(&agent.name)? } else { stem };
        let task = request.task.or(lanes.first().map(|lane| lane.opening.task));
        let opened = draft.open(&wanted, given.is_some() && agents.len() == 1, agent, task, audience);
        let others: Vec<_> = lanes.iter().map(Lane::name).collect();
        let partly = |error: Error| match others.as_slice() {
            [] => error,
            others => {
                error.during(format_args!("opened {}, but no lane for {}", others.join(", "), agent.name))
            }
        };
        lanes.push(opened.map_err(partly)?);
    }
    Ok(lanes)
}

/// Keeps the request's prompt and plan in the backlog.
pub fn save_as_task(project: &Project, request: &NewLane) -> Result<TaskId> {
    let known = Config::load(project, None)?;
    let from_file = request
        .plan
        .as_ref()
        .map(|file| config::read_plan(&Source::read(file)?, &known.preferences().plan))
        .transpose()?;
    super::tasks::save(project, request.task, |task| {
        task.prompt = request.prompt.clone();
        task.plan = from_file.unwrap_or(std::mem::take(&mut task.plan)).with(&request.jotted);
    })
}

/// The plan in `file`, or else `own`, joined with the project's.
pub(super) fn plans(file: Option<&Path>, own: &Plan, settings: &Settings) -> Result<Plans> {
    let read = |file| config::read_plan(&Source::read(file)?, &settings.plan);
    let own = file.map_or_else(|| Ok(own.clone()), read)?;
    Ok(Plans { whole: own.clone().joined(&settings.plan)?, own })
}

/// The branch to land on, and the commit to start from.
fn base(project: &Project, asked: Option<&str>) -> Result<(String, CommitId)> {
    let (repo, checkout) = (&project.repo, project.checkout());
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
    if let Some(tip) = repo.branch(asked).ok().flatten().filter(|_| repo.is_branch_name(asked)) {
        return Ok((asked.to_owned(), tip));
    }
    let unknown = || {
        Error::refused(format!("`{asked}` names no branch or commit"))
            .hint("`git branch --all` lists the branches")
    };
    let (start, full_name) = repo.resolve(checkout.as_ref(), asked)?.ok_or_else(unknown)?;
    let remote = full_name.strip_prefix("refs/remotes/").and_then(|name| Some(name.split_once('/')?.1));
    match full_name.strip_prefix("refs/heads/").or(remote) {
        Some(branch) if repo.branch(branch)?.is_some() => Ok((branch.to_owned(), start)),
        Some(branch) => Err(Error::refused(format!("there is no local branch {branch} to land on"))
            .hint(format!("make it with `git branch {branch} {asked}`"))),
        None => Ok((current()?.0, start)),
    }
}

fn lanes_dir(project: &Project, settings: &Settings) -> Result<PathBuf> {
    let pattern =
        settings.lanes_dir.as_deref().unwrap_or("../{repo}.lanes").replace("{repo}", &project.name());
    let mut dir = match (pattern.strip_prefix("~/"), project.host().home()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => project.top().join(pattern),
    };
    // The folder is made only when a lane is, so what is resolved here is the part that exists.
    let mut missing = Vec::new();
    while let Some(name) = dir.file_name().filter(|_| !dir.exists()) {
        missing.push(name.to_owned());
        dir.pop();
    }
    let mut dir = dir.canonicalize().context(format_args!("cannot use {} for lanes", dir.display()))?;
    dir.extend(missing.iter().rev());
    Ok(dir)
}

impl Draft<'_> {
    /// A role's model is for the role's agent. Another would not know its name.
    fn model(&self, agent: &Agent) -> Option<String> {
        let is_its_agent =
            self.role.agent.as_ref().is_none_or(|name| *name == agent.name) && !agent.manifest.is_plain();
        self.request.model.clone().or(self.role.model.clone().filter(|_| is_its_agent))
    }

    fn read_only(&self) -> bool {
        self.request.read_only || self.role.read_only == Some(true)
    }
    fn open(
        &self,
        wanted: &LaneName,
        exact: bool,
        agent: &Agent,
        task: Option<TaskId>,
        audience: &mut Audience,
    ) -> Result<Lane> {
        let Project { journal, layout, repo, .. } = self.project;
        let prompt = &self.request.prompt;
        let branches = repo.branches()?;
        let (lane, _lock) = journal.write(|writer| {
            let (name, branch, path) = self.place(wanted, exact, &branches)?;
            let title = brief::title(prompt, name.as_str());
            let new = || Task {
                title: title.clone(),
                prompt: prompt.clone(),
                plan: self.plans.own.clone(),
                status: TaskStatus::Doing,
            };
            let task = task.map_or_else(|| writer.save_task(None, &new()), Ok)?;
            let (model, read_only) = (self.model(agent), self.read_only());
            let (agent, base, start) = (agent.name.clone(), self.base.clone(), self.start.clone());
            let opening = Opening {
                name,
                task,
                title,
                agent,
                model,
                read_only,
                path,
                branch,
                base,
                start,
                plans: self.plans.clone(),
            };
            let lane = writer.open_lane(opening, brief::compose(prompt, &self.plans.whole))?;
            // No one else knows of the lane yet, so this cannot wait, and no one sees it unlocked.
            let lock = Lock::try_take(&layout.lane_lock(lane.id), Purpose::Other)?;
            Ok((lane, lock))
        })?;
        self.make(&lane, agent, audience).or_else(|error| {
            self.unmake(&lane, task.is_none(), &error)?;
            Err(if error.hint.is_none() {
                error.hint("no lane was made; mend the cause, and try again")
            } else {
                error
            })
        })
    }

    /// A free name, with its branch and its folder.
    fn place(
        &self,
        wanted: &LaneName,
        exact: bool,
        branches: &[String],
    ) -> Result<(LaneName, String, PathBuf)> {
        let lanes = self.project.journal.directory()?;
        let user = self
            .project
            .host()
            .env
            .text("USER")
            .filter(|user| LaneName::parse(user).is_ok())
            .unwrap_or("user");
        let pattern = self.settings.branch.as_deref().unwrap_or("sluice/{name}").replace("{user}", user);
        let mut obstacle = String::new();
        for number in 1..=if exact { 1 } else { 10_000 } {
            let name = if number == 1 { wanted.clone() } else { wanted.with_suffix(number)? };
            let branch = pattern.replace("{name}", name.as_str());
            if !self.project.repo.is_branch_name(&branch) {
                return Err(Error::refused(format!("`{branch}` cannot name a branch"))
                    .hint("mend `branch` in the config"));
            }
            let within = |a: &str, b: &str| {
                a.strip_prefix(b).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            if lanes.iter().any(|(_, other, _)| other.eq_ignore_ascii_case(name.as_str())) {
                obstacle = format!("there is a lane `{name}` already, open or closed");
            } else if let Some(other) =
                branches.iter().find(|other| within(other, &branch) || within(&branch, other))
            {
                obstacle = format!("the branch {other} is in the way of {branch}");
            } else {
                let folder = |number| {
                    self.lanes_dir.join(if number == 1 {
                        name.folder()
                    } else {
                        format!("{}.{number}", name.folder())
                    })
                };
                let free = |path: &PathBuf| {
                    path.symlink_metadata().is_err() && !lanes.iter().any(|(.., other)| other == path)
                };
                let path = (1..).map(folder).find(free).unwrap_or_default();
                return Ok((name, branch, path));
            }
        }
        Err(Error::refused(obstacle).hint("choose another name, or another `branch` pattern in the config"))
    }

    fn make(&self, lane: &Lane, agent: &Agent, audience: &mut Audience) -> Result<Lane> {
        let project = self.project;
        let checkout = {
            let _turn = audience.lock(
                &project.layout.worktrees_lock(),
                Purpose::Other,
                "another worktree to be made",
            )?;
            self.make_lanes_dir()?;
            project.repo.add_worktree(&lane.opening.path, Some(&lane.opening.branch), &self.start)?
        };
        checkout.prepare(project.checkout().as_ref())?;
        audience.interrupt.check()?;
        let lane = project.journal.append(lane.id, &Event::WorktreeMade { git_dir: checkout.git_dir })?;
        let program = if self.request.prepare_only {
            Program::shell(project)
        } else {
            Program::fresh(project, &lane, agent, self.settings)?
        };
        launch::start(project, &lane, program, self.settings, self.request.size)?;
        Ok(lane)
    }

    fn make_lanes_dir(&self) -> Result<()> {
        if self.lanes_dir.exists() {
            return Ok(());
        }
        crate::process::make_dir(&self.lanes_dir)?;
        // A folder of ours inside someone's checkout should not show in their `git status`.
        if self.lanes_dir.ancestors().any(|folder| folder.join(".git").exists()) {
            crate::process::write_file(&self.lanes_dir.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }

    /// Takes back a lane that failed to open. One whose agent did start is kept: it may hold work.
    fn unmake(&self, lane: &Lane, with_task: bool, cause: &Error) -> Result<()> {
        let project = self.project;
        launch::stop(project, lane.id)?;
        if project.lane(lane.id)?.briefed {
            return Ok(());
        }
        let _turn = Lock::take(&project.layout.worktrees_lock())?;
        if let Some(checkout) = Checkout::at(&lane.opening.path) {
            close::discard(project, checkout, &project.mark(lane.id))?;
        }
        project.repo.delete_unused_branch(&lane.opening.branch, &self.start);
        let _ = fs::remove_dir_all(project.layout.lane_dir(lane.id));
        let _ = fs::remove_dir(&self.lanes_dir);
        project.journal.write(|writer| {
            with_task.then(|| writer.forget_task(lane.opening.task)).transpose()?;
            writer.abandon(lane, &cause.cause)
        })
    }
}
