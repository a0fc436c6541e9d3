//! Starts the automatic checks when the agent has finished, and cancels them when it goes back to work.

use std::cell::RefCell;
use std::rc::Rc;

use super::recorder::Recorder;
use crate::model::plan::When;
use crate::model::receipt::Asker;
use crate::ops::check::Selection;
use crate::ops::job::Job;
use crate::process::{self, interrupt};

pub struct Checks {
    recorder: Rc<Recorder>,
    /// The processes of the jobs whose answers are wanted.
    jobs: Rc<RefCell<Vec<u32>>>,
}

impl Checks {
    pub fn new(recorder: Rc<Recorder>) -> Self {
        Self { recorder, jobs: Rc::default() }
    }

    /// Says whether a job is now under way. One that was already is left to finish, and this one follows it.
    pub fn start(&self) -> bool {
        let Recorder { project, lane, .. } = &*self.recorder;
        if !project
            .lane(*lane)
            .is_ok_and(|lane| lane.plan().checks.iter().any(|check| check.when == When::Settle))
        {
            return false;
        }
        let job = Job::Check { lane: *lane, selection: Selection::Due, asker: Asker::Automatic };
        let Ok(child) = job.spawn(&project.place) else {
            return false;
        };
        let pid = child.id();
        self.jobs.borrow_mut().extend(pid);
        let (jobs, recorder) = (self.jobs.clone(), self.recorder.clone());
        tokio::task::spawn_local(async move {
            // The job writes its own results, and its errors to its log.
            let _ = child.wait_with_output().await;
            jobs.borrow_mut().retain(|other| Some(*other) != pid);
            recorder.change(|pane| pane.checking = !jobs.borrow().is_empty());
        });
        true
    }

    /// Says whether there was a job to cancel.
    pub fn cancel(&self) -> bool {
        let jobs = self.jobs.take();
        for pid in &jobs {
            process::signal(*pid, interrupt::CANCEL);
        }
        !jobs.is_empty()
    }
}
