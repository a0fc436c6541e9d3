use serde::Serialize;

use crate::api::commands::Accept;
use crate::api::json;
use crate::cli::LaneArg;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::present::tone::Tone;

#[derive(Serialize)]
struct Accepted<'a> {
    lane: &'a str,
    accepted: Vec<json::Hold<'a>>,
}

pub fn run(session: &Session, args: LaneArg) -> Result<()> {
    let accepted = session.run(Accept { lane: args.into() })?;
    let name = &accepted.lane;
    let words = if !accepted.holds.is_empty() {
        format!("Accepted. If {name} changes these files again, it needs a new acceptance.")
    } else if accepted.awaits_base_tests {
        format!(
            "{name} has no hold yet. `sluice check {name}` tries its code with the base's tests."
        )
    } else {
        format!("{name} has no hold.")
    };
    let report = Accepted {
        lane: name,
        accepted: accepted.holds.iter().map(json::hold).collect(),
    };
    session
        .console
        .result(&report, &Tone::Plain.lines(0, &words));
    Ok(())
}
