use super::show;
use crate::api::commands::{Retarget, Retargeted};
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::text;

#[derive(clap::Args)]
pub struct Args {
    lane: String,
    /// The branch that it is to land on
    base: String,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let Retargeted { lane, moved } = session.run(Retarget {
        lane: args.lane.into(),
        base: args.base,
    })?;
    let words = format!(
        "{} will land on {}. No file was changed; `sluice sync {}` moves the work onto that \
         branch.",
        text::list(&moved),
        lane.base_name(),
        moved.join(" ")
    );
    show::briefly(session, lane.id, &words)
}
