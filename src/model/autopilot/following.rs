//! Which lanes the autopilot follows. These rules read no code, so they are cheap enough for every
//! command.

use crate::model::agent::pane::{Pane, State};
use crate::model::base::ids::TreeId;
use crate::model::landing::Route;
use crate::model::lane::autopilot::{AutoLand, Conditions, Policy};
use crate::model::lane::{Isolation, Lane, Phase};
use crate::model::status::view::LaneState;

/// Workflows and experiments have loops of their own, and the other kinds have nothing to land.
pub(super) fn is_eligible(lane_state: &LaneState) -> bool {
    let opening = &lane_state.lane.opening;
    lane_state.lane.phase == Phase::Open
        && opening.isolation == Isolation::Worktree
        && opening.part.is_none()
        && opening.trial.is_none()
        && !opening.read_only
        && (lane_state.run.as_ref()).is_none_or(|run| run.state.has_ended())
}

pub(super) fn is_approved_in_advance(lane: &Lane, policy: &Policy) -> bool {
    let options = &lane.opening.autopilot_options;
    let is_wanted = match options.auto_land {
        Some(AutoLand::Asked) => true,
        Some(AutoLand::Configured) => policy.auto_land,
        None => false,
    };
    is_wanted && options.issue.is_none() && !lane.autopilot.is_auto_land_withdrawn
}

pub fn is_approved(lane: &Lane, policy: &Policy) -> bool {
    lane.autopilot.approval.is_some() || is_approved_in_advance(lane, policy)
}

pub(super) fn repair_limit(lane: &Lane, policy: &Policy) -> u32 {
    (lane.opening.autopilot_options.repair).unwrap_or(policy.repair)
}

/// The role whose agent reviews the lane by itself.
pub fn reviewer<'a>(lane: &'a Lane, policy: &'a Policy) -> Option<&'a str> {
    let own = lane.opening.autopilot_options.reviewer.as_deref();
    own.or(policy.review.as_deref())
}

/// The lane's agent, unless that has exited or the pane is a plain terminal.
pub(super) fn agent(lane_state: &LaneState) -> Option<&Pane> {
    (lane_state.pane.as_ref()).filter(|pane| !pane.plain && pane.exit.is_none())
}

/// Nothing is known to be at work in the lane's pane, or about to be. An agent that reports no
/// state gets no further than `Unknown`.
pub(super) fn is_at_rest(lane_state: &LaneState) -> bool {
    agent(lane_state).is_none_or(|pane| {
        matches!(pane.status.state, State::Settled | State::Unknown)
            && !lane_state.has_pending_message()
    })
}

/// The agent that is in the pane now has ended its last turn of its own accord, and asks nothing.
pub(super) fn has_finished(lane_state: &LaneState) -> bool {
    let record = &lane_state.lane.autopilot;
    lane_state.pane.as_ref().is_some_and(|pane| {
        pane.status.state.is_at_rest()
            && record.turn_ended_at >= pane.generation
            && (pane.question.is_none() || record.dismissed_at >= record.turn_ended_at)
            && !pane.plain
            && !pane.was_interrupted
            && !lane_state.is_unfinished
    })
}

/// Whether `tree` is the agent's finished answer to its pull request, which an approval to push
/// covers. It is pushed without another review, since people still have to merge it.
pub fn is_approved_fix(lane_state: &LaneState, tree: &TreeId) -> bool {
    let lane = &lane_state.lane;
    let approval = lane.autopilot.approval.as_ref();
    approval.is_some_and(|approval| approval.route != Route::Local)
        && lane.open_pull().is_some()
        && lane.autopilot.pull_fix() == Some(tree)
        && has_finished(lane_state)
}

/// No turn is under way, so the lane's files are worth reading.
pub fn is_idle(lane_state: &LaneState) -> bool {
    agent(lane_state).is_none_or(|pane| {
        matches!(
            pane.status.state,
            State::Settled | State::Error | State::Unknown
        )
    })
}

/// False for most lanes, whatever their panes are doing.
pub fn has_anything_open(lane: &Lane, policy: &Policy) -> bool {
    let record = &lane.autopilot;
    record.needs_look
        || record.sent.is_some()
        || (record.has_new_work && (reviewer(lane, policy).is_some() || record.has_rounds()))
        || is_approved(lane, policy)
        || lane.open_pull().is_some()
        || lane.opening.autopilot_options.issue.is_some()
}

/// The question with which the agent ended its turn, until it is answered or dismissed.
pub fn open_question(lane_state: &LaneState) -> Option<&str> {
    let pane = agent(lane_state).filter(|_| is_at_rest(lane_state))?;
    let is_dismissed = lane_state.lane.autopilot.dismissed_at >= pane.status.since;
    let is_part_of_a_run =
        lane_state.lane.opening.part.is_some() || lane_state.lane.opening.trial.is_some();
    (pane.question.as_deref()).filter(|_| !is_dismissed && !is_part_of_a_run)
}

fn has_news(lane_state: &LaneState, policy: &Policy) -> bool {
    let lane = &lane_state.lane;
    let record = &lane.autopilot;
    let can_repair = repair_limit(lane, policy) > 0 && agent(lane_state).is_some();
    let has_more_to_do = record.has_landed || record.lapse.is_some() || record.is_issue_closed;
    let is_to_review = reviewer(lane, policy).is_some()
        && (lane_state.pane.as_ref()).is_some_and(|pane| !pane.plain);
    (record.needs_look && (can_repair || has_more_to_do))
        || (record.has_new_work && (is_to_review || record.has_rounds()))
        || record.open_message().is_some()
}

/// The lane is at rest, and the autopilot has yet to decide what follows its last turn.
pub fn wants_look(lane_state: &LaneState, policy: &Policy) -> bool {
    is_eligible(lane_state)
        && is_at_rest(lane_state)
        && !lane_state.lane.is_landing()
        && has_news(lane_state, policy)
}

/// A check that has failed is no news yet: the turn or its checks are not over, and a repair can
/// follow them.
pub fn is_failure_premature(lane_state: &LaneState, conditions: &Conditions) -> bool {
    let is_under_way = agent(lane_state).is_some_and(|pane| {
        let is_about_to_look = lane_state.busy && lane_state.lane.autopilot.needs_look;
        pane.checking || pane.status.state == State::Working || is_about_to_look
    });
    is_under_way
        && is_eligible(lane_state)
        && conditions.halt.is_none()
        && repair_limit(&lane_state.lane, &conditions.policy) > 0
}

/// Whether the autopilot may have to act on the lane with no further command from the operator.
pub fn is_followed(lane_state: &LaneState, policy: &Policy) -> bool {
    let lane = &lane_state.lane;
    let has_queued_message = (lane.autopilot.sent.as_ref())
        .is_some_and(|sent| lane.outbox.queued().any(|queued| queued.id == sent.id));
    is_eligible(lane_state)
        && (is_approved(lane, policy)
            || wants_look(lane_state, policy)
            || has_queued_message
            || lane.autopilot.open_message().is_some()
            || lane.open_pull().is_some()
            || agent(lane_state).is_some_and(|pane| pane.usage_limit.is_some()))
}

/// The end of a turn in this lane is no news for the operator. The autopilot carries on, and tells
/// them itself when it cannot.
pub fn is_quiet(lane: &Lane, conditions: &Conditions) -> bool {
    let record = &lane.autopilot;
    let is_repeat = record.reported.is_some() && record.is_report_a_repeat;
    conditions.halt.is_none()
        && (is_approved(lane, &conditions.policy) || record.open_message().is_some() || is_repeat)
}
