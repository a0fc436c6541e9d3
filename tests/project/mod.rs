//! A project's stored data, its limits, and recovery.

mod crashes;
mod field;
mod formats;
mod limits;
mod load;
mod projects;
mod recovery;
mod refusals;
mod soak;
