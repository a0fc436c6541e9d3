//! What the operator lets one agent do to other lanes, for a while.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::agent::control::Capability;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::base::text;

pub const MAX_DURATION: Duration = Duration::from_secs(30 * 60);
pub const MAX_NEW_LANES: u32 = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// The generation of the pane that holds it.
    pub holder: Timestamp,
    pub can: BTreeSet<Capability>,
    /// Each with the generation of its pane. The lanes that the holder opens join them.
    pub targets: Vec<(LaneId, Timestamp)>,
    /// How many more lanes it may open.
    pub new_lanes: u32,
    pub granted: Timestamp,
    pub until: Timestamp,
}

pub fn refuse(cause: String) -> Error {
    Error::refused(cause)
        .hint("only the operator grants a lease: `end_lease` if you hold one, then `request_lease`")
}

impl Lease {
    pub fn allows(&self, capability: Capability) -> Result<&Self> {
        match capability {
            _ if !self.can.contains(&capability) => Err(refuse(format!(
                "the lease does not let you {}",
                capability.word()
            ))),
            Capability::Create if self.new_lanes == 0 => {
                Err(refuse("the lease allows no more new lanes".into()))
            }
            _ => Ok(self),
        }
    }

    pub fn describe(&self, now: Timestamp) -> String {
        format!(
            "leads {} for {}",
            text::count(self.targets.len(), "lane"),
            text::age(self.until.since(now))
        )
    }
}
