//! Where a lane stands with the autopilot.

use serde::Serialize;

use super::LaneAction;
use crate::model::base::ids::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    pub step: Step,
    /// One line for the operator.
    pub reason: String,
    /// The present round of a repair, and the last that is allowed.
    pub round: Option<(u32, u32)>,
    /// What a stopped lane needs from the operator.
    pub need: Option<Need>,
    pub action: Option<LaneAction>,
    /// The action waits until then.
    pub not_before: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Repairing,
    Checking,
    Reviewing,
    /// It is approved, and waits for its agent or for another lane.
    Approved,
    Syncing,
    Resolving,
    Landing,
    /// Its pull request is open.
    Following,
    Closing,
    /// It waits for a usage limit to reset.
    Parked,
    Paused,
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Unblocking,
    Fixing,
    Review,
}

impl Assessment {
    pub(super) fn at(step: Step, reason: impl Into<String>) -> Self {
        Self {
            step,
            reason: reason.into(),
            round: None,
            need: None,
            action: None,
            not_before: Timestamp(0),
        }
    }

    pub(super) fn stopped(need: Need, reason: impl Into<String>) -> Self {
        Self {
            need: Some(need),
            ..Self::at(Step::Stopped, reason)
        }
    }

    pub(super) fn doing(self, action: LaneAction) -> Self {
        Self {
            action: Some(action),
            ..self
        }
    }

    pub(super) fn not_before(self, not_before: Timestamp) -> Self {
        Self { not_before, ..self }
    }

    pub(super) fn in_round(self, round: u32, limit: u32) -> Self {
        Self {
            round: Some((round, limit)),
            ..self
        }
    }

    /// The lane goes on without the operator.
    pub fn is_under_way(&self) -> bool {
        !matches!(self.step, Step::Stopped | Step::Paused)
    }
}
