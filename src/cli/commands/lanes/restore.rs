use super::show;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::ops::lanes::restore;
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    /// The lane's name, from `sluice ls --all`
    lane: String,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project_to_change()?;
    let lane = project.find(Some(&args.lane))?;
    for note in restore::restore(&project, lane.id, session.size())? {
        session.console.aside(&Tone::Doubt.lines(0, &note));
    }
    show::briefly(
        session,
        &project,
        lane.id,
        &format!(
            "Restored {} in {}",
            lane.name(),
            lane.opening.path.display()
        ),
    )
}
