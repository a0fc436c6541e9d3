//! End-to-end tests of the built program, with real git, tmux and SQLite. One binary, since linking is slow.

mod comparing;
mod experiments;
mod agents;
mod approvals;
mod closing;
mod cockpit;
mod crashes;
mod demo;
mod evidence;
mod flows;
mod forks;
mod formats;
mod landing;
mod lanes;
mod layers;
mod leases;
mod panes;
mod projects;
mod pulls;
mod queue;
mod rituals;
mod sandbox;
mod syncing;
mod worktrees;

mod messages;
mod refusals;
mod repositories;
mod review;
mod support;
