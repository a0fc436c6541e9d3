//! The service's standing link to one host. It follows the host's lanes, brings their requests to
//! the screens here, keeps the host up to date, and connects again when it is lost.

mod chores;
mod lanes;
mod requests;
mod updates;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use self::chores::Chores;
use self::lanes::HostLanes;
use self::requests::Requests;
use self::updates::Updates;
use super::follow::{Follow, Input, News};
use crate::api::live::{Interest, Update};
use crate::model::base::error::{Error, Result};
use crate::ops::hosts::cache::{Cache, Contact};
use crate::ops::hosts::session::{Heard, Session};
use crate::ops::hosts::update::{self, Needs};
use crate::ops::hosts::{NamedHost, calls, records};
use crate::ops::project::service;
use crate::ops::{Project, ProjectLocation, Reporter};
use crate::process::disk;
use crate::process::interrupt::Interrupt;
use crate::process::lock::Lock;
use crate::process::logging::OrLog;

const FIRST_RECONNECT_DELAY: Duration = Duration::from_millis(250);
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(30);
/// A link that has lasted this long starts again with the shortest delay.
const STEADY_TIME: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(250);
/// While a request waits, its answer goes to the host this soon.
const QUICK_TICK: Duration = Duration::from_millis(20);

/// An update about the lanes of one host alone.
pub struct LinkEvent {
    pub host: String,
    pub update: Update,
}

/// Dropping it ends the link.
pub struct Link {
    interest: Arc<Mutex<Interest>>,
    stop: Interrupt,
}

struct Worker {
    project: Project,
    name: String,
    lanes: HostLanes,
    chores: Chores,
    interest: Arc<Mutex<Interest>>,
    stop: Interrupt,
}

impl Link {
    pub fn start(
        location: &ProjectLocation,
        host: &str,
        tell: impl Fn(LinkEvent) + Send + 'static,
    ) -> Result<Self> {
        let link = Self {
            interest: Arc::default(),
            stop: Interrupt::default(),
        };
        let project = location.open()?;
        let name = host.to_owned();
        let sink = move |update| {
            let host = name.clone();
            tell(LinkEvent { host, update });
        };
        let worker = Worker {
            lanes: HostLanes::from_cache(&project, host, Box::new(sink)),
            chores: Chores::after(&Cache::read(&project, host)),
            project,
            name: host.into(),
            interest: link.interest.clone(),
            stop: link.stop.clone(),
        };
        std::thread::spawn(move || worker.run());
        Ok(link)
    }

    pub fn set_interest(&self, interest: Interest) {
        *self.interest.lock().unwrap_or_else(PoisonError::into_inner) = interest;
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.stop.raise();
    }
}

impl Worker {
    fn run(mut self) {
        let mut delay = FIRST_RECONNECT_DELAY;
        self.lanes
            .publish(&self.project)
            .or_log("list a host's lanes");
        loop {
            let started = Instant::now();
            let Err(error) = self.follow() else {
                return;
            };
            if self.stop.raised().is_some() || !self.project.location.exists() {
                return;
            }
            tracing::info!(kind = ?error.kind, "the link to a host is down");
            Contact::note(&self.project, &self.name, Some(&error));
            self.lanes.lose(&self.project, &error);
            if started.elapsed() > STEADY_TIME && self.lanes.was_heard_after(started) {
                delay = FIRST_RECONNECT_DELAY;
            }
            self.wait(delay);
            delay = (delay * 2).min(MAX_RECONNECT_DELAY);
        }
    }

    /// It ends early if a command has reached the host meanwhile.
    fn wait(&mut self, delay: Duration) {
        let started = Instant::now();
        while started.elapsed() < delay
            && self.stop.raised().is_none()
            && Contact::read(&self.project, &self.name).fault.is_some()
        {
            std::thread::sleep(TICK);
            self.lanes
                .publish(&self.project)
                .or_log("list a host's lanes");
        }
    }

    /// Returns without an error only when it is told to stop.
    fn follow(&mut self) -> Result<()> {
        let project = &self.project;
        let host = NamedHost::named(project, &self.name)?;
        let mut reporter = Reporter {
            interrupt: self.stop.clone(),
            ..Reporter::none()
        };
        let mut updates = Updates::default();
        let session = update::connect(project, &host, &Needs::default(), &mut reporter)?;
        records::refresh(project, &host, &session, &[])?;
        session.start(&Follow, None)?;
        Contact::note(project, &host.name, None);
        let mut requests = Requests::start(project)?;
        let mut is_up = None;
        let mut sent_interest = Interest::default();
        let mut ticked = Instant::now();
        while self.stop.raised().is_none() {
            let tick = if requests.is_empty() {
                TICK
            } else {
                QUICK_TICK
            };
            if let Some(news) = next_news(&session, tick)? {
                match news {
                    News::Update(update) => self.lanes.take(project, &host, &session, update)?,
                    News::Asked(ask) if host.ids().contains(&ask.lane) => {
                        self.chores.announce_request(project, &ask);
                        requests.put_to_screens(*ask);
                    }
                    News::Asked(_) => {}
                    News::Withdrawn(digest) => requests.withdraw(&digest),
                }
            }
            for decision in requests.take_decisions() {
                session.input(&Input::Decided(decision))?;
            }
            if ticked.elapsed() < TICK && is_up.is_some() {
                continue;
            }
            ticked = Instant::now();
            self.lanes.publish(project)?;
            self.lanes.save_if_due(project);
            if is_up.is_none() && self.lanes.is_current() {
                is_up = Some(Lock::take(&project.layout.host_link_lock(&host.name))?);
            }
            if self.lanes.has_settled() {
                let awaited = service::awaited_hosts(project).into_iter();
                for (_, file) in awaited.filter(|(name, _)| *name == host.name) {
                    disk::remove(&file)?;
                }
            }
            let interest = self
                .interest
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone();
            if interest != sent_interest {
                session.input(&Input::Interest(interest.clone()))?;
                sent_interest = interest;
            }
            updates.send_if_due(project, &host, self.lanes.records())?;
            self.chores.start_due(project, self.lanes.views());
        }
        Ok(())
    }
}

fn next_news(session: &Session, timeout: Duration) -> Result<Option<News>> {
    match session.next(timeout)? {
        Heard::Nothing | Heard::Step(_) => Ok(None),
        Heard::News(news) => calls::decode(&news).map(Some),
        Heard::Reply(reply, _) => {
            reply?;
            Err(Error::inconclusive("the host stopped sending its lanes"))
        }
    }
}
