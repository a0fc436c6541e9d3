//! Brings a host's copy up to date: the bases, the config, and what has happened to its lanes here.
//!
//! An update can be sent any number of times, so a lost link costs only another try.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::NamedHost;
use super::calls::{HostCall, HostSide};
use super::session::Session;
use crate::git::Repo;
use crate::model::base::error::{Context, Error, Kind, Result};
use crate::model::base::ids::{CommitId, Digest, LaneId};
use crate::model::landing::Rejection;
use crate::model::lane::autopilot::Note;
use crate::model::lane::hosted::HomeCursor;
use crate::model::lane::{Event, Lane};
use crate::ops::project::configure::{self, Config};
use crate::ops::project::hosted::HomeSettings;
use crate::ops::project::service;
use crate::ops::{Project, Reporter};
use crate::process;
use crate::process::lock::Purpose;
use crate::process::logging::OrLog;
use crate::store::{Layout, LogEntry};

/// What a command needs on the host, beyond what its open lanes do.
#[derive(Default)]
pub struct Needs {
    /// They may be closed.
    pub lanes: Vec<LaneId>,
    /// Each with its remote, if the base is that remote's branch.
    pub bases: Vec<(String, Option<String>)>,
    pub start: Option<CommitId>,
}

#[derive(Serialize, Deserialize)]
pub struct ReadCopy {
    refs: BTreeSet<String>,
    lanes: Vec<LaneId>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CopyState {
    exists: bool,
    tips: BTreeMap<String, CommitId>,
    /// What the copy's checkout is at. A new base usually shares most of its history.
    head: Option<CommitId>,
    settings: Option<Digest>,
    cursors: BTreeMap<LaneId, HomeCursor>,
}

#[derive(Serialize, Deserialize)]
pub struct UpdateCopy {
    settings: HomeSettings,
    /// New lanes get ids above this.
    last_lane: LaneId,
    tips: BTreeMap<String, CommitId>,
    events: Vec<(LaneId, HomeCursor, Event)>,
}

fn digest(settings: &HomeSettings) -> Result<Digest> {
    let text = serde_json::to_vec(settings).context("cannot describe the settings")?;
    Ok(Digest::of(text))
}

fn base_refs(base: &str, remote: Option<&String>) -> impl Iterator<Item = String> {
    let tracked = remote.map(|remote| format!("refs/remotes/{remote}/{base}"));
    tracked.into_iter().chain([format!("refs/heads/{base}")])
}

/// The refs that these lanes are measured against and synced with.
pub fn refs_of<'a>(records: impl IntoIterator<Item = &'a Lane>) -> BTreeSet<String> {
    let mut refs = BTreeSet::new();
    for lane in records {
        refs.extend(base_refs(&lane.opening.base, lane.opening.remote.as_ref()));
        if let Some(pushed) = &lane.pushed {
            refs.insert(format!(
                "refs/remotes/{}/{}",
                pushed.destination(),
                pushed.branch
            ));
        }
    }
    refs
}

pub fn settings_for<'a>(
    project: &Project,
    host: &NamedHost,
    bases: impl Iterator<Item = &'a String>,
) -> Result<HomeSettings> {
    let mut configs = BTreeMap::new();
    for base in BTreeSet::from_iter(bases) {
        // The host keeps the last config that was trusted.
        if Config::load(project, Some(base))?.trusted().is_ok() {
            configs.insert(base.clone(), configure::parts_for_hosts(project, base)?);
        }
    }
    Ok(HomeSettings {
        host: host.name.clone(),
        configs,
        repository: project
            .repo
            .copy_settings(configure::ignore_rules(project))?,
        is_paused: project.journal.is_autopilot_paused()?,
    })
}

/// Opens a session in which the host is up to date.
pub fn connect(
    project: &Project,
    host: &NamedHost,
    needs: &Needs,
    reporter: &mut Reporter,
) -> Result<Session> {
    let session = Session::open(project, host, reporter)?;
    // Nothing that the operator asked for has been sent yet.
    update(project, host, &session, needs, reporter).map_err(|error| match error.kind {
        Kind::Unanswered => Error::inconclusive(format!("the link to {} was lost", host.name))
            .of_kind(Kind::Network)
            .hint("nothing was done; try again"),
        _ => error,
    })?;
    Ok(session)
}

/// For after a change to their records. If a host cannot be reached, the service tells it later.
pub fn tell_hosts(project: &Project, lanes: impl Iterator<Item = LaneId>, reporter: &mut Reporter) {
    let mut hosts: Vec<(NamedHost, Needs)> = Vec::new();
    for lane in lanes {
        let Ok(Some(host)) = NamedHost::of_lane(project, lane) else {
            continue;
        };
        if hosts.iter().all(|(known, _)| *known != host) {
            hosts.push((host.clone(), Needs::default()));
        }
        for (_, needs) in hosts.iter_mut().filter(|(known, _)| *known == host) {
            needs.lanes.push(lane);
        }
    }
    for (host, needs) in hosts {
        if let Err(error) = connect(project, &host, &needs, reporter) {
            let name = &host.name;
            reporter.step(&format!(
                "{name} hears of this when its link is back: {error}"
            ));
        }
    }
}

fn update(
    project: &Project,
    host: &NamedHost,
    session: &Session,
    needs: &Needs,
    reporter: &mut Reporter,
) -> Result<()> {
    let Project { journal, repo, .. } = project;
    // Two updates at once could leave the host with the older tips.
    let lock = project.layout.host_update_lock(&host.name);
    let _turn = reporter.lock(&lock, Purpose::Other, "another update of the host")?;
    let mut records = journal.records_in(host.ids(), false)?;
    for id in &needs.lanes {
        if records.iter().all(|record| record.id != *id) {
            records.push(journal.lane(*id)?.lane);
        }
    }
    let mut refs = refs_of(&records);
    for (base, remote) in &needs.bases {
        refs.extend(base_refs(base, remote.as_ref()));
    }
    let question = ReadCopy {
        refs,
        lanes: records.iter().map(|record| record.id).collect(),
    };
    let state = session.ask(&question, reporter)?;
    if !state.exists && records.iter().any(|record| !record.is_closed()) {
        let name = &host.name;
        let cause = format!("{name} no longer has the folder that holds this project's lanes");
        return Err(Error::inconclusive(cause).hint(format!(
            "put `sluice-projects` back, or give the lanes up with `sluice host remove {name}`"
        )));
    }

    // The events are read before the tips, so that a landing never arrives without its base.
    let events = unsent_events(project, &records, &state)?;
    let mut tips = repo.tips(&question.refs)?;
    tips.extend(
        needs
            .start
            .iter()
            .map(|start| ("refs/sluice/start".into(), start.clone())),
    );
    tips.retain(|name, tip| state.tips.get(name) != Some(tip));
    let bases = records.iter().map(|record| &record.opening.base);
    let bases = bases.chain(needs.bases.iter().map(|(base, _)| base));
    let settings = settings_for(project, host, bases)?;
    if tips.is_empty() && events.is_empty() && state.settings == Some(digest(&settings)?) {
        return Ok(());
    }

    let mut wanted = Vec::from_iter(tips.values().cloned());
    wanted.extend(events.iter().flat_map(|(_, _, event)| commits_of(event)));
    let known = Vec::from_iter(state.tips.into_values().chain(state.head));
    if known.is_empty() && !wanted.is_empty() {
        reporter.step(&format!("sending the project's history to {}", host.name));
    }
    let pack = repo.pack_history(&repo.commits_among(&wanted)?, &known)?;
    let ids = host.ids();
    let update = UpdateCopy {
        settings,
        last_lane: journal.last_record_in(ids.clone())?.unwrap_or(ids.start),
        tips,
        events,
    };
    session
        .exchange(&update, pack, reporter, &mut |_| {})
        .map(drop)
}

fn unsent_events(
    project: &Project,
    records: &[Lane],
    state: &CopyState,
) -> Result<Vec<(LaneId, HomeCursor, Event)>> {
    let mut events = Vec::new();
    for record in records {
        let Lane { id, opened, .. } = record;
        let Some(cursor) = state.cursors.get(id) else {
            continue;
        };
        let after = cursor.heard_of(record);
        for (number, event) in project.journal.events_for_host(*id, after)? {
            let cursor = HomeCursor {
                record: *opened,
                event: number,
            };
            events.push((*id, cursor, event));
        }
    }
    events.sort_by_key(|(_, cursor, _)| cursor.event);
    Ok(events)
}

fn commits_of(event: &Event) -> Vec<CommitId> {
    match event {
        Event::Landed(landing) => vec![landing.commit.clone(), landing.taken.clone()],
        Event::Pushed(pushed) => vec![pushed.commit.clone(), pushed.taken.clone()],
        _ => Vec::new(),
    }
}

impl HostCall for ReadCopy {
    const NAME: &'static str = "read_copy";
    type Reply = CopyState;

    fn only_reads(&self) -> bool {
        true
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<CopyState> {
        if !side.location()?.exists() {
            return Ok(CopyState::default());
        }
        let project = side.project()?;
        let lanes = self
            .lanes
            .iter()
            .filter_map(|id| project.journal.lane(*id).ok());
        let settings = std::fs::read_to_string(project.layout.home_digest()).ok();
        Ok(CopyState {
            exists: true,
            tips: project.repo.tips(&self.refs)?,
            head: (project.checkout()).and_then(|checkout| project.repo.head(&checkout).ok()),
            settings: settings.map(Digest),
            cursors: lanes
                .map(|row| (row.lane.id, row.lane.home_cursor))
                .collect(),
        })
    }
}

impl HostCall for UpdateCopy {
    const NAME: &'static str = "update_copy";
    type Reply = ();

    fn only_reads(&self) -> bool {
        false
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<()> {
        let top = side.top()?;
        if let Some(parent) = top.parent() {
            process::privacy::make_private_dir(parent)?;
        }
        let repo = Repo::set_up_copy(&top, &self.settings.repository)?;
        if let Some(pack) = side.pack.take() {
            repo.take_pack(pack)?;
        }
        let layout = Layout::new(&side.location()?.common_dir);
        let mut settings = self.settings.clone();
        let earlier = HomeSettings::read(&layout)
            .ok()
            .flatten()
            .unwrap_or_default();
        for (base, config) in earlier.configs {
            settings.configs.entry(base).or_insert(config);
        }
        settings.save(&layout)?;

        let project = side.location()?.open()?;
        let mut tips = self.tips.clone();
        for (lane, _, event) in &self.events {
            let kind = if matches!(event, Event::Pushed(_)) {
                "pushed"
            } else {
                "taken"
            };
            for commit in repo.commits_among(&commits_of(event))? {
                tips.insert(format!("refs/sluice/lanes/{lane}/{kind}/{commit}"), commit);
            }
        }
        repo.set_tips(&tips)?;
        self.record(&project)?;
        process::write_file(&layout.home_digest(), digest(&self.settings)?.0)?;
        let is_a_base = |name: &String| settings.configs.keys().any(|base| name.ends_with(base));
        if let Some((_, tip)) = self.tips.iter().rfind(|(name, _)| is_a_base(name)) {
            repo.show_in_copy(tip).or_log("update the copy's checkout");
        }
        service::start_if_needed(&project).or_log("start the project's service");
        Ok(())
    }
}

impl UpdateCopy {
    fn record(&self, project: &Project) -> Result<()> {
        let journal = &project.journal;
        journal.write_durably(|writer| {
            writer.count_from(self.last_lane)?;
            if journal.is_autopilot_paused()? != self.settings.is_paused {
                writer.pause_autopilot(self.settings.is_paused)?;
            }
            for (id, cursor, event) in &self.events {
                let lane = writer.lane(*id)?;
                let heard = lane.home_cursor;
                if heard.record == cursor.record && heard.event >= cursor.event {
                    continue;
                }
                match event {
                    Event::Accepted(acceptance)
                        if journal.acceptances(*id)?.contains(acceptance) => {}
                    // It is compared with times from this machine's clock.
                    Event::TurnedBack(rejection) => {
                        let at = process::now();
                        let rejection = Rejection {
                            at,
                            ..rejection.clone()
                        };
                        writer.append(*id, &Event::TurnedBack(rejection))?;
                    }
                    _ => drop(writer.append(*id, event)?),
                }
                if let Event::Autopilot(Note::Logged(text)) = event {
                    writer.log_autopilot(&LogEntry {
                        lane: Some((*id, lane.name().into())),
                        text: text.clone(),
                    })?;
                }
                writer.append(*id, &Event::HeardFromHome(*cursor))?;
            }
            Ok(())
        })
    }
}
