//! What the operator lets the autopilot do.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::agent::pane::Spent;

pub const MAX_REPAIR_ROUNDS: u32 = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// How many times an agent is asked to fix each kind of failure.
    pub repair: u32,
    /// New lanes are approved in advance.
    pub auto_land: bool,
    pub close: bool,
    /// No queued task starts while this many agents are at work on queued tasks.
    pub max_lanes: u32,
    pub stall: Duration,
    /// The role whose agent reviews each change that passes its checks.
    pub review: Option<String>,
    pub lane_budget: Budget,
    pub day_budget: Budget,
    /// Each open issue with this label is queued.
    pub issue_label: Option<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            repair: 3,
            auto_land: false,
            close: true,
            max_lanes: 4,
            stall: Duration::from_secs(10 * 60),
            review: None,
            lane_budget: Budget::default(),
            day_budget: Budget::default(),
            issue_label: None,
        }
    }
}

impl Policy {
    pub fn has_budget(&self) -> bool {
        self.lane_budget.is_set() || self.day_budget.is_set()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
}

impl Budget {
    pub fn is_set(&self) -> bool {
        self.tokens.is_some() || self.usd.is_some()
    }

    /// The limit that has been reached, such as "$5.00" or "2000000 tokens".
    pub fn reached_by(&self, spent: Spent) -> Option<String> {
        let tokens = self.tokens.filter(|limit| spent.tokens >= *limit);
        let usd = self.usd.filter(|limit| spent.usd >= *limit);
        usd.map(|limit| format!("${limit:.2}"))
            .or(tokens.map(|limit| format!("{limit} tokens")))
    }
}
