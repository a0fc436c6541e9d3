use std::path::PathBuf;

use crate::cli::LaneArg;
use crate::cli::commands::lanes::show;
use crate::cli::commands::setup::trust;
use crate::cli::output::json;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::ops::checks::replan;
use crate::ops::{Project, status};
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// Replace the lane's own checks and criteria too
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Every open lane whose checks differ from the project's
    #[arg(long, conflicts_with_all = ["lane", "plan"])]
    all: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    if args.all {
        return all(session, &project);
    }
    let lane = project.find(args.lane.lane.as_deref())?;
    trust::offer(session, &project, Some(&lane.opening.base))?;
    let plans = replan::propose(
        &project,
        &lane,
        args.plan.map(|file| session.dir.join(file)).as_deref(),
    )?;
    if plans == lane.opening.plans {
        return show::briefly(
            session,
            &project,
            lane.id,
            &format!("The plan of {} is up to date", lane.name()),
        );
    }
    session.confirm(&replan::describe(&lane, &plans), "Revise its plan?")?;
    replan::replan(&project, &lane, plans)?;
    show::briefly(
        session,
        &project,
        lane.id,
        &format!("Revised the plan of {}", lane.name()),
    )
}

fn all(session: &Session, project: &Project) -> Result<()> {
    trust::offer(session, project, None)?;
    let revisions = replan::propose_all(project)?;
    let mut words = "Every lane has the project's present checks.".to_owned();
    if !revisions.is_empty() {
        let count = text::count(revisions.len(), "lane");
        session.confirm(
            &replan::describe_all(&revisions),
            &format!("Update {count}?"),
        )?;
        replan::replan_all(project, &revisions)?;
        words = format!("Updated {count}. Those whose agents have finished are being checked.");
    }
    let views = revisions
        .iter()
        .map(|revision| status::view(project, revision.lane.id));
    session.console.result(
        &json::lanes(&views.collect::<Result<Vec<_>>>()?),
        &Tone::Plain.lines(0, &words),
    );
    Ok(())
}
