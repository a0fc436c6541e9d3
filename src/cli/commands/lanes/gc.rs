use serde::Serialize;

use crate::api::LaneRef;
use crate::api::commands::{Collect, Collected, Holding, Survey};
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::present::tone::{Phrase, Sentence, Tone};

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
    /// Only show what takes disk space
    #[arg(long, short = 'n')]
    dry_run: bool,
}

#[derive(Serialize)]
struct GcReport<'a> {
    lanes: Vec<Entry<'a>>,
    integration_bytes: u64,
    checkpoint_bytes: u64,
    event_bytes: u64,
    lock_bytes: u64,
    scratch_bytes: u64,
    reclaimed_bytes: u64,
    free_bytes: Option<u64>,
    deleted: Vec<&'a str>,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    bytes: u64,
    checkpoint_bytes: u64,
    event_bytes: u64,
    closed: bool,
    unlanded: bool,
    ignored_work: &'a [String],
    locked: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let names_none = args.lanes.is_empty();
    let collected = session.run(Collect {
        lanes: LaneRef::all(args.lanes),
        all: args.all,
        integration: args.integration,
        dry_run: args.dry_run,
    })?;
    let is_kept = |holding: &&Holding| {
        let is_chosen = collected
            .chosen
            .iter()
            .any(|name| name == holding.lane.name());
        names_none && holding.lane.is_closed() && !is_chosen
    };
    let kept: Vec<_> = collected.survey.lanes.iter().filter(is_kept).collect();

    let mut lines = if collected.has_deleted {
        deleted(&collected, &kept)
    } else {
        table(&collected.survey)
    };
    if collected.reclaimed_bytes > 0 {
        let size = text::size(collected.reclaimed_bytes);
        let words = format!("Freed {size} of checkpoints, events, locks and scratch folders.");
        lines.extend(Tone::Plain.lines(0, &words));
    }
    if kept.iter().any(|holding| !holding.ignored_work.is_empty()) {
        let hint =
            "`sluice restore LANE` brings a lane's files back, and `sluice gc LANE` deletes them.";
        lines.extend(Tone::Faint.lines(0, hint));
    }
    session.console.result(&report(&collected), &lines);
    Ok(())
}

fn table(survey: &Survey) -> Vec<Sentence> {
    let row = |bytes: u64, what: &str| {
        [
            Tone::Plain.say(format!("{:>9}", text::size(bytes))),
            Phrase::default(),
            Tone::Faint.say(what),
        ]
    };
    let mut rows: Vec<_> = survey.lanes.iter().map(Holding::row).collect();
    rows.push(row(survey.integration, "the integration worktree"));
    rows.push(row(survey.checkpoints, "checkpoints, of all lanes"));
    rows.push(row(survey.events, "events, of all lanes"));
    rows.push(row(survey.locks, "locks"));
    rows.push(row(survey.scratch, "scratch folders"));
    if let Some(free) = survey.free {
        rows.push(row(free, "free"));
    }
    console::table(&rows)
}

fn deleted(collected: &Collected, kept: &[&Holding]) -> Vec<Sentence> {
    let count = text::count(collected.chosen.len(), "lane");
    let mut lines = Tone::Plain.lines(0, &format!("Deleted {count}."));
    if !kept.is_empty() {
        let rows: Vec<_> = kept.iter().map(|holding| holding.row()).collect();
        lines.extend(Tone::Plain.lines(0, "Kept:"));
        lines.extend(console::table(&rows));
    }
    lines
}

fn report(collected: &Collected) -> GcReport<'_> {
    let survey = &collected.survey;
    let lanes = survey.lanes.iter().map(|holding| Entry {
        name: holding.lane.name(),
        bytes: holding.bytes,
        checkpoint_bytes: holding.checkpoint_bytes,
        event_bytes: holding.event_bytes,
        closed: holding.lane.is_closed(),
        unlanded: holding.has_work(),
        ignored_work: &holding.ignored_work,
        locked: holding.lock.is_some(),
    });
    let mut deleted = Vec::new();
    if collected.has_deleted {
        deleted.extend(collected.chosen.iter().map(String::as_str));
    }
    GcReport {
        lanes: lanes.collect(),
        integration_bytes: survey.integration,
        checkpoint_bytes: survey.checkpoints,
        event_bytes: survey.events,
        lock_bytes: survey.locks,
        scratch_bytes: survey.scratch,
        reclaimed_bytes: collected.reclaimed_bytes,
        free_bytes: survey.free,
        deleted,
    }
}
