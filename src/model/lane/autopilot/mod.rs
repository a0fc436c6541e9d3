//! The autopilot's settings, and what a lane remembers of it. Its rules are in `model::autopilot`.

mod note;
mod policy;
mod record;

pub use self::note::{Approval, Cause, Chore, ChoreFailure, Lapse, Note};
pub use self::policy::{
    AutoLand, Budget, Conditions, Issue, LaneOptions, MAX_REPAIR_ROUNDS, Policy,
};
pub use self::record::{Record, SentMessage};

/// The fate of a message that the autopilot took back, since the lane had moved on.
pub const WITHDRAWN_AS_STALE: &str = "withdrawn, since the lane has moved on";
