//! How the commands print.

pub mod console;
pub mod progress;
