//! The rules for one lane. The first that applies decides.

mod landing;
mod messages;
mod repair;

use std::time::Duration;

pub use self::repair::{failures_to_repair, is_about_the_base};
use super::following::{self, agent, is_at_rest, open_question};
use super::{Assessment, LaneAction, Need, Step};
use crate::model::base::ids::{Timestamp, TreeId};
use crate::model::evidence::ledger::{Ledger, Reading};
use crate::model::evidence::plan::When;
use crate::model::lane::Lane;
use crate::model::lane::autopilot::{Chore, Conditions, Record};
use crate::model::status::view::{LaneView, Review};

const FIRST_RETRY_DELAY: Duration = Duration::from_secs(20);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30 * 60);

/// A lane, whatever its agent is doing.
struct Rules<'a> {
    view: &'a LaneView,
    lane: &'a Lane,
    record: &'a Record,
    conditions: &'a Conditions,
    is_approved: bool,
    /// The rounds that each cause may take.
    limit: u32,
}

/// A lane at rest, whose code has been read.
struct AtRest<'a> {
    rules: &'a Rules<'a>,
    review: &'a Review,
    ledger: &'a Ledger,
    tree: &'a TreeId,
}

/// `None` if the autopilot has nothing to do with the lane as it stands.
pub fn assess(view: &LaneView, conditions: &Conditions) -> Option<Assessment> {
    let lane_state = &view.lane_state;
    if !following::is_eligible(lane_state) {
        return None;
    }
    let lane = view.lane();
    let rules = Rules {
        view,
        lane,
        record: &lane.autopilot,
        conditions,
        is_approved: following::is_approved(lane, &conditions.policy),
        limit: following::repair_limit(lane, &conditions.policy),
    };
    let assessment = rules.assess()?;
    match (&assessment.action, &conditions.halt) {
        (None | Some(LaneAction::Withdraw(_)), _) => Some(assessment),
        // What nothing will carry out must not be shown as under way.
        (Some(_), _) if !following::is_followed(lane_state, &conditions.policy) => None,
        (Some(_), Some(reason)) => Some(Assessment::at(Step::Paused, reason)),
        (Some(_), None) => Some(assessment),
    }
}

/// Whether each check that runs by itself has passed on the lane's present code.
pub(super) fn has_passed(view: &LaneView) -> bool {
    view.ledger().is_some_and(|ledger| {
        ledger.tree.is_some() && ledger.worst() >= Reading::Stale && !has_due_checks(view)
    })
}

fn has_due_checks(view: &LaneView) -> bool {
    let mut checks = view.ledger().into_iter().flat_map(|ledger| &ledger.checks);
    checks.any(|check| {
        let planned = view.lane().plan().check(&check.name);
        matches!(check.reading, Reading::Stale | Reading::NotRun)
            && planned.is_some_and(|planned| planned.when == When::Settle)
    })
}

impl Rules<'_> {
    fn assess(&self) -> Option<Assessment> {
        let lane_state = &self.view.lane_state;
        if self.lane.is_landing() {
            return (self.is_approved).then(|| Assessment::at(Step::Landing, "landing"));
        }
        if let Some(assessment) = self.message_on_its_way() {
            return Some(assessment);
        }
        if self.record.is_issue_closed {
            let issue = self.lane.opening.autopilot_options.issue.as_ref()?;
            let reason = format!("issue #{} was closed", issue.number);
            return is_at_rest(lane_state).then(|| Assessment::stopped(Need::Unblocking, reason));
        }
        if let Some(assessment) = self.parked() {
            return Some(assessment);
        }
        if !is_at_rest(lane_state) || self.conditions.has_busy_pane {
            return self.at_work();
        }
        if open_question(lane_state).is_some() {
            return None;
        }
        let is_reading = self.view.is_outdated || lane_state.busy;
        let Some(review) = self.view.review.as_ref().filter(|_| !is_reading) else {
            return self.waiting_for_checks();
        };
        let Some(tree) = &review.ledger.tree else {
            return self.stop_if_approved(Need::Fixing, "its files cannot be read");
        };
        if review.ledger.is_running() {
            return self.waiting_for_checks();
        }
        let at_rest = AtRest {
            rules: self,
            review,
            ledger: &review.ledger,
            tree,
        };
        at_rest.assess()
    }

    fn waiting_for_checks(&self) -> Option<Assessment> {
        let is_ours = self.record.open_message().is_some()
            || (self.is_approved && self.record.reported.is_none());
        is_ours.then(|| Assessment::at(Step::Checking, "checking"))
    }

    fn stop_if_approved(&self, need: Need, reason: impl Into<String>) -> Option<Assessment> {
        self.is_approved.then(|| Assessment::stopped(need, reason))
    }

    /// Does a chore once for each key. `None` if it has been done, and did not fail.
    fn once(&self, chore: Chore, key: String, under_way: Assessment) -> Option<Assessment> {
        let action = LaneAction::Do {
            chore,
            key: key.clone(),
        };
        self.once_by(chore, &key, under_way.doing(action))
    }

    fn once_by(&self, chore: Chore, key: &str, under_way: Assessment) -> Option<Assessment> {
        let Some(done) = self.record.done(chore, key) else {
            return Some(under_way);
        };
        let failure = done.failure.as_ref()?;
        let stopped = Assessment::stopped(Need::Fixing, &failure.cause);
        if !failure.is_temporary {
            return Some(stopped);
        }
        let delay = FIRST_RETRY_DELAY.saturating_mul(1 << done.tries.saturating_sub(1).min(16));
        Some(Assessment {
            need: Some(Need::Unblocking),
            action: under_way.action,
            ..stopped.not_before(done.at.after(delay.min(MAX_RETRY_DELAY)))
        })
    }

    fn rested_since(&self) -> Timestamp {
        self.view.lane_state.status().since
    }

    fn was_interrupted(&self) -> bool {
        agent(&self.view.lane_state).is_some_and(|pane| pane.was_interrupted)
    }
}

impl AtRest<'_> {
    fn assess(&self) -> Option<Assessment> {
        let Rules { view, record, .. } = self.rules;
        if self.review.merging || view.lane().is_half_synced() {
            return self.open_merge();
        }
        // The checks that follow a turn are about to start.
        if view.is_checking() && has_due_checks(view) && !record.needs_look {
            return self.rules.waiting_for_checks();
        }
        if let Some(assessment) = self.verify_approval() {
            return Some(assessment);
        }
        if self.ledger.worst() == Reading::Failed {
            return self.failed_checks();
        }
        self.pull_feedback()
            .or_else(|| self.second_review())
            .or_else(|| self.toward_landing())
            .or_else(|| self.back_for_review())
    }

    /// The lane's changes and the tip of its base, which is all that most chores depend on.
    fn key(&self) -> String {
        let tip = self.rules.view.forecast.tip.as_ref();
        format!("{} on {}", self.tree, tip.cloned().unwrap_or_default())
    }
}
