//! The autopilot's settings, and what a lane remembers of it. Its rules are in `model::autopilot`.

mod policy;

pub use self::policy::{Budget, MAX_REPAIR_ROUNDS, Policy};
