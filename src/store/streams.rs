//! The streams that have no row for their fold: agents' timelines, and experiments.

use serde::de::DeserializeOwned;

use super::{Journal, Writer, decode};
use crate::model::agent::timeline::{Entry, Step, Timeline};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::workflow::experiment::ExperimentEvent;

impl Journal {
    fn stream<T: DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<Vec<(Timestamp, Result<T, String>)>> {
        let mut query = self
            .db
            .prepare("SELECT at, body FROM events WHERE stream = ? ORDER BY seq")?;
        Ok(query
            .query_map([name], |row| Ok((Timestamp(row.get(0)?), decode(row, 1))))?
            .collect::<rusqlite::Result<_>>()?)
    }

    pub fn timeline(&self, lane: LaneId) -> Result<Timeline> {
        let steps = self
            .stream(&format!("timeline/{lane}"))?
            .into_iter()
            .map(|(at, step)| Entry {
                at: Some(at),
                step: step.unwrap_or(Step::Gap),
            });
        Ok(Timeline {
            steps: steps.collect(),
            lost: None,
        })
    }

    pub fn experiment(&self, name: &str) -> Result<Vec<ExperimentEvent>> {
        let damaged = |cause| {
            Error::refused(format!(
                "the record of the experiment {name} is damaged: {cause}"
            ))
            .hint("run it again under another name")
        };
        self.stream(&format!("experiment/{name}"))?
            .into_iter()
            .map(|(_, event)| event.map_err(damaged))
            .collect()
    }

    /// Oldest first.
    pub fn experiments(&self) -> Result<Vec<String>> {
        let mut query = self.db.prepare(
            "SELECT substr(stream, 12) FROM events WHERE stream GLOB 'experiment/*' GROUP BY \
             stream ORDER BY min(seq)",
        )?;
        Ok(query
            .query_map([], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?)
    }

    pub fn add_to_experiment(&self, name: &str, event: &ExperimentEvent) -> Result<()> {
        self.write_durably(|writer| writer.log(&format!("experiment/{name}"), event))
    }
}

impl Writer<'_> {
    pub fn add_step(&self, lane: LaneId, step: &Step) -> Result<()> {
        self.log(&format!("timeline/{lane}"), step)
    }
}
