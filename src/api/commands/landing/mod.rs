//! The commands that get a lane's work onto its base.

mod land;
mod pulls;
mod sync;
mod undo;

pub use self::land::*;
pub use self::pulls::*;
pub use self::sync::*;
pub use self::undo::*;
