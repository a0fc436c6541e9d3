//! A workflow's run.

use serde::Serialize;

use crate::api::commands::{Declared, RunRecord};
use crate::model::agent::control::BlockerKind;
use crate::model::base::ids::{LaneId, ReceiptId, RunId};
use crate::model::workflow::auto_revision::{AutoRevision, Edge, Stage};
use crate::model::workflow::event::{self, Ending, RunState};
use crate::model::workflow::loops::LoopStop;
use crate::model::workflow::run::{NodeState, Run};

#[derive(Serialize)]
pub struct RunStatus<'a> {
    id: RunId,
    state: RunState,
    objective: &'a str,
    lane: Option<&'a str>,
    nodes: Vec<Node<'a>>,
    loops: Vec<Loop<'a>>,
    turns: u32,
    tokens: Option<u64>,
    reasons: Vec<String>,
    events: usize,
    revision: Option<Revision<'a>>,
}

#[derive(Serialize)]
struct Revision<'a> {
    state: &'static str,
    blocked: &'a [String],
    lane: Option<&'a str>,
    reason: Option<&'a str>,
    tasks: &'a [String],
    edges: &'a [Edge],
}

#[derive(Serialize)]
struct Blocker<'a> {
    kind: BlockerKind,
    reason: &'a str,
}

#[derive(Serialize)]
pub struct Declaration<'a> {
    node: &'a str,
    blocker: Blocker<'a>,
}

#[derive(Serialize)]
pub struct Node<'a> {
    id: &'a str,
    state: NodeState,
    kind: &'static str,
    label: &'static str,
    why: String,
    lane: Option<&'a str>,
    receipt: Option<ReceiptId>,
    blocker: Option<Blocker<'a>>,
    added: bool,
}

#[derive(Serialize)]
struct Loop<'a> {
    id: &'a str,
    iterations: u32,
    stop: Option<LoopStop>,
    best: Option<f64>,
    best_iteration: Option<u32>,
}

pub fn node<'a>(run: &'a Run, at: usize, lane: Option<&'a str>) -> Node<'a> {
    let node = run.graph.node(at);
    Node {
        id: &node.id,
        state: run.slots[at].state,
        kind: node.kind.word(),
        label: run.label(at),
        why: run.why(at),
        lane,
        receipt: run.receipt(at),
        blocker: match (run.slots[at].state, &run.slots[at].ending) {
            (NodeState::Blocked, Some(Ending::Blocked(declared))) => Some(blocker(declared)),
            _ => None,
        },
        added: run.was_added(at),
    }
}

fn blocker(blocker: &event::Blocker) -> Blocker<'_> {
    Blocker {
        kind: blocker.kind,
        reason: &blocker.reason,
    }
}

pub fn declared(declared: &Declared) -> Declaration<'_> {
    Declaration {
        node: &declared.node,
        blocker: blocker(&declared.blocker),
    }
}

fn revision<'a>(revision: &'a AutoRevision, lane: Option<&'a str>) -> Revision<'a> {
    let asked = Revision {
        state: "asked",
        blocked: &revision.blocked,
        lane,
        reason: None,
        tasks: &[],
        edges: &[],
    };
    match &revision.stage {
        Stage::Asked => asked,
        Stage::Applied(added) => Revision {
            state: "applied",
            tasks: &added.tasks,
            edges: &added.edges,
            ..asked
        },
        Stage::Failed(why) => Revision {
            state: "failed",
            reason: Some(why),
            ..asked
        },
    }
}

/// `run` is the replay of `record`.
pub fn run_status<'a>(record: &'a RunRecord, run: &'a Run) -> RunStatus<'a> {
    let name = |lane: LaneId| record.lane_names.get(&lane).map(String::as_str);
    let mut loops = Vec::new();
    for (rules, round) in run.graph.workflow.loops.iter().zip(&run.rounds) {
        let best = round.best_metric();
        loops.push(Loop {
            id: &rules.id,
            iterations: round.iterations,
            stop: round.stop(),
            best,
            best_iteration: best.and(round.best.as_ref().map(|(best, _)| best.iteration)),
        });
    }
    RunStatus {
        id: record.id,
        state: run.state,
        objective: &run.graph.workflow.objective,
        lane: run.delivered.as_ref().and(name(record.lane)),
        nodes: (0..run.graph.result())
            .map(|at| node(run, at, run.slots[at].lane.and_then(name)))
            .collect(),
        loops,
        turns: run.turns,
        tokens: (!run.tokens_unknown).then_some(run.tokens),
        reasons: run.reasons(),
        events: record.events.len(),
        revision: (run.revision.as_ref()).map(|asked| revision(asked, asked.lane.and_then(name))),
    }
}
