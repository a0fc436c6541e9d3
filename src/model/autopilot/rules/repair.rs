//! What goes back to the agent: failed checks, its pull request's feedback, and a second review.

use super::{AtRest, has_passed};
use crate::model::autopilot::following;
use crate::model::autopilot::{Assessment, LaneAction, Need, Step};
use crate::model::base::text;
use crate::model::evidence::ledger::{CheckReading, Ledger, Reading};
use crate::model::evidence::plan::When;
use crate::model::evidence::receipt::Verdict;
use crate::model::landing::pull::CiState;
use crate::model::lane::Lane;
use crate::model::lane::autopilot::{Cause, Chore};

/// A check of the lane's own plan is meant to fail until its task is done.
fn is_of_the_project(lane: &Lane, check: &CheckReading) -> bool {
    lane.opening.plans.own.check(&check.name).is_none()
}

/// A manual check runs only when someone asks, so the autopilot could neither try it on the base
/// nor see it fixed.
fn failed<'a>(lane: &Lane, ledger: &'a Ledger) -> Vec<&'a CheckReading> {
    let is_automatic = |check: &CheckReading| {
        let planned = lane.plan().check(&check.name);
        planned.is_none_or(|planned| planned.when != When::Manual)
    };
    let checks = ledger.checks.iter();
    checks
        .filter(|check| check.reading == Reading::Failed && is_automatic(check))
        .collect()
}

/// The failed checks, without those that fail on the base too.
pub fn failures_to_repair<'a>(lane: &Lane, ledger: &'a Ledger) -> Vec<&'a CheckReading> {
    failed(lane, ledger)
        .into_iter()
        .filter(|check| !is_of_the_project(lane, check) || check.control != Some(Verdict::Failed))
        .collect()
}

/// Whether a reason for stopping is the same for every lane on the base.
pub fn is_about_the_base(lane: &Lane, reason: &str) -> bool {
    reason.starts_with(&base_is_broken(lane))
}

fn base_is_broken(lane: &Lane) -> String {
    format!("{} is broken:", lane.base_name())
}

fn names<'a>(checks: impl IntoIterator<Item = &'a CheckReading>) -> String {
    let names: Vec<_> = checks.into_iter().map(|check| &check.name).collect();
    text::list(&names)
}

impl AtRest<'_> {
    pub(super) fn failed_checks(&self) -> Option<Assessment> {
        let rules = self.rules;
        if failed(rules.lane, self.ledger).is_empty() {
            return rules.stop_if_approved(Need::Fixing, "a manual check failed");
        }
        let own = failures_to_repair(rules.lane, self.ledger);
        if own.is_empty() {
            return self.broken_base();
        }
        let failing = names(own.iter().copied());
        let mut assessment =
            rules.ask_agent(Cause::Check, self.tree, &format!("{failing} failed"))?;
        if assessment.action.is_none() {
            return Some(assessment);
        }
        let is_untried =
            |check: &&CheckReading| check.control.is_none() && is_of_the_project(rules.lane, check);
        let fork = self.review.fork.clone().unwrap_or_default();
        let key = format!("{failing} on {fork}");
        // If the base cannot be checked, the agent still hears of the failure.
        if own.iter().any(is_untried) && rules.record.done(Chore::CheckBase, &key).is_none() {
            let words = format!("checking whether the base passes {failing}");
            return rules.once(Chore::CheckBase, key, Assessment::at(Step::Checking, words));
        }
        assessment.reason = format!("fixing {failing}");
        Some(assessment)
    }

    fn broken_base(&self) -> Option<Assessment> {
        let rules = self.rules;
        if rules.is_approved && self.is_behind() {
            // The base may have been fixed since.
            if let Some(assessment) = self.sync() {
                return Some(assessment);
            }
        }
        let broken = base_is_broken(rules.lane);
        let fork = self.review.fork.clone().unwrap_or_default();
        let failing = names(failed(rules.lane, self.ledger));
        let reason = format!("{broken} {failing} failed on {} too", fork.short());
        (rules.is_approved || rules.limit > 0).then(|| Assessment::stopped(Need::Fixing, reason))
    }

    /// It goes by how the pull request stands, and not by its last change.
    pub(super) fn pull_feedback(&self) -> Option<Assessment> {
        let rules = self.rules;
        let pull = rules.lane.open_pull()?;
        let pushed = rules.lane.pushed.as_ref()?;
        if !rules.view.is_published() || rules.limit == 0 {
            return None;
        }
        let mut causes = Vec::new();
        let mut stopped = None;
        if pull.ci == Some(CiState::Failed) && pull.head == pushed.commit {
            match rules.ask_agent(Cause::PullCi, self.tree, "CI failed") {
                Some(assessment) if assessment.action.is_some() => causes.push(Cause::PullCi),
                assessment => stopped = assessment,
            }
        }
        if rules.obstacle().is_some() {
            return stopped;
        }
        if rules.record.rounds(Cause::PullReview) < rules.limit {
            causes.push(Cause::PullReview);
        }
        let updated = pull.updated.as_deref().unwrap_or_default();
        let has_failed = pull.ci == Some(CiState::Failed);
        let key = format!("{} {has_failed} {updated}", pull.head);
        let status = if causes.contains(&Cause::PullCi) {
            rules.repairing(Cause::PullCi, rules.record.rounds(Cause::PullCi) + 1)
        } else {
            Assessment::at(Step::Following, format!("reading #{}", pull.number))
        };
        let read = LaneAction::ReadPull {
            key: key.clone(),
            causes,
        };
        let unanswered_review = || {
            let sent = rules.record.sent.as_ref()?;
            let reason = "the agent changed nothing in answer to the review";
            (sent.causes == [Cause::PullReview] && sent.tree.as_ref() == Some(self.tree))
                .then(|| Assessment::stopped(Need::Review, reason))
        };
        (rules.once_by(Chore::ReadPull, &key, status.doing(read)))
            .or(stopped)
            .or_else(unanswered_review)
    }

    pub(super) fn second_review(&self) -> Option<Assessment> {
        let rules = self.rules;
        following::reviewer(rules.lane, &rules.conditions.policy)?;
        let is_finished_work = has_passed(rules.view)
            && !self.review.changes.is_empty()
            && !rules.was_interrupted()
            && !rules.view.is_published();
        // The operator's own review is the last word.
        if rules.record.approval.is_some() || !is_finished_work {
            return None;
        }
        if rules.record.reviewed.as_ref() != Some(self.tree) {
            if let Some(budget) = &rules.conditions.spent_budget {
                let reason = format!("not reviewed, since {budget}");
                return Some(Assessment::stopped(Need::Review, reason));
            }
            let status = Assessment::at(Step::Reviewing, "a second agent is reviewing");
            let mut assessment = rules.once(Chore::Review, self.tree.to_string(), status)?;
            assessment.need = assessment.need.map(|_| Need::Review);
            return Some(assessment);
        }
        let findings = rules.lane.findings().count();
        if findings == 0 {
            return None;
        }
        let remaining = format!("its reviewer has {}", text::count(findings, "finding"));
        let sending = rules.ask_agent(Cause::Findings, self.tree, &remaining);
        (sending.filter(|assessment| assessment.action.is_some()))
            .or(Some(Assessment::stopped(Need::Review, remaining)))
    }
}
