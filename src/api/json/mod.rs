//! What `--json` prints. Scripts rely on these names, so they are kept apart from the stored
//! records.

mod autopilot;
mod reports;
mod runs;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use self::autopilot::overview;
pub use self::reports::{checks_run, closed, landings, sent};
pub use self::runs::{declared, node, run_status};
use crate::model::agent::control::Capability;
use crate::model::agent::message::{self, Fate};
use crate::model::agent::pane::{Source, State, Usage};
use crate::model::attention::{Attention, Group};
use crate::model::base::change::{ChangeKind, FileChange, LineCount};
use crate::model::base::ids::{CommitId, MessageId, ReceiptId, RunId, TaskId, Timestamp, TreeId};
use crate::model::base::ports::Ports;
use crate::model::base::sandbox::Sandbox;
use crate::model::evidence::hold::{self, HoldKind};
use crate::model::evidence::ledger::{
    self, CheckReading, CriterionReading, Notice, NoticeKind, Reading,
};
use crate::model::evidence::receipt::{self, Exit, Verdict};
use crate::model::evidence::report::TestReport;
use crate::model::landing::pull::{self, CiState, PullState, ReviewState};
use crate::model::lane::history::{self, Occasion};
use crate::model::lane::{Isolation, Showing, lease};
use crate::model::status::view::{LaneStatus, LaneView};
use crate::present::wording;
use crate::process;
use crate::store::Layout;

#[derive(Serialize)]
pub struct Failure<'a> {
    pub error: &'a str,
    pub hint: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Lane<'a> {
    name: &'a str,
    task: TaskId,
    title: &'a str,
    agent: &'a str,
    path: &'a Path,
    branch: &'a str,
    base: &'a str,
    status: LaneStatus,
    state: State,
    state_detail: Option<String>,
    state_source: Source,
    state_since: Option<Timestamp>,
    exit_code: Option<i32>,
    evidence: Option<Reading>,
    checking: bool,
    attention: Attention,
    group: Group,
    activity: Option<String>,
    autopilot: Option<autopilot::Autopilot>,
    approved: bool,
    issue: Option<u64>,
    files: usize,
    lines: LineCount,
    landed: Option<&'a CommitId>,
    model: Option<&'a str>,
    read_only: bool,
    session: Option<&'a str>,
    approvals: usize,
    usage: Usage,
    messages: Vec<Message<'a>>,
    notices: &'a [String],
    claim: Option<&'a str>,
    conflicts_with_base: &'a [String],
    pull_request: Option<Pull<'a>>,
    ports: Option<Ports>,
    warnings: &'a [String],
    run: Option<RunId>,
    node: Option<&'a str>,
    isolation: &'static str,
    showing: Showing,
    sandbox: Option<Sandbox>,
    lease: Option<Lease<'a>>,
    ready: bool,
    holds: Vec<Hold<'a>>,
    checks_outdated: bool,
    background_jobs: &'a [String],
    agent_worktree: Option<&'a Path>,
    host: Option<&'a str>,
    unreachable_since: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Hold<'a> {
    kind: HoldKind,
    text: &'a str,
    paths: &'a [String],
}

pub fn hold(hold: &hold::Hold) -> Hold<'_> {
    Hold {
        kind: hold.kind,
        text: &hold.text,
        paths: &hold.paths,
    }
}

#[derive(Serialize)]
pub struct Lease<'a> {
    capabilities: &'a BTreeSet<Capability>,
    lanes: usize,
    new_lanes: u32,
    until: Timestamp,
}

#[derive(Serialize)]
pub struct Pull<'a> {
    number: u64,
    url: &'a str,
    state: PullState,
    review: Option<ReviewState>,
    ci: Option<CiState>,
    head: &'a CommitId,
}

pub fn pull(pull: &pull::Pull) -> Pull<'_> {
    Pull {
        number: pull.number,
        url: &pull.url,
        state: pull.state,
        review: pull.review,
        ci: pull.ci,
        head: &pull.head,
    }
}

#[derive(Serialize)]
pub struct Message<'a> {
    id: MessageId,
    text: &'a str,
    steer: bool,
    state: &'static str,
    reason: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Ledger<'a> {
    tree: Option<&'a TreeId>,
    checks: Vec<Check<'a>>,
    criteria: &'a [CriterionReading],
    notices: &'a [Notice],
    holds: Vec<Hold<'a>>,
    accepted: &'a [String],
}

#[derive(Serialize)]
pub struct Check<'a> {
    name: &'a str,
    reading: Reading,
    reason: Option<&'a str>,
    running: bool,
    control: Option<Verdict>,
    on_retry: bool,
    changed_since: &'a [String],
    tests: Option<u64>,
    report: Option<&'a TestReport>,
    receipt: Option<Receipt<'a>>,
}

#[derive(Serialize)]
pub struct Receipt<'a> {
    id: ReceiptId,
    check: &'a str,
    argv: &'a [String],
    tree: &'a TreeId,
    head: &'a CommitId,
    started: Timestamp,
    ended: Option<Timestamp>,
    verdict: Option<Verdict>,
    exit_code: Option<i32>,
    reason: Option<&'a str>,
    log: PathBuf,
    report: Option<&'a TestReport>,
    machine: Option<&'a str>,
}

fn code(exit: &Exit) -> Option<i32> {
    if let Exit::Code(code) = exit {
        Some(*code)
    } else {
        None
    }
}

pub fn lane(view: &LaneView) -> Lane<'_> {
    let (opening, status, pane) = (
        &view.lane().opening,
        view.lane_state.status(),
        view.lane_state.pane.as_ref(),
    );
    Lane {
        name: opening.name.as_str(),
        host: (view.lane_state.host.as_ref()).map(|host| host.name.as_str()),
        unreachable_since: view.lane_state.lost_link().map(|(_, since)| since),
        task: opening.task,
        title: &opening.title,
        agent: &opening.agent,
        path: &opening.path,
        branch: &opening.branch,
        base: &opening.base,
        status: view.status(),
        state: status.state,
        state_detail: status.detail,
        state_source: status.source,
        state_since: pane.map(|pane| pane.status.since),
        exit_code: pane.and_then(|pane| code(pane.exit.as_ref()?)),
        evidence: view.evidence(),
        checking: view.is_checking(),
        attention: Attention::of(view),
        group: Group::of(view),
        activity: wording::activity(view, process::now()),
        autopilot: autopilot::of_lane(view),
        approved: view.lane().has_approval(),
        issue: (opening.autopilot_options.issue.as_ref()).map(|issue| issue.number),
        files: view.changes().len(),
        lines: LineCount::total(view.changes()),
        landed: view.lane().landings.last().map(|landing| &landing.commit),
        claim: view.lane().claim.as_deref(),
        conflicts_with_base: &view.forecast.base,
        pull_request: view.lane().pull.as_deref().map(pull),
        ports: pane.and_then(|pane| pane.ports),
        warnings: &view.lane().warnings,
        run: view.lane_state.run_id(),
        showing: view.lane().showing,
        sandbox: opening.sandbox,
        lease: lease::Lease::of(&view.lane_state, process::now())
            .ok()
            .map(|held| Lease {
                capabilities: &held.can,
                lanes: held.targets.len(),
                new_lanes: held.new_lanes,
                until: held.until,
            }),
        isolation: match opening.isolation {
            Isolation::Worktree => "worktree",
            Isolation::Shared(..) => "shared",
            Isolation::None => "none",
        },
        node: opening.part.as_ref().map(|part| part.node.as_str()),
        model: opening.model.as_deref(),
        read_only: opening.read_only,
        session: view.lane().session.as_deref(),
        approvals: pane.map_or(0, |pane| pane.approvals),
        usage: pane.map(|pane| pane.usage).unwrap_or_default(),
        messages: view
            .lane()
            .outbox
            .0
            .iter()
            .map(|sent| message(sent, view))
            .collect(),
        notices: pane.map_or(&[], |pane| &pane.notices),
        ready: view.is_ready(),
        holds: view.holds().iter().map(hold).collect(),
        checks_outdated: view
            .ledger()
            .is_some_and(|ledger| ledger.has_notice(NoticeKind::PlanOutdated)),
        background_jobs: pane.map_or(&[], |pane| &pane.background_jobs),
        agent_worktree: view.agent_elsewhere(),
    }
}

pub fn message<'a>(sent: &'a message::Message, view: &'a LaneView) -> Message<'a> {
    let reason = match &sent.fate {
        Fate::Refused(reason) => Some(reason.as_str()),
        Fate::Queued => view.lane_state.message_waits_for(),
        Fate::Accepted | Fate::Unknown => None,
    };
    Message {
        id: sent.id,
        text: &sent.preview,
        steer: sent.steer,
        state: sent.fate.word(),
        reason,
    }
}

pub fn lanes(views: &[LaneView]) -> Vec<Lane<'_>> {
    views.iter().map(lane).collect()
}

pub fn ledger<'a>(ledger: &'a ledger::Ledger, layout: &Layout) -> Ledger<'a> {
    let checks = ledger
        .checks
        .iter()
        .map(|reading| check(reading, layout))
        .collect();
    Ledger {
        tree: ledger.tree.as_ref(),
        checks,
        criteria: &ledger.criteria,
        notices: &ledger.notices,
        holds: ledger.holds.iter().map(hold).collect(),
        accepted: &ledger.accepted,
    }
}

pub fn check<'a>(check: &'a CheckReading, layout: &Layout) -> Check<'a> {
    Check {
        name: &check.name,
        reading: check.reading,
        reason: check.reason.as_deref(),
        running: check.running.is_some(),
        control: check.control,
        on_retry: check.on_retry,
        changed_since: &check.changed_since,
        tests: check.present_end().and_then(|end| end.tests),
        report: check.present_end().and_then(|end| end.report.as_ref()),
        receipt: check.receipt.as_ref().map(|run| receipt(run, layout)),
    }
}

pub fn receipt<'a>(run: &'a receipt::Receipt, layout: &Layout) -> Receipt<'a> {
    let end = run.end.as_ref();
    Receipt {
        id: run.id,
        check: &run.check,
        argv: &run.definition.argv,
        tree: &run.snapshot.tree,
        head: &run.snapshot.head,
        started: run.started,
        ended: end.map(|end| end.at),
        verdict: run.verdict(),
        exit_code: end.and_then(|end| code(&end.exit)),
        reason: end.and_then(|end| end.reason.as_deref()),
        log: layout.log(run.lane, run.id),
        report: end.and_then(|end| end.report.as_ref()),
        machine: end.and_then(|end| end.machine.as_deref()),
    }
}

#[derive(Serialize)]
pub struct Change<'a> {
    path: &'a str,
    kind: ChangeKind,
    from: Option<&'a str>,
    lines: Option<LineCount>,
}

pub fn change(change: &FileChange) -> Change<'_> {
    Change {
        path: &change.path,
        kind: change.kind,
        from: change.from.as_deref(),
        lines: change.lines,
    }
}

#[derive(Serialize)]
pub struct Checkpoint<'a> {
    number: usize,
    at: Timestamp,
    occasion: Occasion,
    tree: &'a TreeId,
    differs: bool,
}

pub fn checkpoint(checkpoint: &history::Checkpoint) -> Checkpoint<'_> {
    Checkpoint {
        number: checkpoint.number,
        at: checkpoint.at,
        occasion: checkpoint.occasion,
        tree: &checkpoint.tree,
        differs: checkpoint.differs,
    }
}
