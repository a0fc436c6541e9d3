//! A copy, outside the journal, of the events that say what a lane has landed and what it is built
//! on.
//!
//! git cannot say that after a squash, and without it a rebuilt lane would land the wrong changes.

use std::fs;

use serde::{Deserialize, Serialize};

use super::lanes::stream;
use super::{Journal, Layout, decode};
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::lane::{Event, Lane, Opening};
use crate::process;

/// The stored names of the events that `is_kept` accepts.
const KINDS: &str = "'base_moving', 'landed', 'undone', 'syncing', 'sync_stopped', 'synced', \
     'sync_aborted', 'base_changed', 'pushed', 'pull_seen', 'removed'";

#[derive(Serialize, Deserialize)]
pub struct Backup {
    pub opening: Opening,
    pub opened: Timestamp,
    pub events: Vec<PastEvent>,
}

#[derive(Serialize, Deserialize)]
pub struct PastEvent {
    pub at: Timestamp,
    /// Orders the events of the same millisecond, whichever lanes they belong to.
    pub number: i64,
    pub event: Event,
}

fn is_kept(event: &Event) -> bool {
    matches!(
        event,
        Event::BaseMoving(_)
            | Event::Landed(_)
            | Event::Undone { .. }
            | Event::Syncing { .. }
            | Event::SyncStopped { .. }
            | Event::Synced { .. }
            | Event::SyncAborted
            | Event::BaseChanged { .. }
            | Event::Pushed(_)
            | Event::PullSeen(_)
            | Event::Removed
    )
}

/// A stacked lane has a backup from the start, since it waits for a landing that is later than its
/// opening.
pub(super) fn is_outdated_by(lane: &Lane, event: &Event) -> bool {
    is_kept(event) || (matches!(event, Event::WorktreeMade { .. }) && lane.opening.parent.is_some())
}

impl Backup {
    pub fn read(layout: &Layout, lane: LaneId) -> Option<Self> {
        serde_json::from_slice(&fs::read(layout.backup(lane)).ok()?).ok()
    }
}

impl Journal {
    /// Writes the whole backup again, so one that failed is made good by the next.
    pub(super) fn back_up(&self, id: LaneId) -> Result<()> {
        let lane = self.lane(id)?.lane;
        let mut query = self.db.prepare(&format!(
            "SELECT body, at, seq FROM events WHERE stream = ? AND json_valid(body) \
            AND body ->> 'event' IN ({KINDS}) ORDER BY seq"
        ))?;
        let mut events = Vec::new();
        let mut rows = query.query([stream(id)])?;
        while let Some(row) = rows.next()? {
            if let Ok(event) = decode(row, 0) {
                events.push(PastEvent {
                    at: Timestamp(row.get(1)?),
                    number: row.get(2)?,
                    event,
                });
            }
        }
        let path = self.layout.backup(id);
        // The landings of a deleted lane still count for lanes that have merged its commits.
        if lane.landings.is_empty() && events.iter().any(|past| past.event == Event::Removed) {
            return process::disk::remove(&path);
        }
        let backup = Backup {
            opening: lane.opening,
            opened: lane.opened,
            events,
        };
        process::write_file(
            &path,
            serde_json::to_vec(&backup).context("cannot describe the lane")?,
        )
    }
}
