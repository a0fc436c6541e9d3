//! Setting a project up, trying Sluice out, and finding and repairing faults.

pub mod demo;
pub mod devices;
pub mod doctor;
pub mod init;
pub mod machines;
pub mod names;
pub mod rebuild;
