//! The autopilot's own streams: its log, whether it is paused, and how the tracker last answered.

use rusqlite::OptionalExtension;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Journal, Writer, decode};
use crate::model::base::error::Result;
use crate::model::base::ids::{LaneId, Timestamp};

const LOG: &str = "autopilot/log";
const PAUSE: &str = "autopilot/pause";
const TRACKER: &str = "autopilot/tracker";

/// One thing that the autopilot did, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    /// With its name at the time.
    pub lane: Option<(LaneId, String)>,
    pub text: String,
}

impl Journal {
    fn latest<T: DeserializeOwned + Default>(&self, stream: &str) -> Result<T> {
        let mut query = self
            .db
            .prepare_cached("SELECT body FROM events WHERE stream = ? ORDER BY seq DESC LIMIT 1")?;
        let found = query.query_row([stream], |row| Ok(decode(row, 0).ok()));
        Ok(found.optional()?.flatten().unwrap_or_default())
    }

    pub fn is_autopilot_paused(&self) -> Result<bool> {
        self.latest(PAUSE)
    }

    /// Why the issues could not be read, the last time that was tried.
    pub fn tracker_fault(&self) -> Result<Option<String>> {
        self.latest(TRACKER)
    }

    /// The last `limit` entries, oldest first.
    pub fn autopilot_log(
        &self,
        lane: Option<LaneId>,
        limit: u32,
    ) -> Result<Vec<(Timestamp, LogEntry)>> {
        let mut query = self.db.prepare(
            "SELECT at, body FROM events WHERE stream = ?1 AND json_valid(body)
                AND (?2 IS NULL OR body ->> '$.lane[0]' = ?2) ORDER BY seq DESC LIMIT ?3",
        )?;
        let mut rows = query.query(rusqlite::params![LOG, lane.map(|id| id.0), limit])?;
        let mut entries = Vec::new();
        while let Some(row) = rows.next()? {
            if let Ok(entry) = decode(row, 1) {
                entries.push((Timestamp(row.get(0)?), entry));
            }
        }
        entries.reverse();
        Ok(entries)
    }
}

impl Writer<'_> {
    pub fn log_autopilot(&self, entry: &LogEntry) -> Result<()> {
        self.log(LOG, entry)
    }

    /// Each open lane counts as changed, since its row says what the autopilot is doing.
    pub fn pause_autopilot(&self, is_paused: bool) -> Result<()> {
        let touch = "UPDATE lanes SET revision = ? WHERE closed = 0";
        self.db.execute(touch, [self.revision.0])?;
        self.log(PAUSE, &is_paused)
    }

    pub fn set_tracker_fault(&self, fault: Option<&str>) -> Result<()> {
        self.log(TRACKER, &fault)
    }
}
