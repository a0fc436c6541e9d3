//! Follows the journal and the locks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::{AutopilotState, Roster, Sink, Update};
use crate::config::Settings;
use crate::model::base::error::Result;
use crate::model::base::ids::{LaneId, Revision};
use crate::model::status::view::LaneState;
use crate::ops::lanes::gc;
use crate::ops::project::configure::Config;
use crate::ops::{Project, status};
use crate::process;
use crate::store::LaneRow;
use crate::watch::Watch;

/// The locks of lanes whose records have not changed are looked at no more often than this. A last
/// look follows each burst, since a dead holder's file is heard to close before its lock is free.
const SWEEP_INTERVAL: Duration = Duration::from_millis(300);
/// For a system on which closes cannot be heard, or a project that cannot be watched.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct RosterFeed {
    wake: mpsc::SyncSender<()>,
    wants_closed: Arc<AtomicBool>,
}

struct Reader {
    project: Project,
    settings: Settings,
    cursor: Revision,
    /// The lanes that are not closed, each with the state that was last reported.
    open: BTreeMap<LaneId, (LaneRow, Option<LaneState>)>,
    /// The closed lanes that have been reported.
    closed: BTreeSet<LaneId>,
    has_read_closed: bool,
    low_disk: Option<String>,
    autopilot: AutopilotState,
    swept: Option<Instant>,
}

impl RosterFeed {
    /// Also gives the updates that say how things are now.
    pub fn start(
        project: Project,
        sink: Sink,
        on_change: impl Fn() + Send + 'static,
    ) -> Result<(Self, Vec<Update>)> {
        let (wake, woken) = mpsc::sync_channel(1);
        let feed = Self {
            wake: wake.clone(),
            wants_closed: Arc::default(),
        };
        // The watch comes first, so that no change falls between the first reading and it.
        let watch = Watch::locks(&project.layout.locks(), move || {
            // A full channel will wake the reader anyway.
            let _ = wake.try_send(());
        });
        let config = Config::load(&project, None).unwrap_or_default();
        let mut reader = Reader {
            project,
            settings: config.preferences().clone(),
            cursor: Revision(0),
            open: BTreeMap::new(),
            closed: BTreeSet::new(),
            has_read_closed: false,
            low_disk: None,
            autopilot: AutopilotState::default(),
            swept: None,
        };
        let first_updates = reader.read(false)?;

        let wants_closed = feed.wants_closed.clone();
        std::thread::spawn(move || {
            let hears_all = watch.is_ok() && cfg!(target_os = "linux");
            let mut was_woken = false;
            loop {
                let timeout = match (was_woken, hears_all) {
                    (true, _) => SWEEP_INTERVAL,
                    (false, true) => Duration::MAX,
                    (false, false) => POLL_INTERVAL,
                };
                was_woken = woken.recv_timeout(timeout).is_ok();
                on_change();
                let updates = reader.read(wants_closed.load(Ordering::Relaxed));
                for update in updates.unwrap_or_else(|error| vec![Update::Fault(error)]) {
                    sink(update);
                }
            }
        });
        Ok((feed, first_updates))
    }

    /// Without this, a closed lane is reported only as it closes.
    pub fn include_closed(&self, is_wanted: bool) {
        if self.wants_closed.swap(is_wanted, Ordering::Relaxed) != is_wanted {
            let _ = self.wake.try_send(());
        }
    }
}

impl Reader {
    fn read(&mut self, wants_closed: bool) -> Result<Vec<Update>> {
        let is_first = self.cursor == Revision(0);
        let reads_all = wants_closed && !self.has_read_closed;
        let cursor = if reads_all { Revision(0) } else { self.cursor };
        let journal = &self.project.journal;
        let changes = journal.lanes_since(cursor, reads_all || !is_first)?;
        let has_changed = changes.revision != self.cursor;
        self.cursor = changes.revision;
        self.has_read_closed = wants_closed;

        let mut roster = Roster::default();
        for row in changes.changed {
            self.closed.remove(&row.lane.id);
            // It is reported even if its state is the same, since it may have a new receipt.
            self.open.insert(row.lane.id, (row, None));
        }
        // A lane vanishes when its opening fails, or when `gc` deletes it.
        let present: BTreeSet<_> = changes.present.into_iter().collect();
        let vanished = self.open.extract_if(.., |lane, (row, _)| {
            // A closed lane is in `present` only when it has just changed.
            !present.contains(lane) && !row.lane.is_closed()
        });
        roster.removed.extend(vanished.map(|(lane, _)| lane));
        if has_changed && wants_closed {
            let known: BTreeSet<_> = journal
                .directory()?
                .into_iter()
                .map(|(id, ..)| id)
                .collect();
            let deleted = self.closed.extract_if(.., |lane| !known.contains(lane));
            roster.removed.extend(deleted);
        } else if reads_all {
            let deleted = self.closed.extract_if(.., |lane| !present.contains(lane));
            roster.removed.extend(deleted);
        }

        let is_sweep = (self.swept).is_none_or(|swept| swept.elapsed() >= SWEEP_INTERVAL);
        if is_sweep {
            self.swept = Some(Instant::now());
        }
        for (row, reported) in self.open.values_mut() {
            if reported.is_some() && !is_sweep && row.lane.extra_panes.is_empty() {
                continue;
            }
            let lane_state = status::lane_state(&self.project, row.clone());
            if reported.as_ref() != Some(&lane_state) {
                *reported = Some(lane_state.clone());
                roster.changed.push(lane_state);
            }
        }
        let now_closed = self.open.extract_if(.., |_, (row, reported)| {
            row.lane.is_closed() && reported.as_ref().is_some_and(|state| !state.busy)
        });
        self.closed.extend(now_closed.map(|(lane, _)| lane));

        let mut updates = Vec::new();
        if !roster.changed.is_empty() || !roster.removed.is_empty() {
            updates.push(Update::Lanes(roster));
        }
        for damage in changes.unreadable {
            updates.push(Update::Fault(damage.into()));
        }
        if is_sweep {
            let low_disk = gc::low_disk(&self.settings, &self.project.top());
            if low_disk != self.low_disk {
                self.low_disk = low_disk.clone();
                updates.push(Update::LowDisk(low_disk));
            }
            let autopilot = AutopilotState {
                is_paused: journal.is_autopilot_paused()?,
                queued_tasks: journal.queued_tasks()?.len(),
                spent_today: journal.spent_on_day_of(process::now())?,
            };
            if autopilot != self.autopilot {
                self.autopilot = autopilot.clone();
                updates.push(Update::Autopilot(autopilot));
            }
        }
        Ok(updates)
    }
}
