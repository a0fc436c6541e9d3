//! Asks the forge about the open pull requests. While there is none, it sleeps.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::api::live::{Sink, Update};
use crate::model::base::ids::LaneId;
use crate::ops::landing::pull;
use crate::ops::{Project, ProjectLocation, Reporter};
use crate::process::interrupt::Interrupt;
use crate::process::logging::OrLog;

/// One change is often followed by another, so the interval starts short and then doubles.
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(4);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(60);

/// Dropping it interrupts the present round, and waits for that to end.
pub struct PullFollower {
    lanes: Vec<LaneId>,
    wanted: Option<mpsc::Sender<Vec<LaneId>>>,
    interrupt: Interrupt,
    thread: Option<JoinHandle<()>>,
}

impl PullFollower {
    pub fn start(location: ProjectLocation, sink: Sink) -> Self {
        let (wanted, changes) = mpsc::channel::<Vec<LaneId>>();
        let interrupt = Interrupt::default();
        let flag = interrupt.clone();
        let thread = std::thread::spawn(move || {
            let mut lanes = Vec::new();
            let mut interval = MIN_POLL_INTERVAL;
            loop {
                let timeout = if lanes.is_empty() {
                    Duration::MAX
                } else {
                    interval
                };
                interval = (interval * 2).min(MAX_POLL_INTERVAL);
                match changes.recv_timeout(timeout) {
                    Ok(newer) => {
                        lanes = changes.try_iter().last().unwrap_or(newer);
                        interval = MIN_POLL_INTERVAL;
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
                if !lanes.is_empty()
                    && location.exists()
                    && let Some(project) = location.open().ok_or_log("open the project")
                    && poll(&project, &lanes, &flag, &sink)
                {
                    interval = MIN_POLL_INTERVAL;
                }
            }
        });
        Self {
            lanes: Vec::new(),
            wanted: Some(wanted),
            interrupt,
            thread: Some(thread),
        }
    }

    pub fn follow(&mut self, lanes: Vec<LaneId>) {
        if lanes != self.lanes
            && let Some(wanted) = &self.wanted
        {
            self.lanes = lanes.clone();
            wanted.send(lanes).ok();
        }
    }

    pub fn has_work(&self) -> bool {
        !self.lanes.is_empty()
    }
}

impl Drop for PullFollower {
    fn drop(&mut self) {
        self.interrupt.raise();
        self.wanted = None;
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

/// Says whether any pull request has changed.
fn poll(project: &Project, lanes: &[LaneId], interrupt: &Interrupt, sink: &Sink) -> bool {
    let mut has_changed = false;
    for id in lanes {
        let mut reporter = Reporter {
            interrupt: interrupt.clone(),
            ..Reporter::none()
        };
        let before = project.lane(*id).map(|lane| lane.pull);
        let after = pull::refresh_in_background(project, *id, &mut reporter).map(|lane| lane.pull);
        if interrupt.raised().is_some() {
            return false;
        }
        has_changed |= after.is_ok() && after != before;
        sink(Update::Forge(*id, after.err().map(|fault| fault.cause)));
    }
    pull::fetch_bases(project, lanes, interrupt);
    has_changed
}
