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

/// What the autopilot must know about a lane besides its record and its code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub policy: Policy,
    /// Why it does nothing at present: it is paused, or the config has a mistake.
    pub halt: Option<String>,
    /// Such as "the lane's budget of $5.00 is spent".
    pub spent_budget: Option<String>,
    /// Another agent is at work in the lane's worktree.
    pub has_busy_pane: bool,
    pub has_extra_panes: bool,
}

/// The autopilot's settings for one lane, which are fixed when the lane opens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LaneOptions {
    pub repair: Option<u32>,
    pub auto_land: Option<AutoLand>,
    /// The role that reviews its changes, whatever the config says.
    pub reviewer: Option<String>,
    pub issue: Option<Issue>,
    pub is_from_queue: bool,
}

/// Who approved a lane in advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AutoLand {
    Asked,
    /// It holds only while the config still says so.
    Configured,
}

/// The issue of a tracker that a task came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    /// The remote whose repository has it.
    pub remote: String,
}

impl Issue {
    /// How a pull request in the repository of `remote` names it.
    pub fn reference_from(&self, remote: &str) -> String {
        if self.remote == remote {
            format!("#{}", self.number)
        } else {
            self.url.clone()
        }
    }
}
