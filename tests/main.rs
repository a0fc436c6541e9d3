//! End-to-end tests of the built program, with real git, tmux and SQLite. One binary, since linking is slow.

mod agents;
mod autopilot;
mod checks;
mod cockpit;
mod experiments;
mod landing;
mod lanes;
mod layers;
mod machines;
mod manual;
mod page;
mod project;
mod review;
mod service;
mod setup;
mod support;
mod workflows;
mod worktrees;
