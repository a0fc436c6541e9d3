//! `send` and `stop`: messages to a lane's agent, and interrupting it.

use crate::ipc::{Connection, Request};
use crate::model::agent::brief;
use crate::model::agent::message::Fate;
use crate::model::agent::pane::State;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, MessageId};
use crate::model::lane::Event;
use crate::model::status::view::LaneState;
use crate::ops::project::{checkout_of, secrets};
use crate::ops::{Project, status};
use crate::process::logging::OrLog;
use crate::store::Writer;

/// Queues a message, and returns once it has been delivered or has to wait. The lane's
/// outbox records what became of it.
pub fn send(project: &Project, lane: LaneId, text: &str, steer: bool) -> Result<MessageId> {
    send_and(project, lane, text, steer, |_| Ok(()))
}

/// `also` is recorded with the message, or not at all.
pub fn send_and(
    project: &Project,
    lane: LaneId,
    text: &str,
    steer: bool,
    also: impl FnOnce(&Writer) -> Result<()>,
) -> Result<MessageId> {
    brief::check_prompt(text)?;
    if text.trim().is_empty() {
        return Err(Error::refused("the message is empty").hint("say what the agent should do"));
    }
    let lane_state = status::state_of(project, lane)?;
    let name = lane_state.lane.name();
    checkout_of(&lane_state.lane)?;
    match &lane_state.pane {
        Some(pane) if pane.plain => {
            return Err(Error::refused(format!(
                "{name} has a shell in its pane, which would run the message"
            ))
            .hint(format!("`sluice attach {name}` opens that shell")));
        }
        Some(pane)
            if steer
                && !pane.steerable
                && matches!(pane.status.state, State::Working | State::Waiting) =>
        {
            return Err(Error::refused(format!(
                "{} cannot take a message in the middle of a turn",
                lane_state.lane.opening.agent
            ))
            .hint("queue the message for after the turn, or stop the agent first"));
        }
        _ => {}
    }
    let text = &secrets::of_lane(project, &lane_state.lane).mask(text);
    let id = project
        .journal
        .write(|writer| also(writer).and_then(|()| queue(writer, lane, text, steer)))?;
    nudge(&lane_state);
    Ok(id)
}

/// Asks the supervisor to deliver the queue. If it cannot be reached, the next supervisor does so.
pub fn nudge(lane_state: &LaneState) {
    if let Some(pane) = &lane_state.pane {
        Connection::request(&pane.address.socket, &Request::Deliver)
            .or_log("ask the supervisor to deliver messages");
    }
}

pub fn queue(writer: &Writer, lane: LaneId, text: &str, steer: bool) -> Result<MessageId> {
    let id = writer.lane(lane)?.outbox.next_id();
    writer
        .append(
            lane,
            &Event::MessageQueued {
                id,
                text: text.into(),
                steer,
            },
        )
        .map(|_| id)
}

/// Takes back the messages that are still queued, and says how many those were.
pub fn withdraw(project: &Project, lane: LaneId) -> Result<usize> {
    project.journal.write(|writer| {
        let outbox = writer.lane(lane)?.outbox;
        for message in outbox.queued() {
            writer.append(
                lane,
                &Event::MessageFate {
                    id: message.id,
                    fate: Fate::Refused("withdrawn".into()),
                },
            )?;
        }
        Ok(outbox.queued().count())
    })
}

/// Clears the queue, which would start the agent again, then interrupts its turn and waits for that
/// to end.
pub fn stop(project: &Project, lane: LaneId) -> Result<usize> {
    let lane_state = status::state_of(project, lane)?;
    checkout_of(&lane_state.lane)?;
    if lane_state.status().state == State::Starting {
        return Err(Error::refused("the agent is still starting")
            .hint("try again once the agent has started, or close the lane"));
    }
    let withdrawn = withdraw(project, lane)?;
    if let Some(pane) = lane_state.pane {
        Connection::request(&pane.address.socket, &Request::Stop)?;
    }
    Ok(withdrawn)
}
