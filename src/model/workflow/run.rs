//! A run's state, which is built by applying its events in order. Applying an event looks only at
//! the nodes next to it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use serde::Serialize;

use super::auto_revision::{AutoRevision, REVISION, Stage};
use super::condition::Fact;
use super::event::{Blocker, Checked, Ending, RunEvent, RunState, Ticket};
use super::graph::Graph;
use super::loops::{LoopPhase, Round};
use super::summary::Part;
use super::{Budget, Kind, Purpose, Workflow};
use crate::model::base::ids::{CommitId, LaneId, Timestamp};
use crate::model::base::text;
use crate::model::evidence::plan::{Check, Globs};
use crate::model::evidence::report::Scalar;

/// Commits whose merge is the code.
pub type Code = Vec<CommitId>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    #[default]
    Pending,
    Ready,
    Running,
    Waiting,
    Succeeded,
    Failed,
    Blocked,
    Skipped,
    Cancelled,
}

/// How one node stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slot {
    pub state: NodeState,
    pub ticket: Ticket,
    pub started: Timestamp,
    /// Failed attempts or retries, in this iteration.
    pub tries: u32,
    pub product: Code,
    /// How its last start ended, until the next does.
    pub ending: Option<Ending>,
    pub checked: Option<Box<Checked>>,
    pub answer: Option<Scalar>,
    pub route: Option<Result<bool, String>>,
    pub lane: Option<LaneId>,
    /// The lane that has been given this start's message, and when.
    pub told: Option<(LaneId, Timestamp)>,
    /// What its agent has declared in this start.
    pub declared: Option<Blocker>,
    /// Its agent has been given the task in this iteration.
    pub has_begun: bool,
    /// Its next start is an agent's turn at merging its inputs.
    pub resolving: bool,
    pub joined: Option<(Code, CommitId)>,
    /// Its inputs as they were at its last start.
    pub(super) given: Code,
    tokens: u64,
    /// How many of the nodes that it needs are known to be done.
    pub(super) passed_needs: usize,
    /// Its position in the order in which nodes became ready.
    pub(super) place: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub graph: Arc<Graph>,
    pub base: CommitId,
    pub state: RunState,
    pub proposed: bool,
    pub slots: Vec<Slot>,
    pub rounds: Vec<Round>,
    pub budget: Budget,
    pub turns: u32,
    pub tokens: u64,
    /// Some turn did not report its tokens.
    pub tokens_unknown: bool,
    pub evaluations: BTreeMap<Purpose, u32>,
    /// Why it fails.
    pub failure: Option<String>,
    pub delivered: Option<Delivery>,
    pub revision: Option<AutoRevision>,
    pub(super) agenda: Agenda,
}

/// What a run's lane was last given.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    pub code: Code,
    pub merged: CommitId,
    pub checks: Vec<Check>,
    pub guards: Vec<(usize, Globs)>,
}

/// The nodes that the engine may have to act on, so that it never looks through all.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Agenda {
    /// The ready nodes, oldest first. They are divided by what starting one takes: an agent's turn,
    /// one of the parallel slots, or nothing.
    pub turns: BTreeSet<(u64, usize)>,
    pub checks: BTreeSet<(u64, usize)>,
    pub instant: BTreeSet<(u64, usize)>,
    pub working: BTreeSet<usize>,
    pub asking: BTreeSet<usize>,
    pub loops: BTreeSet<usize>,
    places: u64,
    tickets: u64,
}

impl Agenda {
    /// No node is ready, at work or waiting for an answer, and no loop has to decide.
    pub fn is_empty(&self) -> bool {
        let ready = [&self.turns, &self.checks, &self.instant];
        let others = [&self.working, &self.asking, &self.loops];
        ready.into_iter().all(BTreeSet::is_empty) && others.into_iter().all(BTreeSet::is_empty)
    }

    pub fn new_ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }
}

impl Run {
    pub fn new(workflow: Workflow, base: CommitId, proposed: bool) -> Self {
        let mut run = Self {
            slots: vec![Slot::default(); workflow.nodes.len() + 1],
            rounds: vec![Round::default(); workflow.loops.len()],
            budget: workflow.budget.clone(),
            graph: Arc::new(Graph::new(workflow)),
            base,
            state: if proposed {
                RunState::Paused
            } else {
                RunState::Running
            },
            proposed,
            turns: 0,
            tokens: 0,
            tokens_unknown: false,
            evaluations: BTreeMap::new(),
            failure: None,
            delivered: None,
            revision: None,
            agenda: Agenda::default(),
        };
        run.consider((0..run.graph.result()).collect());
        run
    }

    pub fn replay<'a>(events: impl IntoIterator<Item = &'a (Timestamp, RunEvent)>) -> Option<Self> {
        let mut events = events.into_iter();
        let (
            _,
            RunEvent::Created {
                workflow,
                base,
                proposed,
            },
        ) = events.next()?
        else {
            return None;
        };
        let mut run = Self::new((**workflow).clone(), base.clone(), *proposed);
        for (at, event) in events {
            run.apply(event, *at);
        }
        Some(run)
    }

    pub fn fact(&self, fact: &Fact) -> Option<&Scalar> {
        let slot = &self.slots[self.graph.find(&fact.node)?];
        match &slot.checked {
            Some(checked) => checked.facts.get(&fact.name),
            None if fact.name == "answer" => slot.answer.as_ref(),
            None => None,
        }
    }

    /// The node, if this start of it is still wanted.
    pub fn holder(&self, node: &str, ticket: Ticket) -> Option<usize> {
        self.graph.find(node).filter(|at| {
            self.slots[*at].ticket == ticket
                && matches!(
                    self.slots[*at].state,
                    NodeState::Running | NodeState::Waiting
                )
        })
    }

    /// The start of a task that `lane` is at work on. `part` is what the lane was opened for. A new
    /// lane's agent may act before `Told` is recorded.
    pub fn turn_of(&self, lane: LaneId, part: &Part) -> Option<Ticket> {
        let slot = &self.slots[self.graph.find(&part.node)?];
        let at = self.holder(&part.node, slot.ticket)?;
        let is_its_lane = match slot.told {
            Some((told, _)) => told == lane,
            None => part.ticket == slot.ticket,
        };
        let is_a_task = matches!(self.graph.node(at).kind, Kind::Task(_)) && !slot.resolving;
        (is_its_lane && is_a_task).then_some(slot.ticket)
    }

    pub fn takes_a_turn(&self, at: usize) -> bool {
        self.slots[at].resolving || matches!(self.graph.node(at).kind, Kind::Task(_))
    }

    pub fn working(&self) -> impl Iterator<Item = usize> {
        self.agenda.working.iter().copied()
    }

    pub fn asking(&self) -> impl Iterator<Item = usize> {
        self.agenda.asking.iter().copied()
    }

    pub fn apply(&mut self, event: &RunEvent, now: Timestamp) {
        let node = event.subject().and_then(|id| self.graph.find(id));
        if matches!(
            event,
            RunEvent::Revised { .. } | RunEvent::Handed { .. } | RunEvent::Halted { .. }
        ) {
            self.drop_revision();
        }
        match (event, node) {
            (RunEvent::Started { .. }, Some(at)) => self.start(at, now),
            (RunEvent::Told { node, lane, .. }, None) if node == REVISION => {
                if let Some(revision) = &mut self.revision {
                    revision.lane = Some(*lane);
                }
            }
            (
                RunEvent::Told { node, ticket, .. }
                | RunEvent::Waiting { node, ticket, .. }
                | RunEvent::Declared { node, ticket, .. }
                | RunEvent::Finished { node, ticket, .. },
                _,
            ) if self.holder(node, *ticket).is_none() => {}
            (RunEvent::Told { lane, .. }, Some(at)) => {
                let slot = &mut self.slots[at];
                slot.told = Some((*lane, now));
                if !slot.resolving {
                    slot.has_begun = true;
                    slot.lane = Some(*lane);
                }
            }
            (RunEvent::Waiting { waiting, .. }, Some(at)) => self.set(
                at,
                if *waiting {
                    NodeState::Waiting
                } else {
                    NodeState::Running
                },
            ),
            (RunEvent::Declared { blocker, .. }, Some(at)) => {
                self.slots[at].declared = Some(blocker.clone());
            }
            (RunEvent::Finished { ending, tokens, .. }, Some(at)) => {
                self.finish(at, ending, *tokens)
            }
            (RunEvent::Routed { holds, .. }, Some(at)) => {
                self.slots[at].route = Some(holds.clone());
                match holds {
                    Ok(_) => self.succeed(at, self.inputs(at)),
                    Err(why) => self.fail(at, why),
                }
            }
            (RunEvent::Handed { .. }, Some(at)) => {
                self.slots[at].resolving = true;
                self.set(at, NodeState::Ready);
            }
            (RunEvent::Iterating { id }, _) => {
                if let Some(each) = self.graph.find_loop(id) {
                    self.iterate(each);
                }
            }
            (
                RunEvent::Evaluated {
                    id,
                    evaluation,
                    stop,
                    why,
                },
                _,
            ) => {
                if let Some(each) = self.graph.find_loop(id) {
                    self.evaluated(each, *evaluation, *stop, why.clone());
                }
            }
            (RunEvent::Paused, _) => self.state = RunState::Paused,
            // The blocked nodes stay as they are, since the revision is for them.
            (RunEvent::Resumed, _) if self.pending_revision().is_some() => {
                self.state = RunState::Running;
            }
            (RunEvent::Resumed, _) => {
                self.state = RunState::Running;
                self.proposed = false;
                for at in 0..self.slots.len() {
                    // One that never started is blocked by a loop, which only a revision fixes.
                    if self.slots[at].state == NodeState::Blocked && self.slots[at].ending.is_some()
                    {
                        self.set(at, NodeState::Ready);
                    }
                }
            }
            (RunEvent::Raised { turns, tokens }, _) => {
                self.budget.turns = turns.or(self.budget.turns);
                self.budget.tokens = tokens.or(self.budget.tokens);
            }
            (RunEvent::Revised { workflow, .. }, _) => self.revise((**workflow).clone()),
            (RunEvent::RevisionAsked { blocked }, _) => self.ask_for_revision(blocked),
            (RunEvent::RevisionApplied { workflow, tokens }, _) => {
                self.apply_revision(workflow, *tokens);
            }
            (RunEvent::RevisionFailed { why, tokens }, _) => {
                self.end_revision(Stage::Failed(why.clone()), *tokens);
            }
            (RunEvent::Halted { state }, _) => {
                self.state = *state;
                let undecided = |slot: &Slot| {
                    matches!(
                        slot.state,
                        NodeState::Pending
                            | NodeState::Ready
                            | NodeState::Running
                            | NodeState::Waiting
                    )
                };
                for at in 0..self.slots.len() {
                    if matches!(state, RunState::Failed | RunState::Cancelled)
                        && undecided(&self.slots[at])
                    {
                        self.set(at, NodeState::Cancelled);
                    }
                }
                // The result is still delivered, but no agent is started for it.
                if *state == RunState::Cancelled {
                    self.slots[self.graph.result()].resolving = false;
                }
            }
            _ => {}
        }
    }

    /// The only place where a node changes state, so that the agenda follows.
    pub(super) fn set(&mut self, at: usize, state: NodeState) {
        let takes_a_turn = self.takes_a_turn(at);
        let agenda = &mut self.agenda;
        let slot = &mut self.slots[at];
        for ready in [&mut agenda.turns, &mut agenda.checks, &mut agenda.instant] {
            ready.remove(&(slot.place, at));
        }
        agenda.working.remove(&at);
        agenda.asking.remove(&at);
        slot.state = state;
        if state == NodeState::Ready {
            agenda.places += 1;
            slot.place = if at == self.graph.result() {
                u64::MAX
            } else {
                agenda.places
            };
        }
        match (state, &self.graph.node(at).kind) {
            (NodeState::Ready, _) if takes_a_turn => agenda.turns.insert((slot.place, at)),
            (NodeState::Ready, Kind::Gate(_) | Kind::Ask(_)) => {
                agenda.instant.insert((slot.place, at))
            }
            (NodeState::Ready, _) => agenda.checks.insert((slot.place, at)),
            (NodeState::Waiting, Kind::Ask(_)) => agenda.asking.insert(at),
            (NodeState::Running | NodeState::Waiting, _) => agenda.working.insert(at),
            _ => false,
        };
    }

    fn start(&mut self, at: usize, now: Timestamp) {
        self.slots[at].given = self.unjoined_inputs(at);
        let slot = &mut self.slots[at];
        slot.ticket = self.agenda.new_ticket();
        slot.started = now;
        slot.told = None;
        slot.declared = None;
        let kind = &self.graph.node(at).kind;
        if self.takes_a_turn(at) {
            self.turns += 1;
        } else if let (Some(each), Kind::Check(node)) = (self.graph.evaluated_by(at), kind) {
            self.rounds[each].charged += 1;
            *self.evaluations.entry(node.purpose).or_default() += 1;
        }
        self.set(
            at,
            if matches!(kind, Kind::Ask(_)) {
                NodeState::Waiting
            } else {
                NodeState::Running
            },
        );
    }

    fn finish(&mut self, at: usize, ending: &Ending, tokens: Option<u64>) {
        let graph = self.graph.clone();
        let inputs = self.inputs(at);
        self.count_tokens(at, tokens);
        let resolving = std::mem::take(&mut self.slots[at].resolving);
        self.slots[at].ending = Some(ending.clone());
        let each = graph.loop_of[at];
        let retries = |node: &super::CheckNode, wanted: bool| {
            wanted
                && self.slots[at].tries < node.retry.count
                && graph
                    .evaluated_by(at)
                    .is_none_or(|each| self.can_evaluate(each))
        };
        match (ending, &graph.node(at).kind) {
            (Ending::Made { commit, .. }, Kind::Result) => {
                let code = self.slots[at].given.clone();
                let checks = self.result_checks();
                self.delivered = Some(Delivery {
                    code,
                    merged: commit.clone(),
                    checks,
                    guards: self.result_guards(),
                });
                self.set(at, NodeState::Succeeded);
            }
            (Ending::Made { commit, .. }, _) => self.succeed(at, vec![commit.clone()]),
            (Ending::Unmet { .. }, Kind::Task(task))
                if self.slots[at].tries + 1 < task.attempts =>
            {
                self.retry(at)
            }
            (Ending::Unmet { .. }, _) => self.fail(
                at,
                &format!(
                    "it was rejected {}",
                    text::count(self.slots[at].tries as usize + 1, "time")
                ),
            ),
            (Ending::Checked(checked), Kind::Check(node))
                if retries(
                    node,
                    node.retry.failed && !checked.passed && checked.tampered.is_empty(),
                ) =>
            {
                self.retry(at)
            }
            (Ending::Inconclusive { .. }, Kind::Check(node))
                if retries(node, node.retry.inconclusive) =>
            {
                self.retry(at)
            }
            (Ending::Checked(checked), kind) => {
                self.slots[at].checked = Some(checked.clone());
                if checked.passed
                    || graph.evaluated_by(at).is_some()
                    || matches!(kind, Kind::Check(node) if node.allow_failure)
                {
                    self.succeed(at, vec![checked.commit.clone()]);
                } else {
                    self.fail(
                        at,
                        if checked.tampered.is_empty() {
                            "the check failed"
                        } else {
                            "its protected files were changed"
                        },
                    );
                }
            }
            (Ending::Joined { commit }, _) => {
                self.slots[at].joined = Some((self.slots[at].given.clone(), commit.clone()));
                self.set(at, NodeState::Ready);
            }
            (Ending::Answered { answer }, _)
            | (
                Ending::Expired,
                Kind::Ask(super::Question {
                    default: Some(answer),
                    ..
                }),
            ) => {
                self.slots[at].answer = Some(Scalar::Text(answer.clone()));
                if self.state == RunState::Blocked {
                    self.state = RunState::Running;
                }
                self.succeed(at, inputs.clone());
            }
            (Ending::Expired, _) => self.fail(at, "no answer came by the deadline"),
            (Ending::Interrupted, _) => {
                self.slots[at].resolving = resolving;
                self.set(at, NodeState::Ready);
            }
            (
                Ending::Inconclusive { .. }
                | Ending::Conflict { .. }
                | Ending::Stuck { .. }
                | Ending::Blocked(_),
                _,
            ) => self.set(at, NodeState::Blocked),
            (Ending::Dropped, _) => self.set(at, NodeState::Cancelled),
        }
        if let Some(each) = each
            .filter(|each| graph.entered_by(at).is_some() && self.rounds[*each].latest.is_none())
        {
            self.rounds[each].start = inputs;
        }
    }

    fn count_tokens(&mut self, at: usize, total: Option<u64>) {
        let slot = &mut self.slots[at];
        match total {
            None => self.tokens_unknown |= slot.told.is_some(),
            Some(total) if slot.resolving => self.tokens = self.tokens.saturating_add(total),
            // A lower total is that of a new conversation.
            Some(total) => {
                let added = total.checked_sub(slot.tokens).unwrap_or(total);
                slot.tokens = total;
                self.tokens = self.tokens.saturating_add(added);
            }
        }
    }

    fn retry(&mut self, at: usize) {
        self.slots[at].tries += 1;
        self.set(at, NodeState::Ready);
    }

    fn fail(&mut self, at: usize, why: &str) {
        self.failure
            .get_or_insert_with(|| format!("{}: {why}", self.graph.node(at).id));
        self.set(at, NodeState::Failed);
    }

    fn succeed(&mut self, at: usize, product: Code) {
        self.slots[at].product = product;
        self.set(at, NodeState::Succeeded);
        self.agenda.loops.extend(self.graph.evaluated_by(at));
        self.consider(self.graph.dependants[at].iter().copied().collect());
    }

    pub fn is_met(&self, need: usize, at: usize) -> bool {
        let decided = || {
            matches!(
                self.slots[need].state,
                NodeState::Succeeded | NodeState::Skipped
            )
        };
        self.graph
            .loop_between(need, at)
            .map_or_else(decided, |each| self.is_through(each))
    }

    /// The gate that took the other side, if one did.
    pub fn routed_away(&self, at: usize) -> Option<usize> {
        let away = |need: &usize| match (&self.graph.node(*need).kind, &self.slots[*need].route) {
            (Kind::Gate(gate), Some(Ok(route))) => {
                gate.side_of(&self.graph.node(at).id) == Some(!route)
            }
            _ => false,
        };
        self.graph.needs[at].iter().copied().find(away)
    }

    /// Makes pending nodes ready or skipped, if all that they need is through.
    pub(super) fn consider(&mut self, mut nodes: VecDeque<usize>) {
        let graph = self.graph.clone();
        while let Some(at) = nodes.pop_front() {
            let needs = &graph.needs[at];
            while needs
                .get(self.slots[at].passed_needs)
                .is_some_and(|need| self.is_met(*need, at))
            {
                self.slots[at].passed_needs += 1;
            }
            let entered = graph
                .entered_by(at)
                .filter(|each| self.rounds[*each].phase != LoopPhase::Iterating);
            let stopped = graph.loop_of[at].is_some_and(|each| self.rounds[each].stop().is_some());
            if self.slots[at].state != NodeState::Pending
                || self.slots[at].passed_needs < needs.len()
                || stopped
            {
                continue;
            }
            let was_skipped = |need: &usize| match graph.loop_between(*need, at) {
                Some(each) => {
                    self.rounds[each].phase == LoopPhase::Skipped
                        || self.slots[*need].state == NodeState::Skipped
                }
                None => self.slots[*need].state == NodeState::Skipped,
            };
            if self.routed_away(at).is_none()
                && (needs.is_empty() || !needs.iter().all(was_skipped))
            {
                match entered {
                    Some(each) => {
                        self.agenda.loops.insert(each);
                    }
                    None => self.set(at, NodeState::Ready),
                }
                continue;
            }
            let product = self.inputs(at);
            let whole = entered.map_or(std::slice::from_ref(&at), |each| &graph.members[each]);
            match entered {
                Some(each) => self.rounds[each].phase = LoopPhase::Skipped,
                None => self.agenda.loops.extend(graph.evaluated_by(at)),
            }
            for &skipped in whole {
                self.slots[skipped].product = product.clone();
                self.set(skipped, NodeState::Skipped);
                nodes.extend(&graph.dependants[skipped]);
            }
        }
    }

    /// Makes the node pending again. It keeps only its lane, its token count and its merged inputs.
    pub(super) fn reset(&mut self, at: usize) {
        self.set(at, NodeState::Pending);
        let Slot {
            lane,
            tokens,
            joined,
            ..
        } = std::mem::take(&mut self.slots[at]);
        self.slots[at] = Slot {
            lane,
            tokens,
            joined,
            ..Slot::default()
        };
    }
}
