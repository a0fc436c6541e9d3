//! What each host last said of its lanes. Lists read this, and so never wait for a link.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::NamedHost;
use crate::model::attention;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::Timestamp;
use crate::model::lane::Lane;
use crate::model::status::view::{HostState, LaneState, LaneView};
use crate::ops::project::configure::Config;
use crate::ops::{Project, status};
use crate::process::logging::OrLog;
use crate::process::{self, lock};
use crate::store::Unreadable;

/// The service may take this long to connect after a command has.
const FRESH_TIME: Duration = Duration::from_secs(5);
/// For this long after a host has failed to open a lane, it is not chosen for another.
const AVOIDANCE_TIME: Duration = Duration::from_secs(60);

#[derive(Default, Serialize, Deserialize)]
pub struct Cache {
    pub lanes: Vec<LaneView>,
    pub heard_at: Timestamp,
}

/// The last try to reach a host, or to have it open a lane.
#[derive(Default, Serialize, Deserialize)]
pub struct Contact {
    pub at: Timestamp,
    pub fault: Option<Error>,
}

fn read<T: Default + serde::de::DeserializeOwned>(project: &Project, file: String) -> T {
    let bytes = std::fs::read(project.layout.hosts().join(file)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

fn write(project: &Project, file: String, value: &impl Serialize) {
    let text = serde_json::to_vec(value).context("cannot describe a host");
    (text.and_then(|text| process::write_file(&project.layout.hosts().join(file), text)))
        .or_log("keep what a host has said");
}

impl Cache {
    pub fn read(project: &Project, host: &str) -> Self {
        read(project, format!("{host}.lanes.json"))
    }

    pub fn save(&self, project: &Project, host: &str) {
        write(project, format!("{host}.lanes.json"), self);
    }
}

impl Contact {
    pub fn read(project: &Project, host: &str) -> Self {
        read(project, format!("{host}.contact.json"))
    }

    pub fn note(project: &Project, host: &str, fault: Option<&Error>) {
        let contact = Self {
            at: process::now(),
            fault: fault.cloned(),
        };
        write(project, format!("{host}.contact.json"), &contact);
    }
}

/// When the host was last heard, unless its link is up.
pub fn lost_since(project: &Project, host: &str, heard_at: Timestamp) -> Option<Timestamp> {
    let contact = Contact::read(project, host);
    let has_just_answered =
        contact.fault.is_none() && process::now().since(contact.at) < FRESH_TIME;
    let is_up = has_just_answered || lock::is_held(&project.layout.host_link_lock(host));
    (!is_up).then_some(heard_at)
}

/// The lane as its host last described it, or else as far as its record does.
pub fn view_of(record: Lane, heard: Option<&LaneView>, lost_since: Option<Timestamp>) -> LaneView {
    let heard = heard.filter(|view| view.lane().is_closed() == record.is_closed());
    let mut view = heard.cloned().unwrap_or_else(|| {
        let lane_state = LaneState {
            lane: record.clone(),
            pane: None,
            busy: !record.is_closed(),
            run: None,
            waiting_pane: None,
            is_unfinished: false,
            host: None,
        };
        LaneView::new(lane_state, None)
    });
    view.lane_state.lane.follow_record(&record);
    view.lane_state.host = record.opening.host.map(|name| HostState {
        name,
        lost_since: lost_since.map(|since| since.max(record.opened)),
    });
    view
}

/// The lanes of this machine and of all hosts. Those that most need the operator come first.
pub fn list_everywhere(
    project: &Project,
    with_closed: bool,
) -> Result<(Vec<LaneView>, Vec<Unreadable>)> {
    let (mut lanes, unreadable) = status::list(project, with_closed)?;
    lanes.extend(views(project, with_closed)?);
    attention::sort(&mut lanes);
    Ok((lanes, unreadable))
}

fn views(project: &Project, with_closed: bool) -> Result<Vec<LaneView>> {
    let mut hosts = BTreeMap::new();
    let mut views = Vec::new();
    for record in project.journal.records(with_closed)? {
        let host = record.opening.host.clone().unwrap_or_default();
        let (cache, lost_since) = hosts.entry(host.clone()).or_insert_with(|| {
            let cache = Cache::read(project, &host);
            let lost_since = lost_since(project, &host, cache.heard_at);
            (cache, lost_since)
        });
        let heard = cache.lanes.iter().find(|view| view.lane().id == record.id);
        let lost_since = lost_since.filter(|_| !record.is_closed());
        views.push(view_of(record, heard, lost_since));
    }
    Ok(views)
}

/// The host's open lanes, without their further panes.
pub fn count_lanes(project: &Project, host: &NamedHost) -> Result<usize> {
    let records = project.journal.records_in(host.ids(), false)?;
    Ok((records.iter().filter(|lane| lane.parent_lane().is_none())).count())
}

/// How many more lanes each host can take, leaving out those that have just failed.
pub fn rooms(project: &Project) -> Result<Vec<(String, usize)>> {
    let mut rooms = Vec::new();
    for host in NamedHost::all(&Config::load(project, None)?) {
        let contact = Contact::read(project, &host.name);
        if contact.fault.is_none() || process::now().since(contact.at) >= AVOIDANCE_TIME {
            let most = host.settings.max_lanes as usize;
            let room = most.saturating_sub(count_lanes(project, &host)?);
            rooms.push((host.name, room));
        }
    }
    Ok(rooms)
}
