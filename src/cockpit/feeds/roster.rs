//! Follows the journal and the locks.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Duration;

use super::inspector::Job;
use crate::cockpit::message::{EventSender, Message, Roster};
use crate::model::base::error::Result;
use crate::model::base::ids::{LaneId, Revision};
use crate::model::status::view::LaneState;
use crate::ops::lanes::gc;
use crate::ops::project::configure::Config;
use crate::ops::{Project, status};
use crate::store::LaneRow;
use crate::watch::Watch;

/// The close of a dead holder's file is heard a moment before its lock is free.
const SECOND_LOOK: Duration = Duration::from_millis(100);
/// Where closes cannot be heard, or there is no watch at all.
const UNHEARD: Duration = Duration::from_secs(2);

struct Follower {
    project: Project,
    inspector: mpsc::Sender<Job>,
    sender: EventSender,
    cursor: Revision,
    lanes: BTreeMap<LaneId, (LaneRow, Option<LaneState>)>,
}

pub fn start(project: Project, inspector: mpsc::Sender<Job>, sender: EventSender) {
    std::thread::spawn(move || {
        let (wake, woken) = mpsc::sync_channel(1);
        let ring = wake.clone();
        let watch = Watch::locks(&project.layout.locks(), move || {
            ring.try_send(()).unwrap_or(())
        });
        let hears_all = watch.is_ok() && cfg!(target_os = "linux");
        let mut follower = Follower {
            project,
            inspector,
            sender,
            cursor: Revision(0),
            lanes: BTreeMap::new(),
        };
        let settings = Config::load(&follower.project, None)
            .unwrap_or_default()
            .preferences()
            .clone();
        let (top, mut heard, mut low_disk) = (follower.project.top(), false, None);
        for round in 0_u64.. {
            if let Err(error) = follower.read(round == 0) {
                let _ = follower.sender.send(Message::Fault(error));
            }
            let warning = gc::low_disk(&settings, &top);
            if std::mem::replace(&mut low_disk, warning.clone()) != warning {
                let _ = follower.sender.send(Message::LowDisk(warning));
            }
            heard = match (heard, hears_all) {
                (true, _) => woken.recv_timeout(SECOND_LOOK).is_ok(),
                (false, true) => woken.recv().is_ok(),
                (false, false) => woken.recv_timeout(UNHEARD).is_ok(),
            };
        }
    });
}

impl Follower {
    fn read(&mut self, first: bool) -> Result<()> {
        let changes = self.project.journal.lanes_since(self.cursor, true)?;
        self.cursor = changes.revision;
        let before = self.lanes.len();
        self.lanes
            .retain(|lane, _| changes.present.binary_search(lane).is_ok());
        let lost = self.lanes.len() < before;
        self.lanes.extend(
            changes
                .changed
                .into_iter()
                .map(|listed| (listed.lane.id, (listed, None))),
        );

        let mut changed = Vec::new();
        for (listed, shown) in self
            .lanes
            .values_mut()
            .filter(|(listed, shown)| shown.is_none() || !listed.lane.is_closed())
        {
            let lane_state = status::lane_state(&self.project, listed.clone());
            if shown.as_ref() != Some(&lane_state) {
                changed.push(shown.insert(lane_state).clone());
            }
        }
        if first || lost || !changed.is_empty() {
            let lanes = changed
                .iter()
                .map(|lane_state| lane_state.lane.clone())
                .filter(|lane| lane.parent_lane().is_none())
                .collect();
            let _ = self.sender.send(Message::Lanes(Roster {
                present: changes.present.clone(),
                changed,
            }));
            let _ = self.inspector.send(Job::Lanes {
                present: changes.present,
                changed: lanes,
            });
        }
        for damage in changes.unreadable {
            let _ = self.sender.send(Message::Fault(damage.into()));
        }
        Ok(())
    }
}
