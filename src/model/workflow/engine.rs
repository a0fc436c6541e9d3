//! The engine: from a run's state to the next thing to record, and the code that each node is
//! given.
//!
//! A driver records what `next` gives until it gives nothing, and carries out each `Started`.

use std::collections::HashSet;

use super::event::{Ending, RunEvent, RunState};
use super::graph::Graph;
use super::loops::{LoopPhase, LoopStop};
use super::run::{Code, Delivery, NodeState, Run};
use super::{Disclosure, Kind};
use crate::model::base::ids::{CommitId, Timestamp};
use crate::model::evidence::plan::{Check, Globs, When};

impl Run {
    pub fn next(&self, now: Timestamp) -> Option<RunEvent> {
        let agenda = &self.agenda;
        let name = |at: usize| self.graph.node(at).id.clone();
        let end = |at: usize, ending| RunEvent::Finished {
            node: name(at),
            ticket: self.slots[at].ticket,
            ending,
            tokens: None,
        };
        if self.state == RunState::Cancelled {
            return self
                .next_step_to_end(RunState::Cancelled)
                .filter(|event| matches!(event, RunEvent::Started { .. }));
        }
        if self.state != RunState::Running || self.pending_revision().is_some() {
            return None;
        }
        if self.failure.is_some() {
            let unwanted = self
                .working()
                .chain(self.asking())
                .find(|at| *at != self.graph.result());
            return unwanted
                .map(|at| end(at, Ending::Dropped))
                .or_else(|| self.next_step_to_end(RunState::Failed));
        }
        if let Some(each) = agenda.loops.first() {
            return Some(self.decide(*each));
        }
        if let Some(&(_, at)) = agenda.instant.first() {
            return Some(match &self.graph.node(at).kind {
                Kind::Gate(gate) => RunEvent::Routed {
                    node: name(at),
                    holds: gate.when.holds(&|fact| self.fact(fact)),
                },
                _ => RunEvent::Started { node: name(at) },
            });
        }
        let deadline = self.deadline();
        if let Some((_, at)) = deadline.filter(|(deadline, _)| *deadline <= now) {
            return Some(end(at, Ending::Expired));
        }
        let oldest_turn = if self.can_afford_a_turn() {
            agenda.turns.first()
        } else {
            None
        };
        let oldest = oldest_turn.into_iter().chain(agenda.checks.first()).min();
        // The result waits for whatever could still add to it.
        let room = |at: usize| {
            if at == self.graph.result() {
                1
            } else {
                self.budget.parallel as usize
            }
        };
        if let Some(&(_, at)) = oldest.filter(|(_, at)| agenda.working.len() < room(*at)) {
            let spent = self
                .graph
                .evaluated_by(at)
                .filter(|each| !self.takes_a_turn(at) && !self.can_evaluate(*each));
            let stop = |each: usize| RunEvent::Evaluated {
                id: self.graph.workflow.loops[each].id.clone(),
                evaluation: None,
                stop: Some(LoopStop::EvaluationBudget),
                why: None,
            };
            return Some(spent.map_or_else(|| RunEvent::Started { node: name(at) }, stop));
        }
        if !agenda.working.is_empty() || deadline.is_some() {
            None
        } else if !agenda.turns.is_empty() {
            self.next_step_to_end(RunState::OutOfBudget)
        } else if self.needs_a_revision() {
            self.next_step_to_end(RunState::Blocked)
        } else if self.obstacles().any(|at| at != self.graph.result()) {
            Some(RunEvent::Halted {
                state: RunState::Blocked,
            })
        } else {
            self.next_step_to_end(RunState::Succeeded)
        }
    }

    /// The earliest deadline of an open question, and that question's node.
    pub fn deadline(&self) -> Option<(Timestamp, usize)> {
        let of = |at: usize| {
            let Kind::Ask(question) = &self.graph.node(at).kind else {
                return None;
            };
            let wait = i64::try_from(question.deadline?.as_millis()).unwrap_or(i64::MAX);
            Some((Timestamp(self.slots[at].started.0.saturating_add(wait)), at))
        };
        self.asking().filter_map(of).min()
    }

    pub fn can_afford_a_turn(&self) -> bool {
        self.budget.turns.is_none_or(|most| self.turns < most)
            && self
                .budget
                .tokens
                .is_none_or(|most| self.tokens < most.into())
    }

    /// The nodes that keep the run from going on by itself.
    pub fn obstacles(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|at| match self.slots[*at].state {
            NodeState::Waiting | NodeState::Failed => true,
            NodeState::Blocked => self.slots[*at].ending.is_some(),
            _ => false,
        })
    }

    /// The nodes that an agent could unblock by merging their inputs. An evaluator whose loop has
    /// stopped is not among them, though its last start may have met a conflict.
    pub fn conflicted(&self) -> impl Iterator<Item = usize> {
        self.obstacles().filter(|at| {
            let slot = &self.slots[*at];
            slot.state == NodeState::Blocked && matches!(slot.ending, Some(Ending::Conflict { .. }))
        })
    }

    /// Nodes have failed, and nothing else is in its way, so resuming would do no good.
    pub fn needs_a_revision(&self) -> bool {
        let mut obstacles = self
            .obstacles()
            .filter(|at| *at != self.graph.result())
            .peekable();
        obstacles.peek().is_some() && obstacles.all(|at| self.slots[at].state == NodeState::Failed)
    }

    /// The next event on the way to ending in `state`. However the run ends, the work that
    /// succeeded is first delivered to its lane.
    fn next_step_to_end(&self, state: RunState) -> Option<RunEvent> {
        let result = self.graph.result();
        let code = self.unjoined_inputs(self.graph.result());
        let slot = &self.slots[result];
        let is_current = |last: &Delivery| {
            last.code == code
                && last.checks == self.result_checks()
                && last.guards == self.result_guards()
        };
        Some(match slot.state {
            NodeState::Running | NodeState::Waiting => return None,
            _ if self.delivered.as_ref().map_or(code.is_empty(), is_current) => {
                RunEvent::Halted { state }
            }
            NodeState::Blocked if state == RunState::Succeeded => RunEvent::Halted {
                state: RunState::Blocked,
            },
            _ if slot.state == NodeState::Blocked || slot.resolving => RunEvent::Halted { state },
            _ => RunEvent::Started {
                node: self.graph.node(result).id.clone(),
            },
        })
    }

    /// What the node starts from.
    pub fn inputs(&self, at: usize) -> Code {
        let is_at_work = matches!(
            self.slots[at].state,
            NodeState::Running | NodeState::Waiting
        );
        let code = if is_at_work {
            self.slots[at].given.clone()
        } else {
            self.unjoined_inputs(at)
        };
        self.slots[at]
            .joined
            .as_ref()
            .filter(|(joined, _)| *joined == code)
            .map_or(code, |(_, commit)| vec![commit.clone()])
    }

    pub(super) fn unjoined_inputs(&self, at: usize) -> Code {
        if let Some(latest) = self
            .graph
            .entered_by(at)
            .and_then(|each| self.rounds[each].latest.as_ref())
        {
            return vec![latest.commit.clone()];
        }
        let sources = if at == self.graph.result() {
            &self.leaves()
        } else {
            &self.graph.needs[at]
        };
        let mut seen = HashSet::new();
        let code: Code = sources
            .iter()
            .flat_map(|source| self.product(*source, at))
            .filter(|commit| seen.insert(*commit))
            .cloned()
            .collect();
        if code.is_empty() && at != self.graph.result() {
            vec![self.base.clone()]
        } else {
            code
        }
    }

    /// The code that `source` passes to `at`. A loop passes the same code to a node outside it,
    /// whichever of the loop's nodes is needed.
    fn product(&self, source: usize, at: usize) -> &[CommitId] {
        match self
            .graph
            .loop_between(source, at)
            .map(|each| &self.rounds[each])
        {
            Some(round) if round.latest.is_some() || round.stop().is_some() => round
                .offer()
                .map_or(&round.start, |offer| std::slice::from_ref(&offer.commit)),
            _ => &self.slots[source].product,
        }
    }

    /// The nodes that have a product and no such node below them, in the file's order.
    fn leaves(&self) -> Vec<usize> {
        let has_product = |at: &usize| match self.graph.loop_of[*at].map(|each| &self.rounds[each])
        {
            Some(round) if round.phase != LoopPhase::Skipped && round.latest.is_some() => true,
            _ => self.slots[*at].state == NodeState::Succeeded,
        };
        let done: Vec<_> = (0..self.graph.result()).filter(has_product).collect();
        let covered = Graph::reach(
            &self.graph.needs,
            done.iter().flat_map(|at| self.graph.needs[*at].clone()),
        );
        done.into_iter().filter(|at| !covered[*at]).collect()
    }

    /// What each check that has ended protects.
    pub fn result_guards(&self) -> Vec<(usize, Globs)> {
        let guard = |at: usize| match (&self.graph.node(at).kind, self.slots[at].state) {
            (Kind::Check(node), NodeState::Succeeded | NodeState::Failed)
                if !node.protect.is_empty() =>
            {
                Some((at, node.protect.clone()))
            }
            _ => None,
        };
        (0..self.graph.result()).filter_map(guard).collect()
    }

    /// What the result is held to: the checks that passed on the last work of each branch, and
    /// those that failed it.
    pub fn result_checks(&self) -> Vec<Check> {
        let tasks = (0..self.graph.result()).filter(|at| {
            self.slots[*at].state == NodeState::Succeeded
                && matches!(self.graph.node(*at).kind, Kind::Task(_))
        });
        let needs = self.needs_as_written();
        let outdated = Graph::reach(&needs, tasks.flat_map(|at| needs[at].clone()));
        let checks = |at: usize| match (&self.graph.node(at).kind, &self.slots[at]) {
            (Kind::Task(task), slot) if slot.state == NodeState::Succeeded => {
                self.graph.workflow.verifying(task).cloned().collect()
            }
            (Kind::Check(node), _) if node.feedback != Disclosure::Full => Vec::new(),
            (Kind::Check(node), slot) if slot.state == NodeState::Failed => {
                vec![Check {
                    when: When::Settle,
                    paths: Globs::default(),
                    ..node.check.clone()
                }]
            }
            (Kind::Check(node), slot)
                if slot.state == NodeState::Succeeded
                    && slot.checked.as_ref().is_some_and(|checked| checked.passed) =>
            {
                vec![node.check.clone()]
            }
            _ => Vec::new(),
        };
        (0..self.graph.result())
            .filter(|at| !outdated[*at])
            .flat_map(checks)
            .collect()
    }
}
