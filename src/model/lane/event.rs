//! What can happen to a lane. These forms are the journal's format.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::autopilot::Note;
use super::comment::Comment;
use super::history::Occasion;
use super::hosted::{HomeCursor, HostEvidence};
use super::lease::Lease;
use super::{Lane, Onto, Opening, Plans, Saved, Showing, Unsynced};
use crate::model::agent::approval::{Answer, Subject};
use crate::model::agent::brief::Brief;
use crate::model::agent::message::Fate;
use crate::model::base::change::Side;
use crate::model::base::ids::{CommitId, Digest, LaneId, MessageId, ReceiptId, TreeId};
use crate::model::base::name::LaneName;
use crate::model::evidence::hold::Acceptance;
use crate::model::evidence::receipt::{End, Receipt};
use crate::model::landing::pull::{Pull, Pushed};
use crate::model::landing::{Landing, Order, Rejection, Step};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", content = "data", rename_all = "snake_case")]
pub enum Event {
    Opened {
        opening: Box<Opening>,
        brief: Brief,
    },
    /// Opening failed, and all that it had made was taken back.
    Abandoned {
        cause: String,
    },
    WorktreeMade {
        git_dir: PathBuf,
    },
    /// The repository was moved, and git has been told where the worktree is now.
    Moved {
        path: PathBuf,
        git_dir: PathBuf,
    },
    SetupDone,
    AgentStarted {
        session: Option<String>,
    },
    /// The agent has named its conversation, or moved to another.
    Conversation {
        session: String,
    },
    MessageQueued {
        id: MessageId,
        text: String,
        steer: bool,
    },
    /// `Unknown` is recorded before a message is sent.
    MessageFate {
        id: MessageId,
        fate: Fate,
    },
    Asked {
        digest: Digest,
        subject: Subject,
    },
    Answered {
        digest: Digest,
        answer: Answer,
        by: Answerer,
    },
    /// The operator decided this on a paired device, which showed what `digest` covers.
    DecidedOnDevice {
        device: String,
        decision: String,
        digest: Digest,
    },
    Claimed {
        text: String,
    },
    /// With no tree, the tick is taken back.
    Ticked {
        criterion: String,
        tree: Option<TreeId>,
    },
    Checkpoint {
        tree: TreeId,
        occasion: Occasion,
        /// The commit of its base that the lane was built on at that time.
        #[serde(default)]
        ground: Option<CommitId>,
    },
    Rewound {
        checkpoint: usize,
    },
    Viewed {
        path: String,
        version: Option<Side>,
    },
    Commented(Comment),
    CommentsSent,
    Replanned(Box<Plans>),
    CheckStarted(Box<Receipt>),
    CheckEnded {
        receipt: ReceiptId,
        end: Box<End>,
    },
    SetAside {
        receipt: ReceiptId,
        reason: String,
    },
    Accepted(Acceptance),
    /// Why the automatic checks could not start. With no cause, they are being started again.
    ChecksNotStarted {
        cause: Option<String>,
    },
    Seen,
    LandingStarted(Box<Order>),
    BaseMoving(Landing),
    Landed(Landing),
    TurnedBack(Rejection),
    LandingStep(Step),
    /// The landing of this commit was taken back, by `revert` or else by moving the base.
    Undone {
        commit: CommitId,
        revert: Option<CommitId>,
    },
    Pushed(Pushed),
    /// The order to push has been carried out.
    Published,
    PullSeen(Pull),
    PassedOn {
        remarks: Vec<u64>,
    },
    Syncing {
        before: Unsynced,
        onto: Onto,
    },
    SyncStopped {
        conflicts: Vec<String>,
    },
    Synced {
        onto: CommitId,
    },
    SyncAborted,
    Renamed {
        name: LaneName,
        branch: String,
    },
    /// A model wrote its title. If the model named it too, `first_name` goes on finding it.
    Titled {
        title: String,
        first_name: Option<LaneName>,
    },
    /// With a fork, the lane's own changes go on being measured from that commit.
    BaseChanged {
        base: String,
        fork: Option<CommitId>,
    },
    Warned {
        text: String,
    },
    PaneAdded {
        pane: LaneId,
    },
    Arranged(Showing),
    /// The lease, after it was granted, used to open a lane, or ended.
    Leased(Option<Box<Lease>>),
    Autopilot(Note),
    /// In a record: the lane as its host has it.
    HostReported {
        lane: Box<Lane>,
        evidence: Option<Box<HostEvidence>>,
    },
    /// On a host: the event before this one came from the lane's record at home.
    HeardFromHome(HomeCursor),
    /// The files that were kept when the lane closed have been deleted.
    Removed,
    Closing(Saved),
    /// Closing failed before anything had moved.
    NotClosed,
    Closed,
    Restoring,
    Restored {
        git_dir: PathBuf,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answerer {
    Operator,
    /// A rule of the operator's, or the pane's being read-only.
    Rule,
    /// It was withdrawn, answered in the pane, or left too long.
    Nobody,
}
