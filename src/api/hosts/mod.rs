//! The API across machines: sending a command to the host of its lane, and answering on that host.

mod follow;
mod forward;
mod link;
mod routing;
mod serve;

pub(super) use self::forward::forward;
pub use self::link::{Link, LinkEvent};
pub(super) use self::routing::route;
pub use self::serve::serve;
