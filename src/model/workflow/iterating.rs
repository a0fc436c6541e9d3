//! What the start and the end of a loop's iteration do to a run.

use super::OnFailure;
use super::graph::Graph;
use super::loops::{Evaluation, LoopPhase, LoopStop};
use super::run::{NodeState, Run};

impl Run {
    pub(super) fn iterate(&mut self, each: usize) {
        let members = self.graph.members[each].clone();
        self.agenda.loops.remove(&each);
        let round = &mut self.rounds[each];
        round.phase = LoopPhase::Iterating;
        round.iterations += 1;
        for &member in &members {
            self.reset(member);
        }
        if self.rounds[each].latest.is_none()
            && let Some(entry) = members.first()
        {
            self.rounds[each].start = self.inputs(*entry);
        }
        self.consider(members.into());
    }

    pub(super) fn evaluated(
        &mut self,
        each: usize,
        evaluation: Option<Evaluation>,
        stop: Option<LoopStop>,
        why: Option<String>,
    ) {
        let graph = self.graph.clone();
        let rules = &graph.workflow.loops[each];
        let members = &graph.members[each];
        let (Some(&entry), Some(&evaluator)) = (members.first(), members.last()) else {
            return;
        };
        let inputs = self.inputs(entry);
        let round = &mut self.rounds[each];
        if round.latest.is_none() {
            round.start = inputs;
        }
        if let Some((evaluation, checked)) = evaluation.zip(self.slots[evaluator].checked.clone()) {
            round.evaluations.push(evaluation);
            if evaluation.improved {
                round.best = Some((evaluation, checked.clone()));
                round.at_best = members
                    .iter()
                    .map(|at| (graph.node(*at).id.clone(), self.slots[*at].clone()))
                    .collect();
            }
            round.latest = Some(checked);
        }
        round.phase = stop.map_or(LoopPhase::Between, LoopPhase::Stopped);
        round.why = why;
        let Some(stop) = stop else { return };
        self.agenda.loops.remove(&each);
        for &member in members {
            if matches!(
                self.slots[member].state,
                NodeState::Pending | NodeState::Ready
            ) {
                self.set(member, NodeState::Cancelled);
            }
        }
        if self.is_through(each) {
            if stop != LoopStop::Success {
                for &member in members {
                    self.recall_best(each, member);
                }
            }
            return self.consider(
                members
                    .iter()
                    .flat_map(|member| graph.dependants[*member].clone())
                    .collect(),
            );
        }
        self.set(evaluator, NodeState::Failed);
        if rules.on_failure == OnFailure::FailWorkflow {
            self.failure.get_or_insert_with(|| {
                format!("the loop {} stopped short: {}", rules.id, stop.word())
            });
        } else {
            self.block_below(each);
        }
    }

    /// Restores a node to its state at the loop's best evaluation. The nodes after a loop that
    /// stopped short run on the best code, so they must see that code's facts.
    fn recall_best(&mut self, each: usize, at: usize) {
        let best = self.rounds[each]
            .at_best
            .get(&self.graph.node(at).id)
            .cloned();
        let slot = &mut self.slots[at];
        let Some(best) = best else {
            slot.checked = None;
            slot.answer = None;
            return;
        };
        slot.checked = best.checked;
        slot.answer = best.answer;
        slot.route = best.route;
        slot.ending = best.ending;
        self.set(at, best.state);
    }

    pub(super) fn block_below(&mut self, each: usize) {
        let below = Graph::reach(
            &self.graph.dependants,
            self.graph.members[each].iter().copied(),
        );
        for at in (0..below.len()).filter(|at| below[*at]) {
            if self.slots[at].state == NodeState::Pending {
                self.set(at, NodeState::Blocked);
            }
        }
    }
}
