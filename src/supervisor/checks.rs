//! Starts the automatic checks when the agent has finished, and cancels them when it goes back to
//! work.

use std::cell::RefCell;
use std::rc::Rc;

use super::recorder::Recorder;
use crate::model::base::error::Error;
use crate::model::base::ids::LaneId;
use crate::model::evidence::plan::When;
use crate::model::lane::history::Occasion;
use crate::model::lane::{Event, Lane};
use crate::ops::project::job::{self, Job};
use crate::process::{self, interrupt};

pub struct Checks {
    recorder: Rc<Recorder>,
    has_hooks: bool,
    /// The running jobs whose results are still wanted.
    jobs: Rc<RefCell<Vec<RunningJob>>>,
}

struct RunningJob {
    pid: u32,
    can_be_cancelled: bool,
}

impl Checks {
    pub fn new(recorder: Rc<Recorder>, has_hooks: bool) -> Self {
        Self {
            recorder,
            has_hooks,
            jobs: Rc::default(),
        }
    }

    /// Saves a checkpoint and starts the checks. Returns whether any job is now running.
    pub fn start(&self) -> bool {
        let Recorder { project, lane, .. } = &*self.recorder;
        let record = project.lane(*lane).ok();
        let mut checks = record.iter().flat_map(|lane| &lane.plan().checks);
        let has_checks = checks.any(|check| check.when == When::Settle);
        let owner = record.as_ref().and_then(Lane::parent_lane).unwrap_or(*lane);
        let unwritten_error = self.recorder.find_unwritten(|event| match event {
            Event::ChecksNotStarted { cause } => Some(cause.is_some()),
            _ => None,
        });
        let has_error = unwritten_error.unwrap_or_else(|| {
            project
                .lane(owner)
                .is_ok_and(|owner| owner.checks_error.is_some())
        });
        if has_error {
            self.recorder
                .append(owner, Event::ChecksNotStarted { cause: None });
        }
        let lane = *lane;
        if has_checks || self.has_hooks {
            let job = Job::Settle {
                lane,
                keeps_checkpoint: true,
            };
            self.spawn(&job, Some(owner));
        } else {
            let occasion = Occasion::Settled;
            self.spawn(&Job::Checkpoint { lane, occasion }, None);
        }
        !self.jobs.borrow().is_empty()
    }

    /// A job that checks a lane can be cancelled, and its failure to run is recorded on that lane.
    fn spawn(&self, job: &Job, checked: Option<LaneId>) {
        let recorder = self.recorder.clone();
        let report = move |recorder: &Recorder, error: Error| {
            if let Some(lane) = checked {
                recorder.append(
                    lane,
                    Event::ChecksNotStarted {
                        cause: Some(error.cause),
                    },
                );
            }
        };
        let child = match job.spawn(&recorder.project.location) {
            Ok(child) => child,
            Err(error) => return report(&recorder, error),
        };
        let pid = child.id().unwrap_or(0);
        self.jobs.borrow_mut().push(RunningJob {
            pid,
            can_be_cancelled: checked.is_some(),
        });
        let jobs = self.jobs.clone();
        tokio::task::spawn_local(async move {
            let answer = job::answer(child).await;
            let is_wanted = jobs.borrow().iter().any(|job| job.pid == pid);
            if is_wanted && let Err(error) = answer {
                report(&recorder, error);
            }
            jobs.borrow_mut().retain(|job| job.pid != pid);
            recorder.change(|pane| pane.checking &= !jobs.borrow().is_empty());
        });
    }

    /// Returns whether any job was running.
    pub fn cancel(&self) -> bool {
        let jobs = self.jobs.take();
        for job in jobs.iter().filter(|job| job.can_be_cancelled) {
            process::signal(job.pid, interrupt::CANCEL);
        }
        !jobs.is_empty()
    }
}
