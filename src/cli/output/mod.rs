//! What the commands print, as text and as JSON.

pub mod console;
pub mod json;
