use serde::Serialize;

use crate::api::LaneRef;
use crate::api::commands::{AbortSync, LaneSync, OnConflict, SyncLanes};
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::lane::Lane;
use crate::present::tone::Tone;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("way").args(["agent", "by_hand", "abort"]))]
pub struct Args {
    /// The lanes. Inside a lane's worktree its name may be left out
    lanes: Vec<String>,
    /// Every open lane that has work to land
    #[arg(long, conflicts_with_all = ["lanes", "abort"])]
    all: bool,
    /// At a conflict, leave the merge open and hand it to the lane's agent
    #[arg(long)]
    agent: bool,
    /// At a conflict, leave the merge open for you to resolve
    #[arg(long)]
    by_hand: bool,
    /// Cancel a merge that was left open
    #[arg(long)]
    abort: bool,
}

#[derive(Serialize)]
struct SyncReport<'a> {
    lane: &'a str,
    onto: String,
    changed: bool,
    conflicts: Vec<String>,
    error: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let lanes = LaneRef::all(args.lanes);
    let on_conflict = if args.agent {
        OnConflict::Agent
    } else if args.by_hand {
        OnConflict::ByHand
    } else {
        OnConflict::Stop
    };
    let results = if args.abort {
        session.run(AbortSync { lanes })?
    } else {
        session.run(SyncLanes {
            lanes,
            all: args.all,
            on_conflict,
        })?
    };

    let mut lines = Vec::new();
    let mut outcome = Outcome::Done;
    for LaneSync { lane, result } in &results {
        let name = lane.name();
        match result {
            Err(error) => {
                session
                    .console
                    .aside(&console::explain(&error.clone().during(name)));
                outcome = error.outcome;
            }
            Ok(_) if args.abort => {
                let words = format!(
                    "{name} is as it was before the sync. What it held just now is the last \
                     checkpoint of `sluice provenance {name}`."
                );
                lines.extend(Tone::Plain.lines(0, &words));
            }
            Ok(synced) if synced.conflicts.is_empty() => {
                lines.extend(Tone::Plain.lines(0, &synced.describe(name)));
            }
            Ok(synced) => {
                lines.extend(Tone::Doubt.lines(0, &synced.describe(name)));
                lines.extend(Tone::Plain.lines(0, &next_step(lane, on_conflict)));
                outcome = Outcome::Negative;
            }
        }
    }
    let reports: Vec<_> = results.iter().map(report).collect();
    session.console.result(&reports, &lines);
    Ok(outcome)
}

fn next_step(lane: &Lane, on_conflict: OnConflict) -> String {
    match on_conflict {
        OnConflict::Stop => {
            "Sync again with --agent to hand it to the lane's agent, or with --by-hand.".into()
        }
        OnConflict::ByHand => format!(
            "Resolve them in {}, `git add` them, and commit. --abort backs out.",
            lane.opening.path.display()
        ),
        OnConflict::Agent => "A message to its agent is queued. --abort backs out.".into(),
    }
}

fn report(each: &LaneSync) -> SyncReport<'_> {
    let synced = each.result.clone().unwrap_or_default();
    SyncReport {
        lane: each.lane.name(),
        onto: synced.onto,
        changed: synced.changed,
        conflicts: synced.conflicts,
        error: each.result.as_ref().err().map(Error::to_string),
    }
}
