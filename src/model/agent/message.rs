//! Messages to an agent. Each is sent at most once.

use serde::{Deserialize, Serialize};

use super::pane::{Source, State};
use crate::model::base::ids::MessageId;
use crate::model::base::text;

/// How many messages that have left the queue a lane's summary keeps.
const MAX_SENT_MESSAGES: usize = 5;
/// Goes before a pasted message that could be taken for a command.
const TEXT_PREFIX: &str = "Message: ";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    /// The start of its text. The whole is in its event.
    pub preview: String,
    /// It goes into the present turn, rather than after it.
    pub steer: bool,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Queued,
    /// The agent has received it, which does not mean that the agent has acted on it.
    Accepted,
    Refused(String),
    /// It was sent, and nothing has come back. It is never sent again.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outbox(pub Vec<Message>);

impl Fate {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Accepted => "accepted",
            Self::Refused(_) => "refused",
            Self::Unknown => "unknown",
        }
    }
}

impl Outbox {
    pub fn next_id(&self) -> MessageId {
        MessageId(self.0.last().map_or(1, |last| last.id.0 + 1))
    }

    pub fn add(&mut self, id: MessageId, words: &str, steer: bool) {
        let mut spare = (self.0.len() - self.queued().count()).saturating_sub(MAX_SENT_MESSAGES);
        self.0.retain(|message| {
            let dropped = spare > 0 && message.fate != Fate::Queued;
            spare -= usize::from(dropped);
            !dropped
        });
        self.0.push(Message {
            id,
            preview: text::line(&text::cut(words.trim(), 120)),
            steer,
            fate: Fate::Queued,
        });
    }

    pub fn set(&mut self, id: MessageId, fate: &Fate) {
        for message in &mut self.0 {
            if message.id == id {
                message.fate = fate.clone();
            }
        }
    }

    pub fn get(&self, id: MessageId) -> Option<&Message> {
        self.0.iter().find(|message| message.id == id)
    }

    pub fn queued(&self) -> impl Iterator<Item = &Message> {
        self.0.iter().filter(|message| message.fate == Fate::Queued)
    }

    /// The next message to send. A steering message goes before those that wait for the turn to
    /// end.
    pub fn next(&self) -> Option<&Message> {
        self.queued()
            .min_by_key(|message| (!message.steer, message.id))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// By the agent's own protocol.
    Bridge,
    Paste,
}

/// How a message can go now, or what it waits for.
///
/// In an open dialog Enter means yes, so a message is pasted only when the agent itself has
/// reported that it is at its prompt.
pub fn route(
    steer: bool,
    state: State,
    source: Source,
    bridged: bool,
    touched: bool,
) -> Result<Route, &'static str> {
    match state {
        State::Settled | State::Error if bridged => Ok(Route::Bridge),
        State::Working | State::Waiting if bridged && steer => Ok(Route::Bridge),
        State::Settled | State::Error if source == Source::Process => Err("the agent to start"),
        State::Settled | State::Error if touched => {
            Err("what was typed in its pane to be sent, or cleared with Ctrl-U")
        }
        State::Settled | State::Error => Ok(Route::Paste),
        State::Working if source != Source::Process => Err("the turn to end"),
        State::Waiting => Err("its question to be answered"),
        State::Exited | State::Stopped => Err("the agent to be resumed"),
        State::Starting | State::Working | State::Unknown => {
            Err("a sign that the agent is at its prompt")
        }
    }
}

/// Whether the end of a message has appeared on a screen, and no word from anywhere else, as a
/// dialog would bring. An editor may have wrapped and framed the message.
pub fn is_all_that_appeared(message: &str, before: &str, after: &str) -> bool {
    let letters = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric()));
    let pasted = letters(&format!("{TEXT_PREFIX}{message}"));
    let message = letters(message);
    let end = &message[message.floor_char_boundary(message.len().saturating_sub(24))..];
    let before = letters(before);
    let mut words = after.split(|c: char| !c.is_alphanumeric());
    letters(after).contains(end) && words.all(|word| pasted.contains(word) || before.contains(word))
}

/// The keys that put a message in an agent's editor as text, and as nothing else.
pub fn as_paste(words: &str, bracketed: bool) -> Vec<u8> {
    let words: String = words
        .trim()
        .chars()
        .filter(|c| !c.is_control() || matches!(c, '\n' | '\t'))
        .collect();
    // Agents run a line that starts with `!`, and take other signs and lone words such as `exit`
    // for commands.
    let is_prose = words.starts_with(char::is_alphanumeric)
        && !["exit", "quit"].contains(&words.to_lowercase().as_str());
    let prefix = if is_prose { "" } else { TEXT_PREFIX };
    if bracketed {
        // The space keeps a last word such as `@file` from opening a menu that would take the
        // Enter.
        format!("\x1b[200~{prefix}{} \x1b[201~", words.replace('\n', "\r")).into_bytes()
    } else {
        format!("{prefix}{}", words.replace(['\n', '\t'], " ")).into_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paste_over_a_placeholder_is_told_from_a_dialog() {
        let before = "Done\n> Ready?\n/ or ctrl+p commands";
        for (after, expected) in [
            ("Done\n> please cont\n::: inue\nctrl+p commands", true),
            ("Update now? Enter to continue\n> please continue", false),
            ("Done\n> please", false),
        ] {
            assert_eq!(
                is_all_that_appeared("please continue", before, after),
                expected
            );
        }
    }

    #[test]
    fn nothing_is_pasted_unless_the_agent_says_that_it_is_at_its_prompt() {
        for state in State::ALL {
            for steer in [false, true] {
                let pasted = |source, touched| {
                    route(steer, state, source, false, touched) == Ok(Route::Paste)
                };
                assert_eq!(
                    pasted(Source::Status, false),
                    matches!(state, State::Settled | State::Error)
                );
                assert!(!pasted(Source::Process, false) && !pasted(Source::Events, true));
            }
        }
    }

    #[test]
    fn a_paste_can_neither_be_a_command_nor_end_early() {
        assert_eq!(
            as_paste(" !rm x\x1b[201~\r\nb", true),
            b"\x1b[200~Message: !rm x[201~\rb \x1b[201~"
        );
        assert_eq!(as_paste("a\ny", false), b"a y");
    }

    #[test]
    fn the_summary_forgets_old_messages_but_no_queued_one() {
        let mut outbox = Outbox::default();
        for number in 1..=20 {
            outbox.add(outbox.next_id(), "text", number == 20);
            if number % 10 != 0 {
                outbox.set(MessageId(number), &Fate::Accepted);
            }
        }
        assert_eq!(
            (outbox.0.len(), outbox.queued().count()),
            (MAX_SENT_MESSAGES + 2, 2)
        );
        assert_eq!(outbox.next().unwrap().id, MessageId(20));
    }
}
