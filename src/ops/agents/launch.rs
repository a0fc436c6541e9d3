//! Starts a lane's supervisor in a tmux window, and stops it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::program::Program;
use crate::config::Settings;
use crate::ipc::{Connection, Listener};
use crate::model::base::error::{Error, Result};
use crate::model::base::hook::Hook;
use crate::model::base::ids::LaneId;
use crate::model::base::ports::Ports;
use crate::model::base::tiling::Tiling;
use crate::model::lane::{Isolation, Lane, Showing};
use crate::ops::project::{checkout_of, configure};
use crate::ops::worktrees::environment::links::SetAside;
use crate::ops::worktrees::environment::{Environment, Location};
use crate::ops::worktrees::{ports, sandboxing};
use crate::ops::{Project, ProjectLocation, status};
use crate::process::env::{self, Env};
use crate::process::lock::{self, Lock, Purpose};
use crate::process::{self, Signal, privacy};
use crate::sandbox::SandboxSpec;
use crate::tmux::{Server, Size, Window};

/// The hidden command that runs a supervisor.
pub const COMMAND: &str = "__pane";
const NOT_STARTED: &str = "the lane's pane did not start";
const SUPERVISOR_TIMEOUT: Duration = Duration::from_secs(30);

/// All that a supervisor needs. It travels over a socket, since it holds the environment.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub location: ProjectLocation,
    pub lane: LaneId,
    pub dir: PathBuf,
    pub socket: PathBuf,
    /// For everything that runs in the pane, once it has been pointed at the worktree.
    pub env: Env,
    pub setup: Vec<Vec<String>>,
    /// Whether there are hooks, or another lane's checks, to run when the agent settles.
    pub settle_hooks: bool,
    pub ports: Option<Ports>,
    /// The variables that hold those ports.
    pub port_variables: BTreeMap<String, String>,
    /// Set if this is an extra pane of another lane.
    pub parent_lane: Option<LaneId>,
    pub attention: Option<Vec<String>>,
    /// How long a working agent may show no progress.
    pub stall: Duration,
    pub has_cost_budget: bool,
    pub program: Program,
    pub sandbox: Option<Box<SandboxSpec>>,
    /// Whether the timeline holds arguments and results, and not only their digests.
    pub keeps_content: bool,
    /// No agent has worked on the files yet, so the set-up needs no sandbox.
    pub is_pristine: bool,
    pub shell: String,
    pub back_key: String,
}

impl Launch {
    /// A command for the pane, in its sandbox if it has one.
    ///
    /// The environment is worked out each time, since the set-up may have made a virtual
    /// environment.
    /// `argv` may hold a prompt, so it stays as it is.
    pub fn command(&self, project: &Project, env: Env, argv: &[String]) -> Result<Command> {
        let environment = Environment::new(
            project,
            Location::at_top(&self.dir, self.sandbox.is_some()),
            env,
        )?;
        let command = environment.env.command_in(argv, &self.dir);
        match &self.sandbox {
            Some(sandbox) => sandbox.wrap(&command),
            None => Ok(command),
        }
    }

    pub fn setup_command(&self, project: &Project, argv: &[String]) -> Result<Command> {
        let sandbox = self.sandbox.as_ref().filter(|_| !self.is_pristine);
        let location = Location::at_top(&self.dir, sandbox.is_some());
        let command = Environment::new(project, location, self.env.clone())?.command(argv);
        match sandbox {
            Some(sandbox) => sandbox.without_agent().wrap(&command),
            None => Ok(command),
        }
    }

    /// Takes away the links that the set-up must not run through, until the result is dropped.
    pub fn set_links_aside(&self, project: &Project) -> Result<SetAside> {
        let lane = project.lane(self.lane)?;
        SetAside::take(project, &lane, &checkout_of(&lane)?, self.is_pristine)
    }

    /// Where the operator's own helpers run. They must not pick up code that a sandbox wrote.
    pub fn helpers_dir(&self) -> &Path {
        if self.sandbox.is_some() {
            self.location
                .checkout
                .as_ref()
                .unwrap_or(&self.location.common_dir)
        } else {
            &self.dir
        }
    }
}

/// A supervisor that is starting. It opens the project and waits for its `Launch`. If none arrives,
/// it exits and its window closes.
pub struct PendingSupervisor(Option<JoinHandle<Result<Connection>>>);

impl PendingSupervisor {
    /// The lane's worktree need not exist yet. The caller holds the lane's lock.
    pub fn start(project: &Project, lane: &Lane, size: Size) -> Result<Self> {
        let local = project.local().clone();
        let session = project.session();
        let name = lane.name().to_owned();
        let server = Server::new(&local, &local.tmux_socket)?;
        let launch_socket = project.socket(lane.id)?.with_extension("launch");
        let listener = Listener::bind(&launch_socket)?;
        let beside = place(project, lane).filter(|_| lane.showing != Showing::Hidden);
        let location = project.location.clone();
        Ok(Self(Some(std::thread::spawn(move || {
            let argv = [
                &*local.exe.to_string_lossy(),
                COMMAND,
                &launch_socket.to_string_lossy(),
            ];
            // An extra pane gets its own window if there is no room beside its lane's pane.
            if beside.is_none_or(|(pane, tiling)| server.split(&pane, &argv, tiling).is_err()) {
                server.open(
                    &local,
                    &Window {
                        session: &session,
                        name: &name,
                        argv: &argv,
                        size,
                    },
                )?;
            }
            let mut supervisor = listener
                .accept(SUPERVISOR_TIMEOUT)
                .map_err(|error| error.during(NOT_STARTED))?;
            supervisor
                .send(&location)
                .map(|()| supervisor)
                .map_err(|error| error.during(NOT_STARTED))
        }))))
    }

    fn connection(&mut self) -> Result<Connection> {
        self.0
            .take()
            .and_then(|thread| thread.join().ok())
            .unwrap_or_else(|| Err(Error::inconclusive(NOT_STARTED)))
    }
}

impl Drop for PendingSupervisor {
    fn drop(&mut self) {
        let _ = self.connection();
    }
}

/// Returns once the supervisor has recorded its first state.
pub fn start(
    project: &Project,
    lane: &Lane,
    program: Program,
    settings: &Settings,
    mut pending: PendingSupervisor,
) -> Result<()> {
    let local = project.local();
    let socket = project.socket(lane.id)?;
    let pool = settings.ports.clone().unwrap_or_default();
    let ports = ports::claim(project, &pool, &lane.opening.path);
    let port_variables = ports.map(|ports| pool.variables(ports)).unwrap_or_default();
    let policy = settings.autopilot.policy();
    let launch = Launch {
        stall: policy.stall,
        has_cost_budget: policy.lane_budget.usd.or(policy.day_budget.usd).is_some(),
        ports,
        keeps_content: settings.timeline_content == Some(true),
        parent_lane: lane.parent_lane(),
        location: project.location.clone(),
        lane: lane.id,
        dir: lane.opening.path.clone(),
        env: pane_env(project, lane, &socket.with_extension("tmux"))?.with_all(&port_variables),
        port_variables,
        socket,
        setup: if lane.needs_setup {
            settings.setup()
        } else {
            Vec::new()
        },
        attention: settings.hooks.get(&Hook::Attention).cloned(),
        settle_hooks: lane.parent_lane().is_some()
            || settings.hooks.keys().any(|hook| hook.runs_in_the_lane()),
        sandbox: sandboxing::for_pane(project, lane, &program.manifest, &program.env)?
            .map(Box::new),
        is_pristine: !lane.briefed
            && lane.extra_panes.is_empty()
            && lane.opening.part.is_none()
            && lane.opening.parent.is_none(),
        program,
        shell: configure::shell(local),
        back_key: configure::back_key(settings).to_owned(),
    };
    // The state that the last supervisor recorded must not be taken for the new one's.
    if project.journal.lane(lane.id)?.pane.is_some() {
        project
            .journal
            .write(|writer| writer.set_pane(lane.id, None))?;
    }
    let mut supervisor = pending.connection()?;
    supervisor
        .send(&launch)
        .and_then(|()| supervisor.receive::<Result<()>>()?)
        .map_err(|error| error.during(NOT_STARTED))
}

fn pane_env(project: &Project, lane: &Lane, tmux_dir: &Path) -> Result<Env> {
    // With no such folder, tmux would fall back to the one that holds the user's own server.
    privacy::make_trusted_dir(tmux_dir)?;
    let local = project.local();
    let mut env = (local.env.clone().outside_lane())
        .without(&[
            "TMUX",
            "TMUX_PANE",
            "COLUMNS",
            "LINES",
            "OLDPWD",
            "TERM_PROGRAM",
            "TERM_PROGRAM_VERSION",
        ])
        .with("TMUX_TMPDIR", tmux_dir)
        .with(env::LANE_MARK, project.mark(lane.id))
        .with(env::LANE_NAME, lane.name())
        .with(
            "SLUICE_PROJECT",
            project
                .location
                .checkout
                .clone()
                .unwrap_or_else(|| project.top()),
        );
    if let Some(link) = local.refresh_ssh_link() {
        env = env.with("SSH_AUTH_SOCK", link);
    }
    Ok(env)
}

/// Ends the lane's supervisor, which hangs up on its program and takes its window with it.
pub fn stop(project: &Project, lane: LaneId) -> Result<()> {
    let path = project.layout.pane_lock(lane);
    let started = Instant::now();
    let mut sent = None;
    // Taking the lock, even for a moment, would look like a running supervisor.
    lock::await_release(&path, None, || {
        let signal = if started.elapsed() < Duration::from_secs(5) {
            Signal::TERM
        } else {
            Signal::KILL
        };
        if let Some(holder) = lock::holder(&path).filter(|holder| {
            holder.purpose == Purpose::Supervising && sent != Some((holder.pid, signal))
        }) {
            process::signal(holder.pid, signal);
            sent = Some((holder.pid, signal));
        }
        if started.elapsed() < SUPERVISOR_TIMEOUT {
            Ok(())
        } else {
            Err(Error::inconclusive("the lane's supervisor did not exit"))
        }
    })
}

/// Takes the lane's lock, and cancels its checks to get it.
pub fn lock_cancelling_checks(project: &Project, lane: LaneId) -> Result<Lock> {
    let path = project.layout.lane_lock(lane);
    let started = Instant::now();
    Lock::wait(&path, Purpose::Other, || {
        if let Some(holder) = lock::holder(&path).filter(|holder| holder.purpose == Purpose::Checks)
        {
            process::signal(holder.pid, process::interrupt::CANCEL);
        }
        if started.elapsed() < SUPERVISOR_TIMEOUT {
            return Ok(());
        }
        Err(
            Error::inconclusive("another command is still working on the lane")
                .hint("try again when it is done"),
        )
    })
}

/// tmux's id of the pane that this one belongs beside, while that is there.
pub fn place(project: &Project, lane: &Lane) -> Option<(String, Tiling)> {
    let Isolation::Shared(parent_lane, tiling) = lane.opening.isolation else {
        return None;
    };
    let parent_pane = status::state_of(project, parent_lane).ok()?.pane?;
    Some((parent_pane.address.tmux_pane, tiling))
}
