//! Checks, their results, and what those results show about a lane.

pub mod assertion;
pub mod base_tests;
pub mod hold;
pub mod ledger;
pub mod notice;
pub mod plan;
pub mod receipt;
pub mod report;
pub mod test_count;
pub mod test_files;
pub mod verdict;
