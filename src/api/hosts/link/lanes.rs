//! What a link knows of its host's lanes, and how it passes that on.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::api::live::{LiveView, Roster, Update};
use crate::model::base::error::{Error, Kind, Result};
use crate::model::base::ids::{LaneId, Revision, Timestamp};
use crate::model::lane::{Lane, Phase};
use crate::model::status::view::{LaneState, LaneView};
use crate::ops::Project;
use crate::ops::hosts::cache::{self, Cache};
use crate::ops::hosts::session::Session;
use crate::ops::hosts::{NamedHost, records};
use crate::process;
use crate::process::logging::OrLog;

/// If the service is killed, the age that lists show is too high by at most this.
const SAVE_INTERVAL: Duration = Duration::from_secs(30);

const SETTLING_TIME: Duration = Duration::from_secs(10);

pub struct HostLanes {
    name: String,
    /// As the host has sent it.
    heard: LiveView,
    /// The open records, and their revision when they were read.
    records: BTreeMap<LaneId, Lane>,
    revision: Option<Revision>,
    /// The states that the service has been given.
    published: BTreeMap<LaneId, LaneState>,
    lost_since: Option<Timestamp>,
    /// When the host last sent its whole list.
    connected: Option<Instant>,
    /// Absent if there are changes that lists cannot see yet.
    saved: Option<Instant>,
    has_changed: bool,
    sink: Box<dyn Fn(Update) + Send>,
}

impl HostLanes {
    pub fn from_cache(project: &Project, name: &str, sink: Box<dyn Fn(Update) + Send>) -> Self {
        let cache = Cache::read(project, name);
        let mut heard = LiveView::default();
        heard.lanes = (cache.lanes.into_iter())
            .map(|view| (view.lane().id, view))
            .collect();
        Self {
            name: name.into(),
            lost_since: cache::lost_since(project, name, cache.heard_at),
            heard,
            records: BTreeMap::new(),
            revision: None,
            published: BTreeMap::new(),
            connected: None,
            saved: Some(Instant::now()),
            has_changed: true,
            sink,
        }
    }

    pub fn records(&self) -> (Option<Revision>, impl Iterator<Item = &Lane>) {
        (self.revision, self.records.values())
    }

    /// The lanes that have a record, while the link is up.
    pub fn views(&self) -> impl Iterator<Item = &LaneView> {
        let views = self.heard.lanes.values().filter(|_| self.is_current());
        views.filter(|view| self.records.contains_key(&view.lane().id))
    }

    pub fn is_current(&self) -> bool {
        self.connected.is_some() && self.lost_since.is_none()
    }

    /// Whether every lane that the host was asked for has its record by now.
    pub fn has_settled(&self) -> bool {
        let is_opening = |view: &LaneView| view.lane().phase == Phase::Opening;
        self.is_current()
            && self
                .connected
                .is_some_and(|since| since.elapsed() > SETTLING_TIME)
            && !self.heard.lanes.values().any(is_opening)
    }

    pub fn was_heard_after(&self, moment: Instant) -> bool {
        self.connected > Some(moment)
    }

    pub fn take(
        &mut self,
        project: &Project,
        host: &NamedHost,
        session: &Session,
        mut update: Update,
    ) -> Result<()> {
        let is_own = |lane: &LaneId| host.ids().contains(lane);
        match &mut update {
            Update::Lanes(roster) => {
                let lanes = roster.changed.iter().map(|lane_state| &lane_state.lane);
                records::follow(project, host, lanes)?;
                for lane_state in &mut roster.changed {
                    if let Some(pane) = &mut lane_state.pane {
                        pane.address.remote = session.tmux().cloned().map(Box::new);
                    }
                    // An address with no way there would name a pane of this machine.
                    lane_state
                        .pane
                        .take_if(|pane| pane.address.remote.is_none());
                }
                if roster.is_complete {
                    self.connected = Some(Instant::now());
                    self.lost_since = None;
                }
                self.has_changed = true;
            }
            Update::Reviewed(lane, ..) | Update::Outdated(lane) if is_own(lane) => {
                (self.sink)(update.clone());
            }
            Update::Clashes(clashes) => {
                clashes.retain(|lane, _| is_own(lane));
                (self.sink)(update.clone());
            }
            Update::Fault(fault) => {
                let fault = fault.clone().during(format_args!("on {}", host.name));
                (self.sink)(Update::Fault(fault));
            }
            _ => return Ok(()),
        }
        self.heard.apply(update);
        self.saved = None;
        if self.has_changed {
            self.publish(project)?;
        }
        Ok(())
    }

    pub fn lose(&mut self, project: &Project, error: &Error) {
        if self.is_current() {
            self.saved = None;
            self.save_if_due(project);
        }
        let heard_at = Cache::read(project, &self.name).heard_at;
        self.lost_since.get_or_insert(heard_at);
        self.has_changed = true;
        self.publish(project).or_log("list a host's lanes");
        // Each row says that the link is down. Any other cause needs the operator.
        if !matches!(error.kind, Kind::Network | Kind::Unanswered) {
            (self.sink)(Update::Fault(error.clone()));
        }
    }

    /// Tells the service what has changed on the host or in the records.
    pub fn publish(&mut self, project: &Project) -> Result<()> {
        let ids = LaneId::range_of_host(&self.name);
        let revision = Some(project.journal.records_revision(ids.clone())?);
        if revision != self.revision {
            let records = project.journal.records_in(ids, false)?.into_iter();
            self.records = records.map(|record| (record.id, record)).collect();
            self.revision = revision;
        } else if !self.has_changed {
            return Ok(());
        }
        self.has_changed = false;
        let closed = self
            .heard
            .lanes
            .values()
            .filter(|view| view.lane().is_closed());
        let closed = closed.filter_map(|view| project.journal.lane(view.lane().id).ok());
        let closed = closed.map(|row| row.lane).filter(Lane::is_closed);
        let mut gone = std::mem::take(&mut self.published);
        let mut roster = Roster::default();
        let mut reviews = Vec::new();
        for record in self.records.values().cloned().chain(closed) {
            let id = record.id;
            let view = cache::view_of(record, self.heard.lanes.get(&id), self.lost_since);
            let before = gone.remove(&id);
            if let Some(review) = view.review.filter(|_| before.is_none()) {
                reviews.push(Update::Reviewed(
                    id,
                    Box::new(review),
                    Box::new(view.forecast),
                ));
            }
            if before.as_ref() != Some(&view.lane_state) {
                roster.changed.push(view.lane_state.clone());
            }
            self.published.insert(id, view.lane_state);
        }
        roster.removed.extend(gone.into_keys());
        if !roster.changed.is_empty() || !roster.removed.is_empty() {
            (self.sink)(Update::Lanes(roster));
        }
        for review in reviews {
            (self.sink)(review);
        }
        Ok(())
    }

    pub fn save_if_due(&mut self, project: &Project) {
        if !self.is_current()
            || self
                .saved
                .is_some_and(|saved| saved.elapsed() < SAVE_INTERVAL)
        {
            return;
        }
        let cache = Cache {
            lanes: self.heard.lanes.values().cloned().collect(),
            heard_at: process::now(),
        };
        cache.save(project, &self.name);
        self.saved = Some(Instant::now());
    }
}
