//! What the journal holds for finished lanes, and deleting what nothing reads any more.

use rusqlite::{OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::schema::{CHECKPOINT_TREE, IS_CHECKPOINT};
use super::{Journal, decode};
use crate::model::base::error::Result;
use crate::model::base::ids::{LaneId, Revision, Timestamp, TreeId};

/// The events of a deleted lane that say nothing about its landings.
const DISPOSABLE_EVENTS: &str = "'checkpoint', 'rewound', 'check_started', 'check_ended', \
    'set_aside', 'message_queued', 'message_fate', 'asked', 'answered', 'claimed', 'viewed', \
    'commented', 'comments_sent', 'ticked', 'seen', 'warned', 'landing_started', 'landing_step'";

/// A closed lane's place among the others, in the order in which they last changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClosingOrder {
    revision: Revision,
    pub lane: LaneId,
}

pub struct ClosedLane {
    pub order: ClosingOrder,
    pub last_event: Timestamp,
}

/// A lane with a checkpoint or a receipt of some tree.
pub struct TreeUser {
    pub is_closed: bool,
    pub order: ClosingOrder,
}

/// The last pass of the upkeep.
#[derive(Default)]
pub struct Upkeep {
    pub at: Timestamp,
    /// The checkpoints of the closed lanes up to this one have expired.
    pub expired: ClosingOrder,
}

/// Reads the first two columns.
fn closing_order(row: &Row) -> rusqlite::Result<ClosingOrder> {
    Ok(ClosingOrder {
        revision: Revision(row.get(0)?),
        lane: LaneId(row.get(1)?),
    })
}

impl Journal {
    pub fn last_upkeep(&self) -> Result<Upkeep> {
        let query = "SELECT at, body FROM events WHERE stream = 'upkeep' ORDER BY seq DESC LIMIT 1";
        let found = self.db.query_row(query, [], |row| {
            Ok(Upkeep {
                at: Timestamp(row.get(0)?),
                expired: decode(row, 1).unwrap_or_default(),
            })
        });
        Ok(found.optional()?.unwrap_or_default())
    }

    pub fn record_upkeep(&self, expired: ClosingOrder) -> Result<()> {
        self.write(|writer| {
            writer
                .db
                .execute("DELETE FROM events WHERE stream = 'upkeep'", [])?;
            writer.log("upkeep", &expired)
        })
    }

    /// Oldest first.
    pub fn closed_after(&self, after: ClosingOrder, limit: i64) -> Result<Vec<ClosedLane>> {
        let mut query = self.db.prepare(
            "SELECT revision, id,
                (SELECT at FROM events WHERE stream = 'lane/' || id ORDER BY seq DESC LIMIT 1)
            FROM lanes WHERE closed = 1 AND (revision, id) > (?, ?) ORDER BY revision, id LIMIT ?",
        )?;
        let lanes = query.query_map([after.revision.0, after.lane.0, limit], |row| {
            Ok(ClosedLane {
                order: closing_order(row)?,
                last_event: Timestamp(row.get::<_, Option<i64>>(2)?.unwrap_or_default()),
            })
        })?;
        Ok(lanes.collect::<rusqlite::Result<_>>()?)
    }

    /// The closed lane that has this many newer ones.
    pub fn closed_before(&self, newer: i64) -> Result<Option<ClosingOrder>> {
        let query = "SELECT revision, id FROM lanes WHERE closed = 1
            ORDER BY revision DESC, id DESC LIMIT 1 OFFSET ?";
        Ok(self
            .db
            .query_row(query, [newer], closing_order)
            .optional()?)
    }

    /// Leaves out deleted lanes. The open lanes come first, and then the latest to change.
    pub fn users_of(&self, tree: &TreeId) -> Result<Vec<TreeUser>> {
        let mut query = self.db.prepare_cached(&format!(
            "SELECT revision, id, closed FROM lanes WHERE +closed <= 1 AND id IN (
                SELECT CAST(substr(stream, 6) AS INTEGER) FROM events
                WHERE {IS_CHECKPOINT} AND {CHECKPOINT_TREE} = ?1
                UNION ALL
                SELECT lane FROM receipts WHERE tree = ?1
                    AND site IN ('lane', 'integration', 'control', 'workflow', 'base_tests'))
            ORDER BY +closed, revision DESC"
        ))?;
        let users = query.query_map([&tree.0], |row| {
            Ok(TreeUser {
                order: closing_order(row)?,
                is_closed: row.get(2)?,
            })
        })?;
        Ok(users.collect::<rusqlite::Result<_>>()?)
    }

    /// The size of the lane's events, timeline and receipts.
    pub fn bytes_of(&self, lane: LaneId) -> Result<u64> {
        let query = "SELECT
            (SELECT total(octet_length(body)) FROM events WHERE stream IN (?1, ?2)) +
            (SELECT total(octet_length(body)) FROM receipts WHERE lane = ?3)";
        let values = params![format!("lane/{lane}"), format!("timeline/{lane}"), lane.0];
        let bytes: f64 = self.db.query_row(query, values, |row| row.get(0))?;
        Ok(bytes as u64)
    }

    /// The lanes that `gc` has deleted.
    pub fn deleted_lanes(&self) -> Result<Vec<LaneId>> {
        let mut query = self.db.prepare("SELECT id FROM lanes WHERE closed = 2")?;
        let ids = query.query_map([], |row| row.get(0).map(LaneId))?;
        Ok(ids.collect::<rusqlite::Result<_>>()?)
    }

    /// Deletes the records of deleted lanes. Their landings stay, and so do the checks that ran on
    /// a base or on a merged result, since those count for other lanes.
    pub fn purge_deleted_lanes(&self) -> Result<()> {
        let deleted = "(SELECT id FROM lanes WHERE closed = 2)";
        self.write(|writer| {
            Ok(writer.db.execute_batch(&format!(
                "DELETE FROM events WHERE stream IN (SELECT 'lane/' || id FROM {deleted})
                    AND json_valid(body) AND body ->> 'event' IN ({DISPOSABLE_EVENTS});
                DELETE FROM events
                WHERE stream IN (SELECT 'run/' || id FROM runs WHERE lane IN {deleted});
                DELETE FROM receipts
                WHERE lane IN {deleted} AND site NOT IN ('control', 'integration');
                DELETE FROM requests WHERE lane IN {deleted};"
            ))?)
        })
    }

    /// Gives the room of deleted records back to the file system.
    pub fn shrink(&self) -> Result<()> {
        let count = |name| {
            self.db
                .pragma_query_value(None, name, |row| row.get::<_, i64>(0))
        };
        // Other writers wait while the file is rewritten, so that has to be worth it.
        if count("freelist_count")? * 20 > count("page_count")? {
            self.db.execute_batch("VACUUM")?;
        }
        Ok(self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}
