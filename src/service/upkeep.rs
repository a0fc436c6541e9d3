//! Runs the upkeep of closed lanes on a thread of its own, whenever it is due.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::ops::Project;
use crate::ops::lanes::upkeep;
use crate::process::logging::OrLog;

const CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// Nothing waits for the thread when the service is stopped, since a pass may end at any moment.
#[derive(Default)]
pub struct UpkeepRunner {
    last_check: Option<Instant>,
    thread: Option<JoinHandle<()>>,
}

impl UpkeepRunner {
    pub fn start_if_due(&mut self, project: &Project) {
        if self.has_work()
            || self
                .last_check
                .is_some_and(|last| last.elapsed() < CHECK_INTERVAL)
        {
            return;
        }
        self.last_check = Some(Instant::now());
        if upkeep::is_due(project) {
            let location = project.location.clone();
            self.thread = Some(std::thread::spawn(move || {
                let done = location.open().and_then(|project| upkeep::run(&project));
                done.or_log("delete expired checkpoints");
                crate::process::trim_memory();
            }));
        }
    }

    pub fn has_work(&self) -> bool {
        self.thread
            .as_ref()
            .is_some_and(|thread| !thread.is_finished())
    }
}
