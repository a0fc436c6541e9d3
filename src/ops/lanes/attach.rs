//! `attach`: hands a terminal to a lane's window.

use std::path::Path;
use std::process::Command;

use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::lane::{Event, Lane};
use crate::ops::agents::resume::{self, Start};
use crate::ops::project::configure::{Config, back_key};
use crate::ops::{Project, status};
use crate::process::env;
use crate::tmux::{self, Key, Server, Size};

/// The command to run on the terminal. A lane with no pane gets one: its agent's conversation, or a
/// shell.
pub fn command(project: &Project, id: LaneId, size: Size) -> Result<Command> {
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
    let back = Key::new(back_key(Config::load(project, None)?.preferences()));
    Ok(Server::new(local, &pane.address.tmux_socket)?.attach(&pane.address, &back))
}

/// Shows the lane in a new window of the tmux session that the operator is in.
pub fn in_window(project: &Project, lane: &Lane) -> Result<()> {
    let local = project.local();
    let dir = project
        .location
        .checkout
        .as_ref()
        .unwrap_or(&project.repo.common_dir);
    crate::ops::project::checkout_of(lane)?;
    let argv = [
        &*local.exe.to_string_lossy(),
        "-C",
        &dir.to_string_lossy(),
        "attach",
        lane.name(),
    ];
    tmux::open_in_users_session(local, lane.name(), &argv)
}

/// The operator's editor, on a file.
pub fn editor(project: &Project, file: &Path) -> Result<Command> {
    let env = &project.local().env;
    let dir = file.parent().unwrap_or(file);
    let words = env.text("VISUAL").or(env.text("EDITOR")).unwrap_or("vi");
    let argv = shlex::split(words).filter(|argv| {
        dir.is_dir()
            && argv
                .first()
                .is_some_and(|program| env.find_program(program, dir).is_some())
    });
    let missing = || {
        Error::refused(format!("cannot open {} with `{words}`", file.display()))
            .hint("set EDITOR to an editor that is installed")
    };
    let mut command = env.command_in(&argv.ok_or_else(missing)?, dir);
    command.arg(file);
    Ok(command)
}

pub fn mark_seen(project: &Project, id: LaneId) -> Result<()> {
    project.journal.append(id, &Event::Seen).map(drop)
}
