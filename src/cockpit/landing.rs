//! The landing dialog: what it holds, and what a key does in it.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui_textarea::TextArea;

use super::dialog;
use crate::api::Request;
use crate::api::commands::{DraftMessage, Land, LandWhenReady, Proposal, landing_title};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::landing::{Route, Style};
use crate::present::tone::{Phrase, Tone};

pub struct LandingDialog {
    pub proposals: Vec<Proposal>,
    /// The lane whose message the keys are about.
    pub at: usize,
    pub scroll: usize,
    pub editor: Option<TextArea<'static>>,
    pub status: Option<Phrase>,
}

impl LandingDialog {
    pub fn new(proposals: Vec<Proposal>) -> Box<Self> {
        Box::new(Self {
            proposals,
            at: 0,
            scroll: 0,
            editor: None,
            status: None,
        })
    }

    pub fn title(&self) -> String {
        landing_title(&self.proposals)
    }

    pub fn is_held(&self) -> bool {
        self.proposals
            .iter()
            .any(|proposal| proposal.order.is_held())
    }

    /// Whether the autopilot could take these landings.
    pub fn can_wait(&self) -> bool {
        let mut orders = self.proposals.iter().map(|proposal| &proposal.order);
        orders.all(|order| order.anyway.is_none() && order.closes.is_empty())
    }

    pub fn must_wait(&self) -> bool {
        self.can_wait() && self.proposals.iter().any(Proposal::must_wait)
    }

    pub fn is_local(&self) -> bool {
        self.proposals
            .iter()
            .all(|proposal| proposal.order.route == Route::Local)
    }

    /// The agent's draft opens in the editor, so that it is read before it is used.
    pub fn drafted(&mut self, lane: LaneId, draft: Result<String>) {
        self.status = draft
            .as_ref()
            .err()
            .map(|error| Tone::Bad.say(&error.cause));
        let at = self
            .proposals
            .iter()
            .position(|proposal| proposal.order.lane == lane);
        if let Some((at, draft)) = at.zip(draft.ok()).filter(|_| self.editor.is_none()) {
            self.at = at;
            self.editor = Some(dialog::editor(&draft));
        }
    }

    /// `furthest` is how far it can scroll.
    pub fn key(&mut self, key: KeyEvent, furthest: usize) -> Option<Request> {
        let is_held = self.is_held();
        let can_wait = self.can_wait();
        let order = &mut self.proposals.get_mut(self.at)?.order;
        match (&mut self.editor, key.code) {
            (Some(editor), KeyCode::Enter) if key.modifiers.is_empty() => {
                let message = editor.lines().join("\n").trim().to_owned();
                if !message.is_empty() {
                    order.reword(message);
                    self.editor = None;
                }
            }
            (Some(editor), _) => dialog::edit(editor, key),
            (None, KeyCode::Char('a')) if is_held => {
                for proposal in &mut self.proposals {
                    proposal.order.accepts_holds = true;
                }
                self.status = None;
            }
            (None, KeyCode::Enter | KeyCode::Char('y' | 'r')) if is_held => {
                self.status =
                    Some(Tone::Doubt.say("Read the held changes, and press a to accept them."));
            }
            (None, KeyCode::Char('r')) if can_wait => {
                let proposals = self.proposals.clone();
                return Some(Request::assuming_yes(LandWhenReady { proposals }));
            }
            (None, KeyCode::Enter | KeyCode::Char('y')) => {
                // This dialog has shown all that the confirmation would.
                return Some(Request::assuming_yes(Land {
                    proposals: self.proposals.clone(),
                    shows_output: false,
                }));
            }
            (None, KeyCode::Char('e')) => self.editor = Some(dialog::editor(&order.message)),
            (None, KeyCode::Char('w')) => {
                self.status = Some(Tone::Active.say("An agent is writing the message…"));
                return Some(
                    DraftMessage {
                        order: order.clone(),
                    }
                    .into(),
                );
            }
            (None, KeyCode::Char('s')) => self.next_style(),
            (None, KeyCode::Tab) => self.at = dialog::step(self.at, 1, self.proposals.len()),
            (None, code) => {
                self.scroll = self
                    .scroll
                    .saturating_add_signed(dialog::scroll_by(code))
                    .min(furthest)
            }
        }
        None
    }

    fn next_style(&mut self) {
        let can_merge = !self.proposals.iter().any(|proposal| proposal.apart);
        let style = match self.proposals[self.at].order.style {
            Style::Squash if can_merge => Style::Merge,
            Style::Squash | Style::Merge => Style::Rebase,
            Style::Rebase => Style::Squash,
        };
        for proposal in &mut self.proposals {
            proposal.set_style(style);
        }
    }
}
