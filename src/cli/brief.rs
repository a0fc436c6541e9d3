use serde::Serialize;

use super::LaneArg;
use super::session::Session;
use crate::model::error::Result;
use crate::model::wording::Tone;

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
        session.console.json(&Brief { lane: lane.name(), brief: &brief });
    } else {
        session.console.verbatim(brief.as_bytes(), |_| Tone::Plain);
    }
    Ok(())
}
