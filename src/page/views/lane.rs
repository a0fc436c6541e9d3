//! All that a lane's screen needs beyond its row.

use serde::Serialize;

use crate::api::live::LiveView;
use crate::model::agent::message::Fate;
use crate::model::agent::pane::State;
use crate::model::base::change::{ChangeKind, FileChange};
use crate::model::base::ids::{Digest, LaneId, TreeId};
use crate::model::base::text;
use crate::model::evidence::ledger::Reading;
use crate::model::lane::comment::Comment;
use crate::model::status::view::{LaneStatus, LaneView};
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;
use crate::process;

const MAX_CHANGES: usize = 1_000;
const MAX_OPEN_LINES: usize = 400;

#[derive(PartialEq, Serialize)]
struct Change {
    path: String,
    title: String,
    kind: ChangeKind,
    size: String,
    /// A lock file or a large change would bury the others.
    starts_folded: bool,
    /// It changes with the file's diff.
    version: String,
}

#[derive(PartialEq, Serialize)]
struct CheckLog {
    name: String,
    /// It changes with the run that the log is of, and when that ends.
    version: String,
    is_running: bool,
}

/// The actions that make sense now. Whether the device may take them is decided when it asks.
#[derive(PartialEq, Serialize)]
struct Offers {
    message: bool,
    stop: bool,
    resume: bool,
    check: bool,
    send_failure: bool,
    accept: bool,
    land: bool,
    withdraw_approval: bool,
}

#[derive(PartialEq, Serialize)]
pub struct LaneDetails {
    base: String,
    /// Absent until its files have been read.
    tree: Option<TreeId>,
    changes: Vec<Change>,
    /// How many changes are left out.
    more_changes: usize,
    comments: Vec<Comment>,
    evidence: Vec<Sentence>,
    logs: Vec<CheckLog>,
    /// What to show under the terminal.
    notices: Vec<Sentence>,
    /// Why there is no terminal to show.
    no_terminal: Option<String>,
    /// It changes with each event of the lane's run.
    graph_version: Option<String>,
    offers: Offers,
}

impl Change {
    fn of(change: &FileChange) -> Self {
        Self {
            path: change.path.clone(),
            title: text::reveal(&change.title()).replace('\n', "\\n"),
            kind: change.kind,
            size: change.size(),
            starts_folded: change.is_lock_file()
                || (change.lines).is_some_and(|lines| lines.added + lines.removed > MAX_OPEN_LINES),
            version: Digest::of(format!("{:?}{:?}", change.old, change.new)).0,
        }
    }
}

fn evidence(view: &LaneView) -> Vec<Sentence> {
    let now = process::now();
    let Some(ledger) = view.ledger() else {
        return Vec::new();
    };
    let mut lines = wording::integration(view, now);
    if view.is_outdated {
        lines.extend(Tone::Doubt.lines(0, "The files have changed since this was read."));
    }
    lines.extend(wording::ledger(ledger, now));
    if ledger.checks.is_empty() {
        lines.extend(Tone::Plain.lines(0, "The lane has no checks, so nothing is established."));
    }
    lines.extend(wording::claim(view.lane()));
    lines
}

fn logs(view: &LaneView) -> Vec<CheckLog> {
    let mut logs = Vec::new();
    for check in view.ledger().iter().flat_map(|ledger| &ledger.checks) {
        if let Some(receipt) = check.running.or(check.shown_run()) {
            logs.push(CheckLog {
                name: check.name.clone(),
                version: format!("{receipt} {}", check.running.is_some()),
                is_running: check.running.is_some(),
            });
        }
    }
    logs
}

fn notices(view: &LaneView) -> Vec<Sentence> {
    let mut lines = wording::notices(view);
    let messages = &view.lane().outbox.0;
    for (message, line) in messages.iter().zip(wording::messages(view)) {
        let is_last = Some(message) == messages.last();
        if message.fate == Fate::Queued || (is_last && message.fate != Fate::Accepted) {
            lines.push(line);
        }
    }
    lines
}

fn no_terminal(view: &LaneView) -> Option<String> {
    Some(if let Some((host, _)) = view.lane_state.lost_link() {
        format!("There is no link to {host}. The lane goes on there, and Sluice keeps trying.")
    } else if view.lane_state.pane.is_some() {
        return None;
    } else if view.lane_state.run.is_some() {
        "This lane gets the result of a workflow. See its graph.".into()
    } else if view.lane_state.status().state == State::Starting {
        "Starting…".into()
    } else {
        "Its pane is gone, and its files are as they were. Resume starts the agent again.".into()
    })
}

fn offers(view: &LaneView) -> Offers {
    let pane = view.lane_state.pane.as_ref();
    let agent = pane.filter(|pane| !pane.plain);
    let state = view.lane_state.status().state;
    let is_whole = view.lane().parent_lane().is_none();
    let has_work = is_whole && view.status() == LaneStatus::Open && !view.changes().is_empty();
    let is_approved = view.lane().autopilot.approval.is_some();
    Offers {
        message: agent.is_some() || (pane.is_none() && view.lane().briefed),
        stop: agent.is_some() && matches!(state, State::Working | State::Waiting),
        resume: view.lane_state.run.is_none() && matches!(state, State::Stopped | State::Exited),
        check: is_whole
            && view.status() == LaneStatus::Open
            && !view.lane().plan().checks.is_empty()
            && !view.is_checking(),
        send_failure: agent.is_some() && view.evidence() == Some(Reading::Failed),
        accept: has_work && !view.holds().is_empty(),
        land: has_work && view.holds().is_empty() && !is_approved && !view.lane().is_landing(),
        withdraw_approval: view.lane().has_approval() && view.status() == LaneStatus::Open,
    }
}

impl LaneDetails {
    /// `None` for a lane that has closed.
    pub fn of(live: &LiveView, lane: LaneId) -> Option<Self> {
        let view = (live.lanes.get(&lane)).filter(|view| !view.lane().is_closed())?;
        let runs = (live.lanes.values()).filter_map(|other| other.lane_state.run.as_ref());
        let mut runs = runs.filter(|run| Some(run.id) == view.lane_state.run_id());
        Some(Self {
            base: text::line(&view.lane().base_name()),
            tree: view.ledger().and_then(|ledger| ledger.tree.clone()),
            changes: view
                .changes()
                .iter()
                .take(MAX_CHANGES)
                .map(Change::of)
                .collect(),
            more_changes: view.changes().len().saturating_sub(MAX_CHANGES),
            comments: view.lane().comments.clone(),
            evidence: evidence(view),
            logs: logs(view),
            notices: notices(view),
            no_terminal: no_terminal(view),
            graph_version: runs
                .next()
                .map(|run| format!("{} {:?}", run.length, run.state)),
            offers: offers(view),
        })
    }
}
