//! The process in every pane. It runs the lane's program on a pty of its own and relays bytes
//! unchanged, so it knows the program's state with no cockpit open and without polling.

mod agent_commands;
mod approvals;
mod browser;
mod checks;
mod context;
mod delivery;
pub mod driver;
mod failures;
mod helpers;
mod listening;
mod mcp_servers;
mod notifications;
mod recorder;
mod relay;
mod service;
mod stalls;
mod suspend;
mod timeline;
mod unheard;
mod usage;
pub mod web_tools;

use self::context::PaneContext;
use self::recorder::Recorder;
use self::relay::{Console, Seen};
use crate::ipc::{Connection, Listener};
use crate::model::agent::manifest::Bridge;
use crate::model::agent::pane::{Source, State};
use crate::model::agent::timeline::Step;
use crate::model::agent::tracker::Observation;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::model::lane::Event;
use crate::ops::agents::git_guard;
use crate::ops::agents::launch::Launch;
use crate::ops::lanes::ignored_work::Provision;
use crate::ops::{Project, ProjectLocation};
use crate::process::env::{self, Env};
use crate::process::lock::{self, Lock, Purpose};
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};
use tokio::task::spawn_local;

/// The hidden command that runs a command for an agent.
pub const ASKED_COMMAND: &str = "__asked";
/// An agent that reports nothing is taken to have loaded its conversation after this long.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Receives its settings through the launcher's socket, and runs until the pane is closed.
pub fn run(launcher_socket: &Path) -> Result<()> {
    let mut launcher = Connection::to(launcher_socket)?;
    let project = launcher.receive::<ProjectLocation>()?.open();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_io_events_per_tick(16)
        .build();
    let launch: Launch = launcher.receive()?;
    tokio::task::LocalSet::new().block_on(&runtime.context("cannot start")?, async {
        let opened = project.and_then(|project| Supervisor::open(project, launch));
        launcher.send(&opened.as_ref().map(drop))?;
        drop(launcher);
        let mut supervisor = opened?;
        let mut terminate = signal(SignalKind::terminate()).context("cannot catch signals")?;
        let mut hangup = signal(SignalKind::hangup()).context("cannot catch signals")?;
        tokio::select! {
            _ = supervisor.work() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
        supervisor.context.recorder.finish();
        Ok(())
    })
}

/// Whether the agent ended with an error before it had loaded a conversation.
fn failed_to_resume(context: &PaneContext, exit: &Exit, started: Instant) -> bool {
    let has_loaded = if context.launch.program.manifest.bridge() == Bridge::None {
        started.elapsed() > START_TIMEOUT
    } else {
        context.tracker.borrow().has_heard_events
    };
    matches!(exit, Exit::Code(1..)) && !has_loaded && context.turns.get() == 0
}

struct Supervisor {
    context: Rc<PaneContext>,
    console: Console,
    /// The program's command. It contains the brief, so it is freed once it has been used.
    argv: Vec<String>,
    setup_lock: Option<Lock>,
    _socket: Listener,
    /// Dropped last, since other processes take this lock as proof that the supervisor is running.
    _pane_lock: Lock,
}

impl Supervisor {
    fn open(project: Project, mut launch: Launch) -> Result<Self> {
        let mut tries = 0;
        let mut give_up_soon = || {
            tries += 1;
            if tries < 500 {
                Ok(())
            } else {
                Err(Error::refused("the lane has a supervisor already"))
            }
        };
        let pane_lock = Lock::wait(
            &project.layout.pane_lock(launch.lane),
            Purpose::Supervising,
            &mut give_up_soon,
        )?;
        let setup_lock = if launch.setup.is_empty() {
            None
        } else {
            Some(Lock::take(&project.layout.setup_lock(launch.lane))?)
        };
        // The program's terminal is tmux, not the launcher's.
        let own = Env::current();
        for name in ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"] {
            if let Some(value) = own.get(name) {
                launch.env = launch.env.with(name, value);
            }
        }
        let socket = Listener::bind(&launch.socket)?;
        let (keys, typed) = tokio::sync::mpsc::unbounded_channel();
        let console = Console::open(typed).context("cannot use the pane's terminal")?;
        let recorder = Rc::new(Recorder::new(
            project,
            &launch,
            own.text("TMUX_PANE").unwrap_or_default(),
        )?);
        let argv = std::mem::take(&mut launch.program.argv);
        let context = Rc::new(PaneContext::new(launch, recorder, keys)?);
        spawn_local(listening::serve(
            socket.incoming()?,
            context.clone(),
            console.shown(),
        ));
        spawn_local(delivery::run(context.clone()));
        spawn_local(stalls::watch(context.clone()));
        spawn_local(context.clone().record_drafts());
        spawn_local(unheard::watch(context.clone()));
        spawn_local(notifications::announce(context.clone()));
        Ok(Self {
            context,
            console,
            argv,
            setup_lock,
            _socket: socket,
            _pane_lock: pane_lock,
        })
    }

    /// Returns only when the pane's terminal is gone.
    async fn work(&mut self) -> Option<()> {
        let _logins = self
            .context
            .launch
            .sandbox
            .as_ref()
            .and_then(|sandbox| sandbox.share_logins());
        let ending = match self.set_up().await? {
            Some(failure) => failure,
            None => self.run_program().await?,
        };
        self.offer_shell(&ending).await
    }

    /// Runs the lane's setup. Returns its failure if there was one, or `None` if the pane is gone.
    async fn set_up(&mut self) -> Option<Option<String>> {
        let PaneContext {
            launch, recorder, ..
        } = &*self.context;
        while launch.parent_lane.is_some_and(|parent_lane| {
            lock::is_held(&recorder.project.layout.setup_lock(parent_lane))
        }) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        if launch.setup.is_empty() {
            return Some(None);
        }
        recorder.status(
            State::Starting,
            Source::Process,
            Some("setup".into()),
            |_| {},
        );
        let provision = Provision::begin(&recorder.project, launch.lane);
        let exit = Self::run_setup_steps(&self.context, &mut self.console).await?;
        provision.finish(&recorder.project, launch.lane);
        let failure = (exit != Exit::Code(0)).then(|| format!("setup failed: {exit}"));
        match &failure {
            None => recorder.event(&Event::SetupDone),
            Some(_) => recorder.status(State::Error, Source::Process, failure.clone(), |pane| {
                pane.exit = Some(exit)
            }),
        }
        // A process that waits for the setup lock then reads the setup's result from the journal.
        recorder.catch_up().await;
        self.setup_lock = None;
        Some(failure.map(|failure| format!("{failure}. The agent was not started")))
    }

    /// Stops at the first step that fails.
    async fn run_setup_steps(context: &PaneContext, console: &mut Console) -> Option<Exit> {
        let project = &context.recorder.project;
        let links = match context.launch.set_links_aside(project) {
            Ok(links) => links,
            Err(error) => return Some(Exit::NotStarted(error.cause)),
        };
        for note in links.notes() {
            console.say(&note).await;
        }
        for argv in &context.launch.setup {
            console
                .say(&format!("setup: {}", text::command(argv)))
                .await;
            let exit = match context.launch.setup_command(project, argv) {
                Ok(command) => console.run(command, None, |_| {}).await?,
                Err(error) => Exit::NotStarted(error.cause),
            };
            if exit != Exit::Code(0) {
                return Some(exit);
            }
        }
        Some(Exit::Code(0))
    }

    /// Runs the agent or the shell, and describes how it ended.
    async fn run_program(&mut self) -> Option<String> {
        let context = &self.context;
        let launch = &context.launch;
        let program = &launch.program;
        let plain = program.manifest.is_plain();
        let command = |argv: Vec<String>| {
            let env = launch.env.clone().with_all(&program.env);
            // In a sandbox even a plain shell needs the socket, as its only way to reach Sluice.
            let env = if plain && launch.sandbox.is_none() {
                env
            } else {
                env.with(env::LANE_SOCKET, &launch.socket)
            };
            let command = launch.command(&context.recorder.project, env, &argv)?;
            git_guard::protect(&context.recorder.project, launch, command)
        };
        let first = match command(std::mem::take(&mut self.argv)) {
            Ok(command) => command,
            Err(error) => {
                let exit = Exit::NotStarted(error.cause);
                context.observe(Observation::Ended(exit.clone()));
                return Some(exit.to_string());
            }
        };
        if let Some(beginning) = &program.begins {
            // Not `Recorder::event`, whose trimming of memory would keep the agent waiting.
            let event = Event::AgentStarted {
                session: beginning.session.clone(),
            };
            context.recorder.append(launch.lane, event);
            context.recorder.catch_up().await;
        }
        if !plain {
            context.timeline.add(&Step::Began {
                bridge: program.manifest.bridge(),
                fresh: program.begins.is_some(),
            });
        }
        spawn_local(notifications::read_screen(
            context.clone(),
            self.console.shown(),
        ));
        self.console.watches_foreground = plain;
        let on_seen = |seen: Seen| match seen {
            Seen::Started => context.publish(|_| {}),
            Seen::Foreground { busy } if plain => context.observe(Observation::Foreground {
                busy: busy || program.is_one_command,
            }),
            Seen::Foreground { .. } => {}
            _ if plain => {}
            Seen::Output => context.printed(),
            Seen::Silence => context.observe(Observation::Silence),
            Seen::Sequence(found) => context.sequence(found),
            Seen::Keys(bytes) => context.operator_typed(bytes),
        };
        // Codex itself asks tmux for keys such as Shift-Enter only from version 3.5 on.
        self.console.extends_keys = program.manifest.bridge() == Bridge::Codex;
        let started = Instant::now();
        let mut exit = self
            .console
            .run(first, program.stdin.as_deref(), on_seen)
            .await?;
        if let Some(argv) = &program.if_no_conversation
            && failed_to_resume(context, &exit, started)
            && let Ok(command) = command(argv.clone())
        {
            self.console.reset().await;
            self.console
                .say("the agent was never prompted, so it starts a new conversation")
                .await;
            exit = self.console.run(command, None, on_seen).await?;
        }
        if let Some((argv, code)) =
            (program.after_restart.as_ref()).zip(program.manifest.resume_on_exit)
            && exit == Exit::Code(code.cast_signed())
            && let Ok(command) = command(argv.clone())
        {
            self.console.reset().await;
            exit = self.console.run(command, None, on_seen).await?;
        }
        context.asks.deny_all();
        failures::release(context);
        context.observe(Observation::Ended(exit.clone()));
        let what = if plain { "the shell" } else { "the agent" };
        Some(if matches!(exit, Exit::NotStarted(_)) {
            exit.to_string()
        } else {
            format!("{what} has ended: {exit}")
        })
    }

    /// Keeps the program's last output on the screen, and offers a shell in its place.
    async fn offer_shell(&mut self, mut ending: &str) -> Option<()> {
        let PaneContext {
            launch,
            recorder,
            checks,
            ..
        } = &*self.context;
        loop {
            self.console.reset().await;
            self.console
                .say(&format!(
                    "{ending}. Enter opens a shell here; {} goes back.",
                    launch.back_key
                ))
                .await;
            self.console.wait_for_enter().await?;
            recorder.change(|pane| pane.shell_open = true);
            match launch.command(
                &recorder.project,
                launch.env.clone(),
                std::slice::from_ref(&launch.shell),
            ) {
                Ok(shell) => {
                    self.console.run(shell, None, |_| {}).await?;
                }
                Err(error) => self.console.say(&error.cause).await,
            }
            let started = checks.start();
            recorder.change(|pane| {
                pane.shell_open = false;
                pane.checking = started;
            });
            ending = "the shell has ended";
        }
    }
}
