use super::session::Session;
use super::show;
use crate::model::error::Result;
use crate::model::wording::Tone;
use crate::ops::restore;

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
        &format!("Restored {} in {}", lane.name(), lane.opening.path.display()),
    )
}
