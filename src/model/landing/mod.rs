//! What a landing is asked to do, how it stands, and what it leaves on the record.

pub mod pull;
pub mod queue;
pub mod radar;

use serde::{Deserialize, Serialize};

use super::base::error::Error;
use super::base::ids::{CommitId, LaneId, ReceiptId, Timestamp, TreeId};
use super::evidence::hold::Hold;
use super::evidence::ledger::{CheckReading, Ledger, Reading};
use super::evidence::plan::{Plan, When};

/// A request to land, as the operator confirmed it. Later edits stay in the lane.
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
    #[serde(default)]
    pub style: Style,
    #[serde(default)]
    pub route: Route,
    /// Its position among the requests that were made together.
    #[serde(default)]
    pub place: usize,
    /// The other attempts, which are closed once this one is through.
    #[serde(default)]
    pub closes: Vec<LaneId>,
    /// The operator edited the message, or had it drafted.
    #[serde(default)]
    pub reworded: bool,
    /// The holds on `tree`. The order is rejected unless the operator accepts them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<Hold>,
    #[serde(default)]
    pub accepts_holds: bool,
    /// It is valid only while the lane's approval stands.
    #[serde(default, skip_serializing_if = "crate::model::is_default")]
    pub is_by_autopilot: bool,
}

impl Order {
    pub fn is_held(&self) -> bool {
        !self.holds.is_empty() && !self.accepts_holds
    }

    pub fn reword(&mut self, message: String) {
        self.message = message;
        self.reworded = true;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    #[default]
    Squash,
    Merge,
    Rebase,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    #[default]
    Local,
    /// With `checked`, nothing is pushed unless the checks pass on the merged result.
    Pull {
        remote: String,
        /// Where the branch goes, if not to `remote`.
        #[serde(default)]
        fork: Option<String>,
        draft: bool,
        checked: bool,
    },
}

/// A request in the queue. It is kept after an interruption, so that it can be retried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub at: Timestamp,
    pub order: Order,
}

/// How far a landing has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Waiting,
    #[default]
    Merging,
    /// It is among the first `prefix` lanes of a batch of `of`, which are being checked.
    Checking {
        prefix: usize,
        of: usize,
    },
    /// Its batch failed, and the lanes before it are being checked without it.
    Aside,
    Pushing,
}

impl Style {
    pub const ALL: [(&str, Self); 3] = [
        (Self::Squash.word(), Self::Squash),
        (Self::Merge.word(), Self::Merge),
        (Self::Rebase.word(), Self::Rebase),
    ];

    pub const fn word(self) -> &'static str {
        match self {
            Self::Squash => "squash",
            Self::Merge => "merge",
            Self::Rebase => "rebase",
        }
    }
}

impl Step {
    pub fn describe(self) -> String {
        match self {
            Self::Waiting => "in the queue".into(),
            Self::Merging => "merging".into(),
            Self::Checking { of: 1, .. } => "checking the merged result".into(),
            Self::Checking { prefix, of } if prefix == of => {
                format!("checking {of} lanes together")
            }
            Self::Checking { prefix, of } => format!("bisecting: checking {prefix} of {of}"),
            Self::Aside => "bisecting: waits its turn".into(),
            Self::Pushing => "pushing".into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub commit: CommitId,
    /// The merge base of the lane's later diffs and landings. Without it a second squash would be
    /// wrong.
    pub taken: CommitId,
    pub tree: TreeId,
    pub grounds: Grounds,
    pub receipts: Vec<ReceiptId>,
    /// What its first commit was made on. Where absent, that is the parent of `commit`.
    #[serde(default)]
    pub before: Option<CommitId>,
    /// What the lane's changes were measured from.
    #[serde(default)]
    pub fork: Option<CommitId>,
    #[serde(default)]
    pub style: Style,
    /// The tip that the checks ran on, if other lanes landed with it.
    #[serde(default)]
    pub batch: Option<CommitId>,
    #[serde(default)]
    pub at: Timestamp,
    /// The holds that the operator accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepted: Vec<String>,
}

impl Landing {
    pub fn describe(&self) -> String {
        match &self.batch {
            Some(tip) if self.grounds == Grounds::Checked => {
                format!("checked in a batch, at {}", tip.short())
            }
            _ => self.grounds.describe(),
        }
    }

    /// Sluice itself moved the local base for it.
    pub fn is_local(&self) -> bool {
        !matches!(self.grounds, Grounds::AlreadyThere | Grounds::Pull(_))
    }
}

/// The reason for which the landing was allowed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grounds {
    Checked,
    #[default]
    Unchecked,
    Anyway(String),
    /// The base held the lane's changes already, and did not move.
    AlreadyThere,
    /// Its pull request, with this number, was merged.
    Pull(u64),
}

/// A lane's latest landing, unless that succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attempt {
    Checking {
        tree: TreeId,
        #[serde(default)]
        step: Step,
    },
    /// The base is being moved. After a crash, the base itself says whether it was.
    Moving(Landing),
    TurnedBack(Rejection),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub at: Timestamp,
    /// The lane's content that was rejected.
    pub tree: TreeId,
    pub error: Error,
    /// The checks that stood in the way.
    pub checks: Vec<CheckReading>,
    /// Nothing was decided, so the same request can be retried.
    #[serde(default)]
    pub interrupted: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<Hold>,
}

impl Grounds {
    pub fn describe(&self) -> String {
        match self {
            Self::Checked => "checked on the merged result".into(),
            Self::Unchecked => "unchecked".into(),
            Self::Anyway(reason) => format!("overriding the checks: {reason}"),
            Self::AlreadyThere => "the base had these changes already".into(),
            Self::Pull(number) => format!("by pull request #{number}"),
        }
    }
}

/// The checks that keep a merged result from landing.
///
/// A landing does not run `manual` checks, so one of those objects only if it failed in the lane.
pub fn objections(plan: &Plan, merged: &Ledger, lane: &Ledger) -> Vec<CheckReading> {
    let objection = |check: &super::evidence::plan::Check| match check.when {
        // Those about HEAD were settled when the landing was proposed.
        _ if check.definition.is_about_head() => None,
        When::Manual => lane
            .check(&check.name)
            .filter(|check| check.reading <= Reading::Mixed),
        When::Settle | When::Land => merged
            .check(&check.name)
            .filter(|check| check.reading < Reading::Passed),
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
            subjects.fold(format!("{title}\n"), |message, subject| {
                format!("{message}\n- {subject}")
            })
        }
    }
}
