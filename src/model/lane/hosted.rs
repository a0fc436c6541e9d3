//! A lane that lives on a host, as the project at home records it.
//!
//! The host's journal has the lane itself. The journal at home has a record with the same id, and
//! with no files, on which landings, pushes and undos are recorded. Those events then go to the
//! host.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::autopilot::Note;
use super::{Event, Lane, Opening, Phase, Saved};
use crate::model::base::ids::Timestamp;
use crate::model::evidence::ledger::Ledger;
use crate::model::evidence::receipt::Receipt;

/// What a host said of a lane's checks when it last handed over the lane's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostEvidence {
    pub ledger: Ledger,
    /// The runs that failed on the ledger's tree.
    pub failures: Vec<Receipt>,
}

/// How much of the record's history a host has had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HomeCursor {
    /// When the record was made. One that is made anew numbers its events anew.
    pub record: Timestamp,
    pub event: i64,
}

impl HomeCursor {
    /// The number of the last event of this record that the host has had.
    pub fn heard_of(self, record: &Lane) -> i64 {
        if self.record == record.opened {
            self.event
        } else {
            0
        }
    }
}

impl Event {
    /// Whether the host has to hear of this event of a record.
    pub fn goes_to_the_host(&self) -> bool {
        matches!(
            self,
            Self::Landed(_)
                | Self::TurnedBack(_)
                | Self::Undone { .. }
                | Self::Pushed(_)
                | Self::Published
                | Self::PullSeen(_)
                | Self::Accepted(_)
                | Self::Warned { .. }
                | Self::DecidedOnDevice { .. }
                | Self::Autopilot(Note::Did { .. } | Note::Logged(_) | Note::ApprovalWithdrawn)
        )
    }
}

impl Lane {
    /// The lane with none of its paths, which mean nothing on another machine.
    pub fn without_paths(mut self) -> Self {
        self.opening.path = PathBuf::new();
        self.git_dir = None;
        self.phase = match self.phase {
            Phase::Closed(saved) => Phase::Closed(Saved {
                tree: None,
                git_dir: None,
                trash: PathBuf::new(),
                ..saved
            }),
            _ => Phase::Open,
        };
        self
    }

    /// Whether this record has to be brought up to date for lists, names and the landing queue.
    pub fn is_behind(&self, on_host: &Lane) -> bool {
        let (own, theirs) = (&self.opening, &on_host.opening);
        self.is_closed() != on_host.is_closed()
            || self.has_approval() != on_host.has_approval()
            || (&own.name, &own.title, &own.base) != (&theirs.name, &theirs.title, &theirs.base)
    }

    /// Takes what the host decides, and keeps what is decided at home.
    pub(super) fn follow_host(&mut self, on_host: &Lane) {
        self.opening = Opening {
            task: self.opening.task,
            host: self.opening.host.take(),
            remote: self.opening.remote.take(),
            ..on_host.opening.clone()
        };
        self.phase = on_host.phase.clone();
        self.footings = on_host.footings.clone();
        self.autopilot = on_host.autopilot.clone();
        self.claim = on_host.claim.clone();
        self.ticks = on_host.ticks.clone();
        self.passed_on = on_host.passed_on.clone();
        self.extra_panes = on_host.extra_panes.clone();
        // The journal at home may have been lost and rebuilt.
        if self.landings.is_empty() && self.undone.is_empty() {
            self.landings = on_host.landings.clone();
        }
    }

    /// Takes from its record what only home knows yet: its name there, and a landing under way.
    pub fn follow_record(&mut self, record: &Lane) {
        self.opening.name = record.opening.name.clone();
        self.opening.task = record.opening.task;
        if record.is_landing() {
            self.attempt = record.attempt.clone();
            self.queued = record.queued.clone();
        }
    }
}
