use super::{Fixture, asks, is_done, is_refused, with_project};
use crate::api::commands::*;
use crate::api::{Caller, Command, LaneRef, Reach, Request, Role};
use crate::model::lane::{Lane, Showing};

/// One of each kind of change, each of which would succeed on `lane`.
fn changes(fixture: &Fixture, lane: &Lane) -> Vec<Command> {
    let named = || LaneRef::from(lane.name().to_owned());
    let proposals = fixture.run(ProposeLanding {
        lanes: vec![named()],
        ..Default::default()
    });
    let plan = fixture.operator.dir.join("../plan.toml");
    std::fs::write(&plan, "[[checks]]\nname = 'more'\nargv = ['true']").unwrap();
    let ritual = RitualRef::NameOrFile("../../ritual.toml".into());
    std::fs::write(
        lane.opening.path.join("../../ritual.toml"),
        "[[lanes]]\nagent = 'shell'",
    )
    .unwrap();
    vec![
        OpenLanes::default().into(),
        Rename {
            lane: named(),
            new_name: "other".into(),
        }
        .into(),
        Retarget {
            lane: named(),
            base: "main".into(),
        }
        .into(),
        ArrangePane {
            pane: named(),
            showing: Showing::Hidden,
        }
        .into(),
        Close {
            lanes: vec![named()],
            runs_hooks: true,
        }
        .into(),
        Collect {
            integration: true,
            ..Collect::default()
        }
        .into(),
        SaveTask {
            prompt: Some("Later".into()),
            ..SaveTask::default()
        }
        .into(),
        SendMessage {
            lane: named(),
            text: "Hello".into(),
            steer: false,
        }
        .into(),
        Resume {
            lane: named(),
            start: Start::Afresh,
        }
        .into(),
        RunChecks {
            lane: named(),
            argv: vec!["true".into()],
            ..Default::default()
        }
        .into(),
        Replan {
            given: None,
            lane: named(),
            plan: Some(plan),
            detects_checks: false,
        }
        .into(),
        Checkpoint { lane: named() }.into(),
        Rewind {
            lane: named(),
            checkpoint: 0,
        }
        .into(),
        Land {
            proposals,
            shows_output: false,
        }
        .into(),
        SyncLanes {
            lanes: vec![named()],
            all: false,
            on_conflict: OnConflict::Stop,
        }
        .into(),
        Undo::default().into(),
        RunRitual {
            ritual,
            values: Values::default(),
        }
        .into(),
        PlanGoal {
            goal: Goal::default(),
        }
        .into(),
        Init {
            shared: true,
            with_trial: false,
        }
        .into(),
        Rebuild.into(),
        StopService.into(),
    ]
}

#[test]
fn an_agent_changes_nothing_unasked_whatever_it_claims() {
    with_project(|fixture| {
        let landed = fixture.lane("landed", "1");
        std::fs::write(landed.opening.path.join("new"), "").unwrap();
        let lanes = vec![landed.id.into()];
        let proposals = fixture.run(ProposeLanding {
            lanes,
            ..Default::default()
        });
        fixture.run(Land {
            proposals,
            shows_output: false,
        });
        let lane = fixture.lane("a", "2");
        let commands = changes(fixture, &lane);
        let agent = fixture.agent_of(&lane, Reach::Anywhere);
        let outside = Caller {
            role: Role::OutsideAgent,
            ..agent.clone()
        };
        let in_pane = Caller {
            role: Role::InPane {
                supervisor: "socket".into(),
            },
            ..agent.clone()
        };

        let before = fixture.footprint();
        for command in commands {
            assert!(
                crate::api::needs_supervisor(&in_pane, &command),
                "{}",
                command.name()
            );
            let request = Request::assuming_yes(command);
            asks(&agent, &request);
            asks(&outside, &request);
            is_refused(&in_pane, &request, "supervisor");
        }
        assert_eq!(fixture.footprint(), before);
    });
}

#[test]
fn an_agent_reads_freely_checks_only_its_own_project_and_never_accepts_a_hold() {
    with_project(|fixture| {
        let lane = fixture.lane("a", "2");
        let mut agent = fixture.agent_of(&lane, Reach::Anywhere);
        is_done(&agent, &ListLanes { with_closed: false }.into());
        is_done(&agent, &RunChecks::default().into());
        is_refused(
            &agent,
            &Request::assuming_yes(Accept {
                lane: LaneRef::Here,
            }),
            "cannot accept",
        );
        is_refused(
            &agent,
            &Attach {
                lane: LaneRef::Here,
            }
            .into(),
            "cannot open the cockpit",
        );

        let common_dir = Some("/another/project/.git".into());
        agent.role = Role::Agent {
            lane: lane.id,
            common_dir,
            reach: Reach::Anywhere,
        };
        asks(&agent, &RunChecks::default().into());
    });
}

#[test]
fn a_sandboxed_agent_reaches_no_other_lane_by_name_or_by_id() {
    with_project(|fixture| {
        let own = fixture.lane("own", "2");
        let other = fixture.lane("other", "3");
        let agent = fixture.agent_of(&own, Reach::Sandbox);
        is_done(
            &agent,
            &ShowLane {
                lane: LaneRef::Here,
            }
            .into(),
        );
        for lane in [LaneRef::Id(other.id), LaneRef::Named("other".into())] {
            is_refused(
                &agent,
                &ShowLane { lane: lane.clone() }.into(),
                "no lane `other`",
            );
            let propose = ProposeLanding {
                lanes: vec![lane],
                ..Default::default()
            };
            is_refused(&agent, &propose.into(), "no lane `other`");
        }
        is_refused(
            &agent,
            &ListLanes { with_closed: false }.into(),
            "sandbox's reach",
        );
        is_refused(&agent, &OpenLanes::default().into(), "sandbox's reach");
    });
}

#[test]
fn other_lanes_need_a_lease_from_inside_and_an_approval_from_outside() {
    with_project(|fixture| {
        let own = fixture.lane("own", "2");
        fixture.lane("other", "3");
        let agent = fixture.agent_of(&own, Reach::Project);
        let outside = Caller {
            role: Role::OutsideAgent,
            ..fixture.operator.clone()
        };
        let observe = Request::new(ObserveLane {
            lane: "other".into(),
            lines: 1,
            wait: None,
        });
        let message = Request::new(MessageLane {
            lane: "other".into(),
            text: "Hello".into(),
        });
        is_refused(&agent, &observe, "no lease");
        is_refused(&agent, &message, "no lease");
        is_done(&outside, &observe);
        asks(&outside, &message);
        is_refused(&outside, &ReturnLease.into(), "only a lane's agent");
    });
}
