//! The commands that get a lane's work onto its base.

pub mod conflicts;
pub mod land;
pub mod pr;
pub mod sync;
pub mod undo;
