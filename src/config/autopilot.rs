//! Reads the `[autopilot]` table of a config file.

use std::time::Duration;

use super::Origin;
use super::field::{Field, Table};
use crate::model::lane::autopilot::{Budget, MAX_REPAIR_ROUNDS, Policy};

/// What the files say. `policy` fills in the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AutopilotSettings {
    repair: Option<u32>,
    auto_land: Option<bool>,
    close: Option<bool>,
    max_lanes: Option<u32>,
    stall: Option<Duration>,
    /// It holds `None` if a file has turned reviews off.
    review: Option<Option<String>>,
    lane_budget: Option<Budget>,
    day_budget: Option<Budget>,
    issue_label: Option<String>,
}

impl AutopilotSettings {
    pub(super) fn read(table: &mut Table, origin: Origin) -> Self {
        let mut personal = |key| origin.allow_personal(key, table.get(key)?);
        let auto_land =
            personal("land").and_then(|field| field.choice(&[("ask", false), ("auto", true)]));
        let lane_budget = personal("lane_budget").and_then(|field| field.table(budget));
        let day_budget = personal("day_budget").and_then(|field| field.table(budget));
        let issue_label = personal("issues")
            .and_then(|field| field.table(|issues| issues.need("label")?.non_blank()))
            .flatten();
        Self {
            repair: table.read("repair", |field| field.whole_number(0..=MAX_REPAIR_ROUNDS)),
            auto_land,
            close: table.read("close", Field::flag),
            max_lanes: table.read("max_lanes", |field| field.whole_number(1..=100)),
            stall: table.read("stall", Field::duration),
            review: table.read("review", reviewer),
            lane_budget,
            day_budget,
            issue_label,
        }
    }

    pub(super) fn overlay(&mut self, over: Self) {
        *self = Self {
            repair: over.repair.or(self.repair),
            auto_land: over.auto_land.or(self.auto_land),
            close: over.close.or(self.close),
            max_lanes: over.max_lanes.or(self.max_lanes),
            stall: over.stall.or(self.stall),
            review: over.review.or(self.review.take()),
            lane_budget: over.lane_budget.or(self.lane_budget),
            day_budget: over.day_budget.or(self.day_budget),
            issue_label: over.issue_label.or(self.issue_label.take()),
        };
    }

    pub fn follow_no_issues(&mut self) {
        self.issue_label = None;
    }

    pub fn policy(&self) -> Policy {
        let default = Policy::default();
        Policy {
            repair: self.repair.unwrap_or(default.repair),
            auto_land: self.auto_land.unwrap_or(default.auto_land),
            close: self.close.unwrap_or(default.close),
            max_lanes: self.max_lanes.unwrap_or(default.max_lanes),
            stall: self.stall.unwrap_or(default.stall),
            review: self.review.clone().flatten(),
            lane_budget: self.lane_budget.unwrap_or_default(),
            day_budget: self.day_budget.unwrap_or_default(),
            issue_label: self.issue_label.clone(),
        }
    }
}

/// A role's name, or `false` to turn off what another file has turned on.
fn reviewer(field: Field) -> Option<Option<String>> {
    if field.is_text() {
        return field.non_blank().map(Some);
    }
    if field.is_false() {
        return Some(None);
    }
    field.fault("`review` must be the name of a role, such as \"review\", or false")
}

fn budget(table: &mut Table) -> Budget {
    table.refuse_if_empty("a budget needs `tokens`, `usd` or both");
    let money = |field: Field| match field.number()? {
        0.0 => field.fault("`usd` must be above zero"),
        usd => Some(usd),
    };
    let tokens = table.read("tokens", |field| field.whole_number(1..=4_000_000_000));
    Budget {
        tokens: tokens.map(u64::from),
        usd: table.read("usd", money),
    }
}
