//! Changing the workflow of a run, and which changes an agent may propose.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::event::RunState;
use super::graph::Graph;
use super::loops::{LoopPhase, Round};
use super::run::{NodeState, Run, Slot};
use super::{Kind, Loop, Node, OnFailure, TaskNode, Workflow};

/// The nodes of `new` that are not in `old` as they are.
fn changed(old: &Graph, new: &Graph) -> Vec<bool> {
    let needs = |graph: &Graph, at: usize| {
        graph.needs[at].iter().map(|need| graph.node(*need).id.clone()).collect::<BTreeSet<_>>()
    };
    let rules = |graph: &Graph, at: usize| graph.loop_of[at].map(|each| graph.workflow.loops[each].clone());
    let same = |at: usize| {
        let (node, was) = (new.node(at), old.find(&new.node(at).id)?);
        let same_checks = if let Kind::Task(task) = &node.kind {
            old.workflow.verifying(task).eq(new.workflow.verifying(task))
        } else {
            true
        };
        Some(
            old.node(was).kind == node.kind
                && needs(old, was) == needs(new, at)
                && rules(old, was) == rules(new, at)
                && same_checks,
        )
    };
    (0..=new.result()).map(|at| same(at) != Some(true)).collect()
}

/// The nodes that a revision makes pending again: those that changed, those below them, and the whole of their loops.
pub fn outdated(old: &Graph, new: &Graph) -> Vec<bool> {
    let (changed, mut edges) = (changed(old, new), new.dependants.clone());
    for members in &new.members {
        members.last().into_iter().for_each(|evaluator| edges[*evaluator].extend(members.first()));
    }
    Graph::reach(&edges, (0..changed.len()).filter(|at| changed[*at]))
}

impl Run {
    pub(super) fn revise(&mut self, workflow: Workflow) {
        let (old, new) = (self.graph.clone(), Arc::new(Graph::new(workflow)));
        let (outdated, slots, rounds) =
            (outdated(&old, &new), self.slots.clone(), std::mem::take(&mut self.rounds));
        (0..slots.len()).for_each(|at| self.set(at, NodeState::Pending));
        self.agenda.loops.clear();
        if old.workflow.budget != new.workflow.budget {
            self.budget = new.workflow.budget.clone();
        }
        self.graph = new.clone();
        let kept = |at: usize| {
            let is_alike =
                |was: &usize| outdated[at].then(|| old.node(*was).kind == new.node(at).kind).unwrap_or(true);
            old.find(&new.node(at).id).filter(is_alike).map_or_else(Slot::default, |was| slots[was].clone())
        };
        self.slots = (0..=new.result()).map(kept).collect();
        self.rounds =
            (0..new.members.len()).map(|each| carry(&old, &new, &rounds, each, &outdated)).collect();

        let mut by_age: Vec<_> = (0..self.slots.len()).collect();
        by_age.sort_by_key(|at| self.slots[*at].place);
        for at in by_age {
            let (slot, stopped) =
                (&mut self.slots[at], new.loop_of[at].is_some_and(|each| self.rounds[each].stop().is_some()));
            slot.passed_needs = 0;
            match slot.state {
                _ if outdated[at] => self.reset(at),
                NodeState::Cancelled if !stopped => self.reset(at),
                NodeState::Blocked if slot.ending.is_none() => self.reset(at),
                state => self.set(at, state),
            }
        }
        self.failure = None;
        for at in
            (0..new.result()).filter(|at| self.slots[*at].state == NodeState::Failed).collect::<Vec<_>>()
        {
            match new
                .evaluated_by(at)
                .filter(|each| new.workflow.loops[*each].on_failure == OnFailure::BlockDependants)
            {
                Some(each) => self.block_below(each),
                None => drop(self.failure.get_or_insert_with(|| {
                    format!("{} failed before the revision, which left it as it was", new.node(at).id)
                })),
            }
        }
        for (each, members) in new.members.iter().enumerate() {
            let evaluated = members.last().is_some_and(|last| {
                matches!(self.slots[*last].state, NodeState::Succeeded | NodeState::Skipped)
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

/// A loop keeps what it has spent. It keeps its code unless its input changed, and its best unless its measure did.
fn carry(old: &Graph, new: &Graph, rounds: &[Round], each: usize, outdated: &[bool]) -> Round {
    let (rules, members) = (&new.workflow.loops[each], &new.members[each]);
    let (Some(was), Some(&entry), Some(&evaluator)) =
        (old.find_loop(&rules.id), members.first(), members.last())
    else {
        return Round::default();
    };
    let (round, before) = (rounds[was].clone(), &old.workflow.loops[was]);
    let needs = |graph: &Graph, entry: usize| {
        graph.needs[entry].iter().map(|need| graph.node(*need).id.clone()).collect::<Vec<_>>()
    };
    let same_input = !new.needs[entry].iter().any(|need| outdated[*need])
        && old.members[was].first().is_some_and(|was| needs(old, *was) == needs(new, entry));
    let measure = |rules: &Loop| {
        (rules.progress.as_ref().map(|aim| (aim.metric.clone(), aim.maximize)), rules.valid_when.clone())
    };
    let same_measure = measure(before) == measure(rules)
        && old.members[was].last().is_some_and(|was| old.node(*was).kind == new.node(evaluator).kind);
    let spent = Round { iterations: round.iterations, charged: round.charged, ..Round::default() };
    match (outdated[entry], same_input, same_measure) {
        (false, ..) => round,
        (true, true, true) => Round { phase: LoopPhase::Between, why: None, ..round },
        (true, true, false) => Round { start: round.start, latest: round.latest, ..spent },
        (true, false, _) => spent,
    }
}

/// The ways in which `new` would be easier to succeed at.
pub fn weakenings(old: &Graph, new: &Graph) -> Vec<String> {
    let (was, now) = (&old.workflow, &new.workflow);
    let mut found =
        Vec::from_iter((was.objective != now.objective).then(|| "it changes the objective".to_owned()));
    let evaluations = was
        .budget
        .evaluations
        .iter()
        .any(|(purpose, most)| higher(Some(*most), now.budget.evaluations.get(purpose).copied()));
    let raised = higher(was.budget.turns, now.budget.turns)
        || higher(was.budget.tokens, now.budget.tokens)
        || now.budget.parallel > was.budget.parallel;
    found.extend((raised || evaluations).then(|| "it raises the budget".into()));
    found.extend(
        was.checks
            .iter()
            .filter(|check| !now.checks.contains(check))
            .map(|check| format!("it changes the check {}", check.name)),
    );
    for (at, Node { id, kind, .. }) in was.nodes.iter().enumerate() {
        let Some(there) = new.find(id) else {
            found.push(format!("it removes {id}"));
            continue;
        };
        let needs: Vec<_> = new.needs[there].iter().map(|need| new.node(*need)).collect();
        let lost = old.needs[at]
            .iter()
            .map(|need| &old.node(*need).id)
            .filter(|need| !needs.iter().any(|node| node.id == **need));
        found.extend(lost.map(|need| format!("it removes the edge from {need} to {id}")));
        let has_new_gate = needs.iter().any(|need| {
            old.find(&need.id).is_none()
                && matches!(&need.kind, Kind::Gate(gate) if gate.side_of(id).is_some())
        });
        let above = || {
            Graph::reach(&new.needs, [there])
                .into_iter()
                .enumerate()
                .filter(|(_, above)| *above)
                .map(|(at, _)| new.node(at))
        };
        let could_be_skipped = has_new_gate
            || (old.needs[at].is_empty()
                && above().any(|node| node.id != *id && matches!(node.kind, Kind::Gate(_))));
        found.extend(could_be_skipped.then(|| format!("it lets a gate skip {id}")));
        found.extend(
            (old.loop_of[at].is_none() && new.loop_of[there].is_some())
                .then(|| format!("it puts {id} in a loop")),
        );
        found.extend(match (kind, &new.node(there).kind) {
            (Kind::Task(before), Kind::Task(after)) => {
                looser(before, after).map(|how| format!("it {how} of {id}"))
            }
            (before, after) => (before != after).then(|| format!("it changes the {} {id}", before.word())),
        });
    }
    for before in &was.loops {
        let Some(after) = now.loops.iter().find(|after| after.id == before.id) else {
            found.push(format!("it removes the loop {}", before.id));
            continue;
        };
        let raised = after.max_iterations > before.max_iterations
            || higher(before.max_invalid, after.max_invalid)
            || higher(before.max_evaluations, after.max_evaluations);
        found.extend(raised.then(|| format!("it raises a limit of the loop {}", before.id)));
        let success = |each: &Loop| {
            (
                each.until.clone(),
                each.valid_when.clone(),
                each.progress.clone(),
                each.on_failure,
                each.nodes.last().cloned(),
            )
        };
        found.extend(
            (success(before) != success(after))
                .then(|| format!("it changes when the loop {} succeeds", before.id)),
        );
    }
    found
}

fn higher(before: Option<u32>, after: Option<u32>) -> bool {
    before.is_some_and(|before| after.is_none_or(|after| after > before))
}

fn looser(before: &TaskNode, after: &TaskNode) -> Option<&'static str> {
    let wider = !before.paths.is_empty()
        && (after.paths.is_empty() || after.paths.0.iter().any(|path| !before.paths.0.contains(path)));
    let ways = [
        (wider, "widens the paths"),
        (before.verify.iter().any(|name| !after.verify.contains(name)), "drops a check"),
        (before.criteria.iter().any(|criterion| !after.criteria.contains(criterion)), "drops a criterion"),
        (after.attempts > before.attempts, "raises the attempts"),
    ];
    ways.into_iter().find(|(holds, _)| *holds).map(|(_, how)| how)
}
