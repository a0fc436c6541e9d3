//! The operations. Each exists once, and every front end and supervisor uses the same one.

pub mod agents;
pub mod autopilot;
pub mod checks;
pub mod experiments;
pub mod hosts;
pub mod landing;
pub mod lanes;
pub mod project;
pub mod review;
pub mod run_job;
pub mod setup;
pub mod status;
pub mod workflows;
pub mod worktrees;

pub use self::project::{Project, ProjectLocation, calling_agent};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::evidence::plan::Check;
use crate::model::lane::Event;
use crate::process::interrupt::Interrupt;
use crate::process::lock::{Lock, Purpose};
use crate::process::logging::OrLog;

/// What a long operation reports while it works.
pub enum Progress<'a> {
    Step(&'a str),
    Running(&'a Check),
    Output(&'a [u8]),
}

/// Reports a long operation's progress, and carries its cancellation.
pub struct Reporter<'a> {
    pub interrupt: Interrupt,
    pub hear: Box<dyn FnMut(Progress) + 'a>,
}

impl Reporter<'_> {
    pub fn none() -> Self {
        Self {
            interrupt: Interrupt::default(),
            hear: Box::new(|_| {}),
        }
    }

    fn step(&mut self, words: &str) {
        (self.hear)(Progress::Step(words));
    }

    /// Also keeps the words with the lane, since there may be no one to hear them.
    fn warn(&mut self, project: &Project, lane: LaneId, words: &str) {
        self.step(&format!("warning: {words}"));
        project
            .journal
            .append(lane, &Event::Warned { text: words.into() })
            .or_log("record a warning");
    }

    /// Takes a lock. If that means waiting, says once what for.
    fn lock(&mut self, path: &std::path::Path, purpose: Purpose, awaited: &str) -> Result<Lock> {
        let mut tries = 0;
        Lock::wait(path, purpose, || {
            tries += 1;
            if tries == 20 {
                self.step(&format!("waiting for {awaited}"));
            }
            self.interrupt.check()
        })
    }
}
