//! What happens in a run. A run's state is built by applying these events in order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Workflow;
use super::loops::{Evaluation, LoopStop};
use crate::model::agent::control::BlockerKind;
use crate::model::base::ids::{CommitId, LaneId, ReceiptId};
use crate::model::evidence::report::Scalar;

/// Identifies one start of a node. An event about an earlier start is ignored.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Ticket(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Running,
    Paused,
    Blocked,
    Succeeded,
    Failed,
    Cancelled,
    OutOfBudget,
}

pub type Facts = BTreeMap<String, Scalar>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", content = "data", rename_all = "snake_case")]
pub enum RunEvent {
    /// One that is only proposed waits, paused, for the operator's approval.
    Created {
        workflow: Box<Workflow>,
        base: CommitId,
        proposed: bool,
    },
    Started {
        node: String,
    },
    /// The agent in this lane has been given the turn's message.
    Told {
        node: String,
        ticket: Ticket,
        lane: LaneId,
    },
    /// Its agent needs the operator, or no longer does.
    Waiting {
        node: String,
        ticket: Ticket,
        waiting: bool,
    },
    /// Its agent says that the task cannot be done. The task ends when the turn does.
    Declared {
        node: String,
        ticket: Ticket,
        blocker: Blocker,
    },
    /// `tokens` is the total that its agent has reported.
    Finished {
        node: String,
        ticket: Ticket,
        ending: Ending,
        tokens: Option<u64>,
    },
    Routed {
        node: String,
        holds: Result<bool, String>,
    },
    /// The conflict that blocks it goes to an agent.
    Handed {
        node: String,
    },
    Iterating {
        id: String,
    },
    /// With no evaluation, the loop met a limit or an error before it had one.
    Evaluated {
        id: String,
        evaluation: Option<Evaluation>,
        stop: Option<LoopStop>,
        why: Option<String>,
    },
    Paused,
    Resumed,
    Raised {
        turns: Option<u32>,
        tokens: Option<u32>,
    },
    Revised {
        workflow: Box<Workflow>,
        by_agent: bool,
    },
    /// An agent is to write the run's one automatic revision, which takes a turn.
    RevisionAsked {
        blocked: Vec<String>,
    },
    RevisionApplied {
        workflow: Box<Workflow>,
        tokens: Option<u64>,
    },
    /// The agent gave no revision, or one that was refused.
    RevisionFailed {
        why: String,
        tokens: Option<u64>,
    },
    Halted {
        state: RunState,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Made {
        commit: CommitId,
        verified: bool,
    },
    /// A turn's work failed its checks, or changed files outside its paths.
    Unmet {
        why: String,
    },
    Checked(Box<Checked>),
    Inconclusive {
        why: String,
        receipt: Option<ReceiptId>,
    },
    Conflict {
        paths: Vec<String>,
    },
    /// An agent has merged its inputs.
    Joined {
        commit: CommitId,
    },
    Answered {
        answer: String,
    },
    Expired,
    /// Its process died, and left no result.
    Interrupted,
    /// Something outside the workflow has to be fixed first.
    Stuck {
        why: String,
    },
    /// Its result is no longer wanted.
    Dropped,
    /// Its agent declared it blocked.
    Blocked(Blocker),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocker {
    pub kind: BlockerKind,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub commit: CommitId,
    pub passed: bool,
    pub facts: Facts,
    /// The protected paths that were changed.
    pub tampered: Vec<String>,
    /// As much of the failure as an agent may see.
    pub feedback: String,
    pub receipt: Option<ReceiptId>,
}

impl RunState {
    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Blocked => "blocked",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::OutOfBudget => "out of budget",
        }
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

impl RunEvent {
    /// The node or the loop that it is about.
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::Started { node }
            | Self::Told { node, .. }
            | Self::Waiting { node, .. }
            | Self::Declared { node, .. }
            | Self::Finished { node, .. }
            | Self::Routed { node, .. }
            | Self::Handed { node } => Some(node),
            Self::Iterating { id } | Self::Evaluated { id, .. } => Some(id),
            _ => None,
        }
    }

    pub const KINDS: [&str; 18] = [
        "created",
        "started",
        "told",
        "waiting",
        "declared",
        "finished",
        "routed",
        "handed",
        "iterating",
        "evaluated",
        "paused",
        "resumed",
        "raised",
        "revised",
        "revision_asked",
        "revision_applied",
        "revision_failed",
        "halted",
    ];

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Created { .. } => "created",
            Self::Started { .. } => "started",
            Self::Told { .. } => "told",
            Self::Waiting { .. } => "waiting",
            Self::Declared { .. } => "declared",
            Self::Finished { .. } => "finished",
            Self::Routed { .. } => "routed",
            Self::Handed { .. } => "handed",
            Self::Iterating { .. } => "iterating",
            Self::Evaluated { .. } => "evaluated",
            Self::Paused => "paused",
            Self::Resumed => "resumed",
            Self::Raised { .. } => "raised",
            Self::Revised { .. } => "revised",
            Self::RevisionAsked { .. } => "revision_asked",
            Self::RevisionApplied { .. } => "revision_applied",
            Self::RevisionFailed { .. } => "revision_failed",
            Self::Halted { .. } => "halted",
        }
    }
}
