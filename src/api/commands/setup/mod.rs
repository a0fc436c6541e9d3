//! The commands that set Sluice and a project up.

mod config;
mod doctor;
mod projects;
mod service;

pub use self::config::*;
pub use self::doctor::*;
pub use self::projects::*;
pub use self::service::*;
