//! The commands that check and review a lane's work.

mod changes;
mod checks;
mod compare;
mod evidence;
mod feedback;
mod history;
mod plans;
mod sessions;

pub use self::changes::*;
pub use self::checks::*;
pub use self::compare::*;
pub use self::evidence::*;
pub use self::feedback::*;
pub use self::history::*;
pub use self::plans::*;
pub use self::sessions::*;
