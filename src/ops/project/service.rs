//! Starts, finds and stops the project's service. `src/service/` is its process.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::autopilot::{self, ConditionsByBase};
use super::{expiry, job};
use crate::ipc::Connection;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::Revision;
use crate::model::lane::Lane;
use crate::ops::{Project, ProjectLocation};
use crate::process::{self, Signal, lock};
use crate::store::Layout;

/// The hidden command that runs the service.
pub const COMMAND: &str = "__service";

const START_TIMEOUT: Duration = Duration::from_secs(10);
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub running: bool,
    pub pid: Option<u32>,
    /// The work that it has, or would have if it ran.
    pub pending: Vec<String>,
}

/// Whether the service follows this lane's pull request.
pub fn has_pull_to_follow(project: &Project, lane: &Lane) -> bool {
    !lane.is_closed() && lane.open_pull().is_some() && !project.is_hosted()
}

/// The hosts that were asked to open lanes and gave no answer, each with the file that says so.
pub fn awaited_hosts(project: &Project) -> Vec<(String, PathBuf)> {
    let entries = std::fs::read_dir(project.layout.host_openings());
    let paths = entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let named = |path: PathBuf| Some((path.file_stem()?.to_str()?.to_owned(), path));
    (paths.filter(|path| !lock::is_held(path)).filter_map(named)).collect()
}

/// The hosts that the service keeps a link to for as long as they have open lanes.
pub fn linked_hosts(project: &Project, records: &[Lane]) -> BTreeSet<String> {
    let with_lanes = records.iter().flat_map(|lane| lane.opening.host.clone());
    let awaited = awaited_hosts(project).into_iter().map(|(host, _)| host);
    with_lanes.chain(awaited).collect()
}

/// The work that keeps the service running while no screen is open, in words.
pub fn pending(project: &Project) -> Result<Vec<String>> {
    let mut work = lasting_work(project)?;
    if expiry::is_due(project) {
        work.push("deleting the expired checkpoints of closed lanes".into());
    }
    Ok(work)
}

/// The pending work without the upkeep.
pub fn lasting_work(project: &Project) -> Result<Vec<String>> {
    let rows = project.journal.lanes_since(Revision(0), false)?.changed;
    let mut work = Vec::new();
    for row in rows
        .iter()
        .filter(|row| has_pull_to_follow(project, &row.lane))
    {
        work.push(format!("following the pull request of {}", row.lane.name()));
    }
    for host in linked_hosts(project, &project.journal.records(false)?) {
        work.push(format!("following the lanes on {host}"));
    }
    work.extend(autopilot::pending(
        &mut ConditionsByBase::new(project),
        &rows,
    )?);
    Ok(work)
}

pub fn status(project: &Project) -> Result<Status> {
    let path = project.layout.service_lock();
    Ok(Status {
        running: lock::is_held(&path),
        pid: lock::holder(&path).map(|holder| holder.pid),
        pending: pending(project)?,
    })
}

/// Call this after the write that made the work. A service that is about to end looks at the
/// journal once more after it has let go of its lock, so one of the two always sees the other.
pub fn start_if_needed(project: &Project) -> Result<()> {
    if lock::is_held(&project.layout.service_lock()) || pending(project)?.is_empty() {
        return Ok(());
    }
    reap(spawn(&project.location)?);
    Ok(())
}

fn spawn(location: &ProjectLocation) -> Result<Child> {
    job::start_detached(location, COMMAND, location)
}

fn reap(child: Child) {
    std::thread::spawn(move || child.wait_with_output());
}

/// Starts the service if none is running. Of several that start at once, one gets the lock.
pub fn connect(location: &ProjectLocation) -> Result<Connection> {
    let layout = Layout::new(&location.common_dir);
    if !location.exists() {
        return Err(Error::refused("the project's journal is gone"));
    }
    let started = Instant::now();
    let mut own: Option<Child> = None;
    let connected = loop {
        if !lock::is_held(&layout.service_lock()) {
            match own.take() {
                None => own = Some(spawn(location)?),
                Some(mut child) => match child.try_wait() {
                    Ok(None) => own = Some(child),
                    _ => return Err(why_it_ended(child)),
                },
            }
        } else if let Ok(socket) = std::fs::read_link(layout.service_link())
            && let Ok(connection) = Connection::to(&socket)
        {
            break Ok(connection);
        }
        if started.elapsed() > START_TIMEOUT {
            break Err(Error::inconclusive("the project's service does not answer")
                .hint("`sluice service stop` ends it, and the next command starts another"));
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    if let Some(child) = own {
        reap(child);
    }
    connected
}

fn why_it_ended(child: Child) -> Error {
    let said = child.wait_with_output().map(|output| output.stdout);
    match serde_json::from_slice::<Result<Outcome>>(&said.unwrap_or_default()) {
        Ok(Err(error)) => error,
        _ => Error::inconclusive("the project's service ended as soon as it started"),
    }
}

/// Gives the id of the process that was stopped. Nothing is lost, since its state is the journal.
pub fn stop(layout: &Layout) -> Result<Option<u32>> {
    let path = layout.service_lock();
    let Some(holder) = lock::holder(&path) else {
        return Ok(None);
    };
    process::signal(holder.pid, Signal::TERM);
    let started = Instant::now();
    lock::await_release(&path, Some(holder), || {
        if started.elapsed() > STOP_TIMEOUT * 2 {
            return Err(Error::inconclusive("the project's service would not end"));
        }
        if started.elapsed() > STOP_TIMEOUT {
            process::signal(holder.pid, Signal::KILL);
        }
        Ok(())
    })?;
    Ok(Some(holder.pid))
}
