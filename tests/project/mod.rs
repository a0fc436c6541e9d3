//! Setting a project up, its stored data, and recovery.

mod crashes;
mod demo;
mod diagnosis;
mod field;
mod formats;
mod init;
mod limits;
mod projects;
mod recovery;
mod refusals;
mod soak;
