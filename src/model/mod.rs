//! Types and rules. Nothing here does I/O or reads a clock.

pub mod agent;
pub mod attention;
pub mod autopilot;
pub mod base;
pub mod evidence;
pub mod landing;
pub mod lane;
pub mod status;
pub mod workflow;

/// Keeps defaults out of stored records, so a new field does not change how an old record is
/// written.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
