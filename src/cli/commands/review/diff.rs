use serde::Serialize;

use crate::api::commands::ReadDiff;
use crate::api::json;
use crate::cli::LaneArg;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::change::FileChange;
use crate::model::base::error::Result;
use crate::model::base::ids::TreeId;
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// Only the files, and how many lines changed in each
    #[arg(long)]
    stat: bool,
    /// From this checkpoint, rather than from where the lane forked
    #[arg(long, value_name = "N")]
    from: Option<usize>,
    /// To this checkpoint, rather than to the present
    #[arg(long, value_name = "N")]
    to: Option<usize>,
    /// Only what has changed since you approved the lane with `land --when-ready`
    #[arg(long, conflicts_with = "from")]
    since_approval: bool,
}

#[derive(Serialize)]
struct Diff<'a> {
    from: &'a TreeId,
    tree: &'a TreeId,
    files: Vec<json::Change<'a>>,
    patch: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let diff = session.run(ReadDiff {
        lane: args.lane.into(),
        from: args.from,
        to: args.to,
        since_approval: args.since_approval,
        with_patch: !args.stat,
    })?;
    match &diff.patch {
        Some(patch) if !session.console.wants_json => {
            session.console.bytes(patch, Tone::of_diff_line);
        }
        patch => {
            let row = |change: &FileChange| {
                [
                    Tone::Faint.say(change.kind.letter().to_string()),
                    Tone::Plain.say(change.title()),
                    Tone::Faint.say(change.size()),
                ]
            };
            let rows: Vec<_> = diff.files.iter().map(row).collect();
            let report = Diff {
                from: &diff.from,
                tree: &diff.to,
                files: diff.files.iter().map(json::change).collect(),
                patch: patch
                    .as_ref()
                    .map(|patch| String::from_utf8_lossy(patch).into_owned()),
            };
            session.console.result(&report, &console::table(&rows));
        }
    }
    for gap in &diff.gaps {
        session.console.note(&format!("not shown: {gap}"));
    }
    Ok(())
}
