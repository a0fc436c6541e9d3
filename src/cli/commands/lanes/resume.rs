use super::show;
use crate::api::commands::{Resume, ResumeAll, Start};
use crate::api::json;
use crate::cli::LaneArg;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// Start a new conversation, with the brief
    #[arg(long)]
    fresh: bool,
    /// Every lane that has lost its pane, as after a reboot
    #[arg(long, conflicts_with_all = ["lane", "fresh"])]
    all: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    if args.all {
        return all(session);
    }
    let lane = session.run(Resume {
        lane: args.lane.into(),
        start: if args.fresh {
            Start::Afresh
        } else {
            Start::Conversation
        },
    })?;
    let words = format!("Started {} in {}", lane.opening.agent, lane.name());
    show::briefly(session, lane.id, &words)?;
    Ok(Outcome::Done)
}

/// Fails if any lane could not be resumed, after it has tried them all.
fn all(session: &Session) -> Result<Outcome> {
    let results = session.run(ResumeAll)?;
    let mut outcome = Outcome::Done;
    let mut lines = Vec::new();
    for (lane, resumed) in &results {
        match resumed {
            Ok(()) => lines.extend(Tone::Plain.lines(0, &format!("Resumed {}", lane.name()))),
            Err(error) => {
                outcome = error.outcome;
                session
                    .console
                    .aside(&console::explain(&error.clone().during(lane.name())));
            }
        }
    }
    if results.is_empty() {
        lines.extend(Tone::Plain.lines(0, "No agent has lost its pane."));
    }
    let views = show::views_for_json(session, results.iter().map(|(lane, _)| lane.id))?;
    session.console.result(&json::lanes(&views), &lines);
    Ok(outcome)
}
