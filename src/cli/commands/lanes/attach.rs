use std::os::unix::process::CommandExt;

use crate::cli::LaneArg;
use crate::cli::session::Session;
use crate::model::base::error::{Context, Result};
use crate::ops::lanes::attach;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// Open it in a new window of the tmux session that you are in
    #[arg(long)]
    window: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let lane = project.find(args.lane.lane.as_deref())?;
    if args.window {
        return attach::in_window(&project, &lane)
            .and_then(|()| super::show::briefly(session, &project, lane.id, ""));
    }
    session.require_terminal("attaching")?;
    Err(attach::command(&project, lane.id, session.size())?.exec()).context("cannot run tmux")
}
