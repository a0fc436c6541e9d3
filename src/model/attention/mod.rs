//! Who needs the operator first.

mod blockers;
mod group;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

pub use self::blockers::{Blocker, Origin, blockers};
pub use self::group::Group;
use crate::model::agent::pane::{Pane, State};
use crate::model::autopilot::{self, Assessment, Need, Step};
use crate::model::base::error::Outcome;
use crate::model::evidence::ledger::Reading;
use crate::model::landing::pull::Pull;
use crate::model::lane::autopilot::Conditions;
use crate::model::status::view::{LaneStatus, LaneView};

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Attention {
    Waiting,
    Failing,
    Doubtful,
    Unseen,
    Ready,
    Working,
    Rest,
    Closed,
}

/// Where the lane stands with the autopilot.
pub fn autopilot(view: &LaneView) -> Option<Assessment> {
    match &view.review {
        Some(review) => autopilot::assess(view, &review.autopilot),
        None => autopilot::assess(view, &Conditions::default()),
    }
}

/// What keeps an agent that is not at a dialog from going on.
pub fn obstacle(view: &LaneView) -> Option<&str> {
    let pane = view.lane_state.pane.as_ref().filter(|pane| !pane.plain)?;
    if pane.stalled_since.is_some() {
        return Some("stalled");
    }
    let budget = view.review.as_ref()?.autopilot.spent_budget.as_deref();
    budget.filter(|_| pane.was_interrupted && pane.status.state.is_at_rest())
}

impl Attention {
    pub fn of(view: &LaneView) -> Self {
        let status = view.lane_state.status();
        let pane = view.lane_state.pane.as_ref();
        let agent = pane.filter(|pane| !pane.plain);
        let is_a_side_terminal =
            view.lane().parent_lane().is_some() && pane.is_some_and(|pane| pane.plain);
        let open = view.status() == LaneStatus::Open;
        let evidence = if open { view.evidence() } else { None };
        let rejected = view.rejection().map(|rejection| rejection.error.outcome);
        let crashed = agent.is_some_and(Pane::has_crashed);
        let idle = open
            && !matches!(status.state, State::Working | State::Starting)
            && !view.lane().is_landing();
        let assessment = autopilot(view);
        let need = assessment.as_ref().and_then(|assessment| assessment.need);
        let is_premature = evidence == Some(Reading::Failed)
            && (view.review.as_ref()).is_some_and(|review| {
                autopilot::is_failure_premature(&view.lane_state, &review.autopilot)
            });
        let is_parked = assessment
            .as_ref()
            .is_some_and(|found| found.step == Step::Parked);
        if view.lane().is_closed() {
            Self::Closed
        } else if (status.state == State::Waiting && !is_parked)
            || autopilot::open_question(&view.lane_state).is_some()
        {
            Self::Waiting
        } else if obstacle(view).is_some() {
            Self::Doubtful
        } else if is_a_side_terminal && status.state == State::Working {
            // It may run a server or a watcher, which never finishes.
            Self::Rest
        } else if assessment
            .as_ref()
            .map_or(is_premature, Assessment::is_under_way)
        {
            Self::Working
        } else if view.lane().opening.part.is_some() || view.lane().opening.trial.is_some() {
            // Anything else about such a lane is reported by its run or its experiment.
            if matches!(status.state, State::Working | State::Starting) || view.is_checking() {
                Self::Working
            } else {
                Self::Rest
            }
        } else if status.state == State::Error
            || (crashed && open)
            || evidence == Some(Reading::Failed)
            || rejected == Some(Outcome::Negative)
            || (need == Some(Need::Fixing) && evidence >= Some(Reading::Stale))
            || (idle
                && view.is_published()
                && view.lane().open_pull().is_some_and(Pull::wants_work))
        {
            Self::Failing
        } else if evidence.is_some_and(|reading| reading <= Reading::Unavailable)
            || rejected.is_some()
            || (need.is_some() && !(need == Some(Need::Review) && view.is_ready()))
            || (idle && (!view.holds().is_empty() || view.agent_elsewhere().is_some()))
            || (idle && (!view.forecast.base.is_empty() || view.open_sync().is_some()))
        {
            Self::Doubtful
        } else if view.is_checking()
            || view.lane().is_landing()
            || (status.state == State::Settled
                && view.lane_state.has_pending_message()
                && view.lane_state.message_waits_for().is_none())
        {
            Self::Working
        } else if open
            && ((view.lane_state.run.is_some()
                && status.state == State::Settled
                && !view.is_ready())
                || (agent.is_some()
                    && status.state.is_at_rest()
                    && status.since > view.lane().seen))
        {
            Self::Unseen
        } else if view.is_ready() {
            Self::Ready
        } else if matches!(status.state, State::Working | State::Starting) {
            Self::Working
        } else {
            Self::Rest
        }
    }

    pub fn needs_operator(self) -> bool {
        self <= Self::Ready
    }
}

/// How many lanes need what.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub need_you: usize,
    pub approvals: usize,
    pub landing: usize,
    pub working: usize,
    pub blocked: usize,
    pub failed: usize,
    pub to_review: usize,
}

impl Tally {
    pub fn of<'a>(views: impl IntoIterator<Item = &'a LaneView>) -> Self {
        let mut tally = Self::default();
        for view in views {
            let attention = Attention::of(view);
            let landing = view.lane().is_landing();
            // A pane that waits is counted with its lane.
            tally.need_you += usize::from(
                attention.needs_operator()
                    && (attention != Attention::Waiting || view.lane().parent_lane().is_none()),
            );
            tally.approvals += view
                .lane_state
                .run
                .as_ref()
                .map_or(0, |run| run.questions.len());
            tally.approvals += view
                .lane_state
                .pane
                .as_ref()
                .map_or(0, |pane| pane.approvals);
            // The cockpit lists a further pane under its lane, and so it is not counted again.
            if view.lane().parent_lane().is_some() {
                continue;
            }
            match Group::of(view) {
                Group::Blocked => tally.blocked += 1,
                Group::Failed => tally.failed += 1,
                Group::Review => tally.to_review += 1,
                Group::Working if landing => tally.landing += 1,
                Group::Working => tally.working += 1,
                Group::Done => {}
            }
        }
        tally
    }
}

/// Among equals the older lane comes first, so rows move only when something about them changes.
/// Further panes follow their lane.
pub fn sort(views: &mut [LaneView]) {
    let own: HashMap<_, _> = views
        .iter()
        .map(|view| (view.lane().id, Attention::of(view)))
        .collect();
    views.sort_by_cached_key(|view| {
        let lane = view.lane().parent_lane().unwrap_or(view.lane().id);
        (own.get(&lane).copied(), lane, view.lane().id)
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::base::ids::Timestamp;
    use crate::model::status::view::sample;

    #[test]
    fn lanes_are_ordered_by_what_they_need() {
        let mut unseen = sample::lane(5, "unseen", State::Settled, Reading::Stale);
        unseen.lane_state.pane.as_mut().unwrap().status.since = Timestamp(1);
        let mut views = vec![
            sample::lane(1, "idle", State::Stopped, Reading::NotRun),
            sample::lane(2, "working", State::Working, Reading::Passed),
            sample::lane(3, "ready", State::Settled, Reading::Passed),
            unseen,
            sample::lane(6, "mixed", State::Settled, Reading::Mixed),
            sample::lane(7, "failed", State::Settled, Reading::Failed),
            sample::lane(8, "error", State::Error, Reading::Passed),
            sample::lane(9, "waiting", State::Waiting, Reading::NotRun),
        ];
        sort(&mut views);
        let names: Vec<_> = views.iter().map(|view| view.lane().name()).collect();
        assert_eq!(
            names,
            [
                "waiting", "failed", "error", "mixed", "unseen", "ready", "working", "idle"
            ]
        );
    }
}
