use super::session::Session;
use super::{LaneArg, show, trust};
use crate::model::error::Result;
use crate::ops::resume::{self, Start};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// Start a new conversation, with the brief
    #[arg(long)]
    fresh: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project_to_change("resume a lane")?;
    let lane = project.find(args.lane.lane.as_deref())?;
    trust::offer(session, &project)?;
    resume::resume(
        &project,
        lane.id,
        if args.fresh { Start::Afresh } else { Start::Conversation },
        session.size(),
    )?;
    show::briefly(session, &project, lane.id, &format!("Started {} in {}", lane.opening.agent, lane.name()))
}
