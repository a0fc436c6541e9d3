//! `new`: opens a task, and a lane on it for each agent.

mod options;
mod start_point;
mod warm;

use serde::{Deserialize, Serialize};

pub use self::options::{refuse_auto_land, rule_out_auto_land_beside_rivals};
pub use self::start_point::{StartPoint, Upon, base_branch};
use super::gc;
use crate::config::{self, Role, Settings, Source};
use crate::git::Checkout;
use crate::model::agent::brief;
use crate::model::base::error::{Error, Result};
use crate::model::base::hook::Hook;
use crate::model::base::ids::TaskId;
use crate::model::base::name::LaneName;
use crate::model::base::sandbox::Sandbox;
use crate::model::base::text;
use crate::model::evidence::plan::Plan;
use crate::model::lane::autopilot::LaneOptions;
use crate::model::lane::task::{Task, TaskStatus};
use crate::model::lane::{Event, Isolation, Lane, Opening, Plans};
use crate::model::workflow::experiment::Enrolment;
use crate::model::workflow::summary::Part;
use crate::ops::agents::launch;
use crate::ops::agents::program::{self, Program};
use crate::ops::checks::replan::plans;
use crate::ops::project::configure::{Agent, Config};
use crate::ops::project::{catalog, openings, secrets};
use crate::ops::worktrees::folders::{self, lanes_dir};
use crate::ops::worktrees::hooks;
use crate::ops::{Project, Reporter};
use crate::process::lock::{Lock, Purpose};
use crate::tmux::{Server, Size};
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NewLane {
    pub prompt: String,
    pub name: Option<String>,
    /// Empty for the role's agent.
    pub agents: Vec<String>,
    pub role: Option<String>,
    pub model: Option<String>,
    pub read_only: bool,
    pub base: Option<String>,
    pub upon: Upon,
    pub plan: Option<PathBuf>,
    /// Added to the plan of the file or the task.
    #[serde(rename = "jotted")]
    pub extra_plan: Plan,
    /// Another attempt at this task, whose prompt and plan stand in for any that are not given.
    pub task: Option<TaskId>,
    /// Opens a shell, and leaves the agent for `resume`.
    pub prepare_only: bool,
    /// With `prepare_only`, not even a shell.
    pub no_pane: bool,
    /// A name that gets a number if it is taken.
    pub stem: Option<LaneName>,
    pub part: Option<Part>,
    /// For a plain terminal: a line for `sh`, which it runs in place of a shell.
    pub command: Option<String>,
    /// A lane has at least the sandbox of the one that it is made from.
    pub sandbox: Option<Sandbox>,
    pub trial: Option<Box<Enrolment>>,
    /// Protected scripts, which the commit that it starts from must have.
    pub needs_scripts: Vec<String>,
    /// More attempts by each agent.
    pub more_attempts: u32,
    pub autopilot: LaneOptions,
    /// `land = "auto"` applies to it, if it is an ordinary lane.
    pub may_land_by_itself: bool,
    pub size: Size,
}

impl NewLane {
    /// It has a prompt, and is neither an extra pane nor a lane of a run or an experiment.
    fn is_a_task_of_its_own(&self) -> bool {
        !self.prompt.trim().is_empty()
            && !self.no_pane
            && self.part.is_none()
            && self.trial.is_none()
            && !matches!(self.upon, Upon::Pane(..) | Upon::Commit(..))
    }
}

/// A validated request. Nothing is created until validation has passed.
struct Draft<'a> {
    project: &'a Project,
    request: &'a NewLane,
    settings: &'a Settings,
    role: Role,
    sandbox: Option<Sandbox>,
    start_point: StartPoint,
    plans: Plans,
    autopilot: LaneOptions,
    /// An issue's title, which is not the first line of its prompt.
    title: Option<String>,
    lanes_dir: PathBuf,
}

pub fn open(project: &Project, request: &NewLane, reporter: &mut Reporter) -> Result<Vec<Lane>> {
    let local = project.local();
    let task = match request.task {
        Some(id) => project.journal.task(id)?,
        None => Task::default(),
    };
    let request = &NewLane {
        prompt: if request.prompt.is_empty() {
            task.prompt.clone()
        } else {
            request.prompt.clone()
        },
        ..request.clone()
    };
    brief::check_prompt(&request.prompt)?;
    let given = request.name.as_deref().map(LaneName::parse).transpose()?;
    Server::new(local, &local.tmux_socket)?;
    let start_point = StartPoint::find(project, request.base.as_deref(), &request.upon, reporter)?;
    if start_point.branch.is_some()
        && start_point.isolation == Isolation::Worktree
        && (request.agents.len() > 1 || request.more_attempts > 0)
    {
        return Err(Error::refused("a branch can be in only one lane").hint("name one agent"));
    }
    catalog::require_scripts(
        project,
        &start_point.base,
        &start_point.start,
        &request.needs_scripts,
    )?;
    let config = Config::load(project, Some(&start_point.base))?;
    let settings = config.trusted()?;

    let own = plans(request.plan.as_deref(), &task.plan, settings)?
        .own
        .with(&request.extra_plan);
    let parent_lane = if let Isolation::Shared(parent, _) = start_point.isolation {
        Some(project.lane(parent)?)
    } else {
        None
    };
    // An extra pane has no checks, since they belong to its parent lane.
    let plans = if parent_lane.is_some() {
        Plans::default()
    } else {
        plans(None, &own, settings)?
    };
    let top = project
        .location
        .checkout
        .clone()
        .unwrap_or_else(|| project.top());
    let role = config.role(request.role.as_deref())?;
    let agents = role
        .agents(&request.agents)
        .into_iter()
        .map(|name| {
            config.agent(local, &top, name).or_else(|error| {
                if request.prepare_only && name.is_none() {
                    config.agent(local, &top, Some("shell"))
                } else {
                    Err(error)
                }
            })
        })
        .collect::<Result<Vec<_>>>()?;
    let sandbox = sandbox(project, request, settings, &agents)?;
    if let Some(reviewer) = &request.autopilot.reviewer {
        config.role(Some(reviewer))?;
    }
    let draft = Draft {
        autopilot: options::for_lane(project, request, &task, settings, &plans, &agents)?,
        title: task.issue.is_some().then(|| task.title.clone()),
        project,
        request,
        settings,
        role,
        sandbox,
        start_point,
        plans,
        lanes_dir: lanes_dir(project, settings)?,
    };

    for agent in &agents {
        program::require_support(agent, draft.model(agent).as_deref(), draft.read_only())?;
        program::require_budget_units(agent, &settings.autopilot.policy())?;
    }

    options::withdraw_auto_land_of_rivals(project, request)?;
    let mut lanes: Vec<Lane> = Vec::new();
    for agent in (0..=request.more_attempts).flat_map(|_| &agents) {
        let taken_over = match &draft.start_point.branch {
            Some((branch, _)) if draft.start_point.isolation == Isolation::Worktree => branch
                .rsplit('/')
                .next()
                .and_then(|name| LaneName::parse(name).ok()),
            _ => None,
        };
        let stem = given
            .clone()
            .or(request.stem.clone())
            .or(taken_over)
            .unwrap_or_else(|| {
                secrets::lane_name(
                    project,
                    if parent_lane.is_some() {
                        ""
                    } else {
                        draft.title.as_ref().unwrap_or(&request.prompt)
                    },
                    &agent.name,
                )
            });
        let wanted = if agents.len() > 1 {
            stem.with_suffix(&agent.name)?
        } else {
            stem
        };
        let task = request
            .task
            .or(parent_lane.as_ref().map(|parent| parent.opening.task))
            .or(lanes.first().map(|lane| lane.opening.task));
        let is_exact = given.is_some() && agents.len() == 1 && request.more_attempts == 0;
        let opened = draft.open(&wanted, is_exact, agent, task, reporter);
        let others: Vec<_> = lanes.iter().map(Lane::name).collect();
        let name_opened_lanes = |error: Error| match others.as_slice() {
            [] => error,
            others => error.during(format_args!(
                "opened {}, but no lane for {}",
                others.join(", "),
                agent.name
            )),
        };
        lanes.push(opened.map_err(name_opened_lanes)?);
    }
    if settings.names == Some(config::Names::Model) && request.is_a_task_of_its_own() {
        let was_named =
            given.is_some() || request.stem.is_some() || draft.start_point.branch.is_some();
        super::titles::ask_in_background(project, &lanes, !was_named && lanes.len() == 1);
    }
    Ok(lanes)
}

fn sandbox(
    project: &Project,
    request: &NewLane,
    settings: &Settings,
    agents: &[Agent],
) -> Result<Option<Sandbox>> {
    let always = (settings.sandbox.always == Some(true)).then_some(Sandbox::Online);
    let wanted = match request.upon {
        Upon::Pane(lane, _) if project.lane(lane)?.opening.trial.is_some() => {
            return Err(Error::refused("a trial has one pane").hint("open another lane"));
        }
        Upon::Pane(lane, _) => match project.lane(lane)?.opening.sandbox {
            own if own < request.sandbox => {
                return Err(
                    Error::refused("an extra pane shares its lane's sandbox setting")
                        .hint("open a lane with --sandbox"),
                );
            }
            own => own,
        },
        Upon::Checkout => {
            let has_agent = agents.iter().any(|agent| !agent.manifest.is_plain());
            if request.sandbox.is_some() || (always.is_some() && has_agent) {
                return Err(Error::refused("your own checkout cannot be sandboxed")
                    .hint("give the lane a worktree"));
            }
            None
        }
        Upon::Lane(lane) | Upon::Commit(_, lane) => project
            .lane(lane)?
            .opening
            .sandbox
            .max(request.sandbox)
            .max(always),
        Upon::Base | Upon::Branch(_) | Upon::Worktree(_) | Upon::FromHome { .. } => {
            request.sandbox.max(always)
        }
    };
    if wanted.is_some() {
        crate::sandbox::bubblewrap(project.local())?;
    }
    Ok(wanted)
}

/// Keeps the request's prompt and plan in the backlog.
pub fn save_as_task(project: &Project, request: &NewLane) -> Result<TaskId> {
    let known = Config::load(project, None)?;
    let from_file = match &request.plan {
        Some(file) => Some(config::read_plan(
            &Source::read(file)?,
            &known.preferences().plan,
        )?),
        None => None,
    };
    crate::ops::lanes::tasks::save(project, request.task, |task| {
        task.prompt = request.prompt.clone();
        task.plan = from_file
            .unwrap_or(std::mem::take(&mut task.plan))
            .with(&request.extra_plan);
    })
}

pub(in crate::ops) fn branch_of(
    project: &Project,
    settings: &Settings,
    name: &LaneName,
) -> Result<String> {
    let user = project
        .local()
        .env
        .text("USER")
        .filter(|user| LaneName::parse(user).is_ok())
        .unwrap_or("user");
    let branch = settings
        .branch
        .as_deref()
        .unwrap_or("sluice/{name}")
        .replace("{user}", user)
        .replace("{name}", name.as_str());
    if project.repo.is_branch_name(&branch) {
        return Ok(branch);
    }
    Err(Error::refused(format!("`{branch}` cannot name a branch"))
        .hint("fix `branch` in the config"))
}

/// The name, branch and folder that a new lane gets.
struct Placement {
    name: LaneName,
    branch: String,
    path: PathBuf,
}

impl Draft<'_> {
    fn model(&self, agent: &Agent) -> Option<String> {
        self.request
            .model
            .clone()
            .or(self.role.model_for(&agent.name, &agent.manifest))
    }

    fn read_only(&self) -> bool {
        self.request.read_only || self.role.is_read_only()
    }
    fn open(
        &self,
        wanted: &LaneName,
        exact: bool,
        agent: &Agent,
        task: Option<TaskId>,
        reporter: &mut Reporter,
    ) -> Result<Lane> {
        let Project {
            journal, layout, ..
        } = self.project;
        let prompt = &self.request.prompt;
        let (lane, _lock) = journal.write(|writer| {
            let Placement { name, branch, path } = self.place(wanted, exact)?;
            let title = brief::title(self.title.as_ref().unwrap_or(prompt), name.as_str());
            let new = || Task {
                title: title.clone(),
                prompt: prompt.clone(),
                plan: self.plans.own.clone(),
                status: TaskStatus::Doing,
                ..Task::default()
            };
            let task = match task {
                Some(task) => {
                    options::take_off_the_queue(self.project, writer, task, &self.autopilot)?;
                    task
                }
                None => writer.save_task(None, &new())?,
            };
            let StartPoint {
                base,
                start,
                remote,
                parent,
                ..
            } = &self.start_point;
            let opening = Opening {
                host: None,
                name,
                task,
                title,
                agent: agent.name.clone(),
                model: self.model(agent),
                read_only: self.read_only(),
                path,
                branch,
                base: base.clone(),
                start: start.clone(),
                plans: self.plans.clone(),
                provenance: self.start_point.provenance(),
                parent: *parent,
                remote: remote.clone(),
                part: self.request.part.clone(),
                isolation: self.start_point.isolation,
                command: self.request.command.clone(),
                sandbox: self.sandbox,
                trial: self.request.trial.clone(),
                autopilot_options: self.autopilot.clone(),
            };
            let lane =
                writer.open_lane(None, opening, brief::compose(prompt, &self.plans.whole))?;
            if let Some(parent) = lane.parent_lane() {
                writer.append(parent, &Event::PaneAdded { pane: lane.id })?;
            }
            // The lock is taken before the transaction commits, so it is free now and no other
            // process ever sees the lane unlocked.
            let lock = Lock::try_take(&layout.lane_lock(lane.id), Purpose::Other)?;
            Ok((lane, lock))
        })?;
        self.make(&lane, agent, reporter).or_else(|error| {
            self.roll_back(&lane, task.is_none(), &error)?;
            Err(if error.hint.is_none() {
                error.hint("no lane was made; fix the cause, and try again")
            } else {
                error
            })
        })
    }

    /// A free name, with its branch and its folder.
    fn place(&self, wanted: &LaneName, exact: bool) -> Result<Placement> {
        let Project { journal, repo, .. } = self.project;
        let mut obstacle = String::new();
        let mut remedy = "";
        let last_number = if exact { 1 } else { 10_000 };
        for number in 1..=last_number {
            let name = if number == 1 {
                wanted.clone()
            } else {
                wanted.with_suffix(number)?
            };
            let name = if let Isolation::Shared(parent, _) = self.start_point.isolation {
                self.project.lane(parent)?.opening.name.pane(name.as_str())
            } else {
                name
            };
            let existing = self
                .start_point
                .branch
                .as_ref()
                .map(|(branch, _)| branch.clone());
            let is_new_branch = existing.is_none();
            let branch = match existing {
                Some(branch) => branch,
                None => branch_of(self.project, self.settings, &name)?,
            };
            if journal.lane_named(name.as_str())?.is_some() {
                obstacle = format!("there is a lane `{name}` already, open or closed");
                remedy = "choose another name";
            } else if is_new_branch && let Some(other) = repo.branch_in_the_way(&branch)? {
                obstacle = format!("the branch {other} is in the way of {branch}");
                remedy = "choose another name, or another `branch` pattern in the config";
            } else {
                let path = match &self.start_point.adopted {
                    Some(checkout) => checkout.work_tree.clone(),
                    None => self.free_folder(&name)?,
                };
                return Ok(Placement { name, branch, path });
            }
        }
        Err(Error::refused(obstacle).hint(remedy))
    }

    /// A folder that does not exist, and that no closed lane would be restored to.
    fn free_folder(&self, name: &LaneName) -> Result<PathBuf> {
        let mut path = self.lanes_dir.join(name.folder());
        let mut number = 1;
        while path.symlink_metadata().is_ok() || !self.project.journal.lanes_at(&path)?.is_empty() {
            number += 1;
            path = self.lanes_dir.join(format!("{}.{number}", name.folder()));
        }
        Ok(path)
    }

    fn make(&self, lane: &Lane, agent: &Agent, reporter: &mut Reporter) -> Result<Lane> {
        let project = self.project;
        openings::remember(project, lane)?;
        hooks::before(project, lane, Hook::BeforeCreate, &[], reporter)?;
        // The pane starts while git writes the files.
        let pending = if self.request.no_pane {
            None
        } else {
            Some(launch::PendingSupervisor::start(
                project,
                lane,
                self.request.size,
            )?)
        };
        let checkout = match &self.start_point.adopted {
            Some(checkout) => checkout.clone(),
            None => self.make_worktree(lane, reporter)?,
        };
        reporter.interrupt.check()?;
        let lane = project.journal.append(
            lane.id,
            &Event::WorktreeMade {
                git_dir: checkout.git_dir,
            },
        )?;
        if let Some(warning) = gc::low_disk(self.settings, &lane.opening.path) {
            reporter.warn(project, lane.id, &warning);
        }
        hooks::after(project, &lane, Hook::AfterCreate, &[], reporter);
        super::ignored_work::Provision::default().finish(project, lane.id);
        let Some(pending) = pending else {
            return Ok(lane);
        };
        let program = if let Some(command) = &self.request.command {
            Program::command(project, command)
        } else if self.request.prepare_only {
            Program::shell(project)
        } else {
            Program::fresh(project, &lane, agent, self.settings)?
        };
        launch::start(project, &lane, program, self.settings, pending)?;
        Ok(lane)
    }

    fn make_worktree(&self, lane: &Lane, reporter: &mut Reporter) -> Result<Checkout> {
        let project = self.project;
        let Opening {
            path,
            branch,
            start,
            ..
        } = &lane.opening;
        let made = SystemTime::now();
        let repo = crate::ops::worktrees::sandboxing::repo_to_check_out(project, lane, start)?;
        let checkout = {
            let _worktrees_lock = reporter.lock(
                &project.layout.worktrees_lock(),
                Purpose::Other,
                "another worktree to be made",
            )?;
            self.make_lanes_dir()?;
            match &self.start_point.branch {
                None => repo.add_worktree(path, Some(branch), start)?,
                Some((_, tip)) => {
                    if project.repo.branch(branch)?.is_none() {
                        project.repo.make_branch(branch, tip)?;
                    }
                    repo.check_out_branch(path, branch)?
                }
            }
        };
        let source = project.checkout();
        if let Err(error) = repo.run_post_checkout(&checkout, source.as_ref()) {
            let said = text::cut(error.cause.trim_start_matches("git: "), 300);
            reporter.warn(
                project,
                lane.id,
                &text::line(&format!("your post-checkout hook failed: {said}")),
            );
        }
        for warning in source
            .iter()
            .flat_map(|source| warm::seed(source, &checkout, self.settings, made))
        {
            reporter.warn(project, lane.id, &warning);
        }
        for warning in checkout.prepare(source.as_ref())? {
            reporter.warn(project, lane.id, &warning);
        }
        if lane.opening.trial.is_some() && lane.opening.sandbox.is_none() {
            let own = project.layout.trial_repository(lane.id);
            project
                .repo
                .detach_history(&checkout, &own, branch, start)?;
        }
        Ok(checkout)
    }

    fn make_lanes_dir(&self) -> Result<()> {
        if self.lanes_dir.exists() {
            return Ok(());
        }
        crate::process::make_dir(&self.lanes_dir)?;
        // A folder of ours inside someone's checkout should not show in their `git status`.
        // Sandboxes leave empty `.git` folders as mount points, and those are no checkouts.
        let mut checkouts = self.lanes_dir.ancestors().filter_map(Checkout::at);
        if checkouts.any(|checkout| checkout.git_dir.join("HEAD").exists()) {
            crate::process::write_file(&self.lanes_dir.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }

    /// Takes back a lane that failed to open. One whose agent did start is kept: it may hold work.
    fn roll_back(&self, lane: &Lane, with_task: bool, cause: &Error) -> Result<()> {
        let project = self.project;
        launch::stop(project, lane.id)?;
        if project.lane(lane.id)?.briefed {
            return Ok(());
        }
        let _worktrees_lock = Lock::take(&project.layout.worktrees_lock())?;
        let recorded = project.lane(lane.id)?.git_dir.map(|git_dir| Checkout {
            git_dir,
            work_tree: lane.opening.path.clone(),
        });
        let made = recorded.or_else(|| Checkout::at(&lane.opening.path));
        if self.start_point.adopted.is_none()
            && let Some(checkout) = made
        {
            folders::discard(project, checkout, &project.mark(lane.id))?;
        }
        if self.start_point.branch.is_none() {
            project
                .repo
                .delete_unused_branch(&lane.opening.branch, &self.start_point.start);
        }
        crate::ops::worktrees::sandboxing::delete_agent_state(project, lane);
        let _ = fs::remove_dir_all(project.layout.lane_dir(lane.id));
        let _ = fs::remove_dir(&self.lanes_dir);
        project.journal.write(|writer| {
            if with_task {
                writer.forget_task(lane.opening.task)?;
            }
            writer.abandon(lane, &cause.cause)
        })
    }
}
