//! Running a lane's checks, in its own worktree or in one of Sluice's.

pub mod base_tests;
pub mod blind;
pub mod capture;
pub mod check;
mod execute;
pub mod integration;
pub mod observe;
pub mod parallel;
pub mod remote;
pub mod replan;
pub mod run;
pub mod settle;
pub mod test_counts;
