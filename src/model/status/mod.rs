//! How lanes stand, as the operator sees them.

pub mod held_lease;
pub mod view;
