//! Takes an approved lane to its base: syncs it, has conflicts resolved, lands it and closes it.

use super::{AtRest, has_due_checks};
use crate::model::agent::pane::State;
use crate::model::autopilot::following::has_finished;
use crate::model::autopilot::{Assessment, Need, Step};
use crate::model::base::text;
use crate::model::evidence::hold::HoldKind;
use crate::model::evidence::ledger::Reading;
use crate::model::evidence::plan::When;
use crate::model::landing::Route;
use crate::model::landing::pull::{CiState, Pull, ReviewState};
use crate::model::lane::autopilot::{Cause, Chore};

impl AtRest<'_> {
    pub(super) fn open_merge(&self) -> Option<Assessment> {
        let rules = self.rules;
        if !rules.is_approved {
            return None;
        }
        let Some(sync) = rules.view.open_sync().filter(|_| rules.record.owns_merge()) else {
            let reason = if self.review.merging {
                "a merge is open in its worktree"
            } else {
                "a sync was cut short"
            };
            return Some(Assessment::stopped(Need::Unblocking, reason));
        };
        let has_markers = (self.ledger.holds.iter()).any(|hold| hold.kind == HoldKind::Markers);
        // A conflict over a deleted or binary file has no markers, and the agent must still see it.
        let is_seen = match &rules.record.sent {
            Some(sent) if sent.is_unanswered => false,
            _ => rules.record.rounds(Cause::Conflict) > 0 || sync.aim.as_ref() != Some(self.tree),
        };
        if has_markers || !is_seen {
            let problem = format!("it has conflicts in {}", text::list(&sync.conflicts));
            return rules.ask_agent(Cause::Conflict, self.tree, &problem);
        }
        let status = Assessment::at(Step::Resolving, "committing the merge");
        let unfinished = || Assessment::stopped(Need::Unblocking, "its merge is still open");
        (rules.once(Chore::CommitMerge, self.tree.to_string(), status))
            .or_else(|| Some(unfinished()))
    }

    pub(super) fn verify_approval(&self) -> Option<Assessment> {
        let rules = self.rules;
        let approval = rules.record.approval.as_ref()?;
        let fork = self.review.fork.as_ref()?;
        if approval.tree == *self.tree && approval.fork == *fork {
            return None;
        }
        // The end of the turn may not be on record yet.
        if rules.view.is_checking() && rules.record.turn_ended_at < rules.rested_since() {
            return rules.waiting_for_checks();
        }
        let key = format!("{} to {} from {fork}", approval.tree, self.tree);
        let status = Assessment::at(Step::Checking, "comparing it with what you approved");
        let unverified = "its changes could not be compared with those that you approved";
        (rules.once(Chore::VerifyApproval, key, status))
            .or(Some(Assessment::stopped(Need::Review, unverified)))
    }

    pub(super) fn back_for_review(&self) -> Option<Assessment> {
        let lapse = self.rules.record.lapse.as_ref()?;
        let reason = format!(
            "changed since you approved it: {}",
            text::list(&lapse.paths)
        );
        (!self.review.changes.is_empty()).then(|| Assessment::stopped(Need::Review, reason))
    }

    pub(super) fn is_behind(&self) -> bool {
        let tip = self.rules.view.forecast.tip.as_ref();
        tip.is_some_and(|tip| Some(tip) != self.review.fork.as_ref())
    }

    pub(super) fn sync(&self) -> Option<Assessment> {
        let rules = self.rules;
        let base = rules.lane.base_name();
        let conflicts = &rules.view.forecast.base;
        if !conflicts.is_empty() {
            let problem = format!("it conflicts with {base} in {}", text::list(conflicts));
            if rules.limit == 0 {
                return Some(Assessment::stopped(Need::Fixing, problem));
            }
            if let Some(obstacle) = rules.obstacle() {
                let reason = format!("{problem}, and {obstacle}");
                return Some(Assessment::stopped(Need::Fixing, reason));
            }
        }
        let status = Assessment::at(Step::Syncing, format!("syncing with {base}"));
        rules.once(Chore::Sync, self.key(), status)
    }

    pub(super) fn toward_landing(&self) -> Option<Assessment> {
        let rules = self.rules;
        let view = rules.view;
        let has_changes = !self.review.changes.is_empty();
        if !has_changes && rules.record.approval.is_none() && !rules.lane.landings.is_empty() {
            return self.close();
        }
        if !rules.is_approved {
            return None;
        }
        if view.is_checking() && rules.record.turn_ended_at < rules.rested_since() {
            return rules.waiting_for_checks();
        }
        if rules.record.approval.is_none()
            && !self.is_pushed()
            && let Some(reason) = self.need_for_a_person()
        {
            return Some(Assessment::stopped(Need::Review, reason));
        }
        if let Some(assessment) = self.objection() {
            return Some(assessment);
        }
        if has_due_checks(view) && !self.is_pushed() {
            let status = Assessment::at(Step::Checking, "checking");
            if let Some(assessment) = rules.once(Chore::Check, self.tree.to_string(), status) {
                return Some(assessment);
            }
        }
        if let Some(parent) = &view.forecast.waits_for {
            let reason = format!("approved to land after {parent}");
            return Some(Assessment::at(Step::Approved, reason));
        }
        if !view.forecast.base.is_empty() {
            let paths = text::list(&view.forecast.base);
            let reason = format!("it still conflicts with its base in {paths}");
            return (self.sync()).or(Some(Assessment::stopped(Need::Fixing, reason)));
        }
        if let Some(pull) = rules.lane.open_pull().filter(|_| self.is_pushed()) {
            return Some(self.follow(pull));
        }
        self.land()
    }

    /// Its pull request has all of its work, and it is not approved to land here instead.
    fn is_pushed(&self) -> bool {
        let approval = self.rules.record.approval.as_ref();
        self.rules.view.is_published()
            && approval.is_none_or(|approval| approval.route != Route::Local)
    }

    /// All that could go to the agent has gone by now.
    fn follow(&self, pull: &Pull) -> Assessment {
        let record = self.rules.record;
        let number = pull.number;
        let is_unanswered = record.rounds(Cause::PullReview) == 0;
        if pull.ci == Some(CiState::Failed) && !record.is_superseded(&pull.head) {
            Assessment::stopped(Need::Fixing, format!("CI failed on #{number}"))
        } else if pull.review == Some(ReviewState::ChangesRequested) && is_unanswered {
            Assessment::stopped(Need::Fixing, format!("changes were asked for on #{number}"))
        } else {
            Assessment::at(
                Step::Following,
                format!("waiting for #{number} to be merged"),
            )
        }
    }

    /// Why an approval in advance is not enough.
    fn need_for_a_person(&self) -> Option<&'static str> {
        let plan = self.rules.lane.plan();
        let is_checked = self.ledger.checks.iter().any(|check| {
            check.reading != Reading::NotApplicable
                && plan.check(&check.name).is_some_and(|planned| {
                    planned.when != When::Manual && !planned.definition.is_about_git()
                })
        });
        let mut criteria = self.ledger.criteria.iter();
        let view = self.rules.view;
        if !has_finished(&view.lane_state) {
            Some("its agent did not finish, so it does not land by itself")
        } else if self.has_background_jobs() {
            Some("its agent left jobs running, so it does not land by itself")
        } else if view.agent_elsewhere().is_some() {
            Some("its agent has moved to another worktree")
        } else if self.review.changes.is_empty() {
            Some("its agent has changed nothing")
        } else if !is_checked {
            Some("no check applies to its changes, so it does not land by itself")
        } else if criteria.any(|criterion| criterion.reading == Reading::Judgment) {
            Some("it has criteria that are yours to judge")
        } else {
            None
        }
    }

    fn objection(&self) -> Option<Assessment> {
        if let Some(hold) = self.ledger.holds.first() {
            let paths = text::list(&hold.paths);
            let reason = format!("held, since it {}: {paths}", hold.kind.summary());
            return Some(Assessment::stopped(Need::Review, reason));
        }
        let mut checks = self.ledger.checks.iter();
        let doubtful = checks.find(|check| check.reading <= Reading::Unavailable)?;
        let reason = format!("{} is {}", doubtful.name, doubtful.reading.word());
        Some(Assessment::stopped(Need::Fixing, reason))
    }

    fn land(&self) -> Option<Assessment> {
        let rules = self.rules;
        let rejection = (rules.view.rejection())
            .filter(|rejection| rejection.at >= rules.record.approved_at && !rejection.interrupted);
        if let Some(rejection) = rejection
            && (rejection.checks.iter()).any(|check| check.reading == Reading::Failed)
        {
            // The agent can see the failure only once it has the base's newer code.
            let syncing = self.is_behind().then(|| self.sync()).flatten();
            let problem = &rejection.error.cause;
            return syncing.or_else(|| rules.ask_agent(Cause::Check, self.tree, problem));
        }
        let status = Assessment::at(Step::Landing, "landing");
        let reason = rejection.map_or("it did not land", |rejection| &rejection.error.cause);
        (rules.once(Chore::Land, self.landing_key(), status))
            .or(Some(Assessment::stopped(Need::Fixing, reason)))
    }

    /// Accepting a hold makes a landing worth another try.
    fn landing_key(&self) -> String {
        format!("{} with {}", self.key(), self.ledger.accepted.len())
    }

    fn has_background_jobs(&self) -> bool {
        let pane = self.rules.view.lane_state.pane.as_ref();
        pane.is_some_and(|pane| !pane.background_jobs.is_empty())
    }

    fn close(&self) -> Option<Assessment> {
        let rules = self.rules;
        // The operator may have an editor open in a shell, or be writing to the agent.
        let is_in_use = rules.view.lane_state.pane.as_ref().is_some_and(|pane| {
            pane.plain || pane.shell_open || pane.has_draft || pane.status.state == State::Unknown
        }) || rules.conditions.has_extra_panes
            || self.has_background_jobs();
        if !rules.record.has_landed || !rules.conditions.policy.close || is_in_use {
            return None;
        }
        let status = Assessment::at(Step::Closing, "closing");
        rules.once(Chore::Close, self.tree.to_string(), status)
    }
}
