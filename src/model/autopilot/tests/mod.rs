//! The autopilot's rules, on a simulated project whose lanes change by the real events.

mod cases;
mod random;

use std::collections::BTreeSet;
use std::time::Duration;

use super::*;
use crate::model::agent::message::Fate;
use crate::model::agent::pane::{Pane, State};
use crate::model::base::error::Error;
use crate::model::base::ids::{CommitId, LaneId, ReceiptId, Timestamp, TreeId};
use crate::model::evidence::hold::{Hold, HoldKind};
use crate::model::evidence::ledger::{CheckReading, Reading};
use crate::model::evidence::receipt::{End, Verdict};
use crate::model::landing::pull::{CiState, Pull, PullState, Pushed};
use crate::model::landing::{Landing, Rejection, Route, Style};
use crate::model::lane::autopilot::{
    Approval, Cause, Chore, ChoreFailure, Conditions, Lapse, Note, WITHDRAWN_AS_STALE,
};
use crate::model::lane::history::Occasion;
use crate::model::lane::{Event, Lane, Onto, Unsynced};
use crate::model::status::view::{LaneView, Review, sample};

/// What the world does when the autopilot acts on it.
#[derive(Clone, Copy, Default)]
struct Luck {
    is_base_broken: bool,
    is_merged_result_broken: bool,
    is_change_unseen: bool,
    has_new_remarks: bool,
    has_findings: bool,
    chore_fails: bool,
    is_failure_temporary: bool,
}

#[derive(Default)]
struct Simulation {
    lanes: Vec<Subject>,
    queue: Vec<QueuedTask>,
    conditions: Conditions,
    now: Timestamp,
    /// Counts the trees and commits that have been made.
    made: u32,
    /// The causes of each message that was sent.
    sent: Vec<Vec<Cause>>,
    reports: Vec<String>,
}

impl Simulation {
    /// Its agent is on its first turn.
    fn open(&mut self) -> usize {
        let at = self.lanes.len();
        let mut view = sample::lane(at as i64 + 1, "lane", State::Working, Reading::NotRun);
        view.forecast.tip = view.review.as_ref().unwrap().fork.clone();
        let conditions = self.conditions.clone();
        self.lanes.push(Subject { view, conditions });
        at
    }

    fn change_conditions(&mut self, change: impl FnOnce(&mut Conditions)) {
        change(&mut self.conditions);
        for subject in &mut self.lanes {
            subject.conditions = self.conditions.clone();
        }
    }

    fn tick(&mut self) -> Timestamp {
        self.now = self.now.after(Duration::from_millis(10));
        self.now
    }

    fn name(&mut self) -> String {
        self.made += 1;
        format!("{:07}", self.made)
    }

    fn view(&mut self, at: usize) -> &mut LaneView {
        &mut self.lanes[at].view
    }

    fn lane(&mut self, at: usize) -> &mut Lane {
        &mut self.view(at).lane_state.lane
    }

    fn pane(&mut self, at: usize) -> &mut Pane {
        self.view(at).lane_state.pane.as_mut().unwrap()
    }

    fn review(&mut self, at: usize) -> &mut Review {
        self.view(at).review.as_mut().unwrap()
    }

    fn check(&mut self, at: usize) -> &mut CheckReading {
        &mut self.review(at).ledger.checks[0]
    }

    fn tree(&mut self, at: usize) -> TreeId {
        self.review(at).ledger.tree.clone().unwrap()
    }

    fn record(&mut self, at: usize, event: Event) {
        let now = self.tick();
        self.lane(at).apply(&event, now);
    }

    fn note(&mut self, at: usize, note: Note) {
        self.record(at, Event::Autopilot(note));
    }

    fn set_state(&mut self, at: usize, state: State) {
        let now = self.tick();
        self.pane(at).status.state = state;
        self.pane(at).status.since = now;
    }

    fn edit(&mut self, at: usize) {
        self.review(at).ledger.tree = Some(TreeId(self.name()));
        self.check(at).reading = Reading::Stale;
    }

    fn run_check(&mut self, at: usize, passes: bool) {
        let (reading, verdict) = if passes {
            (Reading::Passed, Verdict::Passed)
        } else {
            (Reading::Failed, Verdict::Failed)
        };
        self.check(at).reading = reading;
        let end = Box::new(End {
            verdict,
            ..End::interrupted(self.now)
        });
        let receipt = ReceiptId(self.now.0);
        self.record(at, Event::CheckEnded { receipt, end });
    }

    /// With no result, the agent has changed nothing.
    fn end_turn(&mut self, at: usize, passes: Option<bool>) {
        self.set_state(at, State::Settled);
        let checkpoint = Event::Checkpoint {
            tree: self.tree(at),
            occasion: Occasion::Settled,
            ground: None,
        };
        self.record(at, checkpoint);
        if let Some(passes) = passes {
            self.edit(at);
            self.run_check(at, passes);
        }
    }

    /// The supervisor delivers the queued message, if there is one.
    fn deliver(&mut self, at: usize) -> bool {
        let Some(id) = self.lane(at).outbox.next().map(|message| message.id) else {
            return false;
        };
        let fate = Fate::Accepted;
        self.record(at, Event::MessageFate { id, fate });
        self.set_state(at, State::Working);
        let pane = self.pane(at);
        pane.usage_limit = None;
        pane.question = None;
        pane.was_interrupted = false;
        pane.held_for = None;
        true
    }

    fn queue_message(&mut self, at: usize) {
        let id = self.lane(at).outbox.next_id();
        let (text, steer) = ("message".into(), false);
        self.record(at, Event::MessageQueued { id, text, steer });
    }

    fn approve(&mut self, at: usize) {
        let approval = Approval {
            fork: self.review(at).fork.clone().unwrap(),
            tree: self.tree(at),
            message: "Work".into(),
            style: Style::Squash,
            route: Route::Local,
        };
        self.note(at, Note::Approved(Box::new(approval)));
    }

    fn hold(&mut self, at: usize, kind: HoldKind) {
        self.review(at).ledger.holds = vec![Hold {
            kind,
            text: String::new(),
            paths: Vec::new(),
            lines: Vec::new(),
            files: Default::default(),
        }];
    }

    /// Every lane changes the same file, so each conflicts or none does.
    fn move_base(&mut self, conflicts: bool) {
        let tip = CommitId(self.name());
        for Subject { view, .. } in &mut self.lanes {
            view.forecast.tip = Some(tip.clone());
            if conflicts && !view.changes().is_empty() {
                view.forecast.base = vec![view.changes()[0].path.clone()];
            }
        }
    }

    /// Pushes the lane's present code, on which CI then reports.
    fn publish(&mut self, at: usize) {
        let commit = CommitId(self.name());
        let pushed = Pushed {
            remote: "origin".into(),
            fork: None,
            branch: "lane".into(),
            commit: commit.clone(),
            taken: commit,
            tree: self.tree(at),
        };
        self.record(at, Event::Pushed(pushed));
        self.record(at, Event::Published);
        self.report_ci(at, CiState::Running);
    }

    fn report_ci(&mut self, at: usize, ci: CiState) {
        let pull = Pull {
            is_ci_hidden: false,
            number: 1,
            url: String::new(),
            state: PullState::Open,
            review: None,
            ci: Some(ci),
            head: self.lane(at).pushed.as_ref().unwrap().commit.clone(),
            merged_as: None,
            updated: Some(self.name()),
        };
        self.record(at, Event::PullSeen(pull));
    }

    fn next(&self) -> Next {
        let facts = Facts {
            hosts: &[],
            lanes: &self.lanes,
            queue: &self.queue,
            conditions: &self.conditions,
            busy: &BTreeSet::new(),
        };
        next(&facts, self.now)
    }

    /// Does all that is due now.
    fn run(&mut self, luck: Luck) {
        for _ in 0..1_000 {
            let Next::Do(action) = self.next() else {
                return;
            };
            self.perform(action, luck);
        }
        panic!("it does not end: {:?}", self.next());
    }

    fn assessment(&self, at: usize) -> Option<Assessment> {
        assess(&self.lanes[at].view, &self.lanes[at].conditions)
    }

    fn perform(&mut self, action: Action, luck: Luck) {
        let place = |lane: LaneId| lane.0 as usize - 1;
        match action {
            Action::Lane(lane, action) => self.perform_in_lane(place(lane), action, luck),
            Action::Land(lanes) => {
                for (lane, key) in lanes {
                    self.do_chore(place(lane), Chore::Land, key, luck);
                }
            }
            Action::Interrupt { lane, key, .. } => {
                self.do_chore(place(lane), Chore::Interrupt, key, Luck::default());
            }
            Action::Start(task) | Action::StartOn(task, _) => {
                self.queue.retain(|queued| queued.id != task);
                let at = self.open();
                self.lane(at).opening.task = task;
                self.lane(at).opening.autopilot_options.is_from_queue = true;
            }
        }
    }

    fn send(&mut self, at: usize, causes: Vec<Cause>, tree: Option<TreeId>) {
        self.sent.push(causes.clone());
        let message = self.lane(at).outbox.next_id();
        let sending = Note::Sending {
            causes,
            tree,
            message,
        };
        self.note(at, sending);
        self.queue_message(at);
    }

    fn perform_in_lane(&mut self, at: usize, action: LaneAction, luck: Luck) {
        match action {
            LaneAction::Send { cause, tree } => self.send(at, vec![cause], tree),
            LaneAction::ReadPull { key, mut causes } => {
                self.do_chore(at, Chore::ReadPull, key, luck);
                causes.retain(|cause| *cause == Cause::PullCi || luck.has_new_remarks);
                if !causes.is_empty() && !luck.chore_fails {
                    let tree = self.tree(at);
                    self.send(at, causes, Some(tree));
                }
            }
            LaneAction::Do { chore, key } => self.do_chore(at, chore, key, luck),
            LaneAction::Deliver(_) => assert!(self.deliver(at)),
            LaneAction::Withdraw(id) => {
                let fate = Fate::Refused(WITHDRAWN_AS_STALE.into());
                self.record(at, Event::MessageFate { id, fate });
            }
            LaneAction::GiveUpOn(_) => self.note(at, Note::Unanswered),
            LaneAction::Report(reason) => {
                if self.lane(at).autopilot.reported.as_ref() != Some(&reason) {
                    self.reports.push(reason.clone());
                }
                let is_repeat = false;
                self.note(at, Note::Reported { reason, is_repeat });
            }
            LaneAction::Look { has_passed } => self.note(at, Note::Looked { has_passed }),
        }
    }

    fn do_chore(&mut self, at: usize, chore: Chore, key: String, luck: Luck) {
        let failure = luck.chore_fails.then(|| ChoreFailure {
            cause: "it failed".into(),
            is_temporary: luck.is_failure_temporary,
        });
        match chore {
            _ if failure.is_some() => {}
            Chore::Check => self.run_check(at, true),
            Chore::CheckBase if luck.is_base_broken => {
                self.check(at).control = Some(Verdict::Failed);
            }
            Chore::CheckBase => self.check(at).control = Some(Verdict::Passed),
            Chore::Review => self.second_review(at, luck),
            Chore::VerifyApproval => self.verify(at, luck),
            Chore::Sync => self.sync(at),
            Chore::CommitMerge => {
                self.review(at).merging = false;
                let onto = CommitId::default();
                self.record(at, Event::Synced { onto });
            }
            Chore::Land => self.land(at, luck),
            Chore::Close => self.lane(at).phase = crate::model::lane::Phase::Opening,
            Chore::Interrupt => {
                self.end_turn(at, None);
                self.pane(at).was_interrupted = true;
            }
            Chore::ReadPull => {}
        }
        let did = Note::Did {
            chore,
            key,
            failure,
        };
        self.note(at, did);
    }

    fn second_review(&mut self, at: usize, luck: Luck) {
        use crate::model::lane::comment::{Comment, Spot};
        let finding = luck.has_findings.then(|| Comment {
            spot: Spot {
                path: "a".into(),
                line: 1,
                removed: false,
                code: String::new(),
            },
            text: "Wrong".into(),
            reviewer: Some("pi".into()),
        });
        let (tree, findings) = (self.tree(at), Vec::from_iter(finding));
        self.note(at, Note::Reviewed { tree, findings });
    }

    fn verify(&mut self, at: usize, luck: Luck) {
        let (fork, tree) = (self.review(at).fork.clone().unwrap(), self.tree(at));
        let note = if luck.is_change_unseen {
            Note::Lapsed(Lapse {
                approved: tree,
                paths: vec!["new".into()],
            })
        } else {
            Note::Covered { fork, tree }
        };
        self.note(at, note);
    }

    fn sync(&mut self, at: usize) {
        self.note(at, Note::Syncing);
        self.edit(at);
        let onto = self.view(at).forecast.tip.clone().unwrap();
        self.review(at).fork = Some(onto.clone());
        self.check(at).control = None;
        let before = Unsynced {
            head: CommitId::default(),
            branch: None,
            index: TreeId::default(),
            tree: TreeId::default(),
            onto: onto.clone(),
            aim: Some(self.tree(at)),
            conflicts: Vec::new(),
        };
        let syncing = Event::Syncing {
            before,
            onto: Onto::Base,
        };
        self.record(at, syncing);
        let conflicts = std::mem::take(&mut self.view(at).forecast.base);
        if conflicts.is_empty() {
            return self.record(at, Event::Synced { onto });
        }
        self.review(at).merging = true;
        self.hold(at, HoldKind::Markers);
        self.record(at, Event::SyncStopped { conflicts });
    }

    fn land(&mut self, at: usize, luck: Luck) {
        if self.lane(at).pull.is_some() {
            return self.publish(at);
        }
        let conflicts = !self.view(at).forecast.base.is_empty();
        if !conflicts && !luck.is_merged_result_broken {
            self.record(at, Event::Landed(Landing::default()));
            self.review(at).changes.clear();
            return self.move_base(true);
        }
        let failed = CheckReading {
            reading: Reading::Failed,
            ..self.check(at).clone()
        };
        let rejection = Rejection {
            at: self.tick(),
            tree: self.tree(at),
            error: Error::negative("it was rejected"),
            checks: Vec::from_iter((!conflicts).then_some(failed)),
            interrupted: false,
            holds: Vec::new(),
        };
        self.record(at, Event::TurnedBack(rejection));
    }
}
