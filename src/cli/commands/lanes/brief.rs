use crate::api::commands::ReadBrief;
use crate::cli::LaneArg;
use crate::cli::session::Session;
use crate::model::base::error::Result;

pub fn run(session: &Session, args: LaneArg) -> Result<()> {
    let brief = session.run(ReadBrief { lane: args.into() })?;
    if session.console.wants_json {
        session.console.json(&brief);
    } else {
        session.console.text(&brief.brief);
    }
    Ok(())
}
