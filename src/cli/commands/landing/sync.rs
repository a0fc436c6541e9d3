use serde::Serialize;

use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::status::view::LaneStatus;
use crate::ops::landing::sync::{self, OnConflict, Synced};
use crate::ops::status;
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
    /// Back out of a merge that was left open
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
    let project = session.project_to_change()?;
    let mut lanes = match args.all {
        true => status::list(&project, false)?
            .0
            .into_iter()
            .filter(|view| {
                view.status() == LaneStatus::Open
                    && view.lane_state.run_id().is_none()
                    && view.lane().require_own_worktree().is_ok()
            })
            .map(|view| view.lane_state.lane)
            .collect(),
        false => project.find_all(&args.lanes)?,
    };
    // A parent is older than the lanes that are stacked on it.
    lanes.sort_by_key(|lane| lane.id);
    let way = if args.agent {
        OnConflict::Agent
    } else if args.by_hand {
        OnConflict::ByHand
    } else {
        OnConflict::Stop
    };
    let (mut reporter, mut report, mut lines, mut outcome) = (
        session.reporter(false)?,
        Vec::new(),
        Vec::new(),
        Outcome::Done,
    );
    for lane in &lanes {
        let result = match args.abort {
            true => sync::abort(&project, lane.id).map(|()| Synced {
                changed: true,
                ..Synced::default()
            }),
            false => sync::sync(&project, lane.id, way, &mut reporter),
        };
        match &result {
            Err(error) if lanes.len() == 1 => return Err(error.clone()),
            Err(error) => {
                session
                    .console
                    .aside(&console::explain(&error.clone().during(lane.name())));
                outcome = error.outcome;
            }
            Ok(_) if args.abort => lines.extend(Tone::Plain.lines(
                0,
                &format!(
                    "{0} is as it was before the sync. What it held just now is the last \
                     checkpoint of `sluice provenance {0}`.",
                    lane.name()
                ),
            )),
            Ok(synced) if synced.conflicts.is_empty() => {
                lines.extend(Tone::Plain.lines(0, &synced.describe(lane.name())))
            }
            Ok(synced) => {
                let next = match way {
                    OnConflict::Stop => {
                        "Sync again with --agent to hand it to the lane's agent, or with \
                         --by-hand."
                            .into()
                    }
                    OnConflict::ByHand => format!(
                        "Resolve them in {}, `git add` them, and commit. --abort backs out.",
                        lane.opening.path.display()
                    ),
                    OnConflict::Agent => {
                        "A message to its agent is queued. --abort backs out.".into()
                    }
                };
                lines.extend(
                    [
                        Tone::Doubt.lines(0, &synced.describe(lane.name())),
                        Tone::Plain.lines(0, &next),
                    ]
                    .concat(),
                );
                outcome = Outcome::Negative;
            }
        }
        let (
            error,
            Synced {
                onto,
                changed,
                conflicts,
            },
        ) = (
            result.as_ref().err().map(Error::to_string),
            result.unwrap_or_default(),
        );
        report.push(SyncReport {
            lane: lane.name(),
            onto,
            changed,
            conflicts,
            error,
        });
    }
    session.console.result(&report, &lines);
    Ok(outcome)
}
