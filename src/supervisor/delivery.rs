//! Delivers the lane's queued messages, each at most once, and interrupts the agent.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;

use super::context::PaneContext;
use super::notifications;
use crate::agents::signs::Signs;
use crate::model::agent::message::{self, Fate, Message, Route};
use crate::model::agent::pane::{Source, State};
use crate::model::agent::signal::Order;
use crate::model::agent::tracker::{Observation, StateReport};
use crate::model::agent::turn::Turn;
use crate::model::agent::typing::Typing;
use crate::model::base::error::{Error, Result};
use crate::model::lane::Event;
use crate::model::lane::history::Occasion;
use crate::ops::project::job::{self, Job};

/// The wait before a paste, so that the prompt is really back, and after a paste, since some agents
/// drop an early Enter.
const PASTE_DELAY: Duration = Duration::from_millis(400);
const ACK_TIMEOUT: Duration = Duration::from_secs(20);
const CTRL_C: &str = "\x03";
const ESCAPE: &str = "\x1b";

pub async fn run(context: Rc<PaneContext>) {
    let mut changed = context.recorder.changed.subscribe();
    loop {
        let next = context
            .recorder
            .project
            .lane(context.launch.lane)
            .ok()
            .and_then(|lane| lane.outbox.next().cloned());
        let mut held_for = None;
        if let Some(message) = next {
            match route(&context, &message) {
                Ok(route) => match deliver(&context, &message, route).await {
                    Ok(()) => continue,
                    Err(_) => held_for = Some("the journal to be writable".into()),
                },
                Err(_) if dismiss_limit_dialog(&context).await => continue,
                Err(awaited) => held_for = Some(awaited.into()),
            }
        }
        context.recorder.change(|pane| {
            pane.held_for = held_for;
            pane.sending = None;
        });
        changed.mark_unchanged();
        // The sender reads the message's fate from the journal as soon as delivery is idle.
        context.recorder.catch_up().await;
        if changed.has_changed().unwrap_or(false) {
            continue;
        }
        context.delivery_idle.send_replace(());
        let _ = changed.changed().await;
    }
}

/// At a usage limit Claude Code may ask whether to wait or to pay for more. Esc chooses nothing.
/// Returns whether there was such a dialog.
async fn dismiss_limit_dialog(context: &PaneContext) -> bool {
    let is_at_dialog = || {
        let status = &context.recorder.pane().status;
        (status.state, status.source) == (State::Waiting, Source::Status)
    };
    if !is_at_dialog() || !context.turn.borrow().is_at_unattended_limit() {
        return false;
    }
    // A dialog that has only just opened may drop the key.
    sleep(PASTE_DELAY).await;
    if is_at_dialog() && context.turn.borrow().is_at_unattended_limit() {
        context.turn.borrow_mut().key_pressed(false);
        context.press(ESCAPE);
    }
    true
}

fn route(context: &PaneContext, message: &Message) -> Result<Route, &'static str> {
    let pane = context.recorder.pane();
    // A shell may be in the agent's place.
    let state = if pane.exit.is_some() || pane.plain {
        State::Exited
    } else {
        pane.status.state
    };
    message::route(
        message.steer && pane.steerable,
        state,
        pane.status.source,
        context.tracker.borrow().bridged,
        context.typing.get().is_touched(),
    )
}

async fn deliver(context: &PaneContext, message: &Message, chosen: Route) -> Result<()> {
    let journal = &context.recorder.project.journal;
    let lane = context.launch.lane;
    let id = message.id;
    let still_pastable = || route(context, message) == Ok(Route::Paste);
    // The message is sent even if the checkpoint fails.
    let checkpoint = Job::Checkpoint {
        lane,
        occasion: Occasion::Message,
    };
    if let Ok(job) = checkpoint.spawn(&context.launch.location) {
        let _ = tokio::time::timeout(ACK_TIMEOUT, job::answer(job)).await;
    }
    if route(context, message) != Ok(chosen) {
        return Ok(());
    }
    if chosen == Route::Paste {
        sleep(PASTE_DELAY).await;
        if context.typing.get().interrupted
            && let Some(clear) = context.launch.program.manifest.clear.as_deref()
        {
            // The key is Ctrl-C for some, and two of those in quick succession quit.
            sleep(PASTE_DELAY * 2).await;
            if !still_pastable() {
                return Ok(());
            }
            context.press(clear);
            context.edit_typing(|typing| typing.interrupted = false);
            sleep(PASTE_DELAY).await;
        }
        if !still_pastable() {
            return Ok(());
        }
    }
    let text = match journal.message(lane, id) {
        Ok(text) => text,
        Err(error) => {
            let fate = Fate::Refused(error.cause);
            let refusal = Event::MessageFate { id, fate };
            let recorded = context
                .recorder
                .write(|writer| writer.append(lane, &refusal));
            return recorded.await.map(drop);
        }
    };
    context.recorder.change(|pane| pane.sending = Some(id));
    let turns = context.turns.get();
    let claim = context.recorder.write(|writer| {
        // While the journal was busy, the operator may have typed or the agent may have moved on.
        let is_deliverable = route(context, message) == Ok(chosen) && context.turns.get() == turns;
        let is_queued = writer
            .lane(lane)?
            .outbox
            .queued()
            .any(|other| other.id == id);
        if !is_deliverable || !is_queued {
            return Ok(false);
        }
        let fate = Fate::Unknown;
        writer.append(lane, &Event::MessageFate { id, fate })?;
        Ok(true)
    });
    if !claim.await? {
        return Ok(());
    }
    let fate = match chosen {
        Route::Bridge => {
            context.order(Order::Message {
                id,
                text,
                steer: message.steer,
            });
            let answered = || {
                context
                    .receipt
                    .borrow()
                    .as_ref()
                    .is_some_and(|(other, _)| *other == id)
            };
            context
                .until(ACK_TIMEOUT, || {
                    answered() || !context.tracker.borrow().bridged
                })
                .await;
            context
                .receipt
                .take()
                .filter(|(other, _)| *other == id)
                .map(|(_, fate)| fate)
        }
        Route::Paste => paste(context, &text, still_pastable)
            .await
            .then_some(Fate::Accepted),
    };
    if let Some(fate) = fate {
        context
            .recorder
            .append(lane, Event::MessageFate { id, fate });
    }
    Ok(())
}

/// Pastes the text and presses Enter. Returns whether a turn began.
async fn paste(context: &PaneContext, text: &str, still_pastable: impl Fn() -> bool) -> bool {
    let turns = context.turns.get();
    let is_read_from_screen = context.tracker.borrow().source == Source::Screen;
    let mut screen_before = None;
    if is_read_from_screen {
        screen_before = notifications::capture(context).await;
    }
    context.press(message::as_paste(text, context.bracketed_paste.get()));
    // The agent needs longer to take in a long text.
    sleep(PASTE_DELAY + Duration::from_micros(text.len() as u64 * 5)).await;
    let hides_the_prompt = match &screen_before {
        Some(before) => has_replaced_placeholder(context, text, before).await,
        None => false,
    };
    if hides_the_prompt || still_pastable() {
        context.press("\r");
        let has_begun = || context.turns.get() > turns;
        let is_prompt_back = || hides_the_prompt && context.state() == State::Settled;
        let has_ended = || context.state() == State::Exited;
        (context.until(ACK_TIMEOUT, || {
            has_begun() || is_prompt_back() || has_ended()
        }))
        .await;
        if !has_begun() && is_prompt_back() {
            // The whole turn fell between two readings of the screen.
            for report in [StateReport::Working, StateReport::Idle] {
                context.observe(Observation::Said(Source::Screen, report));
            }
        }
        if has_begun() {
            return true;
        }
    }
    context.edit_typing(Typing::leave_draft);
    false
}

/// A pattern may know the agent's prompt by the placeholder in its empty editor. The pasted text
/// then stands there, and the screen matches no pattern, not even that of a dialog.
async fn has_replaced_placeholder(context: &PaneContext, text: &str, before: &str) -> bool {
    let Some(screen) = notifications::capture(context).await else {
        return false;
    };
    let patterns = context.launch.program.manifest.screen.as_deref();
    let report = Signs::new(patterns.unwrap_or_default()).read(screen.trim_end());
    context.observe(Observation::Said(Source::Screen, report));
    context.state() == State::Unknown
        && message::is_all_that_appeared(text, before, &screen)
        && !context.typing.get().is_touched()
}

/// Interrupts the turn, and waits for it to end.
pub async fn stop(context: &PaneContext) -> Result<()> {
    // A message that is being sent would start another turn.
    context
        .until(ACK_TIMEOUT, || context.recorder.pane().sending.is_none())
        .await;
    let busy = || {
        matches!(
            context.state(),
            State::Working | State::Waiting | State::Unknown
        ) && context.recorder.pane().exit.is_none()
    };
    if !busy() {
        return Ok(());
    }
    context.edit_turn(Turn::interrupt);
    if !context.order(Order::Stop) {
        let key = context.launch.program.manifest.interrupt.as_deref();
        context.press(key.unwrap_or(CTRL_C));
        context.edit_typing(|typing| typing.interrupted = true);
    }
    // Open requests are denied only after the agent has stopped. An earlier denial would let it
    // carry on.
    context.until(ACK_TIMEOUT / 4, || !busy()).await;
    context.asks.deny_all();
    if context.until(ACK_TIMEOUT / 2, || !busy()).await {
        return Ok(());
    }
    Err(
        Error::inconclusive("the agent was told to stop, but has not confirmed that it stopped")
            .hint("attach to the lane to see what the agent is doing"),
    )
}
