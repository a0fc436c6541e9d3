use serde::Serialize;

use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::ops::lanes::gc::{self, Holding};
use crate::present::tone::{Phrase, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// The closed lanes to delete [default: those with nothing left to land]
    lanes: Vec<String>,
    /// Every closed lane, even with work that has not landed
    #[arg(long, conflicts_with = "lanes")]
    all: bool,
    /// Also the integration worktree, with its build caches
    #[arg(long)]
    integration: bool,
    /// Only show what takes room
    #[arg(long, short = 'n')]
    dry_run: bool,
}

#[derive(Serialize)]
struct GcReport<'a> {
    lanes: Vec<Entry<'a>>,
    integration_bytes: u64,
    free_bytes: Option<u64>,
    deleted: Vec<&'a str>,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    bytes: u64,
    closed: bool,
    unlanded: bool,
    ignored_work: &'a [String],
    locked: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let named = args
        .lanes
        .iter()
        .map(|name| project.find(Some(name)))
        .collect::<Result<Vec<_>>>()?;
    if let Some(open) = named.iter().find(|lane| !lane.is_closed()) {
        return Err(Error::refused(format!("{} is not closed", open.name()))
            .hint("only closed lanes are deleted"));
    }
    for lane in named.iter().filter(|_| !args.dry_run) {
        gc::refuse_if_locked(&project, lane)?;
    }
    let survey = gc::survey(&project)?;
    let wanted = |holding: &&Holding| match named.as_slice() {
        [] => {
            holding.is_spent() || (args.all && holding.lane.is_closed() && holding.lock.is_none())
        }
        named => named.iter().any(|lane| lane.id == holding.lane.id),
    };
    let chosen: Vec<_> = survey
        .lanes
        .iter()
        .filter(wanted)
        .filter(|_| !args.dry_run)
        .cloned()
        .collect();
    let mut rows: Vec<_> = survey.lanes.iter().map(Holding::row).collect();
    let others = [
        (Some(survey.integration), "the integration worktree"),
        (survey.free, "free"),
    ];
    rows.extend(others.iter().filter_map(|(bytes, what)| {
        Some([
            Tone::Plain.say(format!("{:>9}", text::size((*bytes)?))),
            Phrase::default(),
            Tone::Faint.say(what),
        ])
    }));
    let mut lines = console::table(&rows);
    let with_integration = args.integration && !args.dry_run;
    if with_integration || !chosen.is_empty() {
        let also = with_integration.then(|| {
            format!(
                "The integration worktree goes too: {}.",
                text::size(survey.integration)
            )
        });
        let what = [
            gc::describe(&chosen),
            Tone::Plain.lines(0, &also.unwrap_or_default()),
        ]
        .concat();
        session.confirm(&what, "Delete these?")?;
        let mut reporter = session.reporter(false)?;
        chosen
            .iter()
            .try_for_each(|holding| gc::remove(&project, holding, &mut reporter))?;
        with_integration
            .then(|| gc::remove_integration(&project, &mut reporter))
            .transpose()?;
        lines = Tone::Plain.lines(
            0,
            &format!("Deleted {}.", text::count(chosen.len(), "lane")),
        );
        let is_kept =
            |holding: &&Holding| named.is_empty() && holding.lane.is_closed() && !wanted(holding);
        let kept: Vec<_> = survey
            .lanes
            .iter()
            .filter(is_kept)
            .map(Holding::row)
            .collect();
        if !kept.is_empty() {
            lines.extend(Tone::Plain.lines(0, "Kept:"));
            lines.extend(console::table(&kept));
        }
    }
    let is_kept_for_files =
        |holding: &Holding| !holding.ignored_work.is_empty() && !wanted(&holding);
    if named.is_empty() && survey.lanes.iter().any(is_kept_for_files) {
        let hint =
            "`sluice restore LANE` brings a lane's files back, and `sluice gc LANE` deletes them.";
        lines.extend(Tone::Faint.lines(0, hint));
    }
    let lanes = survey.lanes.iter().map(|holding| Entry {
        name: holding.lane.name(),
        bytes: holding.bytes,
        closed: holding.lane.is_closed(),
        unlanded: holding.has_work(),
        ignored_work: &holding.ignored_work,
        locked: holding.lock.is_some(),
    });
    let deleted = chosen.iter().map(|holding| holding.lane.name()).collect();
    session.console.result(
        &GcReport {
            lanes: lanes.collect(),
            integration_bytes: survey.integration,
            free_bytes: survey.free,
            deleted,
        },
        &lines,
    );
    Ok(())
}
