//! The commands of workflows, rituals and experiments.

mod experiments;
mod files;
mod rituals;
mod runs;

pub use self::experiments::*;
pub use self::files::*;
pub use self::rituals::*;
pub use self::runs::*;
