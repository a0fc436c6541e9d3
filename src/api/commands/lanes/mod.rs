//! The commands that open, read, change and close lanes.

mod attach;
mod change;
mod close;
mod open;
mod read;
mod tasks;

pub use self::attach::*;
pub use self::change::*;
pub use self::close::*;
pub use self::open::*;
pub use self::read::*;
pub use self::tasks::*;
