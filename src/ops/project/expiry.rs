//! When the checkpoints of closed lanes expire. `ops::lanes::upkeep` deletes them.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::model::base::error::Result;
use crate::ops::Project;
use crate::process;
use crate::store::ClosingOrder;

/// A closed lane's checkpoints expire after this time, or once this many lanes have closed since.
const MAX_AGE: Duration = Duration::from_secs(14 * 24 * 3600);
const MAX_LANES: i64 = 100;
/// The least time between two passes. Released objects wait this long too, so that any git command
/// which was about to use one has finished.
pub const INTERVAL: Duration = Duration::from_secs(3600);

/// Whether a pass of the upkeep has work. This is cheap enough to ask after every command.
pub fn is_due(project: &Project) -> bool {
    let Ok(last) = project.journal.last_upkeep() else {
        return false;
    };
    if process::now().since(last.at) < INTERVAL {
        return false;
    }
    let has_released = released_before(project, SystemTime::now() - INTERVAL)
        .next()
        .is_some();
    has_released || next_to_expire(project, last.expired, 1).is_ok_and(|lanes| !lanes.is_empty())
}

/// Oldest first.
pub fn next_to_expire(
    project: &Project,
    after: ClosingOrder,
    limit: i64,
) -> Result<Vec<ClosingOrder>> {
    let last_surplus = project.journal.closed_before(MAX_LANES)?;
    let now = process::now();
    let closed = project.journal.closed_after(after, limit)?.into_iter();
    let expired = closed.take_while(|closed| {
        Some(closed.order) <= last_surplus || now.since(closed.last_event) > MAX_AGE
    });
    Ok(expired.map(|closed| closed.order).collect())
}

/// The files that list the trees which were released by that time.
pub fn released_before(project: &Project, time: SystemTime) -> impl Iterator<Item = PathBuf> {
    let is_older = move |note: &PathBuf| {
        let written = note.metadata().and_then(|file| file.modified());
        written.is_ok_and(|written| written <= time)
    };
    let entries = fs::read_dir(project.layout.released())
        .into_iter()
        .flatten()
        .flatten();
    entries.map(|entry| entry.path()).filter(is_older)
}
