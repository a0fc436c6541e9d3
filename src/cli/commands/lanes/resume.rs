use super::show;
use crate::cli::LaneArg;
use crate::cli::commands::setup::trust;
use crate::cli::output::{console, json};
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::ops::agents::resume::{self, Start};
use crate::ops::{Project, status};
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
    let project = session.project_to_change()?;
    trust::offer(session, &project, None)?;
    if args.all {
        return all(session, &project);
    }
    let lane = project.find(args.lane.lane.as_deref())?;
    resume::resume(
        &project,
        lane.id,
        if args.fresh {
            Start::Afresh
        } else {
            Start::Conversation
        },
        session.size(),
    )?;
    show::briefly(
        session,
        &project,
        lane.id,
        &format!("Started {} in {}", lane.opening.agent, lane.name()),
    )?;
    Ok(Outcome::Done)
}

/// Fails if any lane could not be resumed, after it has tried them all.
fn all(session: &Session, project: &Project) -> Result<Outcome> {
    let mut outcome = Outcome::Done;
    let (mut views, mut lines) = (Vec::new(), Vec::new());
    for (lane, resumed) in resume::resume_all(project, session.size())? {
        match resumed {
            Ok(()) => lines.extend(Tone::Plain.lines(0, &format!("Resumed {}", lane.name()))),
            Err(error) => {
                outcome = error.outcome;
                session
                    .console
                    .aside(&console::explain(&error.during(lane.name())));
            }
        }
        views.push(status::view(project, lane.id)?);
    }
    if views.is_empty() {
        lines.extend(Tone::Plain.lines(0, "No agent has lost its pane."));
    }
    session.console.result(&json::lanes(&views), &lines);
    Ok(outcome)
}
