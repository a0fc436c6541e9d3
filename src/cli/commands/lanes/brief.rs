use serde::Serialize;

use crate::cli::LaneArg;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::present::tone::Tone;

#[derive(Serialize)]
struct Brief<'a> {
    lane: &'a str,
    brief: &'a str,
}

pub fn run(session: &Session, args: LaneArg) -> Result<()> {
    let project = session.project()?;
    let lane = project.find(args.lane.as_deref())?;
    let brief = project.journal.brief(lane.id)?.text;
    if session.console.wants_json {
        session.console.json(&Brief {
            lane: lane.name(),
            brief: &brief,
        });
    } else {
        session.console.verbatim(brief.as_bytes(), |_| Tone::Plain);
    }
    Ok(())
}
