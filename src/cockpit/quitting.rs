//! Waits for the actions that are still running when the cockpit quits, and says what they are.

use std::io::Write;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::message::Message;
use super::requests::Running;
use super::state::ProjectNo;
use super::update::outcome_line;
use crate::api::Body;
use crate::model::base::error::{Context, Result};
use crate::model::base::text;

/// Most actions end sooner than this, and need no mention.
const QUIET_PERIOD: Duration = Duration::from_millis(300);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The signals that end the cockpit. They stay caught until its last action has ended.
pub struct QuitSignals {
    pub terminate: Signal,
    pub hangup: Signal,
    pub interrupt: Signal,
}

impl QuitSignals {
    pub fn catch() -> Result<Self> {
        let listen = |kind| signal(kind).context("cannot catch signals");
        Ok(Self {
            terminate: listen(SignalKind::terminate())?,
            hangup: listen(SignalKind::hangup())?,
            interrupt: listen(SignalKind::interrupt())?,
        })
    }

    /// A hangup is no such request: closing the terminal lets the actions finish.
    async fn asked_to_stop(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

/// The terminal may be gone, which is no reason to cut an action short.
fn say(words: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text::clean(words));
}

/// The first Ctrl-C interrupts the actions, which then tidy up. The next leaves without them.
pub async fn wait_for(mut actions: Vec<Running>, signals: &mut QuitSignals) {
    let started = Instant::now();
    let mut is_announced = false;
    let mut is_stopping = false;
    loop {
        actions.retain(|action| !action.is_finished());
        if actions.is_empty() {
            return;
        }
        if !is_announced && started.elapsed() > QUIET_PERIOD {
            is_announced = true;
            say("Waiting for what you started in the cockpit. Press Ctrl-C to stop it.");
        }
        if is_announced {
            for step in actions.iter().filter_map(Running::take_step) {
                say(&format!("  {}", text::line(&step)));
            }
        }
        tokio::select! {
            () = sleep(POLL_INTERVAL) => {}
            () = signals.asked_to_stop() => {
                if is_stopping {
                    say("\nQuit without waiting. `sluice doctor` shows what was left unfinished.");
                    return;
                }
                is_stopping = true;
                is_announced = true;
                say("\nStopping it. Press Ctrl-C again to quit without waiting.");
                for action in &actions {
                    action.interrupt();
                }
            }
        }
    }
}

/// Prints the outcomes that came too late for the status line.
pub fn report_outcomes(inbox: &mut mpsc::UnboundedReceiver<(ProjectNo, Message)>) {
    while let Ok((_, message)) = inbox.try_recv() {
        let Message::Replied(exchange) = message else {
            continue;
        };
        let line = match exchange.result {
            Ok(Body::Done(output)) => outcome_line(&exchange.request.command, &output),
            Ok(Body::Confirm(_)) => None,
            Err(error) => Some(Err(error)),
        };
        match line {
            Some(Ok(phrase)) if !phrase.text.is_empty() => say(&phrase.text),
            Some(Err(error)) => say(&error.cause),
            _ => {}
        }
    }
}
