use serde::Serialize;

use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::model::base::text;
use crate::ops::status;
use crate::present::tone::Tone;

#[derive(Serialize)]
struct Conflict<'a> {
    lanes: [String; 2],
    paths: &'a [String],
}

pub fn run(session: &Session) -> Result<Outcome> {
    let (mut views, _) = status::list(&session.project()?, false)?;
    views.sort_by_key(|view| view.lane().id);
    let (mut conflicts, mut outcome) = (Vec::new(), Outcome::Done);
    for view in &views {
        let (lane, forecast) = (view.lane(), &view.forecast);
        let with = |other: String, paths| Conflict {
            lanes: [lane.name().into(), other],
            paths,
        };
        conflicts.extend(
            forecast
                .base
                .first()
                .map(|_| with(lane.base_name(), &forecast.base)),
        );
        conflicts.extend(
            forecast
                .lanes
                .iter()
                .filter(|clash| clash.lane > lane.id)
                .map(|clash| with(clash.name.clone(), &clash.paths)),
        );
        let unreadable = view
            .ledger()
            .filter(|ledger| ledger.tree.is_none())
            .and_then(|ledger| Some(&ledger.notices.first()?.text));
        if let Some(cause) = forecast.unknown.as_ref().or(unreadable) {
            session.console.aside(&Tone::Doubt.lines(
                0,
                &format!("Whether {} conflicts is unknown: {cause}", lane.name()),
            ));
            outcome = Outcome::Inconclusive;
        }
    }
    let row = |Conflict {
                   lanes: [a, b],
                   paths,
               }: &Conflict| {
        [
            Tone::Strong.say(a),
            Tone::Strong.say(b),
            Tone::Plain.say(text::list(paths)),
        ]
    };
    session.console.result(
        &conflicts,
        &console::table(&conflicts.iter().map(row).collect::<Vec<_>>()),
    );
    if conflicts.is_empty() && outcome == Outcome::Done && !session.console.wants_json {
        session.console.note("No conflicts.");
    }
    Ok(outcome)
}
