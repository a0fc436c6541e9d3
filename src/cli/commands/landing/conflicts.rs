use serde::Serialize;

use crate::api::commands::ListLanes;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::model::base::text;
use crate::model::status::view::LaneView;
use crate::present::tone::Tone;

#[derive(Serialize)]
struct Conflict<'a> {
    lanes: [String; 2],
    paths: &'a [String],
}

pub fn run(session: &Session) -> Result<Outcome> {
    let mut views = session.run(ListLanes { with_closed: false })?.lanes;
    views.sort_by_key(|view| view.lane().id);
    let mut conflicts = Vec::new();
    let mut outcome = Outcome::Done;
    for view in &views {
        let lane = view.lane();
        if !view.forecast.base.is_empty() {
            conflicts.push(Conflict {
                lanes: [lane.name().into(), lane.base_name()],
                paths: &view.forecast.base,
            });
        }
        // Each pair is listed once, under its older lane.
        for clash in view
            .forecast
            .lanes
            .iter()
            .filter(|clash| clash.lane > lane.id)
        {
            conflicts.push(Conflict {
                lanes: [lane.name().into(), clash.name.clone()],
                paths: &clash.paths,
            });
        }
        if let Some(cause) = why_unknown(view) {
            let words = format!("Whether {} conflicts is unknown: {cause}", lane.name());
            session.console.aside(&Tone::Doubt.lines(0, &words));
            outcome = Outcome::Inconclusive;
        }
    }
    let row = |conflict: &Conflict| {
        let [a, b] = conflict.lanes.each_ref().map(|name| Tone::Strong.say(name));
        [a, b, Tone::Plain.say(text::list(conflict.paths))]
    };
    let rows: Vec<_> = conflicts.iter().map(row).collect();
    session.console.result(&conflicts, &console::table(&rows));
    if conflicts.is_empty() && outcome == Outcome::Done {
        session.console.remark("No conflicts.");
    }
    Ok(outcome)
}

fn why_unknown(view: &LaneView) -> Option<&String> {
    let unreadable = view.ledger().filter(|ledger| ledger.tree.is_none());
    let notice = unreadable.and_then(|ledger| ledger.notices.first());
    view.forecast
        .unknown
        .as_ref()
        .or(notice.map(|notice| &notice.text))
}
