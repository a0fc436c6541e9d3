//! Changing the workflow of a run.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::event::RunState;
use super::graph::Graph;
use super::loops::{LoopPhase, Round};
use super::run::{NodeState, Run, Slot};
use super::{Budget, Kind, Loop, OnFailure, Workflow};
use crate::model::base::error::{Error, Result};

/// Whether the node is in both, with the same work and the same checks on it.
pub(super) fn does_the_same(old: &Graph, new: &Graph, id: &str) -> bool {
    let Some((was, now)) = old
        .find(id)
        .zip(new.find(id))
        .map(|(was, now)| (&old.node(was).kind, &new.node(now).kind))
    else {
        return false;
    };
    was == now
        && if let Kind::Task(task) = now {
            old.workflow
                .verifying(task)
                .eq(new.workflow.verifying(task))
        } else {
            true
        }
}

/// The nodes of `new` that are not in `old` as they are.
fn changed(old: &Graph, new: &Graph) -> Vec<bool> {
    let needs = |graph: &Graph, at: usize| {
        graph.needs[at]
            .iter()
            .map(|need| graph.node(*need).id.clone())
            .collect::<BTreeSet<_>>()
    };
    let rules =
        |graph: &Graph, at: usize| graph.loop_of[at].map(|each| graph.workflow.loops[each].clone());
    let same = |at: usize| {
        let node = new.node(at);
        let was = old.find(&new.node(at).id)?;
        Some(
            does_the_same(old, new, &node.id)
                && needs(old, was) == needs(new, at)
                && rules(old, was) == rules(new, at),
        )
    };
    (0..=new.result())
        .map(|at| same(at) != Some(true))
        .collect()
}

/// The nodes that a revision makes pending again: those that changed, those below them, and the
/// whole of their loops.
pub fn outdated(old: &Graph, new: &Graph) -> Vec<bool> {
    let changed = changed(old, new);
    let mut edges = new.dependants.clone();
    for members in &new.members {
        if let (Some(&entry), Some(&evaluator)) = (members.first(), members.last()) {
            edges[evaluator].push(entry);
        }
    }
    Graph::reach(&edges, (0..changed.len()).filter(|at| changed[*at]))
}

impl Run {
    /// A limit that the operator has set since stays, unless the revision changes that one.
    pub(super) fn budget_under(&self, revised: &Workflow) -> Budget {
        let was = &self.graph.workflow.budget;
        let now = revised.budget.clone();
        Budget {
            turns: if was.turns == now.turns {
                self.budget.turns
            } else {
                now.turns
            },
            tokens: if was.tokens == now.tokens {
                self.budget.tokens
            } else {
                now.tokens
            },
            ..now
        }
    }

    /// The run as it would be. It is refused if a loop would have to run again and could not, since
    /// that would drop its work.
    pub fn revised(&self, workflow: &Workflow) -> Result<Self> {
        let mut run = self.clone();
        run.revise(workflow.clone());
        let outdated = outdated(&self.graph, &run.graph);
        let again = (0..run.rounds.len())
            .filter(|each| run.graph.members[*each].iter().any(|at| outdated[*at]));
        for each in again {
            if let Some(stop) = run.limit(each, None) {
                let cause = format!(
                    "the loop {} would have to run again, and would stop at once: {}",
                    workflow.loops[each].id,
                    stop.word()
                );
                return Err(
                    Error::refused(cause).hint("raise that limit of the loop in the same revision")
                );
            }
        }
        Ok(run)
    }

    pub(super) fn revise(&mut self, workflow: Workflow) {
        let old = self.graph.clone();
        let new = Arc::new(Graph::new(workflow));
        let outdated = outdated(&old, &new);
        let slots = self.slots.clone();
        let rounds = std::mem::take(&mut self.rounds);
        for at in 0..slots.len() {
            self.set(at, NodeState::Pending);
        }
        self.agenda.loops.clear();
        self.budget = self.budget_under(&new.workflow);
        self.graph = new.clone();
        let kept = |at: usize| {
            let id = &new.node(at).id;
            old.find(id)
                .filter(|_| does_the_same(&old, &new, id))
                .map_or_else(Slot::default, |was| slots[was].clone())
        };
        self.slots = (0..=new.result()).map(kept).collect();
        self.rounds = (0..new.members.len())
            .map(|each| carry_over_round(&old, &new, &rounds, each, &outdated))
            .collect();

        let mut by_age: Vec<_> = (0..self.slots.len()).collect();
        by_age.sort_by_key(|at| self.slots[*at].place);
        for at in by_age {
            let slot = &mut self.slots[at];
            let stopped = new.loop_of[at].is_some_and(|each| self.rounds[each].stop().is_some());
            slot.passed_needs = 0;
            match slot.state {
                _ if outdated[at] => self.reset(at),
                NodeState::Cancelled if !stopped => self.reset(at),
                NodeState::Blocked if slot.ending.is_none() => self.reset(at),
                state => self.set(at, state),
            }
        }
        self.failure = None;
        for at in (0..new.result())
            .filter(|at| self.slots[*at].state == NodeState::Failed)
            .collect::<Vec<_>>()
        {
            match new
                .evaluated_by(at)
                .filter(|each| new.workflow.loops[*each].on_failure == OnFailure::BlockDependants)
            {
                Some(each) => self.block_below(each),
                None => {
                    let id = &new.node(at).id;
                    self.failure.get_or_insert_with(|| {
                        format!("{id} failed before the revision, which left it as it was")
                    });
                }
            }
        }
        for (each, members) in new.members.iter().enumerate() {
            let evaluated = members.last().is_some_and(|last| {
                matches!(
                    self.slots[*last].state,
                    NodeState::Succeeded | NodeState::Skipped
                )
            });
            if evaluated
                && self.rounds[each].stop().is_none()
                && self.rounds[each].phase != LoopPhase::Skipped
            {
                self.agenda.loops.insert(each);
            }
        }
        self.consider((0..new.result()).collect());
        if self.state != RunState::Running {
            self.state = RunState::Paused;
        }
    }
}

/// A loop's state after a revision. The loop keeps what it has spent. It keeps its code unless its
/// input changed, and its best evaluation unless the way of measuring changed.
fn carry_over_round(
    old: &Graph,
    new: &Graph,
    rounds: &[Round],
    each: usize,
    outdated: &[bool],
) -> Round {
    let rules = &new.workflow.loops[each];
    let members = &new.members[each];
    let (Some(was), Some(&entry), Some(&evaluator)) =
        (old.find_loop(&rules.id), members.first(), members.last())
    else {
        return Round::default();
    };
    let mut round = rounds[was].clone();
    let before = &old.workflow.loops[was];
    round.at_best.retain(|id, _| does_the_same(old, new, id));
    let needs = |graph: &Graph, entry: usize| {
        graph.needs[entry]
            .iter()
            .map(|need| graph.node(*need).id.clone())
            .collect::<Vec<_>>()
    };
    let same_input = !new.needs[entry].iter().any(|need| outdated[*need])
        && old.members[was]
            .first()
            .is_some_and(|was| needs(old, *was) == needs(new, entry));
    let measure = |rules: &Loop| {
        (
            rules
                .progress
                .as_ref()
                .map(|aim| (aim.metric.clone(), aim.maximize)),
            rules.valid_when.clone(),
        )
    };
    let same_measure = measure(before) == measure(rules)
        && old.members[was]
            .last()
            .is_some_and(|was| old.node(*was).kind == new.node(evaluator).kind);
    let spent = Round {
        iterations: round.iterations,
        charged: round.charged,
        ..Round::default()
    };
    match (outdated[entry], same_input, same_measure) {
        (false, ..) => round,
        (true, true, true) => Round {
            phase: LoopPhase::Between,
            why: None,
            ..round
        },
        (true, true, false) => Round {
            start: round.start,
            latest: round.latest,
            ..spent
        },
        (true, false, _) => spent,
    }
}
