//! Keeps the checkpoints of closed lanes bounded. The project's service runs this by itself.

use std::time::{Duration, SystemTime};

use super::checkpoints::{self, Released};
use crate::git::{self, Objects};
use crate::model::base::error::Result;
use crate::ops::Project;
use crate::process;
use crate::process::lock::{Lock, Purpose};
use crate::process::logging::OrLog;
use crate::store::ClosingOrder;

/// A closed lane's checkpoints expire after this time, or once this many lanes have closed since.
const MAX_AGE: Duration = Duration::from_secs(14 * 24 * 3600);
const MAX_LANES: i64 = 100;
/// The least time between two passes. Released objects wait this long too, so that any git command
/// which was about to use one has finished.
const INTERVAL: Duration = Duration::from_secs(3600);
const LANES_PER_BATCH: i64 = 500;

/// Cheap enough to ask after every command.
pub fn is_due(project: &Project) -> bool {
    let Ok(last) = project.journal.last_upkeep() else {
        return false;
    };
    if process::now().since(last.at) < INTERVAL {
        return false;
    }
    let has_released = Released::notes_before(project, SystemTime::now() - INTERVAL)
        .next()
        .is_some();
    has_released || next_to_expire(project, last.expired, 1).is_ok_and(|lanes| !lanes.is_empty())
}

/// Does nothing while `gc` or another pass runs. It can be killed at any moment.
pub fn run(project: &Project) -> Result<()> {
    let Some(_lock) = Lock::try_take(&project.layout.upkeep_lock(), Purpose::Other)? else {
        return Ok(());
    };
    // The pass is recorded first, so that one which fails is not tried again at once.
    project
        .journal
        .record_upkeep(project.journal.last_upkeep()?.expired)?;
    expire_checkpoints(project)?;
    git::sweep_scratch(&project.layout.scratch());
    project.repo.pack_refs_if_many().or_log("pack the refs");
    let idle_since = SystemTime::now() - INTERVAL;
    Released::before(project, idle_since).delete(project, idle_since)
}

/// The caller holds the upkeep's lock.
pub(super) fn expire_checkpoints(project: &Project) -> Result<()> {
    let mut expired = project.journal.last_upkeep()?.expired;
    loop {
        let batch = next_to_expire(project, expired, LANES_PER_BATCH)?;
        let Some(last) = batch.last() else {
            return Ok(());
        };
        expired = *last;
        let mut objects = Objects::default();
        for closed in &batch {
            // A lane whose record is damaged keeps its checkpoints.
            if let Ok(row) = project.journal.lane(closed.lane) {
                objects.add(checkpoints::objects_of(project, &row.lane)?);
            }
        }
        checkpoints::release(project, objects, expired)?;
        project.journal.record_upkeep(expired)?;
    }
}

fn next_to_expire(project: &Project, after: ClosingOrder, limit: i64) -> Result<Vec<ClosingOrder>> {
    let last_surplus = project.journal.closed_before(MAX_LANES)?;
    let now = process::now();
    let closed = project.journal.closed_after(after, limit)?.into_iter();
    let expired = closed.take_while(|closed| {
        Some(closed.order) <= last_surplus || now.since(closed.last_event) > MAX_AGE
    });
    Ok(expired.map(|closed| closed.order).collect())
}
