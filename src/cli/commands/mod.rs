//! The commands, grouped by job. Each has a file.

pub mod autopilot;
pub mod landing;
pub mod lanes;
pub mod review;
pub mod setup;
pub mod workflows;
