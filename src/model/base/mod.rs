//! The types that every other part of the model builds on.

pub mod change;
pub mod device;
pub mod error;
pub mod files;
#[cfg(test)]
pub mod fuzz_inputs;
pub mod hook;
pub mod ids;
pub mod machine;
pub mod name;
pub mod naming;
pub mod ports;
pub mod sandbox;
mod secret_names;
pub mod secrets;
pub mod snapshot;
pub mod statistics;
pub mod text;
pub mod tiling;
