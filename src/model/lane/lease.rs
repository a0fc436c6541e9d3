//! What the operator lets one agent do to other lanes, for a while.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::agent::control::Capability;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::base::text;
use crate::model::status::view::LaneState;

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

    pub fn covers(&self, target: &LaneState) -> Result<()> {
        let (name, generation) = (
            target.lane.name(),
            target.pane.as_ref().map(|pane| pane.generation),
        );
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

    pub fn describe(&self, now: Timestamp) -> String {
        format!(
            "leads {} for {}",
            text::count(self.targets.len(), "lane"),
            text::age(self.until.since(now))
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
                [1, 2].map(|id| sample::lane(id, "a", State::Settled, Reading::NotRun).standing);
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
