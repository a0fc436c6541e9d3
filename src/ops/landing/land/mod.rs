//! `land`: moves the base branch to a merged commit on which the checks passed, or opens a pull
//! request.

mod chain;
mod control;
mod handover;
mod message;
mod own_commits;
mod pre_push;
mod proposal;
mod publish;
mod queue;
mod undo;

pub use self::control::control;
pub use self::handover::HandOver;
pub use self::message::draft_message;
pub use self::proposal::{
    LandOptions, Proposal, action_label, describe, needs_checks, present_tree, propose, propose_all,
};
pub use self::queue::{LandOutcome, interrupted, land};
pub use self::undo::{propose_undo, undo};
use crate::model::base::error::Error;
use crate::model::base::ids::TreeId;
use crate::model::base::text;
use crate::model::evidence::hold::{self, Hold};
use crate::model::evidence::ledger::{CheckReading, Reading};
use crate::model::landing::Rejection;
use crate::process;

/// Why an attempt to land stopped.
struct Stop {
    error: Error,
    checks: Vec<CheckReading>,
    holds: Vec<Hold>,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self {
            error,
            checks: Vec::new(),
            holds: Vec::new(),
        }
    }
}

impl Stop {
    fn rejection(self, tree: &TreeId) -> Rejection {
        Rejection {
            at: process::now(),
            tree: tree.clone(),
            error: self.error,
            checks: self.checks,
            interrupted: false,
            holds: self.holds,
        }
    }

    /// `None` if there is nothing to object to.
    fn of(checks: Vec<CheckReading>, protected: &[String]) -> Option<Self> {
        let describe = |check: &CheckReading| match check.reading {
            Reading::Failed => format!("{} failed", check.name),
            reading => format!("{} is {}", check.name, reading.word()),
        };
        let cause = format!(
            "on the merged result, {}",
            text::list(&checks.iter().map(describe).collect::<Vec<_>>())
        );
        let error = if checks.iter().any(|check| check.reading <= Reading::Mixed) {
            Error::negative(cause)
        } else if !protected.is_empty() {
            Error::inconclusive(format!(
                "it changes protected paths: {}",
                text::list(protected)
            ))
        } else if !checks.is_empty() {
            Error::inconclusive(cause)
        } else {
            return None;
        };
        Some(Self {
            error: error.hint(
                "the base was not changed; fix the lane and land again, `replan` it if a \
                 check is out of date, or override with --anyway REASON",
            ),
            checks,
            holds: Vec::new(),
        })
    }

    fn held(lane: &str, holds: Vec<Hold>) -> Self {
        Self {
            error: hold::refusal(lane, &holds),
            checks: Vec::new(),
            holds,
        }
    }
}
