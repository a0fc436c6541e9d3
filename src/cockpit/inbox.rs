//! The approvals inbox. Only a key that was meant for the card on the screen decides anything.
//!
//! A card takes keys once it has been drawn and the keyboard has been quiet, which rules out what
//! was typed ahead. A deciding key then counts only if no other follows at once, which rules out an
//! unmarked paste.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::board::ProjectNo;
use super::dialog;
use crate::model::agent::approval::{Answer, Ask, Decision, Form, Scope, Subject};
use crate::model::base::ids::{Digest, Timestamp};

/// The two quiet periods together are longer than the delay before a held key repeats.
const QUIET_BEFORE: Duration = Duration::from_millis(500);
/// This is longer than the gap between two keys when someone types a word.
const QUIET_AFTER: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Default, PartialEq)]
enum Readiness {
    #[default]
    Disarmed,
    Armed,
    Deciding(Decision),
}

pub struct Card {
    pub project: ProjectNo,
    pub ask: Ask,
    pub digest: Digest,
    /// What must be typed to allow it, if one key is not enough.
    pub phrase: Option<String>,
}

impl Card {
    /// A run's question has no pane behind it, and cannot be denied.
    pub fn is_a_runs_question(&self) -> bool {
        self.ask.generation <= Timestamp(0)
    }
}

#[derive(Default)]
pub struct Inbox {
    pub cards: Vec<Card>,
    pub at: usize,
    pub scroll: usize,
    pub typed: String,
    pub choice: usize,
    phrase_everywhere: bool,
    readiness: Readiness,
    /// Goes up whenever the wait for quiet must start again.
    epoch: u64,
}

impl Inbox {
    pub fn new(phrase_everywhere: bool) -> Self {
        Self {
            phrase_everywhere,
            ..Self::default()
        }
    }

    pub fn card(&self) -> Option<&Card> {
        self.cards.get(self.at)
    }

    pub fn is_armed(&self) -> bool {
        self.readiness != Readiness::Disarmed
    }

    pub fn add(&mut self, project: ProjectNo, ask: Ask) {
        self.cards.push(Card {
            project,
            digest: ask.digest(),
            phrase: ask.phrase(self.phrase_everywhere),
            ask,
        });
        if self.cards.len() == 1 {
            self.turn_to(0);
        }
    }

    pub fn remove(&mut self, digest: &Digest) {
        let Some(gone) = self.cards.iter().position(|card| card.digest == *digest) else {
            return;
        };
        self.cards.remove(gone);
        match gone.cmp(&self.at) {
            std::cmp::Ordering::Less => self.at -= 1,
            std::cmp::Ordering::Equal => self.turn_to(gone.min(self.cards.len().saturating_sub(1))),
            std::cmp::Ordering::Greater => {}
        }
    }

    pub fn turn_to(&mut self, at: usize) {
        self.at = at;
        self.scroll = 0;
        self.choice = 0;
        self.typed = match self.card().map(|card| &card.ask.subject) {
            Some(Subject::Dialog {
                form: Form::Input(start),
                ..
            }) => start.clone(),
            _ => String::new(),
        };
        self.disarm();
    }

    pub fn disarm(&mut self) {
        self.readiness = Readiness::Disarmed;
        self.epoch += 1;
    }

    /// A number that identifies the current wait, and how long the keyboard must stay quiet.
    pub fn awaited_quiet(&self) -> Option<(u64, Duration)> {
        match self.readiness {
            _ if self.cards.is_empty() => None,
            Readiness::Disarmed => Some((self.epoch, QUIET_BEFORE)),
            Readiness::Armed => None,
            Readiness::Deciding(_) => Some((self.epoch, QUIET_AFTER)),
        }
    }

    /// The keyboard has stayed quiet. This arms the card, or confirms the pending decision.
    pub fn quiet(&mut self, epoch: u64) -> Option<Decision> {
        if epoch != self.epoch {
            return None;
        }
        let Readiness::Deciding(decision) =
            std::mem::replace(&mut self.readiness, Readiness::Armed)
        else {
            return None;
        };
        self.remove(&decision.digest);
        Some(decision)
    }

    /// `furthest` is how far the card can scroll.
    pub fn key(&mut self, key: KeyEvent, furthest: usize) {
        let is_armed = self.readiness == Readiness::Armed;
        let Some(card) = self.cards.get(self.at) else {
            return;
        };
        let form = if let Subject::Dialog { form, .. } = &card.ask.subject {
            Some(form)
        } else {
            None
        };
        let typing = card.phrase.is_some() || matches!(form, Some(Form::Input(_)));
        let plain = key.modifiers == KeyModifiers::NONE;
        let denied = || Answer::deny("The operator denied this.");
        let mut remember = None;
        let answer = match (key.code, form) {
            (KeyCode::Tab, _) => return self.turn_to(dialog::step(self.at, 1, self.cards.len())),
            (KeyCode::Down | KeyCode::Up, Some(Form::Select(options))) if is_armed => {
                self.choice = dialog::step(
                    self.choice,
                    if key.code == KeyCode::Up { -1 } else { 1 },
                    options.len(),
                );
                return;
            }
            (
                KeyCode::Down | KeyCode::Up | KeyCode::PageDown | KeyCode::PageUp | KeyCode::End,
                _,
            ) => {
                self.scroll = self
                    .scroll
                    .saturating_add_signed(dialog::scroll_by(key.code))
                    .min(furthest);
                if !is_armed {
                    self.disarm();
                }
                return;
            }
            _ if !is_armed => return self.disarm(),
            (KeyCode::Char('n'), _)
                if key.modifiers == KeyModifiers::CONTROL || (plain && !typing) =>
            {
                denied()
            }
            (KeyCode::Enter, Some(Form::Input(_))) => Answer::Text {
                text: self.typed.clone(),
            },
            (KeyCode::Enter, Some(Form::Select(options))) => options
                .get(self.choice)
                .map_or_else(denied, |text| Answer::Text { text: text.clone() }),
            (KeyCode::Enter, _) if card.phrase.as_deref() == Some(self.typed.trim()) => {
                Answer::Allow
            }
            _ if typing => return dialog::type_into(&mut self.typed, key),
            (KeyCode::Char('y'), None | Some(Form::Confirm)) if plain => Answer::Allow,
            (KeyCode::Char(scope @ ('l' | 'p')), _)
                if plain && card.ask.subject.kind().is_some() =>
            {
                remember = Some(if scope == 'l' {
                    Scope::Lane
                } else {
                    Scope::Project
                });
                Answer::Allow
            }
            _ => return self.disarm(),
        };
        // Until the operator has seen the whole request, the key scrolls instead of allowing it.
        if answer == Answer::Allow && self.scroll < furthest {
            self.scroll = (self.scroll + 10).min(furthest);
            return;
        }
        self.readiness = Readiness::Deciding(Decision {
            digest: card.digest.clone(),
            answer,
            remember,
        });
        self.epoch += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::agent::approval::Act;
    use crate::model::agent::approval::tests::call;
    use crate::model::base::ids::{LaneId, Timestamp};

    fn ask(number: u64, subject: Subject) -> Ask {
        Ask {
            lane: LaneId(1),
            lane_name: "a".into(),
            agent: "pi".into(),
            generation: Timestamp(1),
            number,
            subject,
        }
    }

    /// `.` is a quiet moment, and `-` the withdrawal of the card on show.
    fn decide(subject: &Subject, keys: &str) -> Vec<(Answer, Option<Scope>)> {
        let mut inbox = Inbox::default();
        let mut decisions = Vec::new();
        for number in 1..=2 {
            inbox.add(ProjectNo(0), ask(number, subject.clone()));
        }
        for key in keys
            .replace(
                "PHRASE",
                inbox.cards[0].phrase.as_deref().unwrap_or_default(),
            )
            .chars()
        {
            match key {
                '.' => decisions.extend(
                    inbox
                        .awaited_quiet()
                        .and_then(|(epoch, _)| inbox.quiet(epoch)),
                ),
                '-' => inbox.remove(&inbox.cards[0].digest.clone()),
                key => inbox.key(
                    if key == '\n' {
                        KeyCode::Enter
                    } else {
                        KeyCode::Char(key)
                    }
                    .into(),
                    0,
                ),
            }
        }
        decisions
            .into_iter()
            .map(|decision| (decision.answer, decision.remember))
            .collect()
    }

    #[test]
    fn only_a_lone_key_on_a_card_that_has_been_seen_decides() {
        let tool = Subject::Tool(call(Act::Shell("ls".into())));
        assert_eq!(decide(&tool, ".y."), [(Answer::Allow, None)]);
        assert_eq!(
            decide(&tool, ".y.y..l."),
            [(Answer::Allow, None), (Answer::Allow, Some(Scope::Lane))]
        );
        for keys in [
            "y..", "yyyy..", ".yes..", ".okay..", ".\n..", ".-y..", ".y-..",
        ] {
            assert_eq!(decide(&tool, keys), [], "{keys}");
        }
    }

    #[test]
    fn a_landing_takes_its_own_phrase() {
        let landing = Subject::Command {
            verb: "land".into(),
            lines: Vec::new(),
        };
        assert_eq!(decide(&landing, ".PHRASE\n."), [(Answer::Allow, None)]);
        for keys in [".y.\n.", ".land\n.", "PHRASE\n..", ".-.PHRASE\n."] {
            assert_eq!(decide(&landing, keys), [], "{keys}");
        }
    }
}
