//! What the autopilot can do.

use serde::{Deserialize, Serialize};

use crate::model::base::ids::{LaneId, MessageId, TaskId, TreeId};
use crate::model::lane::autopilot::{Cause, Chore};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Lane(LaneId, LaneAction),
    /// Lands these lanes as one batch. Each has the key of its `Chore::Land`.
    Land(Vec<(LaneId, String)>),
    Interrupt {
        lane: LaneId,
        key: String,
        reason: String,
    },
    Start(TaskId),
    /// Like `Start`, on this host.
    StartOn(TaskId, String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LaneAction {
    /// `tree` is the content that the message is about.
    Send {
        cause: Cause,
        tree: Option<TreeId>,
    },
    /// Reads the pull request, and sends what is new for the causes that have rounds left.
    ReadPull {
        key: String,
        causes: Vec<Cause>,
    },
    Do {
        chore: Chore,
        key: String,
    },
    /// Reminds the supervisor of a queued message.
    Deliver(MessageId),
    Withdraw(MessageId),
    GiveUpOn(MessageId),
    Report(String),
    Look {
        has_passed: bool,
    },
}

/// What an action occupies while it runs. Two actions that share a slot never run together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Lane(LaneId),
    /// An interruption must not wait for a long action in its lane.
    Agent(LaneId),
    Queue,
    /// A task is on its way to a host, which no task for this machine waits for.
    Sending,
}

impl Action {
    /// Whether it moves the base or speaks to the forge, which a host leaves to home.
    pub fn is_for_home(&self) -> bool {
        matches!(
            self,
            Self::Land(_) | Self::Lane(_, LaneAction::ReadPull { .. })
        )
    }

    pub fn slots(&self) -> Vec<Slot> {
        match self {
            Self::Lane(lane, _) => vec![Slot::Lane(*lane)],
            Self::Land(lanes) => lanes.iter().map(|(lane, _)| Slot::Lane(*lane)).collect(),
            Self::Interrupt { lane, .. } => vec![Slot::Agent(*lane)],
            Self::Start(_) => vec![Slot::Queue],
            Self::StartOn(..) => vec![Slot::Sending],
        }
    }
}
