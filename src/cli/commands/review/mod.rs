//! The commands that check and review a lane's work.

pub mod accept;
pub mod check;
pub mod compare;
pub mod diff;
pub mod evidence;
pub mod provenance;
pub mod replan;
pub mod second_review;
pub mod sessions;
pub mod timeline;
