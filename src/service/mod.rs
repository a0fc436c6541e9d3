//! The project's service: one process that does the background work, and works out the live view
//! for every screen.
//!
//! It is started on demand, elected by a lock, and ends when no screen is open and nothing is
//! pending. It has no state outside the journal, so it can be killed at any moment.

mod autopilot;
mod hosts;
mod pulls;
mod screens;
mod upkeep;

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use self::autopilot::AutopilotRunner;
use self::hosts::Hosts;
use self::pulls::PullFollower;
use self::screens::{ScreenEvent, Screens};
use self::upkeep::UpkeepRunner;
use crate::api::hosts::LinkEvent;
use crate::api::live::{Follower, Greeting, Sink, Update};
use crate::ipc::Listener;
use crate::model::base::error::{Context, Result};
use crate::ops::project::service;
use crate::ops::{Project, ProjectLocation};
use crate::process::lock::{self, Lock, Purpose};
use crate::process::logging::OrLog;
use crate::store::Layout;

/// How long a new service waits for the screen that may have started it.
const FIRST_SCREEN_TIMEOUT: Duration = Duration::from_secs(3);
/// How often it makes sure that its project and its socket still exist.
const CHECK_INTERVAL: Duration = Duration::from_secs(20);
const UPKEEP_POLL_INTERVAL: Duration = Duration::from_secs(1);

enum Event {
    Update(Update),
    Screen(ScreenEvent),
    Link(LinkEvent),
    /// The journal or a lock has changed in a project that uses hosts.
    RecordsChanged,
    AutopilotIdle,
    Stop,
}

#[derive(PartialEq)]
enum Ending {
    /// Another service follows it if there is work by then.
    Free,
    /// It was told to stop, or another service has to take over.
    Stopped,
}

struct Service<'a> {
    project: &'a Project,
    follower: Follower,
    screens: Screens,
    pulls: PullFollower,
    hosts: Hosts,
    autopilot: AutopilotRunner,
    upkeep: UpkeepRunner,
    listener: Listener,
    /// The journal that it has open, as the file system names it.
    journal: Option<u64>,
    /// It does not end for lack of work before this.
    stays_until: Instant,
}

pub fn run(input: impl std::io::Read) -> Result<()> {
    let location: ProjectLocation =
        serde_json::from_reader(input).context("cannot read where the project is")?;
    let layout = Layout::new(&location.common_dir);
    // Opening a project that has vanished would make its folders again.
    if !location.exists() {
        return Ok(());
    }
    let (sender, events) = mpsc::channel();
    stop_at_signals(sender.clone())?;
    let project = location.open()?;
    let Some(lock) = take_lock(&layout)? else {
        return Ok(());
    };
    tracing::info!("the service started");
    let ending = Service::start(&project, sender)?.serve(&events);
    drop(lock);
    tracing::info!("the service ended");
    // Upkeep is left to the next command, or one that cannot be recorded would be tried for ever.
    if ending == Ending::Free && !service::lasting_work(&project)?.is_empty() {
        service::start_if_needed(&project)?;
    }
    Ok(())
}

/// Whoever looks at the lock holds it for an instant, so only a holder that has signed it counts.
fn take_lock(layout: &Layout) -> Result<Option<Lock>> {
    let path = layout.service_lock();
    for _ in 0..100 {
        let taken = Lock::try_take(&path, Purpose::Other)?;
        if taken.is_some() {
            return Ok(taken);
        }
        if lock::holder(&path).is_some_and(|holder| crate::process::exists(holder.pid)) {
            break;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(None)
}

fn stop_at_signals(sender: Sender<Event>) -> Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP]).context("cannot catch signals")?;
    std::thread::spawn(move || {
        if signals.forever().next().is_some() {
            let _ = sender.send(Event::Stop);
        }
    });
    Ok(())
}

fn journal_identity(layout: &Layout) -> Option<u64> {
    Some(layout.journal().metadata().ok()?.ino())
}

impl<'a> Service<'a> {
    fn start(project: &'a Project, sender: Sender<Event>) -> Result<Self> {
        let layout = &project.layout;
        let updates = sender.clone();
        // The channel closes only as the process ends.
        let sink: Sink = Arc::new(move |update| drop(updates.send(Event::Update(update))));
        let (wake, woken) = mpsc::sync_channel(1);
        let changes = sender.clone();
        let hosts_folder = layout.hosts();
        let on_change = move || {
            // A full channel will wake the autopilot anyway.
            wake.try_send(()).unwrap_or_default();
            if hosts_folder.exists() {
                changes.send(Event::RecordsChanged).ok();
            }
        };
        let links = sender.clone();
        let hosts = Hosts::new(move |event| drop(links.send(Event::Link(event))));
        let follower = Follower::start(&project.location, sink.clone(), on_change)?;
        let idle = sender.clone();
        let on_idle = move || drop(idle.send(Event::AutopilotIdle));
        let autopilot = AutopilotRunner::start(&project.location, woken, on_idle)?;
        let socket = (project.local().run_dir()?).join(format!("{}.service", layout.key()));
        let listener = Listener::bind(&socket)?;
        listener.publish(&layout.service_link())?;
        screens::accept(&listener, move |event| {
            drop(sender.send(Event::Screen(event)))
        })?;
        let mut service = Self {
            project,
            follower,
            autopilot,
            hosts,
            screens: Screens::default(),
            pulls: PullFollower::start(project.location.clone(), sink),
            upkeep: UpkeepRunner::default(),
            listener,
            journal: journal_identity(layout),
            stays_until: Instant::now() + FIRST_SCREEN_TIMEOUT,
        };
        service.follow_hosts();
        Ok(service)
    }

    fn serve(mut self, events: &Receiver<Event>) -> Ending {
        loop {
            self.upkeep.start_if_due(self.project);
            let is_busy = self.upkeep.has_work();
            let has_work = is_busy
                || self.pulls.has_work()
                || self.autopilot.has_work()
                || self.hosts.has_work();
            let is_idle = self.screens.is_empty() && !has_work;
            let timeout = if is_idle {
                self.stays_until.saturating_duration_since(Instant::now())
            } else if is_busy {
                UPKEEP_POLL_INTERVAL
            } else {
                CHECK_INTERVAL
            };
            let event = events.recv_timeout(timeout).ok();
            // The project was deleted, or its journal was replaced.
            if journal_identity(&self.project.layout) != self.journal {
                return Ending::Stopped;
            }
            // A cleaner of `/tmp` has taken the socket.
            if !self.listener.is_in_place() {
                return Ending::Free;
            }
            match event {
                None if is_idle && !self.autopilot.has_work() => return Ending::Free,
                None | Some(Event::RecordsChanged) => self.follow_hosts(),
                Some(Event::AutopilotIdle) => {}
                Some(Event::Link(event)) => self.take_from_host(event),
                Some(Event::Stop) => return Ending::Stopped,
                Some(Event::Update(update)) => self.take(update),
                Some(Event::Screen(ScreenEvent::Opened { greeting, .. }))
                    if self.is_older_than(&greeting) =>
                {
                    return Ending::Stopped;
                }
                Some(Event::Screen(event)) => self.take_screen_event(event),
            }
        }
    }

    fn is_older_than(&self, greeting: &Greeting) -> bool {
        let own = &self.project.local().exe;
        let built = |program: &std::path::Path| program.metadata().ok()?.modified().ok();
        *own != greeting.program && built(own) < built(&greeting.program)
    }

    fn take(&mut self, update: Update) {
        let is_about_files = matches!(
            update,
            Update::Reviewed(..) | Update::Outdated(_) | Update::Clashes(_) | Update::Checkout(_)
        );
        // It was on its way when the last screen closed.
        if is_about_files && self.screens.is_empty() {
            return;
        }
        match &update {
            Update::Clashes(own) => {
                let all = own.clone().into_iter().chain(self.hosts.view.clashes());
                self.screens.send(&Update::Clashes(all.collect()));
            }
            Update::Forge(..) => {
                self.hosts.view.apply(update.clone());
                self.screens.send(&update);
            }
            _ => self.screens.send(&update),
        }
        let changes_lanes = matches!(update, Update::Lanes(_));
        self.follower.apply(update);
        if changes_lanes {
            self.follow_pulls();
        }
    }

    fn take_from_host(&mut self, event: LinkEvent) {
        if let Some(mut update) = self.hosts.take(event) {
            if let Update::Clashes(clashes) = &mut update {
                clashes.extend(self.follower.view.clashes());
            }
            self.screens.send(&update);
        }
    }

    fn follow_hosts(&mut self) {
        if let Some(Some(update)) = self
            .hosts
            .follow(self.project)
            .ok_or_log("follow the hosts")
        {
            self.screens.send(&update);
        }
        self.follow_pulls();
    }

    fn follow_pulls(&mut self) {
        let lanes = self.follower.view.lanes.values().map(|view| view.lane());
        let lanes = lanes.chain(&self.hosts.records);
        let with_pulls = lanes.filter(|lane| service::has_pull_to_follow(self.project, lane));
        self.pulls.follow(with_pulls.map(|lane| lane.id).collect());
    }

    fn take_screen_event(&mut self, event: ScreenEvent) {
        match event {
            ScreenEvent::Opened {
                id,
                greeting,
                connection,
            } => {
                self.stays_until = Instant::now();
                let snapshot = self.follower.view.snapshot(&self.hosts.view);
                self.screens.add(id, connection, &snapshot);
                if let Err(error) = self.follower.follow_files(greeting.checkout) {
                    self.screens.send(&Update::Fault(error));
                }
            }
            ScreenEvent::Shows { id, interest } => self.screens.set_interest(id, interest),
            ScreenEvent::Closed { id } => self.screens.remove(id),
        }
        self.hosts.attend_to(self.screens.interests());
        self.follow_hosts();
        if self.screens.is_empty() {
            self.follower.leave_files();
            crate::process::trim_memory();
        } else {
            self.follower.attend_to(self.screens.interests());
        }
    }
}
