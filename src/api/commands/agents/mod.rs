//! The commands that talk to agents, start them, and say what they may do.

mod leased;
mod messages;
mod permissions;
mod resume;

pub use self::leased::*;
pub use self::messages::*;
pub use self::permissions::*;
pub use self::resume::*;
