//! The autopilot's events in a lane's stream. These forms are the journal's format.

use serde::{Deserialize, Serialize};

use crate::model::base::ids::{CommitId, MessageId, TreeId};
use crate::model::landing::{Route, Style};
use crate::model::lane::comment::Comment;

/// Why the autopilot sends an agent a message. Each cause has its own count of rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A check failed, in the lane or on the merged result.
    Check,
    Conflict,
    PullCi,
    PullReview,
    /// A second agent's review.
    Findings,
    /// A usage limit has been reset.
    UsageLimit,
}

/// Work that the autopilot does itself, once for each state of the lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chore {
    Check,
    CheckBase,
    Review,
    /// Compare the lane's changes with those that were approved.
    VerifyApproval,
    Sync,
    CommitMerge,
    Land,
    ReadPull,
    Close,
    Interrupt,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChoreFailure {
    pub cause: String,
    /// It may work later with nothing changed, as when the network is down.
    pub is_temporary: bool,
}

/// The operator's decision to land the changes that they were shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// The changes are those from `fork` to `tree`.
    pub fork: CommitId,
    pub tree: TreeId,
    pub message: String,
    pub style: Style,
    pub route: Route,
}

/// How an approval stopped covering its lane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lapse {
    /// The approved changes on the lane's newer base. What differs from this is new.
    pub approved: TreeId,
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Approved(Box<Approval>),
    /// The operator took the approval back, or one that was given in advance.
    ApprovalWithdrawn,
    /// The approval is found to cover the lane as it now is.
    Covered {
        fork: CommitId,
        tree: TreeId,
    },
    Lapsed(Lapse),
    /// The next event of the same transaction queues the message.
    Sending {
        causes: Vec<Cause>,
        tree: Option<TreeId>,
        message: MessageId,
    },
    /// The agent did not begin a turn on the last message.
    Unanswered,
    /// The next sync is the autopilot's own.
    Syncing,
    Did {
        chore: Chore,
        /// The state of the lane for which it was done.
        key: String,
        failure: Option<ChoreFailure>,
    },
    Reviewed {
        tree: TreeId,
        findings: Vec<Comment>,
    },
    /// It cannot go on, and has told the operator.
    Reported {
        reason: String,
        /// They were told the same about another lane, so this one raises no alert.
        is_repeat: bool,
    },
    /// It found nothing to do.
    Looked {
        has_passed: bool,
    },
    /// A line of the autopilot's log, for the lane's history.
    Logged(String),
    QuestionDismissed,
    IssueClosed,
}
