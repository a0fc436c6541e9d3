//! A lane's checkpoints, and why each was taken.

use serde::{Deserialize, Serialize};

use crate::model::base::ids::{CommitId, Timestamp, TreeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Start,
    Message,
    Settled,
    Asked,
    Rewind,
    Sync,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub number: usize,
    pub at: Timestamp,
    pub occasion: Occasion,
    pub tree: TreeId,
    /// The tree differs from the checkpoint before. That does not say who changed it.
    pub differs: bool,
    pub ground: Option<CommitId>,
}
