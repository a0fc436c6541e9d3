//! Finds the lease that a lane holds now.

use super::view::LaneState;
use crate::model::base::error::Result;
use crate::model::base::ids::Timestamp;
use crate::model::lane::lease::{Lease, refuse};

impl Lease {
    /// The lease that the lane's present pane holds.
    pub fn of(standing: &LaneState, now: Timestamp) -> Result<&Self> {
        let lease = standing
            .lane
            .lease
            .as_deref()
            .ok_or_else(|| refuse("you hold no lease".into()))?;
        if standing
            .pane
            .as_ref()
            .is_none_or(|pane| pane.generation != lease.holder || pane.exit.is_some())
        {
            Err(refuse("the lease died with the pane that held it".into()))
        } else if !(lease.granted..lease.until).contains(&now) {
            Err(refuse("the lease has expired".into()))
        } else {
            Ok(lease)
        }
    }
}
