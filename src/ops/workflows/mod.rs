//! Workflows and rituals.

pub mod flow;
pub mod ritual;
