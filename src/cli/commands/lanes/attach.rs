use std::os::unix::process::CommandExt;

use super::show;
use crate::api::LaneRef;
use crate::api::commands::{Attach, AttachInWindow, FindLane};
use crate::cli::LaneArg;
use crate::cli::session::Session;
use crate::model::base::error::{Context, Result};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// Open it in a new window of the tmux session that you are in
    #[arg(long)]
    window: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let lane: LaneRef = args.lane.into();
    if args.window {
        return show::briefly(session, session.run(AttachInWindow { lane })?, "");
    }
    // An agent gets the better message from the command itself.
    if session.caller.is_operator() && !session.has_terminal() {
        // A mistyped name is the more useful thing to hear of.
        session.run(FindLane { lane: lane.clone() })?;
        session.require_terminal("attaching")?;
    }
    let mut tmux = session
        .run(Attach { lane })?
        .command(&session.caller.local)?;
    Err(tmux.exec()).context("cannot run tmux")
}
