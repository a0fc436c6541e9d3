use std::path::PathBuf;

use super::session::Session;
use super::{LaneArg, show, trust};
use crate::model::error::Result;
use crate::ops::replan;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// Replace the lane's own checks and criteria too
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let lane = project.find(args.lane.lane.as_deref())?;
    trust::offer(session, &project, Some(&lane.opening.base))?;
    let plans = replan::propose(&project, &lane, args.plan.map(|file| session.dir.join(file)).as_deref())?;
    if plans == lane.opening.plans {
        return show::briefly(
            session,
            &project,
            lane.id,
            &format!("The plan of {} is up to date", lane.name()),
        );
    }
    session.confirm(&replan::describe(&lane, &plans), "Revise its plan?")?;
    replan::replan(&project, &lane, plans)?;
    show::briefly(session, &project, lane.id, &format!("Revised the plan of {}", lane.name()))
}
