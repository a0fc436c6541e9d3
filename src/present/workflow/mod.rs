//! Explains and draws a run of a workflow.

mod auto_revision;
pub mod explain;
pub mod layout;
pub mod mermaid;
pub mod picture;
