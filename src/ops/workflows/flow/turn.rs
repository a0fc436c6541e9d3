//! Gives an agent a turn on Sluice's behalf, and waits for the turn to end.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::model::agent::pane::{Pane, State};
use crate::model::base::error::Result;
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::status::view::LaneState;
use crate::ops::agents::resume::{self, Start};
use crate::ops::agents::send;
use crate::ops::checks::check;
use crate::ops::project::configure::Config;
use crate::ops::{Project, status};
use crate::process::interrupt::Interrupt;
use crate::process::logging::OrLog;
use crate::store::Writer;
use crate::tmux::Size;
use crate::watch::Watch;

pub const SIZE: Size = Size {
    columns: 120,
    rows: 40,
};
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How long an agent may rest after a message without beginning on it.
const START_TIMEOUT: Duration = Duration::from_secs(10);

pub enum TurnEnd {
    Done(Box<Pane>),
    /// The agent is gone, or exited without receiving the message.
    Lost,
    Failed(String),
}

/// Looks at the lane whenever the journal changes, until `decide` has an answer.
pub fn watch<T>(
    project: &Project,
    lane: LaneId,
    stop: &Interrupt,
    mut decide: impl FnMut(&LaneState) -> Result<Option<T>>,
) -> Result<T> {
    let (wake, woken) = mpsc::sync_channel(1);
    let notify = wake.clone();
    let _watch = Watch::locks(&project.layout.locks(), move || {
        let _ = notify.try_send(());
    });
    loop {
        stop.check()?;
        if let Some(answer) = decide(&status::state_of(project, lane)?)? {
            return Ok(answer);
        }
        let _ = woken.recv_timeout(POLL_INTERVAL);
    }
}

/// Waits for the turn that was asked for at `since`. `waits` is told when the agent needs the
/// operator, and when no longer.
pub fn end_of(
    project: &Project,
    lane: LaneId,
    since: Timestamp,
    stop: &Interrupt,
    mut waits: impl FnMut(bool) -> Result<()>,
) -> Result<TurnEnd> {
    // The process that queued the message may have died before it told the supervisor.
    send::nudge(&status::state_of(project, lane)?);
    let mut was_waiting = None;
    let mut last_active = Instant::now();
    watch(project, lane, stop, |lane_state| {
        let Some(pane) = &lane_state.pane else {
            return Ok((!lane_state.busy).then_some(TurnEnd::Lost));
        };
        let state = pane.status.state;
        let is_recent = pane.status.since >= since;
        let is_waiting = state == State::Waiting;
        if was_waiting != Some(is_waiting) {
            was_waiting = Some(is_waiting);
            waits(is_waiting)?;
        }
        if lane_state.has_pending_message() || !matches!(state, State::Settled | State::Error) {
            last_active = Instant::now();
        }
        Ok(match state {
            State::Exited if lane_state.has_pending_message() || !is_recent => Some(TurnEnd::Lost),
            State::Error
                if pane.exit.is_some() || (is_recent && !lane_state.has_pending_message()) =>
            {
                Some(TurnEnd::Failed(
                    pane.status
                        .detail
                        .clone()
                        .unwrap_or_else(|| "its agent reported an error".into()),
                ))
            }
            State::Settled | State::Exited if is_recent && !lane_state.has_pending_message() => {
                Some(TurnEnd::Done(Box::new(pane.clone())))
            }
            _ => (last_active.elapsed() > START_TIMEOUT)
                .then(|| TurnEnd::Failed("its agent did not start working on the message".into())),
        })
    })
}

/// Gives the agent another turn: `message` in its own conversation, or `briefing` in a new one if
/// it has none. `also` is recorded first, or with the message.
pub fn tell(
    project: &Project,
    lane: LaneId,
    message: &str,
    briefing: &str,
    also: impl FnOnce(&Writer) -> Result<()>,
) -> Result<()> {
    let lane_state = status::state_of(project, lane)?;
    let is_alive = lane_state
        .pane
        .as_ref()
        .is_some_and(|pane| !pane.plain && pane.exit.is_none());
    send::withdraw(project, lane)?;
    let opening = &lane_state.lane.opening;
    let listens = Config::load(project, Some(&opening.base))?
        .agent(project.local(), &opening.path, Some(&opening.agent))?
        .manifest
        .will_report();
    if is_alive
        || (listens
            && lane_state.lane.briefed
            && resume::resume(project, lane, Start::Conversation, SIZE).is_ok())
    {
        return send::send_and(project, lane, message, false, also).map(drop);
    }
    project.journal.write(also)?;
    resume::restart(project, lane, briefing, SIZE)
}

/// The total that the pane's agent has reported.
pub fn tokens_of(pane: &Pane) -> Option<u64> {
    let usage = &pane.usage;
    Some(usage.input_tokens?.saturating_add(usage.output_tokens?))
}

/// Stops work that is no longer wanted. A failure only wastes effort, so it is just logged.
pub fn stop(project: &Project, lane: LaneId) {
    send::stop(project, lane).or_log("stop an agent");
    check::cancel(project, lane).or_log("cancel a check");
}
