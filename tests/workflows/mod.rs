//! Workflows and rituals.

mod blocked;
mod rituals;
mod runs;
