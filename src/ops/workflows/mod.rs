//! Workflows and rituals.

pub mod flow;
pub mod ritual;
pub mod save_ritual;
