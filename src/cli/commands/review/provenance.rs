use crate::api::commands::{Checkpoint, ReadHistory, Rewind};
use crate::api::{LaneRef, json};
use crate::cli::LaneArg;
use crate::cli::commands::lanes::show;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::present::history::Entry;
use crate::present::tone::Tone;
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// First save the lane's current files as a checkpoint
    #[arg(long)]
    pub mark: bool,
}

#[derive(clap::Args)]
pub struct RewindArgs {
    #[command(flatten)]
    lane: LaneArg,
    /// The checkpoint's number, from `sluice provenance`
    #[arg(long, value_name = "N")]
    to: usize,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let lane: LaneRef = args.lane.into();
    if args.mark {
        session.run(Checkpoint { lane: lane.clone() })?;
    }
    let history = session.run(ReadHistory { lane })?;
    let row = |entry: &Entry| {
        let age = text::age(process::now().since(entry.at));
        [Tone::Faint.say(format!("{age} ago")), entry.words.clone()]
    };
    let rows: Vec<_> = history.entries.iter().map(row).collect();
    let checkpoints: Vec<_> = history.checkpoints.iter().map(json::checkpoint).collect();
    session.console.result(&checkpoints, &console::table(&rows));
    Ok(())
}

pub fn rewind(session: &Session, args: RewindArgs) -> Result<()> {
    let lane = session.run(Rewind {
        lane: args.lane.into(),
        checkpoint: args.to,
    })?;
    let words = format!("Rewound {} to checkpoint {}", lane.name(), args.to);
    show::briefly(session, lane.id, &words)
}
