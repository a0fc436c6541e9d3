//! Types and rules. Nothing here does I/O or reads a clock.

pub mod account;
pub mod agent;
pub mod approval;
pub mod assertion;
pub mod attention;
pub mod base_tests;
pub mod brief;
pub mod change;
pub mod comment;
pub mod comparison;
pub mod control;
pub mod error;
pub mod experiment;
pub mod files;
pub mod git_guard;
pub mod history;
pub mod hold;
pub mod hook;
pub mod ids;
pub mod landing;
pub mod lane;
pub mod lease;
pub mod ledger;
pub mod message;
#[cfg(test)]
pub mod mutants;
pub mod name;
pub mod notice;
pub mod pane;
pub mod plan;
pub mod ports;
pub mod pull;
pub mod queue;
pub mod radar;
pub mod receipt;
pub mod report;
pub mod ritual;
pub mod rule;
pub mod sandbox;
pub mod secrets;
pub mod signal;
pub mod snapshot;
pub mod statistics;
pub mod task;
pub mod test_count;
pub mod test_files;
pub mod text;
pub mod timeline;
pub mod tracker;
pub mod typing;
pub mod verdict;
pub mod view;
pub mod wording;
pub mod workflow;

/// Keeps defaults out of stored records, so a new field does not change how an old record is written.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
