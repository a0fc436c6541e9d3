//! Sluice: a terminal cockpit for running several coding agents at once, and landing only work that
//! is shown to be right.
//!
//! Its interface is the `sluice` program. `docs/code-map.md` describes the modules.

mod agents;
mod api;
mod cassette;
mod cli;
mod cockpit;
mod config;
mod forge;
mod git;
mod internal;
mod ipc;
mod mcp;
mod model;
mod ops;
mod page;
mod present;
mod process;
mod runner;
mod sandbox;
mod service;
mod store;
mod supervisor;
mod tmux;
mod watch;
mod web;

pub use cli::main;
