//! Lanes for tests of rules and screens.

use super::*;
use crate::model::agent::pane::Address;
use crate::model::base::change::{ChangeKind, LineCount, Side};
use crate::model::base::ids::{LaneId, TaskId, TreeId};
use crate::model::base::name::LaneName;
use crate::model::evidence::ledger::CheckReading;
use crate::model::evidence::plan::{Check, Plan};
use crate::model::lane::{Opening, Plans};

/// An open lane with one changed file and one check, which the operator has seen.
pub fn lane(id: i64, name: &str, state: State, reading: Reading) -> LaneView {
    let plan = Plan {
        checks: vec![Check::new("tests", vec!["make".into(), "test".into()])],
        ..Plan::default()
    };
    let opening = Opening {
        host: None,
        name: LaneName::parse(name).unwrap(),
        task: TaskId(id),
        title: format!("Work on {name}"),
        agent: "pi".into(),
        model: None,
        read_only: false,
        path: format!("/src/api.lanes/{name}").into(),
        branch: format!("sluice/{name}"),
        base: "main".into(),
        start: CommitId("3f2a1c9".into()),
        plans: Plans {
            own: Plan::default(),
            whole: plan,
        },
        provenance: Default::default(),
        parent: None,
        remote: None,
        part: None,
        isolation: Default::default(),
        sandbox: None,
        trial: None,
        command: None,
        autopilot_options: Default::default(),
    };
    let address = Address {
        remote: None,
        tmux_socket: "tmux".into(),
        tmux_pane: format!("%{id}"),
        socket: "pane".into(),
    };
    let status = Status {
        state,
        source: Source::Status,
        detail: None,
        since: Timestamp(0),
    };
    let pane = Pane {
        status,
        ..Pane::new(address, false, Timestamp(0))
    };
    let check = CheckReading {
        name: "tests".into(),
        reading,
        reason: None,
        running: None,
        running_since: None,
        control: None,
        on_retry: false,
        receipt: None,
        changed_since: Vec::new(),
    };
    let change = FileChange {
        path: "src/price.rs".into(),
        kind: ChangeKind::Modified,
        from: None,
        lines: Some(LineCount {
            added: 14,
            removed: 3,
        }),
        old: Side::Absent,
        new: Side::Absent,
    };
    let ledger = Ledger {
        tree: Some(TreeId("9c1d2e4".into())),
        checks: vec![check],
        ..Ledger::default()
    };
    let lane = Lane {
        phase: Phase::Open,
        briefed: true,
        ..Lane::new(LaneId(id), opening, Timestamp(0))
    };
    LaneView {
        lane_state: LaneState {
            host: None,
            lane,
            pane: (state != State::Stopped).then_some(pane),
            busy: false,
            run: None,
            waiting_pane: None,
            is_unfinished: false,
        },
        review: Some(Review {
            fork: Some(CommitId("3f2a1c9".into())),
            changes: vec![change],
            ledger,
            merging: false,
            unresolved: false,
            autopilot: Default::default(),
        }),
        forecast: Default::default(),
        forge_fault: None,
        is_outdated: false,
    }
}
