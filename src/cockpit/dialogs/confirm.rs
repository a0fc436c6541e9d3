//! A question that one key answers.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Line;

use super::{Dialog, Next, Purpose, scroll_by};
use crate::api::{Confirmation, Request, Weight};
use crate::cockpit::state::State;
use crate::cockpit::update::{begin, begin_for};
use crate::cockpit::widgets::{Canvas, frame, prose, slide};
use crate::present::tone::{Sentence, Tone};

pub struct Confirm {
    title: String,
    body: Vec<Sentence>,
    /// What a yes is called.
    label: String,
    /// What a yes sends.
    request: Request,
    pub purpose: Purpose,
    pub alternative: Option<Alternative>,
    /// Otherwise only `y` is a yes, so that one Enter too many does no harm.
    pub takes_enter: bool,
    scroll: usize,
}

/// An answer besides yes and no.
pub struct Alternative {
    pub key: &'static str,
    pub label: &'static str,
    pub request: Request,
}

impl Confirm {
    pub fn new(
        title: String,
        body: Vec<Sentence>,
        label: &str,
        request: impl Into<Request>,
    ) -> Self {
        Self {
            title,
            body,
            label: label.into(),
            request: request.into(),
            purpose: Purpose::Usual,
            alternative: None,
            takes_enter: true,
            scroll: 0,
        }
    }

    pub fn plain(title: String, words: &str, label: &str, request: impl Into<Request>) -> Self {
        Self::new(title, Tone::Plain.lines(0, words), label, request)
    }

    /// For a request that has replied with a question.
    pub fn asked_by(request: Request, confirmation: Confirmation) -> Self {
        let request = request.confirming(&confirmation);
        Self {
            takes_enter: confirmation.weight == Weight::Ordinary,
            ..Self::new(
                confirmation.title,
                confirmation.body,
                &confirmation.label,
                request,
            )
        }
    }

    pub fn or(self, key: &'static str, label: &'static str, request: impl Into<Request>) -> Self {
        let request = request.into();
        Self {
            alternative: Some(Alternative {
                key,
                label,
                request,
            }),
            ..self
        }
    }

    fn lines(&self, state: &State) -> Vec<Line<'static>> {
        prose::lines(&self.body, frame::dialog_width(state))
    }
}

impl Dialog for Confirm {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        let is_chosen = |other: &mut Alternative| other.key == key.code.to_string();
        if key.code == KeyCode::Char('y') || (key.code == KeyCode::Enter && self.takes_enter) {
            begin_for(state, self.request.clone(), self.purpose.clone());
        } else if let Some(alternative) = self.alternative.take_if(is_chosen) {
            begin(state, alternative.request);
        } else if !matches!(key.code, KeyCode::Char('n' | 'q')) {
            let furthest = frame::overflow(state, &self.lines(state));
            self.scroll = slide(self.scroll, scroll_by(key.code), furthest + 1);
            return Next::Stay;
        }
        Next::Close
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let mut hints = vec![("y", self.label.as_str())];
        hints.extend(
            self.alternative
                .iter()
                .map(|other| (other.key, other.label)),
        );
        hints.push(("Esc", "cancel"));
        frame::text_dialog(
            state,
            &self.title,
            &self.lines(state),
            self.scroll,
            &hints,
            canvas,
        );
    }
}
