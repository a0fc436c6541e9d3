//! `rules`: the standing permissions. Only a key on an approval card makes one.

use serde::{Deserialize, Serialize};

use crate::model::agent::rule::Rule;
use crate::model::base::error::Result;
use crate::model::base::ids::RuleId;
use crate::model::base::text;
use crate::ops::Project;
use crate::present::tone::{Phrase, Tone};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleRow {
    pub rule: Rule,
    /// Absent for a rule of the whole project.
    pub lane: Option<String>,
}

impl RuleRow {
    pub fn row(&self) -> [Phrase; 3] {
        let scope = self.lane.as_ref().map_or_else(
            || Tone::Doubt.say("every lane"),
            |lane| Tone::Plain.say(lane),
        );
        [
            Tone::Faint.say(self.rule.id.to_string()),
            scope,
            Tone::Strong.say(text::reveal(&self.rule.kind.to_string())),
        ]
    }
}

pub fn list(project: &Project) -> Result<Vec<RuleRow>> {
    let lanes = project.journal.directory()?;
    let name = |id| {
        lanes
            .iter()
            .find(|(lane, ..)| *lane == id)
            .map(|(_, name, _)| name.clone())
            .unwrap_or_default()
    };
    Ok(project
        .journal
        .rules()?
        .into_iter()
        .map(|rule| RuleRow {
            lane: rule.lane.map(name),
            rule,
        })
        .collect())
}

pub fn withdraw(project: &Project, rule: RuleId) -> Result<()> {
    project.journal.write(|writer| writer.withdraw_rule(rule))
}
