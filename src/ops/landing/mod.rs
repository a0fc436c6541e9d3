//! Getting a lane onto its base: syncing, conflicts, landing and pull requests.

pub mod land;
pub mod pull;
pub mod radar;
pub mod stack;
pub mod sync;
