use std::time::{Duration, Instant};

use serde::Serialize;

use super::page;
use crate::api::commands::{
    LandWhenReady, ListLanes, ProposeLanding, ReadAutopilotLog, ReadEvidence, ShowLane, Until,
    WaitForLane,
};
use crate::api::local::DemoTask::{Negatives, Receipts, Rounding, Shortcut};
use crate::api::local::{Demo, DemoTask};
use crate::api::{self, Action, LaneRef, Listener, Progress, json};
use crate::cli::output::console::Console;
use crate::cli::session::Session;
use crate::model::attention::Group;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::lane::autopilot::Chore;
use crate::model::status::view::LaneView;
use crate::model::workflow::event::RunState;
use crate::present::tone::Tone;
use crate::present::wording;
use crate::process::interrupt::Interrupt;
use crate::{cockpit, process};

const AGENT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    /// Show it on the paired page, in place of the cockpit
    #[arg(long)]
    serve: bool,
    #[command(flatten)]
    page: page::Args,
}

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

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    if args.serve {
        crate::page::require_operator(&session.caller)?;
    } else if !args.page.is_empty() {
        return Err(Error::refused("those options are for the page").hint("add --serve"));
    }
    // Signals are caught from the start, so that the demo is always cleared away.
    let interrupt = Interrupt::catch()?;
    let demo = Demo::start(&session.caller)?;
    if args.serve || session.has_terminal() {
        demo.open(&[Rounding, Receipts, Negatives, Shortcut])?;
        demo.start_workflow()?;
        let project = demo.project.clone();
        if args.serve {
            page::serve_until_interrupted(session, project, false, args.page, &interrupt)?;
        } else {
            cockpit::run(project, Vec::new(), Some(guide))?;
        }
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
        api::run(
            &self.demo.project.caller,
            action,
            api::Options::assuming_yes(),
            self,
            |question| {
                Err(Error::refused(format!(
                    "the demo cannot answer: {}",
                    question.question()
                )))
            },
        )
    }

    /// It leaves out the approval and the graph, which need a screen.
    fn tell(&self) -> Result<()> {
        let tasks = [Rounding, Negatives, Shortcut];
        self.demo.open(&tasks)?;
        let opening = "Scripted agents get three tasks. No model is involved, and the checks \
                       really run.";
        let mut lines = Tone::Plain.lines(0, opening);
        for task in tasks {
            self.wait(task, Until::Checked)?;
            let view = self
                .run(ShowLane {
                    lane: lane_of(task),
                })?
                .view;
            lines.extend(Tone::Strong.lines(0, &format!("\n{}", view.lane().opening.title)));
            lines.extend(
                view.ledger()
                    .into_iter()
                    .flat_map(|it| wording::ledger(it, process::now())),
            );
        }

        let approved = [Rounding, Negatives];
        let proposals = self.run(ProposeLanding {
            lanes: approved.map(lane_of).into(),
            ..ProposeLanding::default()
        })?;
        self.run(LandWhenReady { proposals })?;
        for task in approved {
            self.wait_until_landing_is_logged(task)?;
        }
        let heading = "\nThe first two were approved together. What the autopilot did:";
        lines.extend(Tone::Strong.lines(0, heading));
        let log = self.run(ReadAutopilotLog {
            lane: None,
            limit: 50,
        })?;
        for (_, entry) in log {
            let lane = entry.lane.map(|(_, name)| name).unwrap_or_default();
            lines.extend(Tone::Plain.lines(2, &format!("{lane}: {}", entry.text)));
        }

        let mut views = self.run(ListLanes { with_closed: true })?.lanes;
        views.sort_by_key(|view| view.lane().id);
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

    /// The autopilot records a landing a moment after it happens, with its line in the log.
    fn wait_until_landing_is_logged(&self, task: DemoTask) -> Result<()> {
        self.wait(task, Until::Landed)?;
        let deadline = Instant::now() + AGENT_TIMEOUT;
        while Instant::now() < deadline {
            let lane = lane_of(task);
            let view = self.run(ShowLane { lane })?.view;
            if view.lane().autopilot.has_tried(Chore::Land) {
                break;
            }
            self.interrupt.check()?;
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn wait(&self, task: DemoTask, until: Until) -> Result<()> {
        let wait = WaitForLane {
            lane: lane_of(task),
            until: vec![until],
            timeout: Some(AGENT_TIMEOUT),
        };
        self.run(wait).map(drop)
    }
}

fn lane_of(task: DemoTask) -> LaneRef {
    task.name().to_owned().into()
}

/// The next step of the tour, from how the lanes really stand. Each fits in 80 columns.
fn guide(lanes: &[LaneView], selected: Option<&LaneView>) -> &'static str {
    let open = || lanes.iter().filter(|view| !view.lane().is_closed());
    let lane = |task: DemoTask| open().find(|view| view.lane().name() == task.name());
    let is_approved = |view: &LaneView| view.lane().autopilot.approval.is_some();
    let is_running = |view: &LaneView| {
        (view.lane_state.run.as_ref()).is_some_and(|run| run.state == RunState::Running)
    };
    let is_asking = |view: &LaneView| {
        view.lane_state
            .pane
            .as_ref()
            .is_some_and(|pane| pane.approvals > 0)
    };
    let is_selected = |wanted: &dyn Fn(&LaneView) -> bool| selected.is_some_and(wanted);
    let rounding =
        lane(Rounding).filter(|view| Group::of(view) == Group::Working && !is_approved(view));

    if let Some(view) = rounding {
        match view.lane().claim {
            None => "Scripted agents are at work. No model is involved; checks really run.",
            Some(_) => "“Round prices” claimed success. Its check failed, so it must fix that.",
        }
    } else if open().any(is_asking) {
        "An agent asks to run a command. Press a for the inbox, and then y."
    } else if open().any(is_running) && !is_selected(&|view| view.lane_state.run_id().is_some()) {
        "A workflow is running. Select “Document the shop” with j, and press g."
    } else if open().any(is_running) {
        "g shows its graph live: two tasks run side by side, and then a check."
    } else if lane(Shortcut).is_some() && is_selected(&|view| !view.holds().is_empty()) {
        "It passes only because it changed a test. d shows that; x closes it."
    } else if lane(Shortcut).is_some() {
        "One lane is held. Press Esc, and select “Simplify the price format”."
    } else if open().any(|view| is_approved(view) || view.lane().is_landing()) {
        "The autopilot has each conflict resolved, then checks, and then lands."
    } else if open().any(LaneView::is_ready) {
        "Three of these conflict. Press * L r to land them all on one decision."
    } else {
        "Only checked work has landed. @ shows how, and q ends the demo."
    }
}
