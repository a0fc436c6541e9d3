//! Finds the lease that a lane holds now, and whether it covers another lane.

use super::view::LaneState;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::Timestamp;
use crate::model::lane::lease::{Lease, refuse};

impl Lease {
    /// The lease that the lane's present pane holds.
    pub fn of(lane_state: &LaneState, now: Timestamp) -> Result<&Self> {
        let lease = lane_state.lane.lease.as_deref().ok_or_else(|| {
            Error::refused("you hold no lease")
                .hint("ask the operator for one with `request_lease`")
        })?;
        if lane_state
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

    pub fn covers(&self, target: &LaneState) -> Result<()> {
        let name = target.lane.name();
        let generation = target.pane.as_ref().map(|pane| pane.generation);
        match self
            .targets
            .iter()
            .find(|(lane, _)| *lane == target.lane.id)
        {
            None => Err(refuse(format!("the lease does not name {name}"))),
            Some((_, named)) if Some(*named) != generation => Err(refuse(format!(
                "the lease is stale: the pane of {name} that it names is gone"
            ))),
            Some(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::agent::control::Capability;
    use crate::model::agent::pane::State;
    use crate::model::evidence::ledger::Reading;
    use crate::model::status::view::sample;

    #[test]
    fn a_lease_holds_only_for_its_panes_its_capabilities_and_its_time() {
        type Change = fn(&mut Lease);
        let cases: [(Change, &str); 7] = [
            (|_| (), ""),
            (|lease| lease.until = Timestamp(50), "expired"),
            (|lease| lease.granted = Timestamp(51), "expired"),
            (|lease| lease.holder.0 += 1, "died"),
            (|lease| lease.can.clear(), "does not let you message"),
            (|lease| lease.targets.clear(), "does not name"),
            (|lease| lease.targets[0].1.0 += 1, "stale"),
        ];
        for (change, refusal) in cases {
            let [mut holder, target] =
                [1, 2].map(|id| sample::lane(id, "a", State::Settled, Reading::NotRun).lane_state);
            let generation = target.pane.as_ref().unwrap().generation;
            let mut lease = Lease {
                holder: generation,
                can: [Capability::Message].into(),
                targets: vec![(target.lane.id, generation)],
                new_lanes: 0,
                granted: Timestamp(0),
                until: Timestamp(100),
            };
            change(&mut lease);
            holder.lane.lease = Some(Box::new(lease));
            let judged = Lease::of(&holder, Timestamp(50))
                .and_then(|lease| lease.allows(Capability::Message)?.covers(&target));
            assert!(
                judged.map_or_else(
                    |error| !refusal.is_empty() && error.cause.contains(refusal),
                    |()| refusal.is_empty()
                ),
                "{refusal}"
            );
        }
    }
}
