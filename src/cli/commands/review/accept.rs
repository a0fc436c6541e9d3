use serde::Serialize;

use crate::cli::LaneArg;
use crate::cli::output::json;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Result};
use crate::ops::status::{self, Content, holds};
use crate::present::tone::Tone;
use crate::present::wording;

#[derive(Serialize)]
struct Accepted<'a> {
    lane: &'a str,
    accepted: Vec<json::Hold<'a>>,
}

pub fn run(session: &Session, args: LaneArg) -> Result<()> {
    if session.is_for_agent() {
        return Err(Error::refused("an agent cannot accept a hold")
            .hint("tell the operator why the change is right; they run `sluice accept`"));
    }
    let project = session.project()?;
    let lane = project.find(args.lane.as_deref())?;
    let name = lane.name();
    let content = Content::scratch_snapshot(&project, &lane)?;
    let ledger = status::ledger(&project, &lane, Ok(&content));
    let mut found = ledger.holds.clone();
    found.extend(holds::of_history(&project, &lane, &content)?);
    let words = if !found.is_empty() {
        session.confirm(
            &wording::holds(&found),
            &format!("Accept these changes of {name}?"),
        )?;
        holds::accept(&project, lane.id, &found, None)?;
        format!("Accepted. If {name} changes these files again, it needs a new acceptance.")
    } else if ledger.awaits_base_tests {
        format!(
            "{name} has no hold yet. `sluice check {name}` tries its code with the base's tests."
        )
    } else {
        format!("{name} has no hold.")
    };
    let accepted = Accepted {
        lane: name,
        accepted: found.iter().map(json::hold).collect(),
    };
    session
        .console
        .result(&accepted, &Tone::Plain.lines(0, &words));
    Ok(())
}
