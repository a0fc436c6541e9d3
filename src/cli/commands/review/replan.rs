use std::path::PathBuf;

use crate::api::commands::{Replan, ReplanAll, Replanned};
use crate::api::json;
use crate::cli::LaneArg;
use crate::cli::commands::lanes::show;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::text;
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
    if args.all {
        return all(session);
    }
    let Replanned { lane, has_changed } = session.run(Replan {
        given: None,
        lane: args.lane.into(),
        plan: args.plan,
        detects_checks: false,
    })?;
    let words = if has_changed {
        format!("Revised the plan of {}", lane.name())
    } else {
        format!("The plan of {} is up to date", lane.name())
    };
    show::briefly(session, lane.id, &words)
}

fn all(session: &Session) -> Result<()> {
    let updated = session.run(ReplanAll)?;
    let words = if updated.is_empty() {
        "Every lane has the project's present checks.".to_owned()
    } else {
        let count = text::count(updated.len(), "lane");
        format!("Updated {count}. Those whose agents have finished are being checked.")
    };
    let views = show::views_for_json(session, updated)?;
    session
        .console
        .result(&json::lanes(&views), &Tone::Plain.lines(0, &words));
    Ok(())
}
