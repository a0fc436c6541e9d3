//! Writes a pane's state to the journal, when and only when it changes.

use std::cell::{Cell, Ref, RefCell};

use tokio::sync::watch;

use crate::model::error::Result;
use crate::model::ids::LaneId;
use crate::model::lane::Event;
use crate::model::pane::{Address, Pane, Source, State, Status};
use crate::ops::Project;
use crate::ops::launch::Launch;
use crate::ops::program::Program;
use crate::process;

pub struct Recorder {
    pub project: Project,
    pub lane: LaneId,
    pane: RefCell<Pane>,
    /// The last write failed, as on a full disk. The program goes on, and the next change tries again.
    behind: Cell<bool>,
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
        let Program { manifest, notices, .. } = &launch.program;
        let pane = Pane {
            steerable: manifest.bridge().can_steer(),
            notices: notices.clone(),
            ports: launch.ports,
            supervisor: Some(std::process::id()),
            ..Pane::new(address, manifest.is_plain(), process::now())
        };
        project.journal.write(|writer| writer.set_pane(launch.lane, Some(&pane)))?;
        Ok(Self {
            project,
            lane: launch.lane,
            pane: pane.into(),
            behind: false.into(),
            changed: watch::Sender::new(()),
        })
    }

    /// Sets the status, and whatever must be seen to change with it.
    pub fn status(&self, state: State, source: Source, detail: Option<String>, also: impl FnOnce(&mut Pane)) {
        self.change(|pane| {
            let since = if state == pane.status.state { pane.status.since } else { process::now() };
            pane.status = Status { state, source, detail, since };
            also(pane);
        });
    }

    pub fn change(&self, change: impl FnOnce(&mut Pane)) {
        let mut pane = self.pane.borrow_mut();
        let before = pane.clone();
        change(&mut pane);
        if *pane != before || self.behind.get() {
            self.behind
                .set(self.project.journal.write(|writer| writer.set_pane(self.lane, Some(&pane))).is_err());
            self.rest();
            self.changed.send_replace(());
        }
    }

    pub fn pane(&self) -> Ref<'_, Pane> {
        self.pane.borrow()
    }

    pub fn event(&self, event: &Event) {
        let _ = self.project.journal.append(self.lane, event);
        self.rest();
    }

    fn rest(&self) {
        self.project.journal.release_memory();
        process::trim_memory();
    }
}
