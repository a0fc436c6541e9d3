//! The commands that open, follow and close lanes.

pub mod attach;
pub mod brief;
pub mod close;
pub mod events;
pub mod gc;
pub mod lease;
pub mod ls;
pub mod new;
pub mod pane;
pub mod rename;
pub mod restore;
pub mod resume;
pub mod retarget;
pub mod rules;
pub mod send;
pub mod show;
pub mod status;
pub mod task;
pub mod wait;
