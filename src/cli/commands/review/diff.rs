use serde::Serialize;

use crate::cli::LaneArg;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::change::FileChange;
use crate::model::base::error::Result;
use crate::model::base::ids::TreeId;
use crate::ops::review::provenance;
use crate::ops::status::Content;
use crate::ops::worktrees::sandboxing;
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
}

#[derive(Serialize)]
struct Diff<'a> {
    from: &'a TreeId,
    tree: &'a TreeId,
    files: &'a [FileChange],
    patch: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let lane = project.find(args.lane.lane.as_deref())?;
    sandboxing::reconcile(&project, &lane);
    let (content, repo) = (Content::scratch_snapshot(&project, &lane)?, &project.repo);
    let at = |checkpoint| provenance::tree_at(&project, &lane, checkpoint);
    let from = args.from.map_or_else(|| repo.tree_of(&content.fork), at)?;
    let to = args
        .to
        .map_or_else(|| Ok(content.snapshot.tree.clone()), at)?;
    let between = args
        .from
        .or(args.to)
        .map(|_| repo.changes(&from, &to, content.scratch.as_ref()))
        .transpose()?;
    let changes = between.as_deref().unwrap_or(&content.changes);
    match (!args.stat)
        .then(|| repo.patch(&from, &to, content.scratch.as_ref()))
        .transpose()?
    {
        Some(patch) if !session.console.wants_json => {
            session.console.verbatim(&patch, Tone::of_diff_line)
        }
        patch => {
            let patch = patch.map(|patch| String::from_utf8_lossy(&patch).into_owned());
            let row = |change: &FileChange| {
                [
                    Tone::Faint.say(change.kind.letter().to_string()),
                    Tone::Plain.say(change.title()),
                    Tone::Faint.say(change.size()),
                ]
            };
            let diff = Diff {
                from: &from,
                tree: &to,
                files: changes,
                patch,
            };
            session.console.result(
                &diff,
                &console::table(&changes.iter().map(row).collect::<Vec<_>>()),
            );
        }
    }
    for gap in &content.snapshot.gaps {
        session.console.note(&format!("not shown: {gap}"));
    }
    Ok(())
}
