//! Running a lane's checks, and working out its holds.

pub mod check;
pub mod execute;
pub mod holds;
pub mod observe;
pub mod replan;
pub mod run;
pub mod settle;
