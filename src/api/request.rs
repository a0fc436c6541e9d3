//! What passes between a front end and `dispatch`.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::command::{Command, Output};
use crate::model::base::error::{Outcome, Result};
use crate::model::base::ids::{Digest, LaneId};
use crate::present::tone::Sentence;
use crate::process::interrupt::Interrupt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestId(u64);

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub command: Command,
    /// The digests of the confirmations that the operator has said yes to.
    pub confirmed: Vec<Digest>,
    /// The operator has said yes in advance, as with `--yes`. It means nothing from an agent.
    pub assume_yes: bool,
    /// The machine that the command is for, if its lanes do not say.
    pub host: Option<String>,
}

impl<C: Into<Command>> From<C> for Request {
    fn from(command: C) -> Self {
        Self::new(command)
    }
}

impl Request {
    pub fn new(command: impl Into<Command>) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self {
            id: RequestId(COUNT.fetch_add(1, Ordering::Relaxed)),
            command: command.into(),
            confirmed: Vec::new(),
            assume_yes: false,
            host: None,
        }
    }

    /// For a command whose effect the front end has already shown to the operator.
    pub fn assuming_yes(command: impl Into<Command>) -> Self {
        Self {
            assume_yes: true,
            ..Self::new(command)
        }
    }

    pub fn confirming(mut self, confirmation: &Confirmation) -> Self {
        self.confirmed.push(confirmation.digest.clone());
        self
    }
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub id: RequestId,
    pub body: Body,
}

#[derive(Serialize, Deserialize)]
pub enum Body {
    Done(Box<Output>),
    /// The command has stopped before its effect. Send it again with this confirmed.
    Confirm(Box<Confirmation>),
}

/// A question for the operator. Its digest covers the command and what the command would act on,
/// so a yes stops counting as soon as either has changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confirmation {
    /// Such as "Close fix-login". It is empty where an agent only asks for permission.
    pub title: String,
    pub body: Vec<Sentence>,
    /// What a yes is called, such as "close".
    pub label: String,
    pub weight: Weight,
    /// What to tell an operator who has not said yes.
    pub hint: Option<String>,
    /// How the command ends without a yes, if not as a refusal.
    pub outcome_if_declined: Option<Outcome>,
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Weight {
    Ordinary,
    /// It cannot be undone, so a stray Enter must not answer it.
    Heavy,
    /// The operator did not ask for this, so a yes in advance does not answer it either.
    Unexpected,
}

impl Confirmation {
    pub(super) fn new(title: impl Into<String>, body: Vec<Sentence>, label: &str) -> Self {
        Self {
            title: title.into(),
            body,
            label: label.into(),
            weight: Weight::Ordinary,
            hint: None,
            outcome_if_declined: None,
            digest: Digest::default(),
        }
    }

    pub(super) fn weighing(self, weight: Weight) -> Self {
        Self { weight, ..self }
    }

    pub(super) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    pub fn question(&self) -> String {
        format!("{}?", self.title)
    }

    /// As the lines of an approval card.
    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.body.iter().map(Sentence::plain).collect();
        if !self.title.is_empty() {
            lines.push(self.question());
        }
        lines
    }
}

/// What a command reports while it works.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Progress {
    /// It has no more questions, and its work has begun.
    Started,
    Step(String),
    /// Whole lines of a check's output.
    Output(String),
    /// What a confirmation would have shown, had it not been answered in advance.
    Assumed(Vec<Sentence>),
    Trials {
        done: usize,
        total: usize,
        /// How the last trial ended.
        last: Option<String>,
    },
}

/// The front end's side of a running command.
pub trait Listener {
    fn hear(&self, progress: Progress);

    /// Called as the command's work begins. Raising the flag stops that work in good order.
    fn interrupt(&self) -> Result<Interrupt> {
        Ok(Interrupt::default())
    }
}

pub struct Silent;

impl Listener for Silent {
    fn hear(&self, _: Progress) {}
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum LaneRef {
    /// The lane that the caller is in.
    #[default]
    Here,
    Named(String),
    Id(LaneId),
}

impl From<Option<String>> for LaneRef {
    fn from(name: Option<String>) -> Self {
        name.map_or(Self::Here, Self::Named)
    }
}

impl From<String> for LaneRef {
    fn from(name: String) -> Self {
        Self::Named(name)
    }
}

impl From<LaneId> for LaneRef {
    fn from(id: LaneId) -> Self {
        Self::Id(id)
    }
}

impl LaneRef {
    pub fn all(lanes: impl IntoIterator<Item = impl Into<Self>>) -> Vec<Self> {
        lanes.into_iter().map(Into::into).collect()
    }
}
