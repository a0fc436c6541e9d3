//! What a landing is asked to do, how it stands, and what it leaves on the record.

use serde::{Deserialize, Serialize};

use super::error::Error;
use super::ids::{CommitId, LaneId, ReceiptId, Timestamp, TreeId};
use super::ledger::{CheckReading, Ledger, Reading};
use super::plan::{Plan, When};

/// What the operator confirms. Edits made after it stay in the lane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub lane: LaneId,
    pub tree: TreeId,
    /// A commit of `tree` on top of the lane's HEAD.
    pub taken: CommitId,
    pub base: String,
    pub plan: Plan,
    pub message: String,
    /// Why the checks' verdict is overridden.
    pub anyway: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub commit: CommitId,
    /// The merge base of the lane's later diffs and landings. Without it a second squash would be wrong.
    pub taken: CommitId,
    pub tree: TreeId,
    pub grounds: Grounds,
    pub receipts: Vec<ReceiptId>,
}

/// Why the base was allowed to move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grounds {
    Checked,
    Unchecked,
    Anyway(String),
    /// The base held the lane's changes already, and did not move.
    AlreadyThere,
}

/// A lane's latest landing, unless that succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attempt {
    Checking {
        tree: TreeId,
    },
    /// The base is being moved. After a crash, the base itself says whether it was.
    Moving(Landing),
    TurnedBack(Rejection),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub at: Timestamp,
    /// The lane's content that was turned back.
    pub tree: TreeId,
    pub error: Error,
    /// The checks that stood in the way.
    pub checks: Vec<CheckReading>,
}

impl Grounds {
    pub fn describe(&self) -> String {
        match self {
            Self::Checked => "checked on the merged result".into(),
            Self::Unchecked => "unchecked".into(),
            Self::Anyway(reason) => format!("overriding the checks: {reason}"),
            Self::AlreadyThere => "the base had these changes already".into(),
        }
    }
}

/// The checks that keep a merged result from landing.
///
/// A landing does not run `manual` checks, so one of those objects only if it failed in the lane.
pub fn objections(plan: &Plan, merged: &Ledger, lane: &Ledger) -> Vec<CheckReading> {
    let objection = |check: &super::plan::Check| match check.when {
        // Those about HEAD were settled when the landing was proposed.
        _ if check.definition.is_about_head() => None,
        When::Manual => lane.check(&check.name).filter(|check| check.reading <= Reading::Mixed),
        When::Settle | When::Land => {
            merged.check(&check.name).filter(|check| check.reading < Reading::Passed)
        }
    };
    plan.checks.iter().filter_map(objection).cloned().collect()
}

/// The message of a squash: the agent's own if it made one commit and left nothing uncommitted.
pub fn message(title: &str, commits: &[String], uncommitted: bool) -> String {
    match commits {
        [only] if !uncommitted && !only.trim().is_empty() => only.trim().to_owned(),
        [] => title.to_owned(),
        _ => {
            let subjects = commits.iter().filter_map(|message| message.lines().next());
            subjects.fold(format!("{title}\n"), |message, subject| format!("{message}\n- {subject}"))
        }
    }
}
