//! `wait`: blocks until a lane's agent is in some state.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::model::agent::pane::State;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::status::view::LaneState;
use crate::ops::{Project, status};
use crate::watch::Watch;

/// A killed supervisor makes no event on every system, so the locks are also looked at this often.
const RECHECK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    State(State),
    /// Settled or exited, with the automatic checks over.
    Checked,
}

impl Until {
    fn holds(self, lane_state: &LaneState) -> bool {
        let state = lane_state.status().state;
        match self {
            // It is about to be given more to do.
            Self::State(State::Settled) | Self::Checked
                if state == State::Settled && lane_state.has_mail() =>
            {
                false
            }
            Self::State(wanted) => state == wanted,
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
        if until.iter().any(|until| until.holds(&lane_state)) {
            return Ok(lane_state.status().state);
        }
        let (name, state) = (lane_state.lane.name(), lane_state.status().state);
        let ended = lane_state
            .pane
            .as_ref()
            .is_none_or(|pane| pane.exit.is_some() && !pane.checking);
        // A run goes on without a pane, and one that waits does so for the operator, as an agent
        // would.
        let is_in_a_run =
            lane_state.run.is_some() && matches!(state, State::Working | State::Waiting);
        if ended
            && !is_in_a_run
            && !lane_state.busy
            && !until.contains(&Until::State(State::Stopped))
        {
            return Err(Error::inconclusive(format!(
                "{name} is {}, and will stay so",
                state.word()
            ))
            .hint("add that state to --until if it will do"));
        }
        match timeout.map_or(Some(RECHECK), |timeout| {
            timeout.checked_sub(started.elapsed())
        }) {
            Some(left) => drop(woken.recv_timeout(left.min(RECHECK))),
            None => {
                return Err(Error::inconclusive(format!(
                    "timed out: {name} is {}",
                    state.word()
                )));
            }
        }
    }
}
