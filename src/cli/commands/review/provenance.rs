use crate::cli::LaneArg;
use crate::cli::commands::lanes::show;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::model::lane::history::Occasion;
use crate::ops::review::provenance;
use crate::present::history::Entry;
use crate::present::tone::Tone;
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// First keep the present content as a checkpoint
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
    let project = if args.mark {
        session.project_to_change()?
    } else {
        session.project()?
    };
    let lane = project.find(args.lane.lane.as_deref())?;
    args.mark
        .then(|| provenance::checkpoint(&project, lane.id, Occasion::Asked))
        .transpose()?;
    let history = provenance::history(&project, &lane)?;
    let row = |entry: &Entry| {
        [
            Tone::Faint.say(format!("{} ago", text::age(process::now().since(entry.at)))),
            entry.words.clone(),
        ]
    };
    session.console.result(
        &history.checkpoints,
        &console::table(&history.entries.iter().map(row).collect::<Vec<_>>()),
    );
    Ok(())
}

pub fn rewind(session: &Session, args: RewindArgs) -> Result<()> {
    let project = session.project()?;
    let lane = project.find(args.lane.lane.as_deref())?;
    provenance::tree_at(&project, &lane, args.to)?;
    let what = format!("{} to checkpoint {}", lane.name(), args.to);
    session.confirm(
        &Tone::Faint.lines(0, provenance::REWIND_EXPLANATION),
        &format!("Rewind {what}?"),
    )?;
    provenance::rewind(&project, lane.id, args.to)?;
    show::briefly(session, &project, lane.id, &format!("Rewound {what}"))
}
