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
        (round.phase, round.iterations) = (LoopPhase::Iterating, round.iterations + 1);
        members.iter().for_each(|member| self.reset(*member));
        if let Some(entry) = members
            .first()
            .filter(|_| self.rounds[each].latest.is_none())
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
        let (rules, members) = (&graph.workflow.loops[each], &graph.members[each]);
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
        (round.phase, round.why) = (stop.map_or(LoopPhase::Between, LoopPhase::Stopped), why);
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
                members
                    .iter()
                    .for_each(|member| self.recall_best(each, *member));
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

    /// What follows a loop that stopped short runs on its best code, so it has to see the facts of
    /// that.
    fn recall_best(&mut self, each: usize, at: usize) {
        let best = self.rounds[each]
            .at_best
            .get(&self.graph.node(at).id)
            .cloned();
        let slot = &mut self.slots[at];
        let Some(best) = best else {
            return (slot.checked, slot.answer) = (None, None);
        };
        (slot.checked, slot.answer, slot.route, slot.ending) =
            (best.checked, best.answer, best.route, best.ending);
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
