//! Notices when a host's copy has fallen behind, and updates it without holding up the link.

use std::collections::BTreeMap;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::model::base::error::Result;
use crate::model::base::ids::{CommitId, Digest, Revision};
use crate::model::lane::Lane;
use crate::ops::hosts::NamedHost;
use crate::ops::hosts::update::{self, Needs};
use crate::ops::project::configure;
use crate::ops::{Project, Reporter};

const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// All that an update is made from, as far as it can be told without running git.
#[derive(PartialEq)]
struct Inputs {
    records: Option<Revision>,
    tips: BTreeMap<String, CommitId>,
    config: Digest,
    is_paused: bool,
}

#[derive(Default)]
pub struct Updates {
    sent: Option<Inputs>,
    looked: Option<Instant>,
    sending: Option<JoinHandle<Result<()>>>,
}

impl Updates {
    /// An update that has failed is an error, so that the link starts again after its delay.
    pub fn send_if_due<'a>(
        &mut self,
        project: &Project,
        host: &NamedHost,
        (revision, records): (Option<Revision>, impl Iterator<Item = &'a Lane>),
    ) -> Result<()> {
        if let Some(thread) = self.sending.take_if(|thread| thread.is_finished()) {
            thread.join().unwrap_or(Ok(()))?;
        }
        let is_early = self
            .looked
            .is_some_and(|looked| looked.elapsed() < LOOK_INTERVAL);
        if self.sending.is_some() || is_early {
            return Ok(());
        }
        self.looked = Some(Instant::now());
        let inputs = Some(Inputs {
            records: revision,
            tips: project.repo.tips(&update::refs_of(records))?,
            config: configure::fingerprint(project)?,
            is_paused: project.journal.is_autopilot_paused()?,
        });
        if inputs != self.sent {
            self.sent = inputs;
            let (location, host) = (project.location.clone(), host.clone());
            self.sending = Some(std::thread::spawn(move || {
                let reporter = &mut Reporter::none();
                update::connect(&location.open()?, &host, &Needs::default(), reporter).map(drop)
            }));
        }
        Ok(())
    }
}
