use super::{asks, is_done, is_refused, with_project};
use crate::api::commands::*;
use crate::api::{self, Caller, Reach, Request, Role, Silent};

#[test]
fn a_yes_counts_only_for_the_command_that_it_was_given_to() {
    with_project(|fixture| {
        let operator = &fixture.operator;
        let close = |name: &str| {
            let lanes = vec![fixture.lane(name, "2").id.into()];
            Request::new(Close {
                lanes,
                runs_hooks: true,
            })
        };
        let first = close("a");
        let second = close("b");
        let confirmation = asks(operator, &first);
        assert_eq!(confirmation.question(), "Close a?");
        asks(operator, &second.confirming(&confirmation));
        is_done(operator, &first.confirming(&confirmation));
        let open = fixture.run(ListLanes { with_closed: false }).lanes;
        assert_eq!(
            open.iter()
                .map(|view| view.lane().name())
                .collect::<Vec<_>>(),
            ["b"]
        );
    });
}

#[test]
fn a_yes_stops_counting_when_what_was_shown_has_changed() {
    with_project(|fixture| {
        let lane = fixture.lane("a", "2");
        let plan = fixture.operator.dir.join("../plan.toml");
        let write_plan = |program: &str| {
            let text = format!("[[checks]]\nname = 'more'\nargv = ['{program}']");
            std::fs::write(&plan, text).unwrap();
        };
        let replan = Replan {
            given: None,
            lane: lane.id.into(),
            plan: Some(plan.clone()),
            detects_checks: false,
        };
        let request = Request::new(replan.clone());
        write_plan("shown");
        let confirmation = asks(&fixture.operator, &request);
        write_plan("swapped");
        let again = asks(&fixture.operator, &request.confirming(&confirmation));
        assert!(again.lines().concat().contains("swapped"), "{again:?}");

        let agent = fixture.agent_of(&lane, Reach::Anywhere);
        let approved = api::run(&agent, replan, Default::default(), &Silent, |_| {
            write_plan("swapped-again");
            Ok(())
        });
        assert!(
            approved
                .err()
                .unwrap()
                .cause
                .contains("the approval is void")
        );
        assert_eq!(
            fixture
                .run(FindLane {
                    lane: lane.id.into()
                })
                .plan()
                .checks
                .len(),
            1
        );
    });
}

#[test]
fn a_landing_takes_what_was_proposed_and_an_agents_request_is_void_after_an_edit() {
    with_project(|fixture| {
        let lane = fixture.lane("a", "2");
        let lanes = vec![lane.id.into()];
        let proposals = fixture.run(ProposeLanding {
            lanes,
            ..Default::default()
        });
        let land = Request::new(Land {
            proposals,
            shows_output: false,
        });
        std::fs::write(lane.opening.path.join("value"), "unseen\n").unwrap();

        let agent = fixture.agent_of(&lane, Reach::Anywhere);
        is_refused(
            &agent,
            &land.clone().confirming(&asks(&agent, &land)),
            "the approval is void",
        );
        assert_eq!(fixture.sh("git show main:value"), "1");

        let confirmation = asks(&fixture.operator, &land);
        is_done(&fixture.operator, &land.confirming(&confirmation));
        assert_eq!(fixture.sh("git show main:value"), "2");
    });
}

#[test]
fn a_yes_in_advance_never_trusts_a_projects_commands() {
    with_project(|fixture| {
        let lane = fixture.lane("a", "2");
        fixture.sh("mkdir .sluice; echo 'hooks.setup = [\"true\"]' >.sluice/config.toml");
        let person = Caller {
            role: Role::Operator { can_be_asked: true },
            ..fixture.operator.clone()
        };
        let replan = Replan {
            given: None,
            lane: lane.id.into(),
            plan: None,
            detects_checks: false,
        };
        let request = Request::assuming_yes(replan);
        is_refused(&fixture.operator, &request, "not trusted");
        let confirmation = asks(&person, &request);
        assert_eq!(confirmation.question(), "Trust these commands?");
        is_done(&person, &request.clone().confirming(&confirmation));
        is_done(&fixture.operator, &request);
    });
}
