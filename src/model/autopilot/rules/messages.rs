//! When the autopilot may send an agent a message, and what becomes of one.

use std::time::Duration;

use super::Rules;
use crate::model::agent::pane::{Pane, Source, State};
use crate::model::autopilot::following::agent;
use crate::model::autopilot::{Assessment, LaneAction, Need, Step};
use crate::model::base::ids::TreeId;
use crate::model::lane::autopilot::{Cause, SentMessage};

/// The process that queued a message may have died before it told the supervisor.
const REMINDER_DELAY: Duration = Duration::from_secs(3);
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// Clocks differ a little.
const RESET_MARGIN: Duration = Duration::from_secs(2);
/// For an agent that does not say when its limit resets. It doubles with each try.
const FIRST_LIMIT_DELAY: Duration = Duration::from_secs(10 * 60);
pub const MAX_LIMIT_ROUNDS: u32 = 6;

/// At some limits an agent opens a menu, and so reads as waiting.
fn is_at_a_limit(pane: &Pane) -> bool {
    let is_idle = matches!(
        pane.status.state,
        State::Settled | State::Error | State::Waiting
    );
    pane.usage_limit.is_some() && is_idle && pane.approvals == 0
}

impl Rules<'_> {
    pub(super) fn limit_for(&self, cause: Cause) -> u32 {
        match cause {
            Cause::UsageLimit => MAX_LIMIT_ROUNDS,
            Cause::Findings => self.limit.min(1),
            _ => self.limit,
        }
    }

    /// The status while the agent works on round `round` of a cause.
    pub(super) fn repairing(&self, cause: Cause, round: u32) -> Assessment {
        let (step, words) = match cause {
            Cause::Check => (Step::Repairing, "fixing the checks"),
            Cause::Conflict => (Step::Resolving, "resolving a conflict"),
            Cause::PullCi => (Step::Repairing, "fixing CI"),
            Cause::PullReview => (Step::Repairing, "answering the review"),
            Cause::Findings => (Step::Repairing, "answering the reviewer's findings"),
            Cause::UsageLimit => {
                return Assessment::at(Step::Repairing, "continuing after a usage limit");
            }
        };
        Assessment::at(step, words).in_round(round, self.limit_for(cause))
    }

    fn working_on(&self, sent: &SentMessage) -> Option<Assessment> {
        let cause = *sent.causes.first()?;
        Some(self.repairing(cause, self.record.rounds(cause).max(1)))
    }

    /// Why the agent cannot be given a turn now.
    pub(super) fn obstacle(&self) -> Option<&str> {
        let Some(pane) = agent(&self.view.lane_state) else {
            return Some("no agent is running in it");
        };
        if pane.status.source == Source::Process || pane.status.state == State::Unknown {
            Some("its agent does not say when it is at its prompt")
        } else if pane.was_interrupted {
            Some("you interrupted its agent")
        } else {
            self.conditions.spent_budget.as_deref()
        }
    }

    /// Sends the agent the next round of a cause, or says why not. `problem` is what is wrong.
    pub(super) fn ask_agent(
        &self,
        cause: Cause,
        tree: &TreeId,
        problem: &str,
    ) -> Option<Assessment> {
        let rounds = self.record.rounds(cause);
        let limit = self.limit_for(cause);
        let stopped = |reason| Assessment::stopped(Need::Fixing, reason).in_round(rounds, limit);
        if limit == 0 {
            return self.stop_if_approved(Need::Fixing, problem);
        }
        let last = (self.record.sent.as_ref()).filter(|sent| sent.causes.contains(&cause));
        if let Some(sent) = last.filter(|sent| sent.tree.as_ref() == Some(tree)) {
            return Some(stopped(if sent.is_unanswered {
                format!("{problem}, and the agent did not take the message")
            } else if self.view.lane_state.status().state == State::Unknown {
                format!("{problem}, and the agent has gone silent")
            } else {
                format!("{problem}, and the agent gave no fix")
            }));
        }
        if rounds >= limit {
            let rounds = crate::model::base::text::count(rounds as usize, "round");
            return Some(stopped(format!("{problem} after {rounds} of repair")));
        }
        if let Some(budget) = &self.conditions.spent_budget {
            let reason = format!("{problem}, and {budget}");
            return Some(Assessment::stopped(Need::Unblocking, reason));
        }
        if let Some(obstacle) = self.obstacle() {
            return self.stop_if_approved(Need::Fixing, format!("{problem}, and {obstacle}"));
        }
        let tree = Some(tree.clone());
        Some((self.repairing(cause, rounds + 1)).doing(LaneAction::Send { cause, tree }))
    }

    /// Applies from when a message is queued until the agent begins its turn.
    pub(super) fn message_on_its_way(&self) -> Option<Assessment> {
        let lane_state = &self.view.lane_state;
        let sent = (self.record.sent.as_ref()).filter(|sent| !sent.is_unanswered)?;
        let status = self.working_on(sent)?;
        let is_queued = self.lane.outbox.queued().any(|queued| queued.id == sent.id);
        // Delivery may first close an agent's menu about its limit, which changes its state.
        let is_still_parked = |pane: &Pane| is_queued && is_at_a_limit(pane);
        let waiting_agent = agent(lane_state).filter(|pane| {
            let is_idle = matches!(pane.status.state, State::Settled | State::Error);
            (is_idle && pane.status.since <= sent.at)
                || (sent.causes == [Cause::UsageLimit] && is_still_parked(pane))
        });
        if !is_queued {
            let give_up = status.doing(LaneAction::GiveUpOn(sent.id));
            return waiting_agent.map(|_| give_up.not_before(sent.at.after(START_TIMEOUT)));
        }
        let present = self.view.ledger().filter(|_| !self.view.is_outdated);
        let is_stale = present.is_some_and(|now| sent.tree.is_some() && now.tree != sent.tree);
        let Some(pane) = waiting_agent.filter(|_| !is_stale && self.conditions.halt.is_none())
        else {
            return Some(status.doing(LaneAction::Withdraw(sent.id)));
        };
        Some(match &pane.held_for {
            Some(awaited) => {
                let reason = format!("a message to its agent waits for {awaited}");
                Assessment::stopped(Need::Unblocking, reason)
            }
            None if pane.sending.is_some() => status,
            None => status
                .doing(LaneAction::Deliver(sent.id))
                .not_before(sent.at.after(REMINDER_DELAY)),
        })
    }

    /// An agent that waits, has failed or has stalled speaks for itself.
    pub(super) fn at_work(&self) -> Option<Assessment> {
        let is_going_on = agent(&self.view.lane_state).is_none_or(|pane| {
            matches!(
                pane.status.state,
                State::Starting | State::Working | State::Settled
            ) && pane.stalled_since.is_none()
        });
        if !is_going_on {
            return None;
        }
        if let Some(sent) = self.record.open_message() {
            return self.working_on(sent);
        }
        (self.is_approved).then(|| Assessment::at(Step::Approved, "approved to land"))
    }

    pub(super) fn parked(&self) -> Option<Assessment> {
        let pane = agent(&self.view.lane_state)?;
        let usage_limit = pane.usage_limit.as_ref()?;
        if !is_at_a_limit(pane) || self.view.lane_state.has_pending_message() {
            return None;
        }
        let rounds = self.record.rounds(Cause::UsageLimit);
        let is_unanswered = (self.record.sent.as_ref()).is_some_and(|sent| sent.is_unanswered);
        if rounds >= MAX_LIMIT_ROUNDS || is_unanswered {
            let reason = "its agent is still at a usage limit";
            return Some(Assessment::stopped(Need::Unblocking, reason));
        }
        if let Some(budget) = &self.conditions.spent_budget {
            return Some(Assessment::stopped(Need::Unblocking, budget));
        }
        let guess = pane.status.since.after(FIRST_LIMIT_DELAY * (1 << rounds));
        // A reset that had passed when the turn failed is believed only once.
        let resets =
            (usage_limit.resets).filter(|resets| *resets >= pane.status.since || rounds == 0);
        let resume = LaneAction::Send {
            cause: Cause::UsageLimit,
            tree: None,
        };
        Some(
            Assessment::at(Step::Parked, "parked at a usage limit")
                .doing(resume)
                .not_before(resets.map_or(guess, |resets| resets.after(RESET_MARGIN))),
        )
    }
}
