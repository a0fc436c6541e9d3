//! Workflows and rituals.

mod rituals;
mod runs;
