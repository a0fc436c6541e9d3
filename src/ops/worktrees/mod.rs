//! What a command gets when it runs in a worktree: its environment, ports, sandbox and hooks.

pub mod artefacts;
pub mod environment;
pub mod folders;
pub mod hooks;
pub mod ports;
pub mod sandboxing;
