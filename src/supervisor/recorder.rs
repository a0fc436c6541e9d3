//! Writes a pane's state to the journal, when and only when it changes.
//!
//! A write that fails, as on a full disk, is tried again until it succeeds. The program goes on
//! meanwhile.

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Notify, watch};

use crate::model::agent::pane::{Address, Pane, Source, State, Status};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::lane::Event;
use crate::ops::Project;
use crate::ops::agents::launch::Launch;
use crate::ops::agents::program::Program;
use crate::process;

const RETRY: Duration = Duration::from_secs(1);
/// Past this many events that could not be written, the newest are dropped.
const MAX_UNWRITTEN: usize = 1_000;

pub struct Recorder {
    pub project: Project,
    pub lane: LaneId,
    pane: RefCell<Pane>,
    /// The journal does not have the pane as it is now.
    behind: Cell<bool>,
    /// The events that the journal does not have yet, oldest first.
    unwritten: RefCell<VecDeque<(LaneId, Event)>>,
    write_failed: Notify,
    /// Wakes the tasks that act on the state.
    pub changed: watch::Sender<()>,
}

impl Recorder {
    pub fn new(project: Project, launch: &Launch, tmux_pane: &str) -> Result<Self> {
        let address = Address {
            tmux_socket: launch.place.host.tmux_socket.clone(),
            tmux_pane: tmux_pane.into(),
            socket: launch.socket.clone(),
        };
        let Program {
            manifest, notices, ..
        } = &launch.program;
        let pane = Pane {
            steerable: manifest.bridge().can_steer(),
            notices: notices.clone(),
            ports: launch.ports,
            supervisor: Some(std::process::id()),
            ..Pane::new(address, manifest.is_plain(), process::now())
        };
        project
            .journal
            .write(|writer| writer.set_pane(launch.lane, Some(&pane)))?;
        Ok(Self {
            project,
            lane: launch.lane,
            pane: pane.into(),
            behind: false.into(),
            unwritten: RefCell::default(),
            write_failed: Notify::new(),
            changed: watch::Sender::new(()),
        })
    }

    /// Sets the status, and whatever must be seen to change with it.
    pub fn status(
        &self,
        state: State,
        source: Source,
        detail: Option<String>,
        also: impl FnOnce(&mut Pane),
    ) {
        self.change(|pane| {
            let since = if state == pane.status.state {
                pane.status.since
            } else {
                process::now()
            };
            pane.status = Status {
                state,
                source,
                detail,
                since,
            };
            also(pane);
        });
    }

    pub fn change(&self, change: impl FnOnce(&mut Pane)) {
        let mut pane = self.pane.borrow_mut();
        let before = pane.clone();
        change(&mut pane);
        if *pane != before || self.behind.get() {
            drop(pane);
            self.behind.set(true);
            self.flush();
            self.rest();
            self.changed.send_replace(());
        }
    }

    pub fn pane(&self) -> Ref<'_, Pane> {
        self.pane.borrow()
    }

    pub fn event(&self, event: &Event) {
        self.append(self.lane, event.clone());
        self.rest();
    }

    pub fn append(&self, lane: LaneId, event: Event) {
        let mut unwritten = self.unwritten.borrow_mut();
        if matches!(event, Event::Claimed { .. }) {
            unwritten.retain(|(_, earlier)| !matches!(earlier, Event::Claimed { .. }));
        }
        if unwritten.len() < MAX_UNWRITTEN {
            unwritten.push_back((lane, event));
        }
        drop(unwritten);
        self.flush();
    }

    /// Writes what the journal lacks, and says whether it has everything now.
    fn flush(&self) -> bool {
        let journal = &self.project.journal;
        let mut unwritten = self.unwritten.borrow_mut();
        while unwritten
            .front()
            .is_some_and(|(lane, event)| journal.append(*lane, event).is_ok())
        {
            unwritten.pop_front();
        }
        if self.behind.get() {
            let written =
                journal.write(|writer| writer.set_pane(self.lane, Some(&self.pane.borrow())));
            self.behind.set(written.is_err());
        }
        let is_caught_up = unwritten.is_empty() && !self.behind.get();
        if !is_caught_up {
            self.write_failed.notify_one();
        }
        is_caught_up
    }

    /// Sleeps until a write fails, so it costs nothing otherwise.
    pub async fn retry_failed_writes(self: Rc<Self>) {
        loop {
            self.write_failed.notified().await;
            tokio::time::sleep(RETRY).await;
            if self.flush() {
                self.changed.send_replace(());
            }
        }
    }

    fn rest(&self) {
        self.project.journal.release_memory();
        process::trim_memory();
    }
}
