//! A project of 25 lanes in every group, and what its feeds would send.

use ratatui::text::Line;

use super::*;
use crate::api::commands::Proposal;
use crate::api::live::AutopilotState;
use crate::api::live::approvals::ApprovalEvent;
use crate::cockpit::feeds;
use crate::cockpit::panels::agent::Preview;
use crate::cockpit::panels::{Diff, changes, files};
use crate::cockpit::state::Tab;
use crate::model::agent::approval::{Act, Ask, Call, Subject};
use crate::model::agent::pane::Spent;
use crate::model::base::change::FileChange;
use crate::model::base::ids::LaneId;
use crate::model::evidence::hold::{Hold, HoldKind};
use crate::model::landing::Landing;
use crate::model::landing::radar::Clash;

const TITLES: [&str; 25] = [
    "Deprecate make_str",
    "Document measure_table",
    "Retry failed uploads",
    "Accept enabled, disabled as booleans",
    "Round prices",
    "Faster help",
    "Port the examples",
    "Suggest a missing command",
    "Wrap long option names",
    "Close files on abort",
    "Type the decorators",
    "Support NO_COLOR",
    "Complete paths in fish",
    "Hide hidden groups",
    "Page through less",
    "Translate the errors",
    "Explain the context",
    "Parse negative numbers",
    "Drop Python 3.9",
    "Fix the progress bar",
    "Trim trailing spaces",
    "Sort the commands",
    "Pin the docs theme",
    "Update the licence year",
    "Rename the CI jobs",
];
const OLD: &str = "def to_bool(value: str) -> bool | None:\n    \"\"\"Reads a flag.\"\"\"\n    word = value.strip().lower()\n    if word in {\"1\", \"yes\"}:\n        return True\n    if word in {\"0\", \"no\"}:\n        return False\n    return None\n";
const SCREEN: &str = "● I found 14 callers of make_str.\n\n  Warn now, or remove it in 9.0?\n\n────────────────────────────────────────\n❯\n────────────────────────────────────────\n  ? for shortcuts";

fn lane(at: usize) -> LaneView {
    let title = TITLES[at];
    let words = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let name = Vec::from_iter(words.take(3)).join("-").to_lowercase();
    let (state, reading) = match at {
        0 => (Agent::Settled, Reading::NotRun),
        1 | 6 => (Agent::Waiting, Reading::NotRun),
        2 => (Agent::Exited, Reading::Failed),
        3 | 4 | 8 | 9 | 19.. => (Agent::Settled, Reading::Passed),
        _ => (Agent::Working, Reading::Stale),
    };
    let mut view = sample::lane(at as i64 + 1, &name, state, reading);
    let lane = &mut view.lane_state.lane;
    let pane = view.lane_state.pane.as_mut().unwrap();
    let review = view.review.as_mut().unwrap();
    lane.opening.title = title.into();
    lane.opening.agent = ["claude", "pi", "pi", "codex", "claude"][at % 5].into();
    lane.claim = Some("Done. Both words now read as booleans, and all tests pass.".into());
    pane.usage.input_tokens = Some(41_000);
    pane.usage.cost_usd = Some(0.32);
    let change = |path: &str| FileChange {
        path: path.into(),
        ..review.changes[0].clone()
    };
    review.changes = [
        "src/shop/types.py",
        "src/shop/core.py",
        "tests/test_types.py",
    ]
    .map(change)
    .into();
    match at {
        0 => {
            pane.question = Some("Warn now, or remove it in 9.0?".into());
            pane.status.since = Timestamp(1);
            lane.claim =
                Some("I found 14 callers of make_str.\nWarn now, or remove it in 9.0?".into());
        }
        1 => pane.approvals = 1,
        2 => review.ledger.checks[0].reason = Some("test_backoff expected 3 tries, got 1".into()),
        4 => review.ledger.holds.push(Hold {
            lines: vec!["- assert price(19.995) == 20".into()],
            kind: HoldKind::Tests,
            text: "it changes 2 tests in tests/test_types.py".into(),
            paths: vec!["tests/test_types.py".into()],
            files: Default::default(),
        }),
        6 => pane.status.detail = Some("trust this folder".into()),
        8 => view.forecast.lanes.push(Clash {
            lane: LaneId(4),
            name: "accept-enabled-disabled".into(),
            paths: vec!["CHANGES.md".into()],
            rival: false,
        }),
        19.. => {
            review.changes.clear();
            lane.landings.push(Landing {
                commit: CommitId("8c41d07".into()),
                ..Landing::default()
            });
        }
        _ => {}
    }
    view
}

pub fn first(count: usize) -> Vec<LaneView> {
    (0..count).map(lane).collect()
}

pub fn cockpit(count: usize) -> Cockpit {
    let mut cockpit = Cockpit::new(first(count));
    if count > 1 {
        let command = "pytest -q tests/test_table.py";
        cockpit.take(Message::Approval(ApprovalEvent::Asked(Box::new(Ask {
            is_from_a_device: false,
            lane: LaneId(2),
            lane_name: "document-measure-table".into(),
            agent: "pi".into(),
            generation: Timestamp(1),
            number: 1,
            subject: Subject::Tool(Call {
                tool: "bash".into(),
                act: Act::Shell(command.into()),
                arguments: vec![("command".into(), command.into())],
                links_out: Vec::new(),
            }),
        }))));
        cockpit.take(Message::Live(Update::Autopilot(AutopilotState {
            is_paused: false,
            queued_tasks: count / 6,
            spent_today: Spent {
                tokens: 900_000,
                usd: 4.1,
            },
        })));
    }
    cockpit
}

impl Cockpit {
    /// Sends what the feeds would for the present screen.
    pub fn feed(&mut self) -> &mut Self {
        let lines = Vec::from_iter(SCREEN.lines().map(Line::from));
        for lane in Vec::from_iter(self.state.views().map(|view| view.lane().id)) {
            self.take(Message::Screen(lane, lines.clone()));
        }
        let state = &self.state;
        let Some(view) = state.lane() else {
            return self;
        };
        let keys = match state.selection.tab {
            Tab::Files => Vec::from_iter(files::wanted_diff(state, view)),
            _ => changes::wanted_diffs(state, view),
        };
        let new = OLD
            .replace("\"yes\"", "\"yes\", \"enabled\"")
            .replace("\"no\"", "\"no\", \"disabled\"");
        let diff = |key| Diff {
            rows: feeds::draw_diff(&key, OLD, &new).into(),
            key,
        };
        let preview = Preview {
            lane: view.lane().id,
            lines,
            has_scrollback: false,
        };
        self.take(Message::Diffs(keys.into_iter().map(diff).collect()));
        self.take(Message::Preview(preview))
    }

    /// What `ProposeLanding` would give for these lanes as they are now.
    pub fn proposals(&self, lanes: &[i64]) -> Output {
        let propose = |lane: &i64| Proposal::sample(self.state.here.view(LaneId(*lane)).unwrap());
        Output::ProposeLanding(lanes.iter().map(propose).collect())
    }

    pub fn propose(&mut self, lanes: &[i64]) -> &mut Self {
        self.answer("ProposeLanding", self.proposals(lanes))
    }
}
