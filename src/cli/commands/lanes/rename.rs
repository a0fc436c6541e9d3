use super::show;
use crate::api::commands::Rename;
use crate::cli::session::Session;
use crate::model::base::error::Result;

#[derive(clap::Args)]
pub struct Args {
    lane: String,
    new_name: String,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let lane = session.run(Rename {
        lane: args.lane.clone().into(),
        new_name: args.new_name,
    })?;
    let branch = &lane.opening.branch;
    let words = format!(
        "{} is now {}, on the branch {branch}",
        args.lane,
        lane.name()
    );
    show::briefly(session, lane.id, &words)
}
