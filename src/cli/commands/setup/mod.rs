//! The commands that set Sluice and a project up.

pub mod demo;
pub mod doctor;
pub mod host;
pub mod init;
pub mod page;
pub mod project;
pub mod reference;
pub mod serve;
pub mod service;
pub mod trust;
