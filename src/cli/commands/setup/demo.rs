use std::time::Duration;

use serde::Serialize;

use crate::api::commands::{
    Land, LandOutcome, ListLanes, ProposeLanding, ReadEvidence, ShowLane, Until, WaitForLane,
};
use crate::api::local::Demo;
use crate::api::{self, Action, Listener, Progress, json};
use crate::cli::commands::landing::land;
use crate::cli::output::console::Console;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::LaneId;
use crate::model::evidence::ledger::Reading;
use crate::model::status::view::LaneView;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;
use crate::process::interrupt::Interrupt;
use crate::{cockpit, process};

const AGENT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Serialize)]
struct Told<'a> {
    #[serde(flatten)]
    lane: json::Lane<'a>,
    ledger: Option<json::Ledger<'a>>,
}

/// The demo without a terminal, told as text.
struct Story {
    demo: Demo,
    console: Console,
    interrupt: Interrupt,
}

pub fn run(session: &Session) -> Result<Outcome> {
    // Signals are caught from the start, so that the demo is always cleared away.
    let interrupt = Interrupt::catch()?;
    let demo = Demo::start(&session.caller)?;
    if session.has_terminal() {
        cockpit::run(demo.project.clone(), Vec::new(), Some(guide))?;
        session.console.note(
            "The demo's repository is gone. In one of your own, run `sluice init` and then \
             `sluice`.",
        );
    } else {
        let console = session.console;
        Story {
            demo,
            console,
            interrupt,
        }
        .tell()?;
    }
    Ok(Outcome::Done)
}

impl Listener for Story {
    fn hear(&self, progress: Progress) {
        if let Progress::Step(words) = progress {
            self.console.note(&words);
        }
    }

    fn interrupt(&self) -> Result<Interrupt> {
        Ok(self.interrupt.clone())
    }
}

impl Story {
    fn run<A: Action>(&self, action: A) -> Result<A::Output> {
        api::run(&self.demo.project.caller, action, true, self, |question| {
            Err(Error::refused(format!(
                "the demo cannot answer: {}",
                question.question()
            )))
        })
    }

    fn tell(&self) -> Result<()> {
        let opening =
            "Two scripted agents get one task. No model is involved, and the checks really run.";
        let mut lines = Tone::Plain.lines(0, opening);
        for lane in &self.demo.lanes {
            lines.push(Sentence::default());
            lines.extend(self.follow(*lane)?);
        }
        let views = self.run(ListLanes { with_closed: false })?.lanes;
        let mut evidence = Vec::new();
        for view in &views {
            evidence.push(self.run(ReadEvidence {
                lane: view.lane().id.into(),
            })?);
        }
        let told = views.iter().zip(&evidence).map(|(view, evidence)| Told {
            lane: json::lane(view),
            ledger: Some(json::ledger(&evidence.ledger, &evidence.layout)),
        });
        self.console.result(&told.collect::<Vec<_>>(), &lines);
        Ok(())
    }

    /// Waits for the lane's checks, and lands it if they pass.
    fn follow(&self, id: LaneId) -> Result<Vec<Sentence>> {
        self.run(WaitForLane {
            lane: id.into(),
            until: vec![Until::Checked],
            timeout: Some(AGENT_TIMEOUT),
        })?;
        let view = self.run(ShowLane { lane: id.into() })?.view;
        let claim = [
            Tone::Strong.say(view.lane().name()),
            Tone::Plain.say(" says that it is done. The ledger:"),
        ];
        let mut lines = vec![Sentence::new(0, claim)];
        if let Some(ledger) = view.ledger() {
            lines.extend(wording::ledger(ledger, process::now()));
        }
        if view.is_ready() {
            let proposals = self.run(ProposeLanding {
                lanes: vec![id.into()],
                ..ProposeLanding::default()
            })?;
            for each in self
                .run(Land {
                    proposals,
                    shows_output: false,
                })?
                .results
            {
                let outcome = each.result.map_err(|rejection| rejection.error)?;
                if let LandOutcome::Landed(landing) = outcome {
                    lines.push(land::landed(&each.lane, &landing));
                }
            }
        }
        Ok(lines)
    }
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
