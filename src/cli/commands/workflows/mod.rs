//! The commands for workflows, rituals and experiments.

pub mod cassette;
pub mod experiment;
pub mod flow;
pub mod goal;
pub mod ritual;
