//! Reading how lanes stand: their state, content, evidence, holds and conflicts.

mod content;
mod evidence;
pub mod holds;
pub mod radar;
pub mod stack;
mod state;
mod views;

pub use self::content::{Content, fork_point};
pub use self::evidence::{is_outdated, ledger, readings, review};
pub use self::state::{extra_panes, lane_state, state_of};
pub use self::views::{list, list_quickly, view};
