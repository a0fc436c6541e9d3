//! Workflow runs in the journal: their events, and a summary of each.

use rusqlite::{OptionalExtension, params};

use super::{Journal, Writer, decode, encode};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, Revision, RunId, Timestamp};
use crate::model::evidence::receipt::Receipt;
use crate::model::workflow::event::RunEvent;
use crate::model::workflow::summary::Summary;

fn stream(id: RunId) -> String {
    format!("run/{id}")
}

impl Journal {
    /// Each with its own lane, oldest first.
    pub fn runs(&self) -> Result<Vec<(RunId, LaneId)>> {
        let mut query = self.db.prepare(
            "SELECT runs.id, lane FROM runs JOIN lanes ON lanes.id = lane WHERE closed <= 1 \
             ORDER BY runs.id",
        )?;
        Ok(query
            .query_map([], |row| Ok((RunId(row.get(0)?), LaneId(row.get(1)?))))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// The run's own lane, unless `gc` has deleted it.
    pub fn lane_of_run(&self, id: RunId) -> Result<Option<LaneId>> {
        let query = "SELECT lane FROM runs JOIN lanes ON lanes.id = lane
            WHERE runs.id = ? AND +closed <= 1";
        Ok(self
            .db
            .query_row(query, [id.0], |row| row.get(0).map(LaneId))
            .optional()?)
    }

    /// Returns the events after `cursor`, and moves `cursor` to the last of them.
    pub fn run_events(
        &self,
        id: RunId,
        cursor: &mut Revision,
    ) -> Result<Vec<(Timestamp, RunEvent)>> {
        let mut query = self.db.prepare(
            "SELECT seq, at, body FROM events WHERE stream = ? AND seq > ? ORDER BY seq",
        )?;
        let mut rows = query.query(params![stream(id), cursor.0])?;
        let mut events = Vec::new();
        while let Some(row) = rows.next()? {
            let damaged = |cause| {
                Error::refused(format!("the record of run {id} is damaged: {cause}"))
                    .hint("its lanes are untouched")
            };
            events.push((Timestamp(row.get(1)?), decode(row, 2).map_err(damaged)?));
            *cursor = Revision(row.get(0)?);
        }
        Ok(events)
    }

    /// The lanes that were opened for a run's nodes, and are not closed.
    pub fn parts(&self, id: RunId) -> Result<Vec<LaneId>> {
        let mut query = self.db.prepare(
            "SELECT id FROM lanes WHERE closed = 0 AND json_valid(body) AND body ->> \
             '$.part.run' = ? ORDER BY +id",
        )?;
        Ok(query
            .query_map([id.0], |row| row.get(0).map(LaneId))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// The latest run of a workflow's check. `lane` is the run's own.
    pub fn last_workflow_check(&self, lane: LaneId, name: &str) -> Result<Option<Receipt>> {
        let query = "SELECT body FROM receipts WHERE lane = ? AND site = 'workflow' AND name = ? \
             ORDER BY id DESC LIMIT 1";
        Ok(self
            .db
            .query_row(query, params![lane.0, name], |row| Ok(decode(row, 0).ok()))
            .optional()?
            .flatten())
    }
}

impl Writer<'_> {
    pub fn add_run(&self, lane: LaneId) -> Result<RunId> {
        self.db
            .execute("INSERT INTO runs (lane, summary) VALUES (?, '')", [lane.0])?;
        Ok(RunId(self.db.last_insert_rowid()))
    }

    pub fn append_to_run(&self, id: RunId, event: &RunEvent) -> Result<()> {
        self.log(&stream(id), event)
    }

    /// Also marks the run's lane as changed, so that screens show the new summary.
    pub fn save_summary(&self, summary: &Summary) -> Result<()> {
        self.db.execute(
            "UPDATE runs SET summary = ? WHERE id = ?",
            params![encode(summary)?, summary.id.0],
        )?;
        self.db.execute(
            "UPDATE lanes SET revision = ? WHERE id = (SELECT lane FROM runs WHERE id = ?)",
            [self.revision.0, summary.id.0],
        )?;
        Ok(())
    }
}
