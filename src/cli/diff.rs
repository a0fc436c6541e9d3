use serde::Serialize;

use super::session::Session;
use super::{LaneArg, console};
use crate::model::change::FileChange;
use crate::model::error::Result;
use crate::model::ids::{CommitId, TreeId};
use crate::model::wording::Tone;
use crate::ops::inspect::Content;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// Only the files, and how many lines changed in each
    #[arg(long)]
    stat: bool,
}

#[derive(Serialize)]
struct Diff<'a> {
    from: &'a CommitId,
    tree: &'a TreeId,
    files: &'a [FileChange],
    patch: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let content = Content::glance(&project, &project.find(args.lane.lane.as_deref())?)?;
    match (!args.stat).then(|| content.patch(&project)).transpose()? {
        Some(patch) if !session.console.wants_json => session.console.verbatim(&patch, tone),
        patch => {
            let patch = patch.map(|patch| String::from_utf8_lossy(&patch).into_owned());
            let row = |change: &FileChange| {
                [
                    Tone::Faint.say(change.kind.letter().to_string()),
                    Tone::Plain.say(change.title()),
                    Tone::Faint.say(change.size()),
                ]
            };
            let diff =
                Diff { from: &content.fork, tree: &content.snapshot.tree, files: &content.changes, patch };
            session
                .console
                .result(&diff, &console::table(&content.changes.iter().map(row).collect::<Vec<_>>()));
        }
    }
    for gap in &content.snapshot.gaps {
        session.console.note(&format!("not shown: {gap}"));
    }
    Ok(())
}

fn tone(line: &str) -> Tone {
    match line.as_bytes().first() {
        Some(b'+') => Tone::Good,
        Some(b'-') => Tone::Bad,
        Some(b'@') => Tone::Active,
        Some(b' ') => Tone::Plain,
        _ => Tone::Strong,
    }
}
