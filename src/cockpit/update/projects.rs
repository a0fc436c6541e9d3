//! Keeps the projects of one cockpit apart.

use crate::cockpit::board::ProjectNo;
use crate::cockpit::dialog::{self, Dialog, MessageDraft};
use crate::cockpit::message::Message;
use crate::cockpit::state::State;

/// What is left of a message from a project that the operator is not in. Its ids would mean other
/// things here.
pub fn sift(state: &mut State, from: ProjectNo, message: Message) -> Message {
    use Message::*;
    match message {
        _ if from == state.here.number => message,
        Input(_)
        | Tick
        | Lanes(_)
        | Reviewed(..)
        | Outdated(_)
        | Base(_)
        | Forecasts(_)
        | Forge(..)
        | Checkout(_)
        | LowDisk(_)
        | Tile(..)
        | Asked(_)
        | Withdrawn(_)
        | Quiet(_)
        | Fault(_)
        | Unplanned(..)
        | Returned { .. }
        | Done(_)
        | Opened(Err(_)) => message,
        Finished(status_line) => Done(Ok(status_line)),
        Opened(Ok(_)) if matches!(state.dialog, Some(Dialog::NewLane)) => {
            state.enter(from);
            message
        }
        Unsent { lane, text, error } => {
            state
                .draft
                .get_or_insert_with(|| MessageDraft {
                    lane,
                    text: dialog::editor(""),
                    error: None,
                })
                .text
                .insert_str(text);
            Done(Err(error))
        }
        Opened(_) | Ask(_) | Tasks(_) => {
            state.form.sent.is_some() = false;
            Tick
        }
        Preview(..) | PreviewStalled | Diff(..) | Files(..) | History(..) | Turn(..) | Log(..)
        | Brief(_) | Select(_) | Rituals(_) | Efforts(_) | LaneDiff(..) | Graph(_) | Choices(_)
        | Rules(_) | Proposed(_) | Drafted(..) | Attach(_) => Tick,
    }
}
