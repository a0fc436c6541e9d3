//! What a key does on a card.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{Inbox, Origin, Readiness, Writing};
use crate::cockpit::dialogs::scroll_by;
use crate::cockpit::widgets::{Field, slide, step};
use crate::model::agent::approval::{Answer, Decision, Form, Scope};
use crate::model::agent::rule::{self, NewRule};

const DENIED: &str = "The operator denied this.";

impl Inbox {
    /// Whether letters go into the card's field.
    pub fn is_typing(&self) -> bool {
        self.writing.is_some()
            || (self.card()).is_some_and(|card| {
                card.phrase.is_some() || matches!(card.form(), Some(Form::Input(_)))
            })
    }

    /// A phrase must be typed, so it takes no paste.
    pub fn paste(&mut self, pasted: &str) {
        let wants_phrase = self.card().is_some_and(|card| card.phrase.is_some());
        if self.is_typing() && (self.writing.is_some() || !wants_phrase) {
            self.field.paste(pasted);
        }
        self.disarm();
    }

    /// `furthest` is how far the card can scroll.
    pub fn key(&mut self, key: KeyEvent, furthest: usize) {
        let is_armed = self.readiness == Readiness::Armed;
        let Some(card) = self.card() else {
            return;
        };
        let options = match card.form() {
            Some(Form::Select(options)) if is_armed && self.writing.is_none() => options.len(),
            _ => 0,
        };
        let moves_in_field = key.code == KeyCode::End && self.scroll >= furthest;
        match key.code {
            KeyCode::Tab => self.turn_to(step(self.at, 1, self.cards.len())),
            KeyCode::BackTab => self.turn_to(step(self.at, -1, self.cards.len())),
            KeyCode::Down | KeyCode::Up if options > 0 => {
                self.choice = step(self.choice, scroll_by(key.code), options);
            }
            KeyCode::End if moves_in_field && is_armed => self.field.key(key),
            KeyCode::Down | KeyCode::Up | KeyCode::PageDown | KeyCode::PageUp | KeyCode::End => {
                self.scroll = slide(self.scroll, scroll_by(key.code), furthest + 1);
                if !is_armed {
                    self.disarm();
                }
            }
            _ if !is_armed => self.disarm(),
            _ => {
                let Some((answer, scope)) = self.answer_for(key) else {
                    return;
                };
                // Until the operator has seen the whole request, the key scrolls instead of
                // allowing it.
                if answer == Answer::Allow && self.scroll < furthest {
                    self.scroll = (self.scroll + 10).min(furthest);
                } else {
                    self.decide(answer, scope);
                }
            }
        }
    }

    /// The answer that the key gives, and the scope of the rules to make with it.
    fn answer_for(&mut self, key: KeyEvent) -> Option<(Answer, Option<Scope>)> {
        let is_typing = self.is_typing();
        let card = self.cards.get(self.at)?;
        let is_request = card.origin == Origin::Request;
        let is_plain = key.modifiers == KeyModifiers::NONE;
        let is_command = key.modifiers == KeyModifiers::CONTROL || (is_plain && !is_typing);
        let text = |text: &str| Answer::Text { text: text.into() };
        let answer = match (key.code, card.form()) {
            (KeyCode::Enter, _) if self.writing == Some(Writing::Reason) => {
                Answer::deny(&format!("{DENIED} {}", self.field.text().trim()))
            }
            (KeyCode::Enter, _) if self.writing == Some(Writing::Rule) => {
                self.keep_edited_rule();
                return None;
            }
            (KeyCode::Char('n'), _)
                if is_command && (is_request || card.origin == Origin::Question) =>
            {
                Answer::deny(DENIED)
            }
            (KeyCode::Char('r'), _) if is_command && is_request => {
                self.start_writing(Writing::Reason, "");
                return None;
            }
            (KeyCode::Enter, Some(Form::Input(_))) if is_request => text(self.field.text()),
            (KeyCode::Enter, Some(Form::Input(_))) => text(&self.field.given()?),
            (KeyCode::Enter, Some(Form::Select(options))) => text(options.get(self.choice)?),
            (KeyCode::Enter, _) if card.phrase.is_some() && card.phrase == self.field.given() => {
                Answer::Allow
            }
            _ if is_typing => {
                self.field.key(key);
                return None;
            }
            (KeyCode::Char(digit @ '1'..='9'), Some(Form::Select(options))) if is_plain => {
                text(options.get(digit as usize - '1' as usize)?)
            }
            (KeyCode::Char('y'), None | Some(Form::Confirm)) if is_plain && is_request => {
                Answer::Allow
            }
            (KeyCode::Char(letter @ ('l' | 'p')), _) if is_plain && !card.kinds.is_empty() => {
                let scope = if letter == 'l' {
                    Scope::Lane
                } else {
                    Scope::Project
                };
                return Some((Answer::Allow, Some(scope)));
            }
            (KeyCode::Char('e'), None) if is_plain && !card.kinds.is_empty() => {
                let patterns = rule::as_patterns(&card.kinds)?;
                self.start_writing(Writing::Rule, &patterns);
                return None;
            }
            _ => {
                self.disarm();
                return None;
            }
        };
        Some((answer, None))
    }

    fn start_writing(&mut self, writing: Writing, start: &str) {
        self.keep_draft();
        self.writing = Some(writing);
        self.field = Field::new(start);
    }

    fn keep_edited_rule(&mut self) {
        let Some(card) = self.cards.get_mut(self.at) else {
            return;
        };
        let call = card.ask.subject.call();
        match call.map(|call| rule::from_patterns(self.field.text(), call)) {
            Some(Ok(kinds)) => {
                card.kinds = kinds;
                self.stop_writing();
                self.disarm();
            }
            Some(Err(error)) => self.objection = Some(error.cause),
            None => {}
        }
    }

    fn decide(&mut self, answer: Answer, scope: Option<Scope>) {
        let Some(card) = self.card() else {
            return;
        };
        let mut rules = Vec::new();
        if let Some(scope) = scope {
            rules.extend(
                card.kinds
                    .iter()
                    .cloned()
                    .map(|kind| NewRule { scope, kind }),
            );
        }
        self.readiness = Readiness::Deciding(Decision {
            digest: card.digest.clone(),
            answer,
            rules,
        });
        self.epoch += 1;
    }
}
