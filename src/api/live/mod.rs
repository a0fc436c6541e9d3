//! The live view of a project: first all that is true now, and then each change.
//!
//! The project's service works it out once, with `Follower`. Each screen gets it through a
//! `Subscription`.

pub mod approvals;
mod checkout;
mod follower;
mod inspector;
mod radar;
mod roster;
pub mod screens;
mod subscription;
mod view;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::follower::Follower;
pub use self::subscription::Subscription;
pub use self::view::LiveView;
use crate::model::agent::pane::Spent;
use crate::model::base::error::Error;
use crate::model::base::ids::{CommitId, LaneId, Timestamp};
use crate::model::landing::radar::{Clash, ConflictForecast};
use crate::model::status::view::{LaneState, Review};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Update {
    Lanes(Roster),
    /// The forecast against its base comes with it, so that a lane with a conflict never reads as
    /// ready.
    Reviewed(LaneId, Box<Review>, Box<ConflictForecast>),
    /// The lane's files have changed, and reading them again will take a noticeable time.
    Outdated(LaneId),
    /// Each lane's conflicts with other lanes. One that is left out has none.
    Clashes(BTreeMap<LaneId, Vec<Clash>>),
    /// Why the lane's pull request could not be looked at, if it could not.
    Forge(LaneId, Option<String>),
    Checkout(CheckoutState),
    LowDisk(Option<String>),
    Autopilot(AutopilotState),
    /// Something that will stay wrong until the operator fixes it.
    Fault(Error),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Roster {
    /// `changed` is then every lane, and replaces all that came before.
    pub is_complete: bool,
    pub changed: Vec<LaneState>,
    pub removed: Vec<LaneId>,
}

/// One of the operator's own checkouts, into which an agent can write by mistake.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckoutState {
    /// A bare repository has none.
    pub top: Option<PathBuf>,
    /// Its branch and that branch's tip.
    pub branch: Option<(String, CommitId)>,
    /// The paths that are edited in it. Absent until they have been read.
    pub edited: Option<Vec<String>>,
    /// When the edit that last changed `edited` was made. Reading it can come much later.
    pub edited_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AutopilotState {
    pub is_paused: bool,
    pub queued_tasks: usize,
    pub spent_today: Spent,
}

/// What a screen shows. It tells the service again whenever this changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interest {
    pub closed_lanes: bool,
    /// The lane that is on the screen, whose changes are read first.
    pub selected: Option<LaneId>,
}

/// The first message of a subscriber.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    /// The subscriber's program. A service that is older than this makes way for it.
    pub program: PathBuf,
    /// The checkout that the screen was started in.
    pub checkout: Option<PathBuf>,
}

/// Takes updates from any thread.
pub type Sink = Arc<dyn Fn(Update) + Send + Sync>;
