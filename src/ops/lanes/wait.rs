//! `wait`: blocks until a lane's agent is in some state.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::model::agent::pane::State;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::lane::autopilot::Conditions;
use crate::model::status::view::LaneState;
use crate::model::{attention, autopilot};
use crate::ops::project::autopilot::conditions_of;
use crate::ops::project::service;
use crate::ops::{Project, calling_agent, status};
use crate::process::logging::OrLog;
use crate::watch::Watch;

/// On some systems a killed supervisor causes no file event, so the locks are also polled.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Until {
    State(State),
    /// Settled or exited, with the automatic checks and repairs over.
    Checked,
    Landed,
}

impl Until {
    fn holds(self, lane_state: &LaneState, conditions: &Conditions) -> bool {
        let lane = &lane_state.lane;
        let last_landing = lane.landings.last();
        let has_landed = last_landing.is_some_and(|last| last.at >= lane.autopilot.approved_at);
        let state = lane_state.status().state;
        match self {
            // The agent has a queued message, so it is about to work again.
            Self::State(State::Settled) | Self::Checked
                if state == State::Settled && lane_state.has_pending_message() =>
            {
                false
            }
            Self::State(wanted) => state == wanted,
            Self::Landed => has_landed && !lane.is_landing(),
            // The autopilot may land and close a lane between two looks at it.
            Self::Checked if lane.is_closed() => has_landed,
            Self::Checked
                if conditions.halt.is_none()
                    && autopilot::wants_look(lane_state, &conditions.policy) =>
            {
                false
            }
            Self::Checked => {
                state.is_at_rest()
                    && lane_state
                        .pane
                        .as_ref()
                        .map_or(lane_state.run.is_some(), |pane| !pane.checking)
            }
        }
    }
}

pub fn wait(
    project: &Project,
    lane: LaneId,
    until: &[Until],
    timeout: Option<Duration>,
) -> Result<State> {
    let (wake, woken) = mpsc::sync_channel(1);
    // Without a watch, waiting is only slower.
    let _watch = Watch::locks(&project.layout.locks(), {
        let wake = wake.clone();
        move || {
            let _ = wake.try_send(());
        }
    });
    let started = Instant::now();
    loop {
        let lane_state = status::state_of(project, lane)?;
        let conditions = conditions_of(project, &lane_state.lane);
        if until
            .iter()
            .any(|until| until.holds(&lane_state, &conditions))
        {
            return Ok(lane_state.status().state);
        }
        // The service keeps the environment that it starts with, which must be the operator's.
        let is_followed = autopilot::is_followed(&lane_state, &conditions.policy);
        if is_followed && calling_agent(project.local()).is_none() {
            service::start_if_needed(project).or_log("start the project's service");
        }
        if until == [Until::Landed] {
            refuse_if_it_will_not_land(project, &lane_state)?;
        }
        let name = lane_state.lane.name();
        let state = lane_state.status().state;
        let ended = lane_state
            .pane
            .as_ref()
            .is_none_or(|pane| pane.exit.is_some() && !pane.checking);
        // A run goes on without a pane, and one that waits does so for the operator, as an agent
        // would.
        let is_in_a_run =
            lane_state.run.is_some() && matches!(state, State::Working | State::Waiting);
        let can_still_land = until.contains(&Until::Landed) && !lane_state.lane.is_closed();
        let is_undecided = until.contains(&Until::Checked)
            && conditions.halt.is_none()
            && lane_state.pane.is_some()
            && autopilot::wants_look(&lane_state, &conditions.policy);
        if ended
            && !can_still_land
            && !is_undecided
            && !is_in_a_run
            && !lane_state.busy
            && !until.contains(&Until::State(State::Stopped))
        {
            return Err(Error::inconclusive(format!(
                "{name} is {}, and will stay so",
                state.word()
            ))
            .hint("to accept that state too, add it to --until"));
        }
        let left = match timeout {
            Some(timeout) => timeout.checked_sub(started.elapsed()),
            None => Some(POLL_INTERVAL),
        };
        let Some(left) = left else {
            return Err(Error::inconclusive(format!(
                "timed out: {name} is {}",
                state.word()
            )));
        };
        let _ = woken.recv_timeout(left.min(POLL_INTERVAL));
    }
}

/// A lane that was never approved may still be landed by hand.
fn refuse_if_it_will_not_land(project: &Project, lane_state: &LaneState) -> Result<()> {
    let lane = &lane_state.lane;
    let record = &lane.autopilot;
    let mut reason = None;
    if record.lapse.is_some() && !lane.is_landing() {
        reason = Some("it has changed since you approved it".to_owned());
    } else if !lane.has_approval() && record.approved_at > Timestamp(0) && !lane.is_landing() {
        reason = Some("its approval was withdrawn".to_owned());
    } else if lane.has_approval() && record.reported.is_some() {
        let assessment = attention::autopilot(&status::view(project, lane.id)?);
        let stopped = assessment.filter(|found| found.need.is_some() && found.action.is_none());
        reason = stopped.map(|stopped| stopped.reason);
    }
    match reason {
        Some(reason) => Err(Error::inconclusive(format!(
            "{} has not landed: {reason}",
            lane.name()
        ))
        .hint(format!("`sluice show {}` says more", lane.name()))),
        None => Ok(()),
    }
}
