//! What a paired device can see and do.
//!
//! A device never sends a `Command`, since those can name paths, git objects and programs. It sends
//! a `DeviceAction`, and reads only files that a lane's present tree has.

mod action;
mod attempt;
mod files;
mod followed;

pub use self::action::{CardAnswer, DeviceAction, right_to_answer};
pub use self::attempt::{Acted, Attempt};
pub use self::files::LaneFiles;
pub use self::followed::FollowedProject;
pub use crate::ops::setup::devices::Devices;
