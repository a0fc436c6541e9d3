//! Opening, changing and closing lanes.

pub mod attach;
mod checkpoints;
pub mod close;
pub mod gc;
pub mod ignored_work;
pub mod leases;
pub mod new_lane;
pub mod panes;
pub mod reclaim;
pub mod rename;
pub mod restore;
pub mod retarget;
pub mod tasks;
pub mod titles;
pub mod upkeep;
pub mod wait;
