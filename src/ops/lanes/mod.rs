//! Opening, changing and closing lanes.

pub mod attach;
pub mod close;
pub mod gc;
pub mod ignored_work;
pub mod leases;
pub mod new_lane;
pub mod panes;
pub mod rename;
pub mod restore;
pub mod retarget;
pub mod tasks;
pub mod wait;
