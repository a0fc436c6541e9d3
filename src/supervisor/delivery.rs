//! Delivers the lane's queued messages, each at most once, and interrupts the agent.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;

use super::context::Hub;
use crate::model::agent::message::{self, Fate, Message, Route};
use crate::model::agent::pane::State;
use crate::model::agent::signal::Order;
use crate::model::agent::typing::Typing;
use crate::model::base::error::{Error, Result};
use crate::model::lane::Event;
use crate::model::lane::history::Occasion;
use crate::ops::project::job::{self, Job};

/// Before a paste, so that the prompt is really back; and after one, since some agents drop an early Enter.
const PAUSE: Duration = Duration::from_millis(400);
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(20);
const CTRL_C: &str = "\x03";

pub async fn run(hub: Rc<Hub>) {
    let mut changed = hub.recorder.changed.subscribe();
    loop {
        let next =
            hub.recorder.project.lane(hub.launch.lane).ok().and_then(|lane| lane.outbox.next().cloned());
        let mut held_for = None;
        if let Some(message) = next {
            match route(&hub, &message) {
                Ok(route) if deliver(&hub, &message, route).await.is_ok() => continue,
                Ok(_) => held_for = Some("the journal to be writable".into()),
                Err(awaited) => held_for = Some(awaited.into()),
            }
        }
        hub.recorder.change(|pane| (pane.held_for, pane.sending) = (held_for, None));
        hub.courier_rested.send_replace(());
        changed.mark_unchanged();
        let _ = changed.changed().await;
    }
}

fn route(hub: &Hub, message: &Message) -> Result<Route, &'static str> {
    let pane = hub.recorder.pane();
    // A shell may be in the agent's place.
    let state = if pane.exit.is_some() || pane.plain { State::Exited } else { pane.status.state };
    message::route(
        message.steer && pane.steerable,
        state,
        pane.status.source,
        hub.tracker.borrow().bridged,
        hub.typing.get().is_touched(),
    )
}

async fn deliver(hub: &Hub, message: &Message, way: Route) -> Result<()> {
    let (journal, lane, id) = (&hub.recorder.project.journal, hub.launch.lane, message.id);
    let still_pastable = || route(hub, message) == Ok(Route::Paste);
    // A message goes whether or not the worktree can be read.
    if let Ok(job) = (Job::Checkpoint { lane, occasion: Occasion::Message }).spawn(&hub.launch.place) {
        let _ = tokio::time::timeout(ACKNOWLEDGEMENT, job::answer(job)).await;
    }
    if route(hub, message) != Ok(way) {
        return Ok(());
    }
    if way == Route::Paste {
        sleep(PAUSE).await;
        if let Some(clear) =
            hub.launch.program.manifest.clear.as_deref().filter(|_| hub.typing.get().interrupted)
        {
            // The key is Ctrl-C for some, and two of those in quick succession quit.
            sleep(PAUSE * 2).await;
            if !still_pastable() {
                return Ok(());
            }
            hub.press(clear);
            hub.edit_typing(|typing| typing.interrupted = false);
            sleep(PAUSE).await;
        }
        if !still_pastable() {
            return Ok(());
        }
    }
    let record = |fate| journal.append(lane, &Event::MessageFate { id, fate }).map(drop);
    let text = match journal.message(lane, id) {
        Ok(text) => text,
        Err(error) => return record(Fate::Refused(error.cause)),
    };
    hub.recorder.change(|pane| pane.sending = Some(id));
    let claimed = journal.write(|writer| {
        let queued = writer.lane(lane)?.outbox.queued().any(|other| other.id == id);
        queued.then(|| writer.append(lane, &Event::MessageFate { id, fate: Fate::Unknown })).transpose()
    })?;
    let fate = match way {
        _ if claimed.is_none() => None,
        Route::Bridge => {
            hub.order(Order::Message { id, text, steer: message.steer });
            let answered = || hub.receipt.borrow().as_ref().is_some_and(|(other, _)| *other == id);
            hub.until(ACKNOWLEDGEMENT, || answered() || !hub.tracker.borrow().bridged).await;
            hub.receipt.take().filter(|(other, _)| *other == id).map(|(_, fate)| fate)
        }
        Route::Paste => paste(hub, &text, still_pastable).await.then_some(Fate::Accepted),
    };
    if let Some(fate) = fate {
        hub.recorder.append(lane, Event::MessageFate { id, fate });
    }
    Ok(())
}

/// Says whether a turn began.
async fn paste(hub: &Hub, text: &str, still_pastable: impl Fn() -> bool) -> bool {
    let turns = hub.turns.get();
    hub.press(message::as_paste(text, hub.bracketed_paste.get()));
    // The agent needs longer to take in a long text.
    sleep(PAUSE + Duration::from_micros(text.len() as u64 * 5)).await;
    if still_pastable() {
        hub.press("\r");
        if hub.until(ACKNOWLEDGEMENT, || hub.turns.get() > turns || hub.state() == State::Exited).await
            && hub.turns.get() > turns
        {
            return true;
        }
    }
    hub.edit_typing(Typing::leave_draft);
    false
}

/// Interrupts the turn, and waits for it to end.
pub async fn stop(hub: &Hub) -> Result<()> {
    // A message that is on its way would start another.
    hub.until(ACKNOWLEDGEMENT, || hub.recorder.pane().sending.is_none()).await;
    let busy = || {
        matches!(hub.state(), State::Working | State::Waiting | State::Unknown)
            && hub.recorder.pane().exit.is_none()
    };
    if !busy() {
        return Ok(());
    }
    if !hub.order(Order::Stop) {
        hub.press(hub.launch.program.manifest.interrupt.as_deref().unwrap_or(CTRL_C));
        hub.edit_typing(|typing| typing.interrupted = true);
    }
    // Requests go only once the agent has let go of them, or a denial would be its cue to carry on.
    hub.until(ACKNOWLEDGEMENT / 4, || !busy()).await;
    hub.asks.deny_all();
    if hub.until(ACKNOWLEDGEMENT / 2, || !busy()).await {
        return Ok(());
    }
    Err(Error::inconclusive("the agent was told to stop, and has not said that it did")
        .hint("attach, and look"))
}
