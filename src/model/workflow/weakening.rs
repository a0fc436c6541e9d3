//! The changes to a run that an agent may not propose.

use super::graph::Graph;
use super::revision::does_the_same;
use super::run::Run;
use super::{Kind, Loop, Node, OnFailure, TaskNode};

/// The ways in which `new` would be easier to succeed at.
pub fn weakenings(run: &Run, new: &Graph) -> Vec<String> {
    let old = &run.graph;
    let budget = run.budget_under(&new.workflow);
    let was = &old.workflow;
    let now = &new.workflow;
    let mut found = Vec::new();
    if was.objective != now.objective {
        found.push("it changes the objective".to_owned());
    }
    let evaluations = run
        .budget
        .evaluations
        .iter()
        .any(|(purpose, most)| higher(Some(*most), budget.evaluations.get(purpose).copied()));
    let raised = higher(run.budget.turns, budget.turns)
        || higher(run.budget.tokens, budget.tokens)
        || budget.parallel > run.budget.parallel;
    if raised || evaluations {
        found.push("it raises the budget".into());
    }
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
        let needs: Vec<_> = new.needs[there]
            .iter()
            .map(|need| new.node(*need))
            .collect();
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
        if could_be_skipped {
            found.push(format!("it lets a gate skip {id}"));
        }
        let [left, joined] = [(&**old, at), (new, there)]
            .map(|(graph, at)| graph.loop_of[at].map(|each| &graph.workflow.loops[each].id));
        if left != joined {
            found.push(match left {
                None => format!("it puts {id} in a loop"),
                Some(_) => format!("it takes {id} out of its loop"),
            });
        }
        found.extend(match (kind, &new.node(there).kind) {
            (Kind::Task(before), Kind::Task(after)) => {
                looser(before, after).map(|how| format!("it {how} of {id}"))
            }
            (before, after) => {
                (before != after).then(|| format!("it changes the {} {id}", before.word()))
            }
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
        if raised {
            found.push(format!("it raises a limit of the loop {}", before.id));
        }
        let cut_short = before.on_failure == OnFailure::RecordAndContinue
            && (after.max_iterations < before.max_iterations
                || higher(after.max_invalid, before.max_invalid)
                || higher(after.max_evaluations, before.max_evaluations));
        if cut_short {
            found.push(format!(
                "it lets the run go on sooner without the loop {}",
                before.id
            ));
        }
        if !has_the_same_goal(before, after) {
            found.push(format!("it changes when the loop {} succeeds", before.id));
        }
    }
    found.extend(ways_around(old, new));
    found
}

/// The ways in which new tasks could do what `paths` and `protect` forbid to the present ones.
fn ways_around(old: &Graph, new: &Graph) -> Vec<String> {
    fn tasks(graph: &Graph) -> impl Iterator<Item = (usize, &String, &TaskNode)> {
        graph
            .workflow
            .nodes
            .iter()
            .enumerate()
            .filter_map(|(at, node)| {
                if let Kind::Task(task) = &node.kind {
                    Some((at, &node.id, task))
                } else {
                    None
                }
            })
    }
    let is_open = tasks(old).any(|(.., task)| task.paths.is_empty());
    let allowed: Vec<_> = tasks(old).flat_map(|(.., task)| &task.paths.0).collect();
    let protects =
        |at: &usize| matches!(&new.node(*at).kind, Kind::Check(node) if !node.protect.is_empty());
    let entries = new
        .members
        .iter()
        .filter(|members| members.iter().any(protects))
        .filter_map(|members| members.first());
    let above = Graph::reach(
        &new.needs,
        entries.flat_map(|entry| new.needs[*entry].clone()),
    );
    let way = |(at, id, task): (usize, &String, &TaskNode)| {
        let was = old.find(id);
        let is_wider = was.is_none()
            && !is_open
            && (task.paths.is_empty() || task.paths.0.iter().any(|path| !allowed.contains(&path)));
        let feeds_anew = was.is_none_or(|was| old.dependants[was].len() < new.dependants[at].len());
        if is_wider {
            Some(format!("it lets {id} change paths that no task may"))
        } else {
            (above[at] && (feeds_anew || !does_the_same(old, new, id)))
                .then(|| format!("it lets {id} change what a protected loop starts from"))
        }
    };
    tasks(new).filter_map(way).collect()
}

fn has_the_same_goal(before: &Loop, after: &Loop) -> bool {
    before.until == after.until
        && before.valid_when == after.valid_when
        && before.progress == after.progress
        && before.on_failure == after.on_failure
        && before.nodes.last() == after.nodes.last()
}

/// Whether a limit was raised. `None` means that there is no limit.
fn higher(before: Option<u32>, after: Option<u32>) -> bool {
    before.is_some_and(|before| after.is_none_or(|after| after > before))
}

fn looser(before: &TaskNode, after: &TaskNode) -> Option<&'static str> {
    let wider = !before.paths.is_empty()
        && (after.paths.is_empty()
            || after
                .paths
                .0
                .iter()
                .any(|path| !before.paths.0.contains(path)));
    let ways = [
        (wider, "widens the paths"),
        (
            before
                .verify
                .iter()
                .any(|name| !after.verify.contains(name)),
            "drops a check",
        ),
        (
            before
                .criteria
                .iter()
                .any(|criterion| !after.criteria.contains(criterion)),
            "drops a criterion",
        ),
        (before.keep_tests && !after.keep_tests, "drops `keep_tests`"),
        (after.attempts > before.attempts, "raises the attempts"),
    ];
    ways.into_iter()
        .find(|(holds, _)| *holds)
        .map(|(_, how)| how)
}
