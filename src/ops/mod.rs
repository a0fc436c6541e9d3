//! The verbs. Each exists once, and the command line, the cockpit and supervisors all call it.

pub mod attach;
mod bench;
pub mod check;
pub mod close;
pub mod compare;
pub mod configure;
pub mod confine;
pub mod demo;
pub mod doctor;
pub mod environment;
mod execute;
pub mod experiment;
pub mod flow;
pub mod gc;
pub mod git_guard;
pub mod holds;
mod hooks;
pub mod ignored_work;
pub mod init;
pub mod inspect;
pub mod job;
pub mod land;
pub mod launch;
pub mod lead;
pub mod library;
pub mod names;
pub mod new_lane;
mod observe;
pub mod panes;
mod ports;
mod probe;
pub mod program;
mod project;
pub mod projects;
pub mod provenance;
pub mod pull;
pub mod radar;
pub mod rebuild;
pub mod rename;
pub mod replan;
pub mod restore;
pub mod resume;
pub mod retarget;
pub mod review;
pub mod ritual;
pub mod rules;
pub mod secrets;
pub mod send;
mod settle;
pub mod stack;
pub mod sync;
pub mod tasks;
pub mod wait;

pub use self::project::{Place, Project, calling_agent};
use crate::model::error::Result;
use crate::model::ids::LaneId;
use crate::model::lane::Event;
use crate::model::plan::Check;
use crate::process::interrupt::Interrupt;
use crate::process::lock::{Lock, Purpose};

/// What a long verb has to say while it works.
pub enum Progress<'a> {
    Step(&'a str),
    Running(&'a Check),
    Output(&'a [u8]),
}

/// Whoever waits for a long verb: they hear its progress, and can interrupt it.
pub struct Audience<'a> {
    pub interrupt: Interrupt,
    pub hear: Box<dyn FnMut(Progress) + 'a>,
}

impl Audience<'_> {
    pub fn none() -> Self {
        Self { interrupt: Interrupt::default(), hear: Box::new(|_| {}) }
    }

    fn step(&mut self, words: &str) {
        (self.hear)(Progress::Step(words));
    }

    /// Also keeps the words with the lane, since there may be no one to hear them.
    fn warn(&mut self, project: &Project, lane: LaneId, words: &str) {
        self.step(&format!("warning: {words}"));
        let _ = project.journal.append(lane, &Event::Warned { text: words.into() });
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
