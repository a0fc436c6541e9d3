//! The one way in to Sluice's operations, for every front end.
//!
//! A front end gives `dispatch` a `Caller` and a `Request`. Permissions are checked there. The
//! reply holds either the command's output, or a confirmation to show before the request is sent
//! again. All of these are serialisable. `live` follows a project as it changes.

mod access;
mod call;
mod caller;
mod command;
pub mod commands;
pub mod detached;
pub mod devices;
mod dispatch;
pub mod hosts;
pub mod json;
pub mod live;
pub mod local;
pub mod reading;
mod request;
#[cfg(test)]
mod tests;

pub use self::access::{needs_supervisor, only_reads, out_of_reach};
pub use self::caller::{Caller, Reach, Role};
pub use self::command::{Action, Command, Output};
pub use self::dispatch::{Options, dispatch, run};
pub use self::request::{
    Body, Confirmation, LaneRef, Listener, Progress, Request, RequestId, Silent, Weight,
};
pub use crate::store::Layout;
