//! Keeps the checkpoints of closed lanes bounded. The project's service runs this by itself.

use std::time::SystemTime;

use super::checkpoints::{self, Released};
use crate::git::{self, Objects};
use crate::model::base::error::Result;
use crate::ops::Project;
pub use crate::ops::project::expiry::is_due;
use crate::ops::project::expiry::{INTERVAL, next_to_expire};
use crate::process::lock::{Lock, Purpose};
use crate::process::logging::OrLog;

const LANES_PER_BATCH: i64 = 500;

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
