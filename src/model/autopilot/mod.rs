//! The autopilot's rules. `assess` says where one lane stands, and `next` what to do in a project.
//!
//! Both decide from the ledger and the lane's record alone, so a restart repeats nothing. They have
//! no action that answers an approval, accepts a hold or overrides a check.

mod action;
mod assessment;
pub mod coverage;
mod following;
mod project;
mod rules;

pub use self::action::{Action, LaneAction, Slot};
pub use self::assessment::{Assessment, Need, Step};
pub use self::following::{
    has_anything_open, is_approved, is_approved_fix, is_failure_premature, is_followed, is_idle,
    is_quiet, open_question, reviewer, wants_look,
};
pub use self::project::{Facts, Next, QueuedTask, Subject, next};
pub use self::rules::{assess, failures_to_repair, is_about_the_base};

#[cfg(test)]
mod tests;
