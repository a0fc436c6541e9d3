//! Random projects, in which every action that the autopilot takes is checked.

use fastrand::Rng;

use super::*;
use crate::model::agent::pane::UsageLimit;
use crate::model::base::ids::TaskId;
use crate::model::lane::Phase;
use crate::model::lane::autopilot::AutoLand;

fn luck(rng: &mut Rng) -> Luck {
    Luck {
        is_base_broken: rng.u8(..8) == 0,
        is_merged_result_broken: rng.u8(..4) == 0,
        is_change_unseen: rng.u8(..4) == 0,
        has_new_remarks: rng.bool(),
        has_findings: rng.bool(),
        chore_fails: rng.u8(..10) == 0,
        is_failure_temporary: rng.bool(),
    }
}

impl Simulation {
    fn random(rng: &mut Rng) -> Self {
        let mut project = Self::default();
        let policy = &mut project.conditions.policy;
        policy.repair = rng.u32(..4);
        policy.max_lanes = rng.u32(1..4);
        policy.review = rng.bool().then(|| "review".into());
        for id in 1..rng.i64(2..7) {
            project.queue.push(QueuedTask {
                id: TaskId(id),
                agent: "pi".into(),
                waits_for: Vec::from_iter((rng.u8(..5) == 0).then_some(TaskId(99))),
            });
        }
        let at = project.open();
        project.lane(at).opening.autopilot_options.auto_land =
            rng.bool().then_some(AutoLand::Asked);
        project
    }

    fn end_turn_somehow(&mut self, at: usize, rng: &mut Rng) {
        if rng.u8(..10) == 0 {
            self.set_state(at, State::Error);
            let resets = rng.bool().then(|| self.now.after(Duration::from_secs(100)));
            self.pane(at).usage_limit = Some(UsageLimit { resets });
            return;
        }
        if rng.bool() {
            self.review(at).ledger.holds.clear();
        }
        self.end_turn(
            at,
            [None, Some(false), Some(true), Some(true)][rng.usize(..4)],
        );
        self.pane(at).question = (rng.u8(..10) == 0).then(|| "Which?".into());
    }

    /// Something that the autopilot did not ask for.
    fn disturb(&mut self, rng: &mut Rng) {
        let at = rng.usize(..self.lanes.len());
        let is_settled = self.pane(at).status.state == State::Settled;
        let is_plain =
            is_settled && !self.review(at).merging && !self.view(at).changes().is_empty();
        match rng.u8(..14) {
            0..=2 if self.pane(at).status.state == State::Working => self.end_turn_somehow(at, rng),
            3 | 4 if is_plain => self.approve(at),
            5 => self.move_base(rng.bool()),
            6 if is_settled => self.edit(at),
            7 => self.view(at).is_outdated = rng.bool(),
            8 if is_plain && self.lane(at).pull.is_none() => self.publish(at),
            8 if self.lane(at).pull.is_some() => self.report_ci(at, CiState::Failed),
            9 if is_plain => self.hold(at, HoldKind::Tests),
            10 if is_settled => self.queue_message(at),
            11 => self.change_conditions(|now| now.halt = (rng.u8(..4) == 0).then(String::new)),
            12 => {
                let spent = (rng.u8(..4) == 0).then(String::new);
                self.change_conditions(|now| now.spent_budget = spent);
            }
            13 if is_settled => drop(self.deliver(at)),
            _ => {}
        }
    }

    fn assert_may_send(&self, subject: &Subject, causes: &[Cause]) {
        let view = &subject.view;
        let pane = view.lane_state.pane.as_ref().unwrap();
        assert!(self.conditions.spent_budget.is_none());
        assert!(matches!(pane.status.state, State::Settled | State::Error));
        assert!(!view.lane_state.has_pending_message());
        assert!(open_question(&view.lane_state).is_none() && !pane.was_interrupted);
        for cause in causes {
            let limit = match cause {
                Cause::UsageLimit => 6,
                Cause::Findings => self.conditions.policy.repair.min(1),
                _ => self.conditions.policy.repair,
            };
            assert!(view.lane().autopilot.rounds(*cause) < limit, "{cause:?}");
        }
    }

    fn assert_may_land(&self, subject: &Subject) {
        let view = &subject.view;
        let record = &view.lane().autopilot;
        let ledger = view.ledger().unwrap();
        assert!(!view.is_outdated && ledger.holds.is_empty() && view.forecast.base.is_empty());
        assert!(ledger.worst() >= Reading::Stale && view.lane().has_approval());
        assert_eq!(view.lane_state.status().state, State::Settled);
        if let Some(approval) = &record.approval {
            assert_eq!(Some(&approval.tree), ledger.tree.as_ref());
        } else {
            assert!(!view.lane_state.pane.as_ref().unwrap().was_interrupted);
        }
    }

    fn assert_allowed(&self, action: &Action) {
        let subject = |lane: &LaneId| &self.lanes[lane.0 as usize - 1];
        let is_for_safety = matches!(
            action,
            Action::Interrupt { .. } | Action::Lane(_, LaneAction::Withdraw(_))
        );
        assert!(is_for_safety || self.conditions.halt.is_none());
        match action {
            Action::Lane(lane, LaneAction::Send { cause, tree }) => {
                let view = &subject(lane).view;
                self.assert_may_send(subject(lane), &[*cause]);
                assert!(
                    tree.is_none() || (!view.is_outdated && *tree == view.ledger().unwrap().tree)
                );
            }
            Action::Lane(lane, LaneAction::ReadPull { causes, .. }) => {
                self.assert_may_send(subject(lane), causes);
            }
            Action::Lane(lane, LaneAction::Do { .. }) => {
                let view = &subject(lane).view;
                assert!(!view.is_outdated && view.lane_state.status().state == State::Settled);
            }
            Action::Land(lanes) => {
                for (lane, _) in lanes {
                    self.assert_may_land(subject(lane));
                }
            }
            Action::Start(task) | Action::StartOn(task, _) => {
                let is_at_work = |subject: &&Subject| {
                    let lane_state = &subject.view.lane_state;
                    lane_state.lane.opening.autopilot_options.is_from_queue
                        && lane_state.status().state == State::Working
                };
                let at_work = self.lanes.iter().filter(is_at_work).count() as u32;
                assert!(at_work < self.conditions.policy.max_lanes);
                assert!(self.conditions.spent_budget.is_none());
                let queued = self.queue.iter().find(|queued| queued.id == *task);
                assert!(queued.unwrap().waits_for.is_empty());
            }
            Action::Lane(..) | Action::Interrupt { .. } => {}
        }
    }

    fn step(&mut self, luck: Luck) -> Option<Timestamp> {
        match self.next() {
            Next::Do(action) => {
                self.assert_allowed(&action);
                self.perform(action, luck);
                Some(self.now)
            }
            Next::Wait(until) => until,
        }
    }

    /// With no more disturbances, the agents answer every message until nothing is left to do.
    fn run_to_the_end(&mut self, rng: &mut Rng) {
        self.change_conditions(|conditions| conditions.halt = None);
        for _ in 0..2_000 {
            let mut has_moved = false;
            for at in 0..self.lanes.len() {
                self.view(at).is_outdated = false;
                if rng.bool() && self.pane(at).status.state == State::Working {
                    self.end_turn_somehow(at, rng);
                } else if rng.bool() && self.pane(at).status.state != State::Working {
                    self.deliver(at);
                }
                has_moved |= self.pane(at).status.state == State::Working
                    || self.lane(at).outbox.next().is_some();
            }
            match self.step(luck(rng)) {
                Some(until) => self.now = self.now.max(until),
                None if has_moved => {}
                None => return,
            }
        }
        panic!("it does not end: {:?}", self.next());
    }

    /// No lane is left shown as under way, or undecided, with nothing to move it.
    fn assert_nothing_is_stuck(&self) {
        for (at, Subject { view, conditions }) in self.lanes.iter().enumerate() {
            let assessment = self.assessment(at);
            let step = assessment.as_ref().map(|assessment| assessment.step);
            assert!(
                matches!(step, None | Some(Step::Stopped | Step::Following)),
                "{assessment:?}"
            );
            assert!(
                !wants_look(&view.lane_state, &conditions.policy),
                "{assessment:?}"
            );
            let is_open = view.lane().phase == Phase::Open;
            if is_open && view.lane().autopilot.approval.is_some() && assessment.is_none() {
                assert!(crate::model::attention::Attention::of(view).needs_operator());
            }
        }
    }
}

#[test]
fn it_always_ends_and_keeps_to_its_rounds_caps_and_budgets() {
    let mut causes = BTreeSet::new();
    let mut landings = 0;
    for seed in 0..400 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let mut project = Simulation::random(rng);
        for _ in 0..rng.usize(..120) {
            project.disturb(rng);
            project.step(luck(rng));
        }
        project.run_to_the_end(rng);
        project.assert_nothing_is_stuck();
        causes.extend(project.sent.concat());
        let lanes = project.lanes.iter().map(|subject| subject.view.lane());
        landings += lanes.map(|lane| lane.landings.len()).sum::<usize>();
    }
    assert!(causes.len() == 6 && landings > 50, "{causes:?}, {landings}");
}
