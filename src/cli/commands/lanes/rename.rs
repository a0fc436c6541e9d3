use super::show;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::ops::lanes::rename;

#[derive(clap::Args)]
pub struct Args {
    lane: String,
    new_name: String,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project_to_change()?;
    let lane = rename::rename(&project, project.find(Some(&args.lane))?.id, &args.new_name)?;
    show::briefly(
        session,
        &project,
        lane.id,
        &format!(
            "{} is now {}, on the branch {}",
            args.lane,
            lane.name(),
            lane.opening.branch
        ),
    )
}
