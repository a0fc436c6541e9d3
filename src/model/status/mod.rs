//! How lanes stand, as the operator sees them.

pub mod attention;
pub mod held_lease;
pub mod view;
