//! Setting a project up, the demo, and finding the cause of a failure.

mod demo;
mod diagnosis;
mod init;
