//! Agents: how they start, what they report, and what they may do.

pub mod approval;
pub mod brief;
pub mod browser;
pub mod control;
pub mod limit;
pub mod manifest;
pub mod message;
pub mod pane;
pub mod question;
pub mod rule;
mod searches;
pub mod signal;
pub mod tally;
pub mod timeline;
pub mod tracker;
pub mod turn;
pub mod typing;
pub mod web;
