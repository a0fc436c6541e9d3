use std::time::Duration;

use serde::Serialize;

use crate::cli::commands::landing::land;
use crate::cli::output::json;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::model::evidence::ledger::Reading;
use crate::model::status::view::LaneView;
use crate::ops::landing::land::{LandOptions, LandOutcome};
use crate::ops::lanes::wait::{self, Until};
use crate::ops::setup::demo::Demo;
use crate::ops::status;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;
use crate::{cockpit, process};

#[derive(Serialize)]
struct Told<'a> {
    #[serde(flatten)]
    lane: json::Lane<'a>,
    ledger: Option<json::Ledger<'a>>,
}

pub fn run(session: &Session) -> Result<Outcome> {
    // Caught from the start, so that the demo is always cleared away.
    let mut reporter = session.reporter(false)?;
    let demo = Demo::start(&session.local, session.size())?;
    let project = &demo.project;
    if session.has_terminal() {
        cockpit::run(project, Vec::new(), Some(guide))?;
        session.console.note(
            "The demo's repository is gone. In one of your own, run `sluice init` and then \
                 `sluice`.",
        );
        return Ok(Outcome::Done);
    }

    let mut lines = Tone::Plain.lines(
        0,
        "Two scripted agents get one task. No model is involved, and the checks really run.",
    );
    for lane in &demo.lanes {
        wait::wait(
            project,
            lane.id,
            &[Until::Checked],
            Some(Duration::from_secs(120)),
        )?;
        let view = status::view(project, lane.id)?;
        lines.push(Sentence::default());
        lines.push(Sentence::new(
            0,
            [
                Tone::Strong.say(lane.name()),
                Tone::Plain.say(" says that it is done. The ledger:"),
            ],
        ));
        lines.extend(
            view.ledger()
                .iter()
                .flat_map(|ledger| wording::ledger(ledger, process::now())),
        );
        if view.is_ready() {
            let order = crate::ops::landing::land::propose(
                project,
                lane.id,
                &LandOptions::default(),
                &mut reporter,
            )?
            .order;
            for arrival in crate::ops::landing::land::land(project, &[order], &mut reporter) {
                if let LandOutcome::Landed(landing) =
                    arrival.map_err(|rejection| rejection.error)?
                {
                    lines.push(land::landed(lane, &landing));
                }
            }
        }
    }
    let (views, _) = status::list(project, false)?;
    let told = |view| Told {
        lane: json::lane(view),
        ledger: view
            .ledger()
            .map(|ledger| json::ledger(ledger, &project.layout)),
    };
    session
        .console
        .result(&views.iter().map(told).collect::<Vec<_>>(), &lines);
    Ok(Outcome::Done)
}

/// The next step of the tour, from how the lanes really stand.
fn guide(lanes: &[LaneView], selected: Option<&LaneView>, shows_evidence: bool) -> &'static str {
    let failed = |view: &LaneView| view.evidence() == Some(Reading::Failed);
    match selected {
        _ if lanes.iter().any(|view| view.landed().is_some()) => {
            "Landed, after the checks passed on the merged result. q ends the demo."
        }
        _ if !lanes.iter().any(LaneView::is_ready) => {
            "Two scripted agents have the same task. No model is involved."
        }
        Some(view) if view.is_ready() => {
            "This one is shown to be right. d shows its diff, and L lands it."
        }
        Some(view) if failed(view) && !shows_evidence => {
            "It says that all is well, and exited 0. Press e for the evidence."
        }
        Some(view) if failed(view) => {
            "The check really ran, and one line differs. Press j for the other lane."
        }
        _ => "Press j or k to look at the other lanes.",
    }
}
