//! The records of lanes that live on hosts, and the ids that keep them apart from this machine's.

use std::ops::Range;

use rusqlite::{OptionalExtension, params};

use super::lanes::stream;
use super::{Journal, Writer, decode};
use crate::model::base::error::Result;
use crate::model::base::ids::{LaneId, Revision};
use crate::model::lane::{Event, Lane};

impl Journal {
    /// The ids from here up are records, unless this journal is a host's.
    pub(super) fn first_record_id(&self) -> i64 {
        if self.layout.home().exists() {
            i64::MAX
        } else {
            LaneId::FIRST_ON_A_HOST.0
        }
    }

    pub fn is_record(&self, lane: LaneId) -> bool {
        lane >= LaneId::FIRST_ON_A_HOST && lane.0 >= self.first_record_id()
    }

    /// The records of every host's lanes.
    pub fn records(&self, with_closed: bool) -> Result<Vec<Lane>> {
        self.records_in(
            LaneId(self.first_record_id())..LaneId(i64::MAX),
            with_closed,
        )
    }

    pub fn records_in(&self, ids: Range<LaneId>, with_closed: bool) -> Result<Vec<Lane>> {
        let query = "SELECT id FROM lanes WHERE closed IN (0, ?) AND id >= ? AND id < ?";
        let mut query = self.db.prepare_cached(query)?;
        let found = query.query_map(params![with_closed, ids.start.0, ids.end.0], |row| {
            row.get(0)
        })?;
        let mut ids = found.collect::<rusqlite::Result<Vec<i64>>>()?;
        ids.sort();
        // One that is damaged is made anew when its host next reports it.
        let rows = ids.into_iter().filter_map(|id| self.lane(LaneId(id)).ok());
        Ok(rows.map(|row| row.lane).collect())
    }

    /// It changes whenever one of the open records in the range does.
    pub fn records_revision(&self, ids: Range<LaneId>) -> Result<Revision> {
        let query = "SELECT coalesce(sum(revision), 0) FROM lanes WHERE closed = 0 AND id >= ? \
             AND id < ?";
        let sum = self
            .db
            .query_row(query, [ids.start.0, ids.end.0], |row| row.get(0))?;
        Ok(Revision(sum))
    }

    pub fn last_record_in(&self, ids: Range<LaneId>) -> Result<Option<LaneId>> {
        let query = "SELECT id FROM lanes WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1";
        let found = self
            .db
            .query_row(query, [ids.start.0, ids.end.0], |row| row.get(0));
        Ok(found.optional()?.map(LaneId))
    }

    /// The record's events after that number which its host has to hear of, with their numbers.
    pub fn events_for_host(&self, lane: LaneId, after: i64) -> Result<Vec<(i64, Event)>> {
        let query = "SELECT body, seq FROM events WHERE stream = ? AND seq > ? ORDER BY seq";
        let mut query = self.db.prepare_cached(query)?;
        let mut rows = query.query(params![stream(lane), after])?;
        let mut events = Vec::new();
        while let Some(row) = rows.next()? {
            if let Some(event) = decode(row, 0).ok().filter(Event::goes_to_the_host) {
                events.push((row.get(1)?, event));
            }
        }
        Ok(events)
    }
}

impl Writer<'_> {
    /// On a host: new lanes and tasks get ids above this one.
    pub fn count_from(&self, last: LaneId) -> Result<()> {
        for table in ["lanes", "tasks"] {
            let highest = self.last_id(table)?.max(last.0);
            self.set_last_id(table, highest)?;
        }
        Ok(())
    }

    pub(super) fn last_id(&self, table: &str) -> Result<i64> {
        let query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?";
        Ok(self.db.query_row(query, [table], |row| row.get(0))?)
    }

    pub(super) fn set_last_id(&self, table: &str, id: i64) -> Result<()> {
        (self.db).execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])?;
        (self.db).execute(
            "INSERT INTO sqlite_sequence VALUES (?, ?)",
            params![table, id],
        )?;
        Ok(())
    }
}
