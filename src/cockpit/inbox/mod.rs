//! The inbox, which holds a card for everything that blocks a lane. Only a key that was meant for
//! the card on the screen decides anything.
//!
//! A card takes keys once it has been drawn and the keyboard has been quiet, which rules out what
//! was typed ahead. A deciding key then counts only if no other follows at once, which rules out an
//! unmarked paste.

mod keys;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

pub use self::sources::{carry_out, follow_lanes};
use super::state::{ProjectNo, Spot};
use super::widgets::Field;
use crate::model::agent::approval::{Act, Answer, Ask, Decision, Form, Scope, Subject};
use crate::model::agent::rule::{self, Kind};
pub use crate::model::attention::Origin;
use crate::model::base::ids::Digest;
use crate::model::base::text;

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
    pub origin: Origin,
    pub ask: Ask,
    pub digest: Digest,
    /// What must be typed to allow it, if one key is not enough.
    pub phrase: Option<String>,
    /// The rules that the operator can make from it.
    pub kinds: Vec<Kind>,
}

impl Card {
    pub fn spot(&self) -> Spot {
        (self.project, self.ask.lane)
    }

    pub fn form(&self) -> Option<&Form> {
        match &self.ask.subject {
            Subject::Dialog { form, .. } => Some(form),
            Subject::Tool(_) | Subject::Command { .. } => None,
        }
    }

    /// It is dealt with somewhere else than on the card.
    pub fn leads_elsewhere(&self) -> bool {
        matches!(self.origin, Origin::Terminal | Origin::Hold)
    }
}

/// What the card's field is for, when that is not its answer or its phrase.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writing {
    Reason,
    Rule,
}

#[derive(Default)]
pub struct Inbox {
    pub cards: Vec<Card>,
    pub at: usize,
    pub scroll: usize,
    pub field: Field,
    pub writing: Option<Writing>,
    /// Why the edited rule cannot be used.
    pub objection: Option<String>,
    pub choice: usize,
    /// Keys have come that the card took no notice of, so they are probably meant for elsewhere.
    has_stray_keys: bool,
    /// Answered cards whose lanes do not show that yet.
    answered: HashSet<Digest>,
    /// What was typed on cards that are not on the screen.
    drafts: HashMap<Digest, String>,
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

    /// Cards that can be answered in place come before the others.
    pub fn add(&mut self, project: ProjectNo, origin: Origin, ask: Ask) {
        let card = Card {
            project,
            digest: ask.digest(),
            phrase: (ask.phrase(self.phrase_everywhere)).filter(|_| origin == Origin::Request),
            kinds: ask.subject.call().map(rule::kinds_for).unwrap_or_default(),
            origin,
            ask,
        };
        let place =
            (self.cards).partition_point(|other| other.leads_elsewhere() <= card.leads_elsewhere());
        self.cards.insert(place, card);
        if self.cards.len() == 1 {
            self.show(0);
        } else if place <= self.at {
            self.at += 1;
        }
    }

    pub fn remove(&mut self, digest: &Digest) -> Option<Card> {
        let gone = self.cards.iter().position(|card| card.digest == *digest)?;
        if gone == self.at {
            self.keep_draft();
        }
        let card = self.cards.remove(gone);
        // A run's card comes back if its answer does not arrive.
        if !matches!(card.origin, Origin::Run { .. }) {
            self.drafts.remove(digest);
        }
        if gone < self.at {
            self.at -= 1;
        } else if gone == self.at {
            let was_typing = self.has_stray_keys || !self.field.is_empty();
            self.show(gone.min(self.cards.len().saturating_sub(1)));
            self.has_stray_keys = was_typing;
        }
        Some(card)
    }

    pub fn remove_where(&mut self, is_gone: impl Fn(&Card) -> bool) {
        let gone = self.cards.iter().filter(|card| is_gone(card));
        for digest in Vec::from_iter(gone.map(|card| card.digest.clone())) {
            self.remove(&digest);
        }
    }

    /// An answer did not arrive, so its card must come back.
    pub fn forget_answers(&mut self) {
        self.answered.clear();
    }

    /// What the lane's oldest request is about, for its row.
    pub fn request_of(&self, spot: Spot) -> Option<String> {
        let is_answerable =
            |card: &&Card| matches!(card.origin, Origin::Request | Origin::Run { .. });
        let mut cards = self.cards.iter().filter(is_answerable);
        let card = cards.find(|card| card.spot() == spot)?;
        let words = match (&card.ask.subject, &card.origin) {
            (Subject::Tool(call), _) => match &call.act {
                Act::Shell(command) => format!("run: {}", text::cut(command, 200)),
                _ => card.ask.subject.gist(),
            },
            (Subject::Dialog { message, .. }, Origin::Run { .. }) => format!("“{message}”"),
            (Subject::Dialog { title, .. }, _) => format!("“{title}”"),
            (Subject::Command { .. }, _) => format!("run: {}", card.ask.subject.label()),
        };
        Some(text::reveal(&words))
    }

    pub fn turn_to(&mut self, at: usize) {
        self.keep_draft();
        self.show(at);
    }

    fn keep_draft(&mut self) {
        let card = self.card().filter(|_| self.writing.is_none());
        if let Some(card) = card.filter(|card| matches!(card.form(), Some(Form::Input(_)))) {
            (self.drafts).insert(card.digest.clone(), self.field.text().into());
        }
    }

    fn show(&mut self, at: usize) {
        self.at = at;
        self.scroll = 0;
        self.choice = 0;
        self.stop_writing();
        self.disarm();
        self.has_stray_keys = false;
    }

    /// Whether Space may leave the card. A space in the middle of typing must not, or the words
    /// after it would be taken as commands.
    pub fn can_be_skipped(&self) -> bool {
        self.field.is_empty() && self.writing.is_none() && (self.is_armed() || !self.has_stray_keys)
    }

    pub fn stop_writing(&mut self) {
        self.writing = None;
        self.objection = None;
        let draft = self.card().and_then(|card| self.drafts.get(&card.digest));
        self.field = match self.card().and_then(Card::form) {
            Some(Form::Input(start)) => Field::new(draft.unwrap_or(start)),
            _ => Field::default(),
        };
    }

    pub fn disarm(&mut self) {
        self.readiness = Readiness::Disarmed;
        self.has_stray_keys = true;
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

    /// The keyboard has stayed quiet. This arms the card, or confirms the pending decision. The
    /// cards that the decision's rules cover are allowed along with it.
    pub fn quiet(&mut self, epoch: u64) -> Vec<(Card, Decision)> {
        if epoch != self.epoch {
            return Vec::new();
        }
        let Readiness::Deciding(decision) =
            std::mem::replace(&mut self.readiness, Readiness::Armed)
        else {
            return Vec::new();
        };
        let Some(card) = self.remove(&decision.digest) else {
            return Vec::new();
        };
        let released = self.covered_by(&card, &decision);
        let mut decided = vec![(card, decision)];
        for digest in released {
            let decision = Decision {
                digest: digest.clone(),
                answer: Answer::Allow,
                rules: Vec::new(),
            };
            decided.extend(self.remove(&digest).map(|card| (card, decision)));
        }
        decided
    }

    fn covered_by(&self, decided: &Card, decision: &Decision) -> Vec<Digest> {
        let is_covered = |card: &&Card| {
            let rules = decision.rules.iter().filter(|rule| match rule.scope {
                Scope::Lane => card.spot() == decided.spot(),
                Scope::Project => card.project == decided.project,
            });
            let kinds = Vec::from_iter(rules.map(|rule| &rule.kind));
            (card.ask.subject.call()).is_some_and(|call| rule::allows(&kinds, call))
        };
        let covered = self.cards.iter().filter(is_covered);
        covered.map(|card| card.digest.clone()).collect()
    }
}
