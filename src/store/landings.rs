//! Finds past landings, the recent ones without reading the rest.

use rusqlite::{OptionalExtension, params};

use super::schema::IS_LANDING;
use super::{Journal, decode};
use crate::model::base::error::Result;
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::landing::Landing;
use crate::model::lane::Event;

/// A landing as it was recorded. It may have been undone since. The default is older than any.
#[derive(Default)]
pub struct PastLanding {
    /// Absent if its record is damaged.
    pub landing: Option<Landing>,
    pub at: Timestamp,
    number: i64,
}

impl Journal {
    /// The landing, on any base, that has this many newer ones.
    pub fn past_landing(&self, newer: i64) -> Result<Option<PastLanding>> {
        let query = format!(
            "SELECT body, at, seq FROM events WHERE {IS_LANDING} ORDER BY seq DESC LIMIT 1 OFFSET ?"
        );
        let found = self.db.query_row(&query, [newer], |row| {
            let landing = match decode(row, 0) {
                Ok(Event::Landed(landing)) => Some(landing),
                _ => None,
            };
            Ok(PastLanding {
                landing,
                at: Timestamp(row.get(1)?),
                number: row.get(2)?,
            })
        });
        Ok(found.optional()?)
    }

    /// The landings that stand on `base`, of the lanes that have landed since `first`.
    ///
    /// Both the order of the records and their times are asked, since a clock can be set back and
    /// `doctor --rebuild` records old landings late.
    pub fn landings_since(&self, base: &str, first: &PastLanding) -> Result<Vec<Landing>> {
        let lanes =
            format!("SELECT CAST(substr(stream, 6) AS INTEGER) FROM events WHERE {IS_LANDING}");
        let mut query = self.db.prepare(&format!(
            "SELECT body -> 'landings' FROM lanes
            WHERE id IN ({lanes} AND seq >= ? UNION ALL {lanes} AND at > ?)
                AND json_valid(body) AND body ->> 'base' = ?
            ORDER BY id"
        ))?;
        let lists = query.query_map(params![first.number, first.at.0, base], |row| {
            Ok(decode::<Vec<Landing>>(row, 0).unwrap_or_default())
        })?;
        Ok(lists.collect::<rusqlite::Result<Vec<_>>>()?.concat())
    }

    /// Every landing that stands on `base`.
    pub fn landings(&self, base: &str) -> Result<Vec<Landing>> {
        self.landings_since(base, &PastLanding::default())
    }

    /// The lanes that have ever landed, deleted ones too, the latest to do so first.
    pub fn latest_landed(&self) -> Result<Vec<LaneId>> {
        let mut query = self.db.prepare(
            "SELECT id FROM lanes
            WHERE json_valid(body) AND json_array_length(body, '$.landings') > 0
            ORDER BY (
                SELECT max(seq) FROM events
                WHERE stream = 'lane/' || id AND json_valid(body) AND body ->> 'event' = 'landed'
                    AND body ->> '$.data.commit' = lanes.body ->> '$.landings[#-1].commit'
            ) DESC",
        )?;
        Ok(query
            .query_map([], |row| row.get(0).map(LaneId))?
            .collect::<rusqlite::Result<_>>()?)
    }
}
