//! The process in every pane. It runs the lane's program on a pty of its own and relays bytes unchanged,
//! so it knows the program's state with no cockpit open and without polling.

mod checks;
mod recorder;
mod relay;
mod service;

use std::path::Path;
use std::rc::Rc;

use tokio::signal::unix::{SignalKind, signal};

use self::checks::Checks;
use self::recorder::Recorder;
use self::relay::{Console, Seen};
use crate::ipc::{Connection, Listener};
use crate::model::error::{Context, Error, Result};
use crate::model::lane::Event;
use crate::model::pane::{Source, State};
use crate::model::receipt::Exit;
use crate::model::text;
use crate::model::tracker::{Observation, Tracker};
use crate::ops::launch::{Launch, Program};
use crate::process::env::{self, Env};
use crate::process::lock::{Lock, Purpose};

/// Fetches its orders through the launcher's socket, and runs until the pane is closed.
pub fn run(door: &Path) -> Result<()> {
    let mut launcher = Connection::to(door)?;
    let launch: Launch = launcher.receive()?;
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_io_events_per_tick(16).build();
    tokio::task::LocalSet::new().block_on(&runtime.context("cannot start")?, async {
        let opened = Supervisor::open(launch);
        launcher.send(&opened.as_ref().map(drop))?;
        drop(launcher);
        let mut supervisor = opened?;
        let (mut terminate, mut hangup) = (signal(SignalKind::terminate()), signal(SignalKind::hangup()));
        let (Ok(terminate), Ok(hangup)) = (&mut terminate, &mut hangup) else {
            return Err(Error::refused("cannot catch signals"));
        };
        tokio::select! {
            _ = supervisor.work() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
        Ok(())
    })
}

struct Supervisor {
    launch: Launch,
    console: Console,
    recorder: Rc<Recorder>,
    checks: Checks,
    setup_lock: Option<Lock>,
    _socket: Listener,
    /// Dropped last: while it is held, the rest is believed to be there.
    _life: Lock,
}

impl Supervisor {
    fn open(mut launch: Launch) -> Result<Self> {
        let project = launch.place.open()?;
        let mut tries = 0;
        let mut briefly = || {
            tries += 1;
            if tries < 500 { Ok(()) } else { Err(Error::refused("the lane has a supervisor already")) }
        };
        let life = Lock::wait(&project.layout.pane_lock(launch.lane), Purpose::Supervising, &mut briefly)?;
        let setup_lock =
            launch.setup.as_ref().map(|_| Lock::take(&project.layout.setup_lock(launch.lane))).transpose()?;
        // The program's terminal is tmux, not the launcher's.
        let own = Env::current();
        for name in ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"] {
            launch.env = own.get(name).into_iter().fold(launch.env, |env, value| env.with(name, value));
        }
        let socket = Listener::bind(&launch.socket)?;
        let console = Console::open().context("cannot use the pane's terminal")?;
        let recorder = Rc::new(Recorder::new(project, &launch, own.text("TMUX_PANE").unwrap_or_default())?);
        tokio::task::spawn_local(service::serve(socket.incoming()?, recorder.clone(), console.shown()));
        let checks = Checks::new(recorder.clone());
        Ok(Self { launch, console, recorder, checks, setup_lock, _socket: socket, _life: life })
    }

    /// Returns only when the pane's terminal is gone.
    async fn work(&mut self) -> Option<()> {
        let ending = match self.set_up().await? {
            Some(failure) => failure,
            None => self.run_program().await?,
        };
        self.linger(&ending).await
    }

    /// What went wrong, if anything did.
    async fn set_up(&mut self) -> Option<Option<String>> {
        let Some(argv) = self.launch.setup.take() else { return Some(None) };
        self.recorder.status(State::Starting, Source::Process, Some("setup".into()), |_| {});
        self.console.say(&format!("setup: {}", text::command(&argv))).await;
        let exit = self.console.run(self.launch.env.command_in(&argv, &self.launch.dir), |_| false).await?;
        let failure = (exit != Exit::Code(0)).then(|| format!("setup failed: {exit}"));
        match &failure {
            None => self.recorder.event(&Event::SetupDone),
            Some(_) => self
                .recorder
                .status(State::Error, Source::Process, failure.clone(), |pane| pane.exit = Some(exit)),
        }
        self.setup_lock = None;
        Some(failure.map(|failure| format!("{failure}. The agent was not started")))
    }

    /// Runs the agent or the shell to its end, and says how that came.
    async fn run_program(&mut self) -> Option<String> {
        let Program { argv, env, plain, reports_state, prompted, begins } =
            std::mem::take(&mut self.launch.program);
        let mut env = self.launch.env.clone().with_all(&env);
        if !plain {
            env = env.with(env::LANE_SOCKET, &self.launch.socket);
        }
        let command = env.command_in(&argv, &self.launch.dir);
        let name = argv.into_iter().next().unwrap_or_default();
        drop(env);
        if let Some(beginning) = begins {
            self.recorder.event(&Event::AgentStarted { session: beginning.session });
        }

        let mut tracker = Tracker::new(prompted, reports_state || plain);
        let (recorder, checks) = (&self.recorder, &mut self.checks);
        let mut observe = |observation: Observation| {
            let exit = if let Observation::Ended(exit) = &observation { Some(exit.clone()) } else { None };
            tracker.observe(observation);
            let started =
                tracker.take_finished() && !matches!(exit, Some(Exit::NotStarted(_))) && checks.start();
            let cancelled = tracker.state == State::Working && checks.cancel();
            recorder.status(tracker.state, tracker.source, tracker.detail.clone(), |pane| {
                pane.checking = started || (pane.checking && !cancelled);
                pane.exit = exit;
            });
            tracker.minds_silence()
        };
        let exit = self.console.run(command, |seen| match seen {
            Seen::Foreground { busy } if plain => observe(Observation::Foreground { busy }),
            Seen::Started | Seen::Output if !plain => observe(Observation::Output),
            Seen::Report(report) if !plain => observe(Observation::Reported(report)),
            Seen::Silence if !plain => observe(Observation::Silence),
            _ => false,
        });
        let exit = exit.await?;
        observe(Observation::Ended(exit.clone()));
        Some(if matches!(exit, Exit::NotStarted(_)) {
            exit.to_string()
        } else {
            format!("{name} has ended: {exit}")
        })
    }

    /// Keeps the program's last words on the screen, and offers a shell in its place.
    async fn linger(&mut self, ending: &str) -> Option<()> {
        let mut ending = ending;
        loop {
            self.console.reset().await;
            self.console
                .say(&format!("{ending}. Enter opens a shell here; {} goes back.", self.launch.back_key))
                .await;
            self.console.wait_for_enter().await?;
            self.recorder.change(|pane| pane.shell_open = true);
            let shell =
                self.launch.env.command_in(std::slice::from_ref(&self.launch.shell), &self.launch.dir);
            self.console.run(shell, |_| false).await?;
            let started = self.checks.start();
            self.recorder.change(|pane| (pane.shell_open, pane.checking) = (false, started));
            ending = "the shell has ended";
        }
    }
}
