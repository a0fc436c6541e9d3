//! Worked cases.

use super::{Rehearsal, check, gate, made, measured, repeat, task};
use crate::model::workflow::event::{Checked, Ending, RunEvent, RunState};
use crate::model::workflow::graph::{Graph, RESULT};
use crate::model::workflow::loops::LoopStop::{self, *};
use crate::model::workflow::{Kind, Loop, Node, OnFailure, Workflow, weakening};

fn evaluated(checked: Checked) -> Ending {
    Ending::Checked(Box::new(checked))
}

/// An evaluation is its metric or `-`, with `!` after it if `until` holds, and `?` if the protected script was changed.
fn iterate(rehearsal: &mut Rehearsal, evaluations: &str) {
    for (number, word) in (1..).zip(evaluations.split(' ')) {
        let commit = format!("c{number}");
        let score = word.trim_end_matches(['!', '?']).parse().ok();
        let tampered = Vec::from_iter(word.contains('?').then(|| "script".into()));
        rehearsal.end("work", made(&commit)).end(
            "eval",
            evaluated(Checked {
                tampered,
                ..measured(&commit, score, word.contains('!'))
            }),
        );
    }
}

#[test]
fn a_loop_stops_for_the_first_reason_that_holds() {
    type Case = (
        &'static str,
        &'static str,
        Option<LoopStop>,
        Option<(f64, u32)>,
    );
    let cases: [Case; 10] = [
        (
            "patience=2",
            "0.5 0.7 0.7 0.69",
            Some(NoProgress),
            Some((0.7, 2)),
        ),
        (
            "min_delta=1 patience=2",
            "10 11 12.1 12.1 12",
            Some(NoProgress),
            Some((12.1, 3)),
        ),
        ("min_delta=0.1", "0.7 0.8", None, Some((0.7, 1))),
        ("max=2 patience=1", "10 5!", Some(Success), Some((10.0, 1))),
        (
            "max=2 patience=1",
            "10 10",
            Some(MaxIterations),
            Some((10.0, 1)),
        ),
        ("", "-!", Some(EvaluationError), None),
        (
            "max_invalid=2",
            "10 10 100!? 200!?",
            Some(InvalidEvaluations),
            Some((10.0, 1)),
        ),
        ("patience=2", "10 999? 10", None, Some((10.0, 1))),
        (
            "max=2 max_evaluations=2",
            "1 2",
            Some(EvaluationBudget),
            Some((2.0, 2)),
        ),
        (
            "minimize=1 patience=1",
            "3 2 4",
            Some(NoProgress),
            Some((2.0, 2)),
        ),
    ];
    for (rules, evaluations, stop, best) in cases {
        let given = |name: &str| {
            rules.split(' ').find_map(|rule| {
                rule.strip_prefix(name)?
                    .strip_prefix('=')?
                    .parse::<f64>()
                    .ok()
            })
        };
        let whole = |name| given(name).map(|number| number as u32);
        let mut each = Loop {
            max_invalid: whole("max_invalid"),
            max_evaluations: whole("max_evaluations"),
            ..repeat("l", "work eval", whole("max").unwrap_or(20))
        };
        let aim = each.progress.as_mut().unwrap();
        aim.patience = whole("patience");
        aim.min_delta = given("min_delta").unwrap_or(0.0);
        aim.maximize = given("minimize").is_none();
        let mut rehearsal =
            Rehearsal::of(vec![task("work", ""), check("eval", "work")], vec![each]);
        iterate(&mut rehearsal, evaluations);
        let round = &rehearsal.run.rounds[0];
        let count = evaluations.split(' ').count() as u32;
        let found = round
            .best
            .as_ref()
            .map(|(best, _)| (best.metric.unwrap(), best.iteration));
        assert_eq!(
            (round.stop(), found, round.iterations),
            (stop, best, count + u32::from(stop.is_none())),
            "{rules}: {evaluations}"
        );
        let offered = if stop == Some(Success) {
            Some(count)
        } else {
            best.map(|(_, iteration)| iteration)
        };
        assert_eq!(
            rehearsal.inputs(RESULT),
            offered.map_or("base".into(), |number| format!("c{number}"))
        );
    }
}

#[test]
fn an_inconclusive_evaluator_decides_nothing_and_blocks_until_it_is_resumed() {
    let mut rehearsal = Rehearsal::of(
        vec![task("work", ""), check("eval", "work")],
        vec![repeat("l", "work eval", 1)],
    );
    rehearsal.end("work", made("c1")).end(
        "eval",
        Ending::Inconclusive {
            why: "no report".into(),
            receipt: None,
        },
    );
    assert_eq!(
        (
            rehearsal.run.state,
            rehearsal.run.rounds[0].stop(),
            rehearsal.run.reasons().len()
        ),
        (RunState::Blocked, None, 1)
    );
    rehearsal.record(RunEvent::Resumed);
    rehearsal.advance();
    rehearsal
        .end("eval", evaluated(measured("c1", Some(1.0), true)))
        .end(RESULT, made("c1"));
    assert_eq!(
        (rehearsal.run.state, rehearsal.run.rounds[0].charged),
        (RunState::Succeeded, 2)
    );
}

#[test]
fn what_follows_a_loop_that_stops_short_is_as_the_loop_says() {
    for (on_failure, states, input) in [
        (
            OnFailure::FailWorkflow,
            "succeeded failed pending cancelled",
            "c1",
        ),
        (
            OnFailure::BlockDependants,
            "succeeded failed blocked running",
            "c1",
        ),
        (
            OnFailure::RecordAndContinue,
            "succeeded succeeded running running",
            "c1",
        ),
    ] {
        let nodes = vec![
            task("work", ""),
            check("eval", "work"),
            task("after", "work"),
            task("beside", ""),
        ];
        let mut rehearsal = Rehearsal::of(
            nodes,
            vec![Loop {
                on_failure,
                ..repeat("l", "work eval", 2)
            }],
        );
        iterate(&mut rehearsal, "9 1");
        assert_eq!(
            (
                rehearsal.states().as_str(),
                rehearsal.inputs("after").as_str()
            ),
            (states, input)
        );
    }
}

fn routed() -> Rehearsal {
    let nodes = vec![
        check("a", ""),
        gate("g", "a", "a.done", "y", "n"),
        task("y", "g"),
        task("n", "g"),
        task("x", "n a"),
        task("j", "y n"),
    ];
    let mut rehearsal = Rehearsal::of(nodes, Vec::new());
    rehearsal.end("a", evaluated(measured("base", None, true)));
    rehearsal
}

#[test]
fn a_gate_skips_the_other_side_and_the_joins_go_on() {
    let mut rehearsal = routed();
    assert_eq!(
        rehearsal.states(),
        "succeeded succeeded running skipped running pending"
    );
    rehearsal.end("x", made("cx")).end("y", made("cy"));
    assert_eq!(rehearsal.inputs("j"), "cy base");
    rehearsal.end("j", made("cj"));
    assert_eq!(rehearsal.inputs(RESULT), "cx cj");
}

#[test]
fn a_skipped_target_that_is_edited_stays_skipped_and_only_what_is_below_it_runs_again() {
    let mut rehearsal = routed();
    rehearsal
        .end("x", made("cx"))
        .end("y", made("cy"))
        .end("j", made("cj"))
        .end(RESULT, made("all"));
    rehearsal.revise(|workflow| workflow.nodes[3] = task("n", "g a"));
    assert_eq!(
        rehearsal.states(),
        "succeeded succeeded succeeded skipped running running"
    );
}

#[test]
fn a_skipped_loop_is_skipped_whole_and_passes_its_input_on() {
    let nodes = vec![
        task("a", ""),
        gate("g", "a", "false", "work", ""),
        task("work", ""),
        check("eval", "work"),
        task("b", ""),
        task("j", "eval b"),
    ];
    let mut rehearsal = Rehearsal::of(nodes, vec![repeat("l", "work eval", 2)]);
    rehearsal.end("a", made("ca")).end("b", made("cb"));
    assert_eq!(
        (rehearsal.states().as_str(), rehearsal.inputs("j").as_str()),
        (
            "succeeded succeeded skipped skipped succeeded running",
            "ca cb"
        )
    );
}

#[test]
fn a_spent_budget_stops_turns_and_not_checks_and_can_be_raised() {
    let mut rehearsal = Rehearsal::of(
        vec![task("a", ""), check("c", "a"), task("b", "c")],
        Vec::new(),
    );
    rehearsal.record(RunEvent::Raised {
        turns: Some(1),
        tokens: None,
    });
    rehearsal
        .end("a", made("ca"))
        .end("c", evaluated(measured("ca", None, true)))
        .end(RESULT, made("ca"));
    assert_eq!(
        (rehearsal.run.state, rehearsal.run.why(2).as_str()),
        (
            RunState::OutOfBudget,
            "It could start, but the budget is spent: turns 1/1 · tokens 0."
        )
    );
    rehearsal.record(RunEvent::Raised {
        turns: Some(2),
        tokens: None,
    });
    rehearsal.record(RunEvent::Resumed);
    rehearsal.advance();
    assert_eq!(
        rehearsal
            .end("b", made("cb"))
            .end(RESULT, made("cb"))
            .run
            .state,
        RunState::Succeeded
    );
}

#[test]
fn no_loop_starves_another_and_a_higher_limit_lets_one_go_on_from_its_code() {
    let nodes = vec![task("work", ""), check("eval", "work"), task("other", "")];
    let mut rehearsal = Rehearsal::unstarted(Workflow {
        nodes,
        loops: vec![repeat("l", "work eval", 1)],
        ..Workflow::default()
    });
    rehearsal.run.budget.parallel = 1;
    rehearsal.advance();
    rehearsal.end("other", made("co"));
    iterate(&mut rehearsal, "1");
    rehearsal
        .end(RESULT, made("all"))
        .revise(|workflow| workflow.loops[0].max_iterations = 2);
    assert_eq!(
        (
            rehearsal.states().as_str(),
            rehearsal.inputs("work").as_str(),
            rehearsal.run.rounds[0].iterations
        ),
        ("running pending succeeded", "c1", 2)
    );
}

type Revision = fn(&mut Workflow);

#[test]
fn an_agents_revision_may_add_work_and_may_not_weaken() {
    let nodes = vec![
        task("work", ""),
        check("eval", "work"),
        check("last", "eval"),
    ];
    let old = Workflow {
        nodes,
        loops: vec![repeat("l", "work eval", 3)],
        ..Workflow::default()
    };
    let cases: [(Revision, &str); 10] = [
        (|new| new.nodes.push(task("more", "last")), ""),
        (|new| new.loops[0].max_iterations = 2, ""),
        (
            |new| new.objective = "Less".into(),
            "it changes the objective",
        ),
        (|new| new.nodes.truncate(2), "it removes last"),
        (
            |new| new.nodes[2].needs.clear(),
            "it removes the edge from eval to last",
        ),
        (
            |new| new.nodes[2].kind = Kind::Check(Box::default()),
            "it changes the check last",
        ),
        (
            |new| new.nodes.push(gate("g", "", "false", "last", "")),
            "it lets a gate skip last",
        ),
        (
            |new| new.loops[0].until = None,
            "it changes when the loop l succeeds",
        ),
        (
            |new| new.loops[0].max_iterations = 4,
            "it raises a limit of the loop l",
        ),
        (|new| new.budget.parallel += 1, "it raises the budget"),
    ];
    for (change, expected) in cases {
        let mut new = old.clone();
        change(&mut new);
        assert_eq!(
            weakening::weakenings(&Rehearsal::unstarted(old.clone()).run, &Graph::new(new))
                .join("; "),
            expected
        );
    }
}

#[test]
fn an_agent_cannot_get_around_paths_protection_or_the_operators_budget() {
    let mut nodes = vec![task("work", ""), check("eval", "work")];
    if let [
        Node {
            kind: Kind::Task(task),
            ..
        },
        Node {
            kind: Kind::Check(check),
            ..
        },
    ] = nodes.as_mut_slice()
    {
        task.paths.0 = vec!["src".into()];
        check.protect.0 = vec!["tests".into()];
    }
    let mut rehearsal = Rehearsal::of(nodes, vec![repeat("l", "work eval", 3)]);
    rehearsal.record(RunEvent::Raised {
        turns: Some(5),
        tokens: None,
    });
    let cases: [(Revision, &str); 4] = [
        (
            |new| new.nodes.push(task("more", "eval")),
            "it lets more change paths that no task may",
        ),
        (
            |new| {
                new.nodes.push(Node {
                    id: "first".into(),
                    ..new.nodes[0].clone()
                });
                new.nodes[0].needs.push("first".into())
            },
            "it lets first change what a protected loop starts from",
        ),
        (|new| new.budget.turns = Some(6), "it raises the budget"),
        (|new| new.budget.parallel = 1, ""),
    ];
    for (change, expected) in cases {
        let mut new = rehearsal.run.graph.workflow.clone();
        change(&mut new);
        assert_eq!(
            weakening::weakenings(&rehearsal.run, &Graph::new(new)).join("; "),
            expected
        );
    }
    assert_eq!(
        rehearsal
            .revise(|new| new.budget.parallel = 1)
            .run
            .budget
            .turns,
        Some(5)
    );
}

#[test]
fn a_result_that_an_agent_merges_waits_for_the_work_that_is_left() {
    let mut rehearsal = Rehearsal::of(
        vec![task("a", ""), task("b", ""), task("c", "a")],
        Vec::new(),
    );
    rehearsal.record(RunEvent::Raised {
        turns: Some(2),
        tokens: None,
    });
    rehearsal.end("a", made("ca")).end("b", made("cb")).end(
        RESULT,
        Ending::Conflict {
            paths: vec!["value".into()],
        },
    );
    for event in [
        RunEvent::Handed {
            node: RESULT.into(),
        },
        RunEvent::Raised {
            turns: Some(9),
            tokens: None,
        },
        RunEvent::Resumed,
    ] {
        rehearsal.record(event);
    }
    rehearsal.advance();
    assert_eq!(rehearsal.run.working().count(), 1);
    assert_eq!(rehearsal.end("c", made("cc")).inputs(RESULT), "cb cc");
}

#[test]
fn after_a_loop_that_stopped_short_every_fact_is_of_the_code_that_goes_on() {
    let nodes = vec![
        task("work", ""),
        check("t", "work"),
        check("eval", "t"),
        gate("g", "eval", "t.done", "ship", "mend"),
        task("ship", ""),
        task("mend", ""),
    ];
    let mut rehearsal = Rehearsal::of(
        nodes,
        vec![Loop {
            on_failure: OnFailure::RecordAndContinue,
            ..repeat("l", "work t eval", 2)
        }],
    );
    for (commit, score, done) in [("c1", 10.0, false), ("c2", 5.0, true)] {
        rehearsal
            .end("work", made(commit))
            .end("t", evaluated(measured(commit, None, done)))
            .end("eval", evaluated(measured(commit, Some(score), false)));
    }
    assert!(rehearsal.states().ends_with("skipped running") && rehearsal.inputs("mend") == "c1");
    let mut revised = rehearsal.run.graph.workflow.clone();
    revised.loops[0].until = None;
    assert!(
        rehearsal
            .run
            .revised(&revised)
            .unwrap_err()
            .cause
            .ends_with("would stop at once: max iterations")
    );
    revised.loops[0].max_iterations = 3;
    assert!(rehearsal.run.revised(&revised).is_ok());
}

#[test]
fn an_evaluator_that_was_never_valid_is_not_drawn_as_a_pass() {
    let each = Loop {
        on_failure: OnFailure::RecordAndContinue,
        ..repeat("l", "work eval", 2)
    };
    let mut rehearsal = Rehearsal::of(
        vec![
            task("work", ""),
            check("eval", "work"),
            task("after", "eval"),
        ],
        vec![each],
    );
    iterate(&mut rehearsal, "9!? 9!?");
    let run = &rehearsal.run;
    assert_eq!(
        (
            run.look(1).0,
            run.label(1),
            rehearsal.inputs("after").as_str()
        ),
        ('✗', "invalid", "base")
    );
    assert!(run.why(1).starts_with("No evaluation counted"));
}
