//! `attach`: hands a terminal to a lane's window.

use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::model::agent::pane::{Address, RemoteTmux};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::lane::{Event, Lane};
use crate::ops::agents::resume::{self, Start};
use crate::ops::project::configure::{Config, back_key};
use crate::ops::{Project, status};
use crate::process::env;
use crate::process::local::LocalEnv;
use crate::tmux::{self, Display, Key, Server, Size};

/// A pane that is ready to be shown.
#[derive(Serialize, Deserialize)]
pub struct Attachment {
    pub address: Address,
    back_key: String,
}

impl Attachment {
    /// The command to run on the terminal.
    pub fn command(&self, local: &LocalEnv) -> Result<Command> {
        Server::attach(
            local,
            &self.address,
            &Key::new(&self.back_key),
            Display::Terminal,
        )
    }

    /// For one that a host has prepared.
    pub fn reach_through(&mut self, project: &Project, tmux: RemoteTmux) -> Result<()> {
        self.address.remote = Some(Box::new(tmux));
        self.back_key = back_key(Config::load(project, None)?.preferences()).into();
        Ok(())
    }
}

/// A lane with no pane gets one: its agent's conversation, or a shell.
pub fn prepare(project: &Project, id: LaneId, size: Size) -> Result<Attachment> {
    let local = project.local();
    if local.env.text(env::LANE_MARK) == Some(&project.mark(id)) {
        return Err(
            Error::refused("this terminal is that lane's own pane").hint("attach from outside it")
        );
    }
    let mut lane_state = status::state_of(project, id)?;
    if lane_state.pane.is_none() {
        let start = if lane_state.lane.briefed {
            Start::Conversation
        } else {
            Start::Shell
        };
        let started = resume::resume(project, id, start, size)
            .or_else(|_| resume::resume(project, id, Start::Shell, size));
        lane_state = status::state_of(project, id)?;
        // A lane that was still opening has its own pane by now.
        if lane_state.pane.is_none() {
            started?;
        }
    }
    let pane = lane_state
        .pane
        .ok_or_else(|| Error::inconclusive("the lane's pane ended as soon as it opened"))?;
    local.refresh_ssh_link();
    mark_seen(project, id)?;
    Ok(Attachment {
        address: pane.address,
        back_key: back_key(Config::load(project, None)?.preferences()).into(),
    })
}

/// Shows the lane in a new window of the tmux session that the operator is in.
pub fn in_window(project: &Project, lane: &Lane) -> Result<()> {
    let local = project.local();
    let dir = project
        .location
        .checkout
        .as_ref()
        .unwrap_or(&project.repo.common_dir);
    if lane.opening.host.is_none() {
        crate::ops::project::checkout_of(lane)?;
    }
    let argv = [
        &*local.exe.to_string_lossy(),
        "-C",
        &dir.to_string_lossy(),
        "attach",
        lane.name(),
    ];
    tmux::open_in_users_session(local, lane.name(), &argv)
}

pub fn mark_seen(project: &Project, id: LaneId) -> Result<()> {
    project.journal.append(id, &Event::Seen).map(drop)
}
