//! Every command, with the data that it takes and gives. `api/command.rs` lists them.

mod agents;
mod autopilot;
mod landing;
mod lanes;
mod review;
mod setup;
mod workflows;

pub use self::agents::*;
pub use self::autopilot::*;
pub use self::landing::*;
pub use self::lanes::*;
pub use self::review::*;
pub use self::setup::*;
pub use self::workflows::*;

/// What every file of commands needs.
mod prelude {
    pub use serde::{Deserialize, Serialize};

    pub use crate::api::access::Access;
    pub use crate::api::call::{Call, Handled};
    pub use crate::api::command::Action;
    pub use crate::api::request::{Confirmation, LaneRef, Weight};
    pub use crate::model::base::error::{Error, Result};
}
