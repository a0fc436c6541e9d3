//! Starts the automatic checks when the agent has finished, and cancels them when it goes back to work.

use std::cell::RefCell;
use std::rc::Rc;

use super::recorder::Recorder;
use crate::model::history::Occasion;
use crate::model::plan::When;
use crate::ops::job::Job;
use crate::process::{self, interrupt};

pub struct Checks {
    recorder: Rc<Recorder>,
    has_hooks: bool,
    /// The processes of the jobs whose answers are wanted, and whether each can be cancelled.
    jobs: Rc<RefCell<Vec<(u32, bool)>>>,
}

impl Checks {
    pub fn new(recorder: Rc<Recorder>, has_hooks: bool) -> Self {
        Self { recorder, has_hooks, jobs: Rc::default() }
    }

    /// Keeps a checkpoint, and starts the checks. Says whether a job is now under way.
    pub fn start(&self) -> bool {
        let Recorder { project, lane, .. } = &*self.recorder;
        let has_checks = project
            .lane(*lane)
            .is_ok_and(|lane| lane.plan().checks.iter().any(|check| check.when == When::Settle));
        let checkpoint = Job::Checkpoint { lane: *lane, occasion: Occasion::Settled };
        let checks = (has_checks || self.has_hooks).then_some(Job::Settle { lane: *lane });
        for (job, cancellable) in [(checkpoint, false)].into_iter().chain(checks.map(|job| (job, true))) {
            let Ok(child) = job.spawn(&project.place) else { continue };
            let pid = child.id().unwrap_or(0);
            self.jobs.borrow_mut().push((pid, cancellable));
            let (jobs, recorder) = (self.jobs.clone(), self.recorder.clone());
            tokio::task::spawn_local(async move {
                // The job writes its own results, and its errors to its log.
                let _ = child.wait_with_output().await;
                jobs.borrow_mut().retain(|(other, _)| *other != pid);
                recorder.change(|pane| pane.checking &= !jobs.borrow().is_empty());
            });
        }
        !self.jobs.borrow().is_empty()
    }

    /// Says whether there was a job to cancel.
    pub fn cancel(&self) -> bool {
        let jobs = self.jobs.take();
        for (pid, _) in jobs.iter().filter(|(_, cancellable)| *cancellable) {
            process::signal(*pid, interrupt::CANCEL);
        }
        !jobs.is_empty()
    }
}
