use super::show;
use crate::api::commands::{Restore, Restored};
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    /// The lane's name, from `sluice ls --all`
    lane: String,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let Restored { lane, warnings } = session.run(Restore {
        lane: args.lane.into(),
    })?;
    for warning in warnings {
        session.console.aside(&Tone::Doubt.lines(0, &warning));
    }
    let words = format!(
        "Restored {} in {}",
        lane.name(),
        lane.opening.path.display()
    );
    show::briefly(session, lane.id, &words)
}
