//! The commands that set Sluice and a project up.

mod config;
mod devices;
mod doctor;
mod hosts;
mod projects;
mod service;

pub use self::config::*;
pub use self::devices::*;
pub use self::doctor::*;
pub use self::hosts::*;
pub use self::projects::*;
pub use self::service::*;
