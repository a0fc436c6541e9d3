//! The operator's standing permissions.

use rusqlite::params;

use super::{Journal, ProjectEvent, Writer, decode, encode};
use crate::model::agent::rule::{Kind, Rule};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, RuleId};

impl Journal {
    /// Oldest first. A rule that cannot be read allows nothing.
    pub fn rules(&self) -> Result<Vec<Rule>> {
        let mut query = self
            .db
            .prepare("SELECT id, lane, kind FROM rules ORDER BY id")?;
        let rules = query.query_map([], |row| {
            let id = RuleId(row.get(0)?);
            let lane = row.get::<_, Option<i64>>(1)?.map(LaneId);
            Ok(decode(row, 2).ok().map(|kind| Rule { id, lane, kind }))
        })?;
        Ok(rules
            .filter_map(Result::transpose)
            .collect::<rusqlite::Result<_>>()?)
    }
}

impl Writer<'_> {
    pub fn add_rule(&self, lane: Option<LaneId>, kind: Kind) -> Result<()> {
        self.db.execute(
            "INSERT INTO rules (lane, kind) VALUES (?, ?)",
            params![lane.map(|lane| lane.0), encode(&kind)?],
        )?;
        self.log(
            "project",
            &ProjectEvent::RuleMade(&Rule {
                id: RuleId(self.db.last_insert_rowid()),
                lane,
                kind,
            }),
        )
    }

    pub fn withdraw_rule(&self, id: RuleId) -> Result<()> {
        if self.db.execute("DELETE FROM rules WHERE id = ?", [id.0])? == 0 {
            return Err(
                Error::refused(format!("there is no rule {id}")).hint("`sluice rules` lists them")
            );
        }
        self.log("project", &ProjectEvent::RuleWithdrawn { id })
    }
}
