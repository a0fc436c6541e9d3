//! What the autopilot has done in a lane, folded from the lane's events.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::note::{Approval, Cause, Chore, ChoreFailure, Lapse, Note};
use crate::model::agent::message::Fate;
use crate::model::base::ids::{CommitId, MessageId, ReceiptId, Timestamp, TreeId};
use crate::model::evidence::receipt::{Asker, Verdict};
use crate::model::landing::pull::{CiState, PullState};
use crate::model::lane::Event;
use crate::model::lane::history::Occasion;

/// CI is green for a moment before its slow jobs report, so only a pass this long counts as a fix.
const LASTING_PASS: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub approval: Option<Box<Approval>>,
    pub approved_at: Timestamp,
    /// The operator has taken back the approval that the lane was opened with.
    pub is_auto_land_withdrawn: bool,
    pub lapse: Option<Box<Lapse>>,
    pub sent: Option<SentMessage>,
    /// The reason that the operator was last given, until the lane moves on.
    pub reported: Option<String>,
    pub is_report_a_repeat: bool,
    /// Something has happened that the autopilot has yet to decide on.
    pub needs_look: bool,
    /// A turn has ended or a check has passed since the autopilot last looked.
    pub has_new_work: bool,
    /// The autopilot landed it, and no one has given its agent more to do.
    pub has_landed: bool,
    /// When its agent last ended a turn.
    pub turn_ended_at: Timestamp,
    /// The tree that a second agent last reviewed.
    pub reviewed: Option<TreeId>,
    /// A question that was asked before this no longer blocks the lane.
    pub dismissed_at: Timestamp,
    /// Its issue was closed, and the operator has not given it more to do since.
    pub is_issue_closed: bool,
    pub issue_closed_at: Option<Timestamp>,
    pull_fix: PullFix,
    rounds: BTreeMap<Cause, u32>,
    chores: BTreeMap<Chore, DoneChore>,
    own_merge: OwnMerge,
    ci_passed_since: Option<Timestamp>,
    /// The last commit that was pushed, and the one before it.
    pushes: [Option<CommitId>; 2],
    /// With this, a record differs from an earlier copy whenever a check has ended in between.
    last_receipt: Option<ReceiptId>,
}

/// The autopilot's latest message, until its outcome has been dealt with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SentMessage {
    pub causes: Vec<Cause>,
    pub tree: Option<TreeId>,
    pub id: MessageId,
    pub at: Timestamp,
    pub is_unanswered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DoneChore {
    key: String,
    pub at: Timestamp,
    pub tries: u32,
    pub failure: Option<ChoreFailure>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OwnMerge {
    #[default]
    None,
    Starting,
    Open,
}

/// What the agent did in answer to its pull request. An approval to push grows to cover that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PullFix {
    #[default]
    None,
    Awaited,
    /// The turn ended with this tree. A hook may still format it before the checks.
    Made(TreeId),
    Checked(TreeId),
}

impl Record {
    /// The lane's content at the end of the turn in which it answered its pull request.
    pub fn pull_fix(&self) -> Option<&TreeId> {
        match &self.pull_fix {
            PullFix::Made(tree) | PullFix::Checked(tree) => Some(tree),
            PullFix::None | PullFix::Awaited => None,
        }
    }

    pub fn rounds(&self, cause: Cause) -> u32 {
        self.rounds.get(&cause).copied().unwrap_or(0)
    }

    pub fn has_rounds(&self) -> bool {
        self.rounds(Cause::Check) + self.rounds(Cause::UsageLimit) > 0
    }

    pub fn has_tried(&self, chore: Chore) -> bool {
        self.chores.contains_key(&chore)
    }

    pub fn done(&self, chore: Chore, key: &str) -> Option<&DoneChore> {
        self.chores.get(&chore).filter(|done| done.key == key)
    }

    /// Whether the merge that is open in the worktree is one that the autopilot started.
    pub fn owns_merge(&self) -> bool {
        self.own_merge == OwnMerge::Open
    }

    /// For a while after a push, the forge still describes the commit before it.
    pub fn is_superseded(&self, commit: &CommitId) -> bool {
        self.pushes[1].as_ref() == Some(commit)
    }

    /// Its message, for as long as the operator has not been brought in.
    pub fn open_message(&self) -> Option<&SentMessage> {
        self.sent.as_ref().filter(|_| self.reported.is_none())
    }

    pub fn apply(&mut self, event: &Event, at: Timestamp) {
        match event {
            Event::Autopilot(note) => self.take_note(note, at),
            Event::CheckEnded { receipt, end } => {
                self.last_receipt = Some(*receipt);
                self.needs_look |= end.verdict == Verdict::Failed;
                self.has_new_work = true;
            }
            Event::Checkpoint {
                occasion: Occasion::Settled,
                tree,
                ..
            } => self.end_turn(tree, at),
            Event::CheckStarted(receipt) if receipt.asker == Asker::Automatic => {
                if matches!(self.pull_fix, PullFix::Made(_)) {
                    self.pull_fix = PullFix::Checked(receipt.snapshot.tree.clone());
                }
            }
            Event::MessageQueued { id, .. } if !self.is_own(*id) => self.start_afresh(),
            // A message that never reached the agent uses up no round.
            Event::MessageFate {
                id,
                fate: Fate::Refused(reason),
            } if self.is_own(*id) => self.take_refusal(reason),
            Event::SyncStopped { .. } if self.own_merge == OwnMerge::Starting => {
                self.own_merge = OwnMerge::Open;
                self.rounds.remove(&Cause::Conflict);
            }
            Event::Syncing { .. } if self.own_merge == OwnMerge::Open => {
                self.own_merge = OwnMerge::None;
            }
            Event::Synced { .. } | Event::SyncAborted if self.own_merge == OwnMerge::Open => {
                self.own_merge = OwnMerge::None;
                self.sent = None;
            }
            Event::PullSeen(pull) => self.take_pull(pull.state, pull.ci, at),
            Event::Pushed(pushed) if self.pushes[0].as_ref() != Some(&pushed.commit) => {
                self.pushes = [Some(pushed.commit.clone()), self.pushes[0].take()];
            }
            Event::Published => {
                self.pull_fix = PullFix::None;
                self.lapse = None;
                self.sent = None;
            }
            Event::Landed(_) => {
                self.approval = None;
                self.lapse = None;
                self.sent = None;
                self.reported = None;
                self.pull_fix = PullFix::None;
                self.rounds.clear();
            }
            // The approval was for another base, or the operator no longer wants this work.
            Event::BaseChanged { .. } | Event::Undone { .. } | Event::Closed => self.withdraw(),
            _ => {}
        }
    }

    /// The lane has landed under an approval.
    pub fn note_landing(&mut self) {
        self.has_landed = true;
        self.needs_look = true;
    }

    fn end_turn(&mut self, tree: &TreeId, at: Timestamp) {
        self.has_new_work = true;
        self.turn_ended_at = at;
        // A second turn is one that the operator began in the pane.
        self.pull_fix = match self.pull_fix {
            PullFix::Awaited => PullFix::Made(tree.clone()),
            _ => PullFix::None,
        };
    }

    fn is_own(&self, message: MessageId) -> bool {
        self.sent.as_ref().is_some_and(|sent| sent.id == message)
    }

    /// Someone else has given the agent work. The counts for a pull request stay.
    fn start_afresh(&mut self) {
        self.rounds
            .retain(|cause, _| matches!(cause, Cause::PullCi | Cause::PullReview));
        self.sent = None;
        self.reported = None;
        self.has_landed = false;
        self.is_issue_closed = false;
        self.pull_fix = PullFix::None;
    }

    fn take_refusal(&mut self, reason: &str) {
        if reason != super::WITHDRAWN_AS_STALE {
            if let Some(sent) = &mut self.sent {
                sent.is_unanswered = true;
            }
            self.needs_look = true;
            return;
        }
        for cause in self.sent.take().into_iter().flat_map(|sent| sent.causes) {
            let rounds = self.rounds.entry(cause).or_default();
            *rounds = rounds.saturating_sub(1);
        }
        // The agent is on something else, which is no fix of the pull request.
        self.pull_fix = PullFix::None;
        self.chores.remove(&Chore::ReadPull);
        self.reported = None;
        self.needs_look = true;
    }

    fn take_pull(&mut self, state: PullState, ci: Option<CiState>, at: Timestamp) {
        if state == PullState::Closed {
            self.withdraw();
        }
        if ci == Some(CiState::Passed) {
            self.ci_passed_since.get_or_insert(at);
        } else if let Some(since) = self.ci_passed_since.take()
            && at.since(since) >= LASTING_PASS
        {
            self.rounds.remove(&Cause::PullCi);
        }
    }

    pub fn withdraw(&mut self) {
        self.approval = None;
        self.is_auto_land_withdrawn = true;
        self.lapse = None;
        self.reported = None;
        self.has_landed = false;
    }

    fn take_note(&mut self, note: &Note, at: Timestamp) {
        match note {
            Note::Approved(approval) => {
                self.approval = Some(approval.clone());
                self.approved_at = at;
                self.dismissed_at = at;
                self.lapse = None;
                self.reported = None;
                self.pull_fix = PullFix::None;
                self.is_issue_closed = false;
                self.rounds.clear();
                self.chores.clear();
                self.sent.take_if(|sent| sent.is_unanswered);
            }
            Note::ApprovalWithdrawn => self.withdraw(),
            Note::Covered { fork, tree } => {
                if let Some(approval) = &mut self.approval {
                    approval.fork = fork.clone();
                    approval.tree = tree.clone();
                }
            }
            Note::Lapsed(lapse) => {
                self.approval = None;
                self.is_auto_land_withdrawn = true;
                self.lapse = Some(Box::new(lapse.clone()));
                self.reported = None;
                self.needs_look = true;
            }
            Note::Sending {
                causes,
                tree,
                message,
            } => {
                for cause in causes {
                    *self.rounds.entry(*cause).or_default() += 1;
                }
                let is_for_the_pull = |cause: &Cause| match cause {
                    Cause::PullCi | Cause::PullReview => true,
                    Cause::Check | Cause::UsageLimit => self.pull_fix != PullFix::None,
                    Cause::Conflict | Cause::Findings => false,
                };
                self.pull_fix = if causes.iter().any(is_for_the_pull) {
                    PullFix::Awaited
                } else {
                    PullFix::None
                };
                self.sent = Some(SentMessage {
                    causes: causes.clone(),
                    tree: tree.clone(),
                    id: *message,
                    at,
                    is_unanswered: false,
                });
                self.reported = None;
                self.needs_look = false;
            }
            Note::Unanswered => {
                if let Some(sent) = &mut self.sent {
                    sent.is_unanswered = true;
                }
            }
            Note::Syncing => {
                self.own_merge = OwnMerge::Starting;
                self.pull_fix = PullFix::None;
            }
            Note::Did {
                chore,
                key,
                failure,
            } => self.take_chore(*chore, key, failure.clone(), at),
            Note::Reviewed { tree, .. } => self.reviewed = Some(tree.clone()),
            Note::Reported { reason, is_repeat } => {
                self.reported = Some(reason.clone());
                self.is_report_a_repeat = *is_repeat;
                self.needs_look = false;
                self.has_new_work = false;
            }
            Note::Looked { has_passed } => {
                if *has_passed {
                    self.rounds.remove(&Cause::Check);
                    self.rounds.remove(&Cause::UsageLimit);
                }
                self.sent = None;
                self.reported = None;
                self.needs_look = false;
                self.has_new_work = false;
                self.has_landed = false;
            }
            Note::Logged(_) => {}
            Note::QuestionDismissed => {
                self.dismissed_at = at;
                self.needs_look = true;
            }
            Note::IssueClosed => {
                self.withdraw();
                self.is_issue_closed = true;
                self.issue_closed_at = Some(at);
                self.needs_look = true;
            }
        }
    }

    fn take_chore(
        &mut self,
        chore: Chore,
        key: &str,
        failure: Option<ChoreFailure>,
        at: Timestamp,
    ) {
        if chore == Chore::Sync && self.own_merge == OwnMerge::Starting {
            self.own_merge = OwnMerge::None;
        }
        let moves_on = matches!(chore, Chore::Check | Chore::Sync | Chore::CommitMerge);
        if moves_on && failure.is_none() {
            self.reported = None;
        }
        let done = DoneChore {
            key: key.into(),
            at,
            tries: self.done(chore, key).map_or(0, |done| done.tries) + 1,
            failure,
        };
        self.chores.insert(chore, done);
    }
}
