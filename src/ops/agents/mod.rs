//! Starting a lane's agent, sending it messages, and limiting what it may do.

pub mod ask_once;
pub mod git_guard;
pub mod launch;
pub mod probe;
pub mod program;
pub mod resume;
pub mod rules;
pub mod screens;
pub mod send;
pub mod toolset;
