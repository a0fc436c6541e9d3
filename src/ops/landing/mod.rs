//! Getting a lane onto its base: syncing, landing and pull requests.

pub mod land;
pub mod merge;
pub mod pull;
pub mod sync;
