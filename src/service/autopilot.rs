//! Runs the autopilot: asks it for its next action whenever something changes, and starts a job for
//! each. The jobs outlive the service.

use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crate::model::autopilot::{self, Action, Facts, Next, Slot};
use crate::model::base::error::Result;
use crate::ops::autopilot::observer::{Observed, Observer, REREAD_INTERVAL};
use crate::ops::project::job::Job;
use crate::ops::{Project, ProjectLocation};
use crate::process;
use crate::process::logging::OrLog;

/// The journal changes many times a second while agents work.
const REST_WITH_WORK: Duration = Duration::from_millis(30);
const REST_WITHOUT_WORK: Duration = Duration::from_millis(250);
const JOB_POLL_INTERVAL: Duration = Duration::from_millis(200);
const ISSUES_INTERVAL: Duration = Duration::from_secs(60);
/// An action that is due again right after its job has ended waits this long, and then twice as
/// long each time.
const FIRST_REPEAT_DELAY: Duration = Duration::from_millis(250);
const MAX_REPEAT_DELAY: Duration = Duration::from_secs(60);

pub struct AutopilotRunner {
    has_work: Arc<AtomicBool>,
}

struct StartedJob {
    action: Action,
    /// Absent once the job has ended.
    child: Option<Child>,
    repeats: u32,
    ended: Instant,
}

struct Driver {
    project: Project,
    observer: Observer,
    jobs: Vec<StartedJob>,
    issues_job: Option<Child>,
    issues_asked: Option<Instant>,
}

impl AutopilotRunner {
    /// `woken` says that the journal or a lock has changed. `on_idle` is called whenever the last
    /// work has ended.
    pub fn start(
        location: &ProjectLocation,
        woken: mpsc::Receiver<()>,
        on_idle: impl Fn() + Send + 'static,
    ) -> Result<Self> {
        let mut driver = Driver {
            project: location.open()?,
            observer: Observer::default(),
            jobs: Vec::new(),
            issues_job: None,
            issues_asked: None,
        };
        let has_work = Arc::new(AtomicBool::new(true));
        let flag = has_work.clone();
        std::thread::spawn(move || {
            loop {
                let step = driver.step().ok_or_log("run the autopilot");
                let timeout = step.unwrap_or(Some(REREAD_INTERVAL));
                if flag.swap(timeout.is_some(), Ordering::Relaxed) && timeout.is_none() {
                    driver.project.journal.release_memory();
                    on_idle();
                }
                std::thread::sleep(timeout.map_or(REST_WITHOUT_WORK, |_| REST_WITH_WORK));
                let woken = woken.recv_timeout(timeout.unwrap_or(Duration::MAX));
                if woken == Err(mpsc::RecvTimeoutError::Disconnected) {
                    return;
                }
            }
        });
        Ok(Self { has_work })
    }

    pub fn has_work(&self) -> bool {
        self.has_work.load(Ordering::Relaxed)
    }
}

impl StartedJob {
    fn repeat_delay(&self) -> Duration {
        (FIRST_REPEAT_DELAY * (1 << self.repeats.min(10))).min(MAX_REPEAT_DELAY)
    }
}

impl Driver {
    /// Starts all that is due. Gives the time until the next look, or `None` if there is no work.
    fn step(&mut self) -> Result<Option<Duration>> {
        self.reap_jobs();
        let mut observed = self.observer.observe(&self.project)?;
        let running = self.jobs.iter().filter(|job| job.child.is_some());
        (observed.busy).extend(running.flat_map(|job| job.action.slots()));
        let mut timeout = self.start_due_actions(&mut observed)?;
        if observed.follows_issues {
            self.follow_issues()?;
        }
        let is_running = self.jobs.iter().any(|job| job.child.is_some());
        if is_running || self.issues_job.is_some() {
            timeout = timeout.min(JOB_POLL_INTERVAL);
        }
        Ok((observed.has_work || is_running).then_some(timeout))
    }

    fn start_due_actions(&mut self, observed: &mut Observed) -> Result<Duration> {
        let mut timeout = REREAD_INTERVAL;
        loop {
            let facts = Facts {
                lanes: &observed.lanes,
                queue: &observed.queue,
                conditions: &observed.conditions,
                busy: &observed.busy,
                hosts: &observed.hosts,
            };
            let now = process::now();
            let action = match autopilot::next(&facts, now) {
                Next::Do(action) => action,
                Next::Wait(until) => {
                    return Ok(until.map_or(timeout, |until| until.since(now).min(timeout)));
                }
            };
            observed.busy.extend(action.slots());
            if action.is_for_home() && self.project.is_hosted() {
                continue;
            }
            let mut repeats = 0;
            if let Some(at) = self.jobs.iter().position(|job| job.action == action) {
                let last = &self.jobs[at];
                if let Some(left) = last.repeat_delay().checked_sub(last.ended.elapsed()) {
                    timeout = timeout.min(left);
                    continue;
                }
                repeats = self.jobs.swap_remove(at).repeats + 1;
            }
            let child = Job::Autopilot(action.clone()).start(&self.project.location)?;
            self.jobs.push(StartedJob {
                action,
                child: Some(child),
                repeats,
                ended: Instant::now(),
            });
        }
    }

    fn reap_jobs(&mut self) {
        let has_ended = |child: &mut Child| !matches!(child.try_wait(), Ok(None));
        for job in &mut self.jobs {
            if job.child.take_if(has_ended).is_none() {
                continue;
            }
            job.ended = Instant::now();
            for slot in job.action.slots() {
                if let Slot::Lane(lane) = slot {
                    self.observer.forget(lane);
                }
            }
        }
        (self.jobs)
            .retain(|job| job.child.is_some() || job.ended.elapsed() < job.repeat_delay() * 4);
        self.issues_job.take_if(has_ended);
    }

    fn follow_issues(&mut self) -> Result<()> {
        let is_due = (self.issues_asked).is_none_or(|asked| asked.elapsed() >= ISSUES_INTERVAL);
        if is_due && self.issues_job.is_none() {
            self.issues_asked = Some(Instant::now());
            self.issues_job = Some(Job::FollowIssues.start(&self.project.location)?);
        }
        Ok(())
    }
}
