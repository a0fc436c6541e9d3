//! Tasks that declare themselves blocked, and the automatic revision.

use super::{Rehearsal, check, gate, made, measured, node, repeat, task};
use crate::model::agent::control::BlockerKind;
use crate::model::base::ids::{LaneId, RunId, Timestamp};
use crate::model::evidence::plan::{Check, Globs, When};
use crate::model::evidence::report::{Declared, Format};
use crate::model::workflow::additions::Additions;
use crate::model::workflow::auto_revision::Stage;
use crate::model::workflow::event::{Blocker, Ending, RunEvent, RunState};
use crate::model::workflow::summary::Part;
use crate::model::workflow::{
    Disclosure, Kind, Loop, Node, OnFailure, Question, TaskNode, Workflow,
};

pub fn blocked(kind: BlockerKind) -> Ending {
    Ending::Blocked(Blocker {
        kind,
        reason: "there is no schema".into(),
    })
}

fn lacks_work() -> Ending {
    blocked(BlockerKind::Repository)
}

fn changed(mut node: Node, change: impl FnOnce(&mut TaskNode)) -> Node {
    if let Kind::Task(task) = &mut node.kind {
        change(task);
    }
    node
}

pub fn added(id: &str, needs: &str) -> Node {
    changed(task(id, needs), |task| task.keep_tests = true)
}

/// Each edge is a node, and a node that it is to need.
fn additions(tasks: Vec<Node>, edges: &[(&str, &str)]) -> Additions {
    let edge = |(to, from): &(&str, &str)| (to.to_string(), vec![from.to_string()]);
    Additions {
        tasks,
        needs: edges.iter().map(edge).collect(),
    }
}

fn measuring(id: &str, needs: &str) -> Node {
    let mut node = check(id, needs);
    if let Kind::Check(own) = &mut node.kind {
        own.check = Check::new(id, vec![id.into()]);
        own.check.definition.report = Some(Declared {
            format: Format::Metric,
            path: "report".into(),
        });
    }
    node
}

fn scored(commit: &str, score: Option<f64>, done: bool) -> Ending {
    Ending::Checked(Box::new(measured(commit, score, done)))
}

fn revising(workflow: Workflow) -> Rehearsal {
    let mut rehearsal = Rehearsal::unstarted(workflow);
    rehearsal.revises_itself = true;
    rehearsal.advance();
    rehearsal
}

fn of(nodes: Vec<Node>, loops: Vec<Loop>) -> Rehearsal {
    revising(Workflow {
        nodes,
        loops,
        ..Workflow::default()
    })
}

fn looping(max_iterations: u32) -> Rehearsal {
    let nodes = vec![task("a", ""), measuring("m", "a"), task("after", "m")];
    let rules = Loop {
        on_failure: OnFailure::BlockDependants,
        ..repeat("l", "a m", max_iterations)
    };
    of(nodes, vec![rules])
}

impl Rehearsal {
    #[track_caller]
    fn add(&mut self, tasks: Vec<Node>, edges: &[(&str, &str)]) -> &mut Self {
        assert!(self.run.awaits_revision());
        let workflow = self.run.with_additions(&additions(tasks, edges), &[]);
        self.record(RunEvent::RevisionApplied {
            workflow: Box::new(workflow.unwrap()),
            tokens: Some(70),
        });
        self.advance();
        self
    }

    #[track_caller]
    fn halted_unasked(&self) {
        assert_eq!(self.run.revision, None);
        assert_ne!(self.run.state, RunState::Running, "{}", self.states());
    }
}

#[test]
fn a_blocked_run_is_revised_once_at_the_cost_of_a_turn_and_wins_no_attempts_back() {
    let mut rehearsal = of(vec![task("a", ""), task("beside", "")], Vec::new());
    rehearsal
        .end("a", Ending::Unmet { why: "no".into() })
        .end("a", lacks_work());
    assert_eq!(rehearsal.run.revision, None, "something can still run");
    rehearsal.end("beside", made("b"));
    assert_eq!(rehearsal.run.turns, 4);
    rehearsal
        .add(vec![added("schema", "")], &[("a", "schema")])
        .end("schema", made("s"));
    assert_eq!(rehearsal.states(), "running succeeded succeeded");
    assert_eq!(rehearsal.inputs("a"), "s");
    assert_eq!(rehearsal.run.slots[0].tries, 1);
    assert_eq!(rehearsal.run.tokens, 70);
    rehearsal.end("a", lacks_work());
    assert_eq!(rehearsal.run.state, RunState::Blocked);
    assert_eq!(
        rehearsal.run.revision_sentence().unwrap(),
        "The automatic revision added the task schema, and made a need schema."
    );
}

#[test]
fn what_more_work_cannot_mend_gets_no_revision() {
    let stuck = Ending::Stuck { why: "gone".into() };
    let conflict = Ending::Conflict { paths: Vec::new() };
    let kinds = BlockerKind::ALL[1..].iter().map(|(_, kind)| blocked(*kind));
    for ending in kinds.chain([stuck, conflict]) {
        of(vec![task("a", ""), task("b", "")], Vec::new())
            .end("a", lacks_work())
            .end("b", ending)
            .halted_unasked();
    }
    let question = node("q", "", Kind::Ask(Question::default()));
    let mut asking = of(vec![task("a", ""), question], Vec::new());
    asking.end("a", lacks_work()).halted_unasked();
    let answer = "yes".into();
    asking.end("q", Ending::Answered { answer });
    assert!(asking.run.awaits_revision());

    let mut spent = Workflow::default();
    spent.nodes.push(task("a", ""));
    spent.budget.turns = Some(1);
    revising(spent).end("a", lacks_work()).halted_unasked();
    let mut paused = of(vec![task("a", "")], Vec::new());
    paused.record(RunEvent::Paused);
    paused.end("a", lacks_work()).halted_unasked();

    looping(1).end("a", lacks_work()).halted_unasked();
    looping(1)
        .end("a", made("1"))
        .end("m", scored("1", Some(1.0), false))
        .end("(result)", made("1"))
        .halted_unasked();
    looping(3)
        .end("a", made("1"))
        .end("m", scored("1", Some(1.0), false))
        .end("a", lacks_work())
        .halted_unasked();
}

#[test]
fn a_loop_that_cannot_evaluate_gets_a_task_and_keeps_its_work_and_its_count() {
    let no_report = Ending::Inconclusive {
        why: "no report".into(),
        receipt: None,
    };
    for ending in [scored("2", None, false), no_report] {
        let mut rehearsal = looping(3);
        rehearsal
            .end("a", made("1"))
            .end("m", scored("1", Some(1.0), false))
            .end("a", made("2"))
            .end("m", ending);
        let before_entry = additions(vec![added("new", "")], &[("a", "new")]);
        assert_eq!(
            rehearsal.run.with_additions(&before_entry, &[]),
            Err(vec!["it discards the work of the loop l".into()])
        );
        rehearsal.add(vec![added("report", "a")], &[("m", "report")]);
        assert_eq!(rehearsal.inputs("a"), "1");
        rehearsal
            .end("a", made("3"))
            .end("report", made("4"))
            .end("m", scored("4", Some(2.0), true));
        assert_eq!(rehearsal.run.rounds[0].iterations, 3);
        assert_eq!(rehearsal.inputs("after"), "4");
    }
}

#[test]
fn a_revision_outlasts_a_pause_and_is_void_once_the_run_has_changed() {
    let asked = || {
        let mut rehearsal = of(vec![task("a", "")], Vec::new());
        rehearsal.end("a", lacks_work());
        rehearsal
    };
    let mut paused = asked();
    paused.record(RunEvent::Paused);
    assert!(!paused.run.awaits_revision());
    paused.record(RunEvent::Resumed);
    assert!(paused.run.awaits_revision() && paused.run.next(Timestamp(0)).is_none());

    let answer = additions(vec![added("late", "")], &[("a", "late")]);
    let late = RunEvent::RevisionApplied {
        workflow: Box::new(paused.run.with_additions(&answer, &[]).unwrap()),
        tokens: None,
    };
    let mut revised = asked();
    revised.revise(|workflow| workflow.nodes.push(task("mine", "")));
    let mut cancelled = asked();
    let state = RunState::Cancelled;
    cancelled.record(RunEvent::Halted { state });
    for mut rehearsal in [revised, cancelled] {
        rehearsal.record(late.clone());
        assert_eq!(rehearsal.run.graph.find("late"), None);
        let stage = rehearsal.run.revision.unwrap().stage;
        assert!(matches!(stage, Stage::Failed(why) if why.contains("was changed")));
    }
}

#[test]
fn additions_that_reach_further_than_the_run_or_leave_it_blocked_are_refused() {
    let paths = |glob: &str| Globs(vec![glob.into()]);
    let within = |node| changed(node, |task| task.paths = paths("src/**"));
    let mut holdout = measuring("holdout", "build");
    if let Kind::Check(own) = &mut holdout.kind {
        own.feedback = Disclosure::Aggregate;
    }
    let nodes = vec![
        within(task("design", "")),
        gate("g", "design", "true", "build", "other"),
        within(task("build", "design")),
        within(task("other", "")),
        holdout,
        changed(task("review", "build"), |task| {
            task.role = Some("review".into())
        }),
    ];
    let mut rehearsal = of(nodes, Vec::new());
    rehearsal
        .end("design", made("d"))
        .end("build", lacks_work());
    let project = [
        Check::new("tests", vec!["test".into()]),
        Check {
            when: When::Manual,
            ..Check::new("deploy", vec!["deploy".into()])
        },
        Check {
            name: "alias".into(),
            ..match measuring("holdout", "").kind {
                Kind::Check(own) => own.check,
                _ => unreachable!(),
            }
        },
    ];
    let new = || within(added("new", "design"));
    let judge = |tasks, edges: &[(&str, &str)]| {
        (rehearsal.run).with_additions(&additions(tasks, edges), &project)
    };
    let edge = [("build", "new")];
    let verified = changed(new(), |task| task.verify = vec!["tests".into()]);
    assert_eq!(judge(vec![verified], &edge).unwrap().checks, project[..1]);

    type Change = fn(&mut TaskNode);
    let changes: [(Change, &str); 11] = [
        (|task| task.verify = vec!["rm".into()], "the check rm"),
        (|task| task.verify = vec!["deploy".into()], "check deploy"),
        (|task| task.verify = vec!["holdout".into()], "check holdout"),
        (|task| task.verify = vec!["alias".into()], "check alias"),
        (|task| task.paths.0.clear(), "could change paths"),
        (|task| task.paths.0.push("ci".into()), "could change paths"),
        (|task| task.agent = Some("other".into()), "has an agent"),
        (|task| task.model = Some("--yolo".into()), "has an agent"),
        (|task| task.role = Some("admin".into()), "has an agent"),
        (|task| task.attempts = 3, "more attempts"),
        (|task| task.keep_tests = false, "weaken the tests"),
    ];
    let mut refused: Vec<_> = changes
        .map(|(change, words)| (judge(vec![changed(new(), change)], &edge), words))
        .into();
    let many = (0..6).map(|number| within(added(&format!("n{number}"), "")));
    let idle = within(added("idle", "holdout"));
    refused.extend([
        (judge(Vec::new(), &[]), "changes nothing"),
        (judge(Vec::new(), &[("build", "design")]), "changes nothing"),
        (judge(vec![new()], &[]), "leaves build blocked"),
        (judge(Vec::new(), &[("build", "other")]), "leaves build"),
        (
            judge(vec![new(), idle], &edge),
            "no blocked node needs idle",
        ),
        (judge(vec![check("new", "")], &edge), "adds the check new"),
        (judge(vec![within(added("build", ""))], &[]), "two nodes"),
        (judge(Vec::new(), &[("build", "review")]), "a cycle"),
        (judge(Vec::new(), &[("biuld", "design")]), "no node `biuld`"),
        (judge(many.collect(), &[]), "more than 5"),
        (
            judge(vec![within(added("new", ""))], &[("design", "new")]),
            "discards the result of design",
        ),
    ]);
    for (judged, words) in refused {
        let refusals = judged.expect_err(words).join("; ");
        assert!(refusals.contains(words), "{words}: {refusals}");
    }
}

#[test]
fn an_added_edge_takes_no_check_off_the_result() {
    let nodes = vec![task("a", ""), measuring("m", "a"), task("b", "")];
    let mut rehearsal = of(nodes, Vec::new());
    rehearsal
        .end("a", made("a"))
        .end("m", scored("a", None, true))
        .end("b", lacks_work())
        .add(Vec::new(), &[("b", "m")])
        .end("b", made("b"));
    let checks = rehearsal.run.result_checks();
    assert_eq!(
        Vec::from_iter(checks.iter().map(|check| &check.name)),
        ["m"]
    );
}

#[test]
fn only_the_lane_that_has_the_turn_can_declare_its_task_blocked() {
    let mut rehearsal = of(vec![task("a", "")], Vec::new());
    let part = Part {
        run: RunId(1),
        node: "a".into(),
        ticket: rehearsal.run.slots[0].ticket,
    };
    assert_eq!(rehearsal.run.turn_of(LaneId(2), &part), Some(part.ticket));
    rehearsal.end("a", Ending::Unmet { why: "no".into() });
    assert_eq!(rehearsal.run.turn_of(LaneId(2), &part), None);
    let ticket = rehearsal.run.slots[0].ticket;
    rehearsal.record(RunEvent::Told {
        node: "a".into(),
        ticket,
        lane: LaneId(2),
    });
    assert_eq!(rehearsal.run.turn_of(LaneId(2), &part), Some(ticket));
    assert_eq!(rehearsal.run.turn_of(LaneId(3), &part), None);
    rehearsal.end("a", made("a"));
    assert_eq!(rehearsal.run.turn_of(LaneId(2), &part), None);
}
