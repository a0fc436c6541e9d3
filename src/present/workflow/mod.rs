//! Explains and draws a run of a workflow.

pub mod explain;
pub mod layout;
pub mod mermaid;
pub mod picture;
