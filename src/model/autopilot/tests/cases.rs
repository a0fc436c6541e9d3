//! Faults that tools of this kind are known to have.

use super::*;
use crate::model::agent::pane::UsageLimit;
use crate::model::attention::{Attention, Group};
use crate::model::base::ids::TaskId;
use crate::model::evidence::plan::When;
use crate::model::lane::Phase;
use crate::model::lane::autopilot::AutoLand;

/// One lane, whose agent has finished and whose pull request is open.
fn with_pull() -> Simulation {
    let mut project = Simulation::default();
    project.open();
    project.end_turn(0, Some(true));
    project.publish(0);
    project.run(Luck::default());
    project
}

fn failing() -> Simulation {
    let mut project = Simulation::default();
    project.open();
    project.end_turn(0, Some(false));
    project
}

fn task(id: i64, agent: &str) -> QueuedTask {
    QueuedTask {
        id: TaskId(id),
        agent: agent.into(),
        waits_for: Vec::new(),
    }
}

#[test]
fn only_a_lasting_pass_of_ci_gives_the_rounds_back() {
    let mut project = with_pull();
    let fail_again = |project: &mut Simulation, green_for| {
        project.report_ci(0, CiState::Passed);
        project.now = project.now.after(green_for);
        project.report_ci(0, CiState::Running);
        project.run(Luck::default());
        project.report_ci(0, CiState::Failed);
        project.run(Luck::default());
        if project.deliver(0) {
            project.end_turn(0, Some(true));
            project.run(Luck::default());
            project.publish(0);
        }
    };
    for _ in 0..6 {
        fail_again(&mut project, Duration::from_secs(60));
    }
    assert_eq!(project.sent, [[Cause::PullCi]; 3]);
    assert!(
        project
            .reports
            .contains(&"CI failed after 3 rounds of repair".into())
    );
    fail_again(&mut project, Duration::from_secs(3_600));
    assert_eq!(project.sent.len(), 4);
}

#[test]
fn a_failure_that_cannot_be_sent_still_reaches_the_operator() {
    let changes: [fn(&mut Simulation); 5] = [
        |project| project.lane(0).opening.plans.whole.checks[0].when = When::Manual,
        |project| project.pane(0).was_interrupted = true,
        |project| project.view(0).lane_state.pane = None,
        |project| project.lane(0).opening.autopilot_options.repair = Some(0),
        |project| project.change_conditions(|now| now.spent_budget = Some("spent".into())),
    ];
    for change in changes {
        let mut project = failing();
        change(&mut project);
        project.run(Luck::default());
        project.review(0).autopilot = project.conditions.clone();
        assert!(project.sent.is_empty());
        assert!(Attention::of(project.view(0)).needs_operator());
        let subject = &project.lanes[0];
        assert!(!is_quiet(subject.view.lane(), &subject.conditions));
        assert!(!wants_look(
            &subject.view.lane_state,
            &subject.conditions.policy
        ));
    }
}

#[test]
fn a_lane_is_working_from_its_failure_until_the_last_round_has_failed() {
    let mut project = failing();
    let mut read_too_early = project.view(0).clone();
    read_too_early.lane_state.lane.autopilot.needs_look = false;
    read_too_early.lane_state.pane.as_mut().unwrap().checking = true;
    assert_eq!(Group::of(&read_too_early), Group::Working);
    for round in 1..=3 {
        assert_eq!(Group::of(project.view(0)), Group::Working);
        project.run(Luck::default());
        assert!(project.deliver(0));
        assert_eq!(project.assessment(0).unwrap().round, Some((round, 3)));
        project.end_turn(0, Some(false));
    }
    assert_eq!(Group::of(project.view(0)), Group::Failed);
    project.run(Luck::default());
    assert_eq!(project.reports, ["tests failed after 3 rounds of repair"]);
}

#[test]
fn an_agent_that_becomes_idle_beside_a_red_pull_request_hears_of_it() {
    let mut project = with_pull();
    project.set_state(0, State::Working);
    project.report_ci(0, CiState::Failed);
    project.run(Luck::default());
    assert!(project.sent.is_empty());
    project.end_turn(0, None);
    project.run(Luck::default());
    assert_eq!(project.sent, [[Cause::PullCi]]);
}

#[test]
fn a_failure_of_ci_hides_no_comment() {
    let remarks = Luck {
        has_new_remarks: true,
        ..Luck::default()
    };
    let mut project = with_pull();
    project.report_ci(0, CiState::Failed);
    project.run(remarks);
    assert_eq!(project.sent, [[Cause::PullCi, Cause::PullReview]]);

    project.deliver(0);
    project.end_turn(0, None);
    project.run(Luck::default());
    assert_eq!(project.reports, ["CI failed, and the agent gave no fix"]);
    project.report_ci(0, CiState::Failed);
    project.run(remarks);
    assert_eq!(project.sent[1..], [[Cause::PullReview]]);
}

#[test]
fn a_message_that_the_agent_never_got_does_not_count() {
    for state in [State::Waiting, State::Working, State::Exited] {
        let mut project = failing();
        project.run(Luck::default());
        assert_eq!(project.lane(0).autopilot.rounds(Cause::Check), 1);
        project.set_state(0, state);
        project.run(Luck::default());
        assert_eq!(project.lane(0).outbox.queued().count(), 0);
        assert_eq!(project.lane(0).autopilot.rounds(Cause::Check), 0);
    }

    let mut project = failing();
    project.run(Luck::default());
    project.pane(0).held_for = Some("your draft".into());
    project.run(Luck::default());
    assert_eq!(
        project.reports,
        ["a message to its agent waits for your draft"]
    );
    assert_eq!(Group::of(project.view(0)), Group::Blocked);
}

#[test]
fn a_task_starts_on_the_machine_with_the_most_room() {
    let project = Simulation::default();
    let room_here = project.conditions.policy.max_lanes as usize;
    let next = |rooms: [usize; 2]| {
        let facts = crate::model::autopilot::Facts {
            lanes: &[],
            queue: &[task(1, "pi")],
            conditions: &project.conditions,
            busy: &Default::default(),
            hosts: &[("a".into(), rooms[0]), ("b".into(), rooms[1])],
        };
        crate::model::autopilot::next(&facts, project.now)
    };
    let on_host = crate::model::autopilot::Action::StartOn(TaskId(1), "b".into());
    assert_eq!(next([1, room_here + 1]), Next::Do(on_host));
    let here = crate::model::autopilot::Action::Start(TaskId(1));
    assert_eq!(next([room_here, 0]), Next::Do(here));
}

#[test]
fn no_task_starts_with_an_agent_that_is_at_its_limit() {
    let mut project = Simulation {
        queue: vec![task(1, "pi")],
        ..Simulation::default()
    };
    project.run(Luck::default());
    project.set_state(0, State::Error);
    let resets = project.now.after(Duration::from_secs(3_600));
    project.pane(0).usage_limit = Some(UsageLimit {
        resets: Some(resets),
    });
    project.queue = (2..140).map(|id| task(id, "pi")).collect();
    project.queue.push(task(140, "codex"));
    project.run(Luck::default());
    assert_eq!((project.lanes.len(), project.queue.len()), (2, 138));
    assert_eq!(project.reports, ["parked at a usage limit"]);

    let Next::Wait(Some(wake)) = project.next() else {
        panic!("{:?}", project.next());
    };
    assert!(wake >= resets && project.sent.is_empty());
    project.now = wake;
    project.run(Luck::default());
    assert_eq!(project.sent, [[Cause::UsageLimit]]);
    project.deliver(0);
    project.run(Luck::default());
    assert_eq!(project.lanes.len(), 4);
}

#[test]
fn a_spent_budget_stops_a_turn_that_is_under_way_even_in_a_pause() {
    let mut project = Simulation {
        queue: vec![task(1, "pi")],
        ..Simulation::default()
    };
    project.open();
    project.change_conditions(|conditions| {
        conditions.spent_budget = Some("the day's budget is spent".into());
        conditions.halt = Some("paused".into());
    });
    project.run(Luck::default());
    assert!(project.pane(0).was_interrupted);
    project.change_conditions(|conditions| conditions.halt = None);
    project.run(Luck::default());
    assert_eq!(project.lanes.len(), 1);
}

#[test]
fn lanes_that_conflict_in_one_file_each_resolve_once() {
    let mut project = Simulation::default();
    for at in 0..8 {
        project.open();
        project.end_turn(at, Some(true));
        project.approve(at);
    }
    for _ in 0..8 {
        project.run(Luck::default());
        for at in 0..8 {
            if project.deliver(at) {
                project.review(at).ledger.holds.clear();
                project.end_turn(at, Some(true));
            }
        }
    }
    assert!((0..8).all(|at| project.lane(at).landings.len() == 1));
    assert_eq!(project.sent, [[Cause::Conflict]; 7]);
    assert!(project.reports.is_empty(), "{:?}", project.reports);
}

#[test]
fn an_approval_to_push_grows_only_by_the_finished_answer_to_the_pull_request() {
    let answered = |route: Route, then: fn(&mut Simulation)| {
        let mut project = with_pull();
        project.approve(0);
        project.lane(0).autopilot.approval.as_mut().unwrap().route = route;
        project.report_ci(0, CiState::Failed);
        project.run(Luck::default());
        assert!(project.deliver(0));
        project.edit(0);
        project.end_turn(0, None);
        then(&mut project);
        let tree = project.tree(0);
        is_approved_fix(&project.view(0).lane_state, &tree)
    };
    let push = || Route::Pull {
        remote: "origin".into(),
        fork: None,
        draft: false,
        checked: true,
    };
    assert!(answered(push(), |_| {}));
    assert!(!answered(Route::Local, |_| {}));
    assert!(!answered(push(), |project| project.edit(0)));
    assert!(!answered(push(), |project| project.end_turn(0, None)));
    assert!(!answered(push(), |project| project
        .pane(0)
        .was_interrupted = true));
    assert!(!answered(push(), |project| project
        .view(0)
        .lane_state
        .is_unfinished = true));
}

#[test]
fn unfinished_work_does_not_land_by_itself_and_a_lane_in_use_stays_open() {
    let finished = |change: fn(&mut Simulation)| {
        let mut project = Simulation::default();
        project.open();
        project.lane(0).opening.autopilot_options.auto_land = Some(AutoLand::Asked);
        project.end_turn(0, Some(true));
        change(&mut project);
        project.run(Luck::default());
        project
    };
    let unfinished: [fn(&mut Simulation); 4] = [
        |project| project.view(0).lane_state.pane = None,
        |project| project.pane(0).generation = project.tick(),
        |project| project.pane(0).background_jobs = vec!["build".into()],
        |project| {
            project.pane(0).question = Some("Which?".into());
            project.pane(0).exit = Some(crate::model::evidence::receipt::Exit::Code(0));
        },
    ];
    for change in unfinished {
        let mut project = finished(change);
        assert!(project.lane(0).landings.is_empty());
        assert_eq!(project.reports.len(), 1);
    }
    let is_closed = |mut project: Simulation| {
        assert_eq!(project.lane(0).landings.len(), 1);
        project.lane(0).phase != Phase::Open
    };
    assert!(is_closed(finished(|_| {})));
    assert!(!is_closed(finished(
        |project| project.pane(0).has_draft = true
    )));
    assert!(!is_closed(finished(
        |project| project.pane(0).shell_open = true
    )));
    assert!(!is_closed(finished(|project| project.lanes[0]
        .conditions
        .has_extra_panes = true)));
}

#[test]
fn an_agent_whose_limit_opened_a_menu_is_parked_and_resumed() {
    let mut project = Simulation::default();
    project.open();
    project.set_state(0, State::Waiting);
    let resets = Some(project.now.after(Duration::from_secs(60)));
    project.pane(0).usage_limit = Some(UsageLimit { resets });
    assert_eq!(Group::of(project.view(0)), Group::Working);
    project.now = project.now.after(Duration::from_secs(100));
    project.run(Luck::default());
    project.set_state(0, State::Settled);
    project.run(Luck::default());
    assert_eq!(project.sent, [[Cause::UsageLimit]]);
    assert!(project.deliver(0));
}

#[test]
fn an_agent_that_falls_silent_in_a_repair_is_not_said_to_have_finished() {
    let mut project = with_pull();
    project.report_ci(0, CiState::Failed);
    project.run(Luck::default());
    project.deliver(0);
    project.set_state(0, State::Unknown);
    project.run(Luck::default());
    assert_eq!(
        project.reports,
        ["CI failed, and the agent has gone silent"]
    );
}
