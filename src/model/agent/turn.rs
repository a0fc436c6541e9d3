//! Follows a turn, to say how it ended: with a question, at a usage limit, or cut short.

use super::pane::{Pane, State, UsageLimit};
use super::question;

#[derive(Debug, Default)]
pub struct Turn {
    /// It has begun and not ended. The agent may be waiting at a dialog in the middle of it.
    is_open: bool,
    question: Option<String>,
    limit: Option<UsageLimit>,
    is_interrupted: bool,
    /// Esc or Ctrl-C was pressed, though those keys also close menus and clear the editor.
    may_be_interrupted: bool,
    /// A key has been pressed since the limit was reached.
    is_limit_attended: bool,
}

impl Turn {
    /// Takes each new state of the agent.
    pub fn enter(&mut self, state: State) {
        match state {
            State::Working if !self.is_open => {
                *self = Self {
                    is_open: true,
                    ..Self::default()
                }
            }
            State::Settled | State::Error | State::Exited if self.is_open => {
                self.is_open = false;
                self.is_interrupted |= self.may_be_interrupted && state != State::Error;
                if state == State::Settled {
                    self.limit = None;
                }
                if state == State::Error {
                    self.question = None;
                }
            }
            _ => {}
        }
    }

    /// Takes what may be the turn's last message.
    pub fn said(&mut self, message: &str) {
        self.question = question::at_end_of(message);
    }

    /// The agent has gone on to a tool, so its last message did not end the turn.
    pub fn went_on(&mut self) {
        if self.is_open {
            self.question = None;
        }
    }

    /// The agent itself says that it has finished.
    pub fn finished(&mut self) {
        self.may_be_interrupted = false;
    }

    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    pub fn key_pressed(&mut self, may_interrupt: bool) {
        self.may_be_interrupted |= may_interrupt && self.is_open;
        self.is_limit_attended |= self.limit.is_some();
    }

    /// Several sources may report one limit, and not all of them know when it resets.
    pub fn reach_limit(&mut self, limit: UsageLimit) {
        let known = self.limit.take().and_then(|known| known.resets);
        self.limit = Some(UsageLimit {
            resets: known.or(limit.resets),
        });
    }

    /// If so, an open dialog can only be the one that the agent itself opened at its limit.
    pub fn is_at_unattended_limit(&self) -> bool {
        !self.is_open && self.limit.is_some() && !self.is_limit_attended
    }

    pub fn describe_in(&self, pane: &mut Pane) {
        let has_ended = !self.is_open;
        pane.was_interrupted = self.is_interrupted;
        pane.usage_limit = self.limit.clone().filter(|_| has_ended);
        pane.question = (self.question.clone()).filter(|_| has_ended && !self.is_interrupted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::agent::pane::Address;
    use crate::model::base::ids::Timestamp;

    /// The facts that the pane shows after the story.
    fn after(story: &str) -> String {
        let mut turn = Turn::default();
        for word in story.split(' ') {
            match word {
                "asks" => turn.said("Which one?"),
                "tool" => turn.went_on(),
                "finished" => turn.finished(),
                "stop" => turn.interrupt(),
                "esc" => turn.key_pressed(true),
                "limit" => turn.reach_limit(UsageLimit { resets: None }),
                state => turn.enter(State::ALL.into_iter().find(|s| s.word() == state).unwrap()),
            }
        }
        let address = Address {
            remote: None,
            tmux_socket: "t".into(),
            tmux_pane: "%1".into(),
            socket: "s".into(),
        };
        let mut pane = Pane::new(address, false, Timestamp(0));
        turn.describe_in(&mut pane);
        let facts = [
            pane.question.map(|_| "question"),
            pane.usage_limit.map(|_| "limit"),
            pane.was_interrupted.then_some("interrupted"),
        ];
        facts.into_iter().flatten().collect()
    }

    #[test]
    fn a_fact_lasts_from_the_end_of_its_turn_to_the_start_of_the_next() {
        for (story, facts) in [
            ("working asks", ""),
            ("working asks settled", "question"),
            ("working asks settled tool", "question"),
            ("working asks tool settled", ""),
            ("working asks error", ""),
            ("working asks settled working settled", ""),
            ("working limit error waiting esc error settled", "limit"),
            ("working limit error waiting working error", ""),
            ("working limit settled", ""),
            ("working asks stop finished settled", "interrupted"),
            ("working waiting stop working settled", "interrupted"),
            ("working esc settled", "interrupted"),
            ("working esc finished settled", ""),
            ("working settled esc", ""),
            ("working stop settled working", ""),
        ] {
            assert_eq!(after(story), facts, "{story}");
        }
    }
}
