//! Random graphs, driven by random outcomes. The seed is fixed.

use std::cell::Cell;
use std::collections::BTreeSet;

use proptest::prelude::any;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::blocked::{added, blocked};
use super::{Rehearsal, check, gate, made, measured, node, repeat, task};
use crate::model::agent::control::BlockerKind;
use crate::model::base::ids::{CommitId, Timestamp};
use crate::model::evidence::report::{Declared, Format};
use crate::model::workflow::additions::Additions;
use crate::model::workflow::event::{Checked, Ending, RunEvent, RunState};
use crate::model::workflow::graph::Graph;
use crate::model::workflow::run::{NodeState, Run};
use crate::model::workflow::{
    Budget, Kind, Loop, OnFailure, Question, Retry, Workflow, validate, weakening,
};
use crate::present::workflow::layout::{DOWN, Density, Drawing, Item, LEFT, RIGHT, UP};
use crate::present::workflow::picture;

/// A tape of choices, which shrinks well. Past its end every choice is the first.
struct Dice(std::vec::IntoIter<u8>);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        usize::from(self.0.next().unwrap_or(0)) % count
    }

    fn limit(&mut self, most: usize) -> Option<u32> {
        (self.below(3) == 1).then(|| 1 + self.below(most) as u32)
    }
}

fn with_dice(test: impl Fn(&mut Dice)) {
    let config = Config {
        cases: Config::default().cases.max(400),
        max_shrink_iters: 300,
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let tapes = proptest::collection::vec(any::<u8>(), 0..500);
    let tested = runner.run(&tapes, |tape| {
        test(&mut Dice(tape.into_iter()));
        Ok(())
    });
    tested.unwrap();
}

fn workflow(dice: &mut Dice, with_loops: bool) -> Workflow {
    let budget = Budget {
        turns: dice.limit(20),
        parallel: 1 + dice.below(3) as u32,
        ..Budget::default()
    };
    let mut workflow = Workflow {
        budget,
        ..Workflow::default()
    };
    for number in 0..1 + dice.below(12) {
        let known = workflow.nodes.len();
        let needs = (0..dice.below(4).min(known))
            .map(|_| workflow.nodes[dice.below(known)].id.clone())
            .collect::<Vec<_>>()
            .join(" ");
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|letter| format!("{letter}{number}"));
        let checked = |id: &str, needs: &str, dice: &mut Dice| {
            let mut node = check(id, needs);
            if let Kind::Check(check) = &mut node.kind {
                check.allow_failure = dice.below(3) < 2;
                check.retry = Retry {
                    failed: true,
                    inconclusive: true,
                    count: dice.below(3) as u32,
                    ..Retry::default()
                };
                check.check.definition.report = Some(Declared {
                    format: Format::Metric,
                    path: "report".into(),
                });
            }
            node
        };
        let nodes = match dice.below(if with_loops { 7 } else { 5 }) {
            0 | 1 => vec![task(&a, &needs)],
            2 => vec![checked(&a, &needs, dice)],
            3 => vec![node(&a, &needs, Kind::Ask(Question::default()))],
            4 => vec![
                checked(&a, &needs, dice),
                gate(&b, &a, &format!("{a}.done"), &c, &d),
                task(&c, ""),
                task(&d, ""),
            ],
            shape => {
                let inner = if shape == 5 {
                    vec![task(&b, &a)]
                } else {
                    vec![
                        gate(&b, &a, ["true", "false"][dice.below(2)], &c, ""),
                        task(&c, ""),
                    ]
                };
                let ids = inner
                    .iter()
                    .map(|node| node.id.as_str())
                    .collect::<Vec<_>>()
                    .join(" ");
                let on_failure = [
                    OnFailure::RecordAndContinue,
                    OnFailure::BlockDependants,
                    OnFailure::FailWorkflow,
                ][dice.below(3)];
                let max_invalid = dice.limit(2);
                let max_evaluations = dice.limit(4);
                workflow.loops.push(Loop {
                    on_failure,
                    max_invalid,
                    max_evaluations,
                    ..repeat(
                        &format!("l{number}"),
                        &format!("{a} {ids} {d}"),
                        1 + dice.below(4) as u32,
                    )
                });
                [vec![task(&a, &needs)], inner, vec![checked(&d, &ids, dice)]].concat()
            }
        };
        workflow.nodes.extend(nodes);
    }
    assert!(validate::flaws(&Graph::new(workflow.clone())).is_empty());
    workflow
}

fn ending(dice: &mut Dice, run: &Run, at: usize) -> Ending {
    let slot = &run.slots[at];
    let commit = format!("c{}", run.slots[at].ticket.0);
    match (dice.below(24), &run.graph.node(at).kind) {
        (_, Kind::Ask(_)) => Ending::Answered {
            answer: "yes".into(),
        },
        (20, _) => Ending::Interrupted,
        (21, _) => Ending::Conflict {
            paths: vec!["file".into()],
        },
        _ if slot.resolving => Ending::Joined {
            commit: CommitId(commit),
        },
        (22, Kind::Check(_)) => Ending::Inconclusive {
            why: "timed out".into(),
            receipt: None,
        },
        (roll, Kind::Check(_)) => {
            let tampered = Vec::from_iter((roll == 23).then(|| "script".into()));
            Ending::Checked(Box::new(Checked {
                passed: roll < 17,
                tampered,
                ..measured(&commit, Some(roll as f64), roll % 2 == 0)
            }))
        }
        (13..17, Kind::Task(_)) => blocked(BlockerKind::Repository),
        (17, Kind::Task(_)) => blocked(BlockerKind::ALL[dice.below(4)].1),
        (18.., Kind::Task(_)) => Ending::Unmet { why: "no".into() },
        _ => made(&commit),
    }
}

/// An agent's answer: mostly a task before each blocked node, with any edges besides.
fn answer(dice: &mut Dice, run: &Run, blocked: &[String]) -> RunEvent {
    let any = |dice: &mut Dice| run.graph.node(dice.below(run.graph.result())).id.clone();
    let mut additions = Additions::default();
    for id in blocked {
        let needs = &run.graph.node(run.graph.find(id).unwrap()).needs;
        let needs = match dice.below(4) {
            3 => any(dice),
            _ => needs.join(" "),
        };
        let new = format!("before-{id}");
        additions.tasks.push(added(&new, &needs));
        additions.needs.insert(id.clone(), vec![new]);
    }
    if dice.below(3) == 2 {
        let from = any(dice);
        additions.needs.entry(any(dice)).or_default().push(from);
    }
    let tokens = Some(10);
    match run.with_additions(&additions, &[]) {
        Ok(workflow) => RunEvent::RevisionApplied {
            workflow: Box::new(workflow),
            tokens,
        },
        Err(refusals) => RunEvent::RevisionFailed {
            why: refusals.join("; "),
            tokens,
        },
    }
}

fn assert_may_ask(run: &Run) {
    assert!(run.revision.is_none() && run.state == RunState::Running && run.can_afford_a_turn());
    for slot in &run.slots {
        assert!(!matches!(
            slot.state,
            NodeState::Ready | NodeState::Running | NodeState::Waiting
        ));
        if let (NodeState::Blocked, Some(Ending::Blocked(blocker))) = (slot.state, &slot.ending) {
            assert_eq!(blocker.kind, BlockerKind::Repository);
        }
    }
}

fn assert_only_added_work(before: &Run, after: &Run) {
    assert_eq!(weakening::weakenings(before, &after.graph), [""; 0]);
    assert_eq!(after.budget, before.budget);
    let [old, new] = [before, after].map(|run| &run.graph.workflow);
    assert_eq!(new.commands(), old.commands());
    for (at, node) in old.nodes.iter().enumerate() {
        assert_eq!(new.nodes[at].kind, node.kind);
        let slot = &before.slots[at];
        if slot.state == NodeState::Succeeded && before.graph.loop_of[at].is_none() {
            assert_eq!(after.slots[at].state, NodeState::Succeeded);
            assert_eq!(after.slots[at].product, slot.product);
        }
    }
    for (old, new) in before.rounds.iter().zip(&after.rounds) {
        assert_eq!((old.iterations, &old.latest), (new.iterations, &new.latest));
    }
    assert!(after.obstacles().all(|at| at == after.graph.result()));
}

fn assert_may_start(run: &Run, at: usize) {
    let above = Graph::reach(&run.graph.needs, run.graph.needs[at].iter().copied());
    for need in (0..above.len()).filter(|need| above[*need]) {
        let through = run
            .graph
            .loop_between(need, at)
            .map(|each| run.is_through(each));
        assert!(
            through.unwrap_or(matches!(
                run.slots[need].state,
                NodeState::Succeeded | NodeState::Skipped
            )),
            "{at} before {need}"
        );
    }
    assert!(run.routed_away(at).is_none() && (run.failure.is_none() || at == run.graph.result()));
}

fn assert_within_limits(run: &Run) {
    assert!(
        run.working().count() <= run.budget.parallel as usize
            && run.budget.turns.is_none_or(|most| run.turns <= most)
    );
    for (rules, round) in run.graph.workflow.loops.iter().zip(&run.rounds) {
        let invalid = round.evaluations.iter().filter(|seen| !seen.valid).count() as u32;
        assert!(
            round.iterations <= rules.max_iterations
                && round.charged <= rules.max_evaluations.unwrap_or(u32::MAX)
                && invalid <= rules.max_invalid.unwrap_or(u32::MAX)
        );
    }
    for (node, slot) in run.graph.workflow.nodes.iter().zip(&run.slots) {
        assert!(
            slot.tries
                <= if let Kind::Check(check) = &node.kind {
                    check.retry.count
                } else {
                    1
                }
        );
    }
}

#[test]
fn a_run_keeps_its_order_and_its_limits_replays_and_ends_or_says_why_not() {
    let applied = Cell::new(0);
    let refused = Cell::new(0);
    with_dice(|dice| {
        let mut rehearsal = Rehearsal::unstarted(workflow(dice, true));
        rehearsal.revises_itself = dice.below(5) < 4;
        loop {
            while let Some(event) = rehearsal.next() {
                assert!(rehearsal.run.pending_revision().is_none());
                if matches!(event, RunEvent::RevisionAsked { .. }) {
                    assert_may_ask(&rehearsal.run);
                }
                if let RunEvent::Started { node } | RunEvent::Routed { node, .. } = &event {
                    assert_may_start(&rehearsal.run, rehearsal.run.graph.find(node).unwrap());
                }
                rehearsal.record(event);
                assert_within_limits(&rehearsal.run);
                assert!(rehearsal.events.len() < 5_000, "it does not end");
            }
            let run = &rehearsal.run;
            let (active, conflicted): (Vec<_>, _) = (
                run.working().chain(run.asking()).collect(),
                run.conflicted().next(),
            );
            assert!(
                run.state != RunState::Running
                    || run.working().next().is_some()
                    || run.awaits_revision(),
                "it runs, and nothing does"
            );
            assert!(
                matches!(
                    run.state,
                    RunState::Running | RunState::Paused | RunState::Succeeded
                ) || !run.reasons().is_empty(),
                "{:?}",
                Vec::from_iter(rehearsal.events.iter().map(|(_, event)| event.describe()))
            );
            let event = match (dice.below(30), conflicted) {
                (29, _) if run.state == RunState::Running => RunEvent::Paused,
                (28, _) => {
                    let mut workflow = run.graph.workflow.clone();
                    if let Kind::Task(task) =
                        &mut workflow.nodes[dice.below(run.graph.result())].kind
                    {
                        task.prompt += " again";
                    }
                    RunEvent::Revised {
                        workflow: Box::new(workflow),
                        by_agent: false,
                    }
                }
                (10..20, Some(at)) if !run.state.has_ended() => RunEvent::Handed {
                    node: run.graph.node(at).id.clone(),
                },
                _ if run.awaits_revision() => {
                    answer(dice, run, &run.revision.as_ref().unwrap().blocked)
                }
                _ if !active.is_empty() => {
                    let at = active[dice.below(active.len())];
                    RunEvent::Finished {
                        node: run.graph.node(at).id.clone(),
                        ticket: run.slots[at].ticket,
                        ending: ending(dice, run, at),
                        tokens: Some(10),
                    }
                }
                (roll, _)
                    if run.state == RunState::Paused || (roll > 5 && !run.state.has_ended()) =>
                {
                    RunEvent::Resumed
                }
                _ => break,
            };
            let handed = matches!(event, RunEvent::Handed { .. });
            let before = matches!(event, RunEvent::RevisionApplied { .. }).then(|| run.clone());
            if matches!(event, RunEvent::RevisionFailed { .. }) {
                refused.set(refused.get() + 1);
            }
            rehearsal.record(event);
            if let Some(before) = before {
                assert_only_added_work(&before, &rehearsal.run);
                applied.set(applied.get() + 1);
            }
            if handed {
                rehearsal.record(RunEvent::Resumed);
            }
        }
        let run = &rehearsal.run;
        if run.state == RunState::Succeeded {
            assert!(
                run.obstacles().next().is_none()
                    && (0..run.graph.result()).all(|at| matches!(
                        run.slots[at].state,
                        NodeState::Succeeded | NodeState::Skipped
                    ) || run.graph.loop_of[at].is_some())
            );
        }
        let stored: Vec<(Timestamp, RunEvent)> =
            serde_json::from_str(&serde_json::to_string(&rehearsal.events).unwrap()).unwrap();
        assert!(Run::replay(&stored).as_ref() == Some(run));
        assert!(
            (0..run.graph.result()).all(|at| run.why(at).len() > 8)
                && !picture::sentences(run, 2_000).is_empty()
        );
    });
    assert!(
        applied.get() > 20 && refused.get() > 10,
        "{applied:?} {refused:?}"
    );
}

/// The nodes that the eye comes to, following the lines from one.
fn followed(drawing: &Drawing, from: usize) -> BTreeSet<usize> {
    let area = drawing.areas[&Item::Node(from)];
    let mut open = vec![(area.x + area.width, drawing.row_of(from), RIGHT)];
    let mut reached = BTreeSet::new();
    while let Some((x, y, heading)) = open.pop() {
        let Some(wire) = drawing.wires.get(&(y, x)) else {
            reached.extend(drawing.areas.iter().filter_map(|(item, area)| {
                let is_inside = (area.x..area.x + area.width).contains(&x)
                    && (area.y..area.y + area.height).contains(&y);
                if let (Item::Node(at), true) = (item, is_inside) {
                    Some(*at)
                } else {
                    None
                }
            }));
            continue;
        };
        let passes_under = heading == RIGHT && wire.ways & LEFT == 0;
        let ways = if passes_under { RIGHT } else { wire.ways };
        let turns = [
            (RIGHT, LEFT, x + 1, y),
            (DOWN, UP, x, y + 1),
            (UP, DOWN, x, y.saturating_sub(1)),
        ];
        open.extend(
            turns
                .into_iter()
                .filter(|(way, back, ..)| ways & way != 0 && heading != *back)
                .map(|(way, _, x, y)| (x, y, way)),
        );
    }
    reached
}

#[test]
fn the_lines_of_a_drawing_lead_from_each_node_to_its_dependants_and_nowhere_else() {
    with_dice(|dice| {
        let graph = Graph::new(workflow(dice, false));
        for drawing in Density::ALL.map(|density| Drawing::of(&graph, density)) {
            for at in 0..graph.result() {
                assert_eq!(
                    followed(&drawing, at),
                    BTreeSet::from_iter(graph.dependants[at].clone()),
                    "from {at} in\n{}",
                    picture::sentences(
                        &Run::new(graph.workflow.clone(), CommitId::default(), true),
                        drawing.width
                    )
                    .iter()
                    .map(|line| line.plain() + "\n")
                    .collect::<String>()
                );
            }
        }
    });
}
