//! Shows what would land, and takes the decision.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Line;

use super::{Compare, Dialog, Next, is_plain_enter, scroll_by};
use crate::api::Request;
use crate::api::commands::{
    DraftMessage, Land, LandWhenReady, Proposal, WHEN_READY, describe_proposals, landing_title,
};
use crate::cockpit::state::State;
use crate::cockpit::update::{begin, flow};
use crate::cockpit::widgets::frame::{self, Hint};
use crate::cockpit::widgets::{Canvas, Editor, prose, slide, step};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::model::landing::{Route, Style};
use crate::present::tone::{Phrase, Sentence, Tone};

pub struct Landing {
    proposals: Vec<Proposal>,
    /// The lane whose message the keys are about.
    at: usize,
    scroll: usize,
    editor: Option<Editor>,
    pub status: Option<Phrase>,
    /// It was opened to approve, so Enter approves, and the review then moves on.
    pub is_approval: bool,
}

impl Landing {
    pub fn new(proposals: Vec<Proposal>) -> Self {
        Self {
            proposals,
            at: 0,
            scroll: 0,
            editor: None,
            status: None,
            is_approval: false,
        }
    }

    pub fn is_held(&self) -> bool {
        (self.proposals.iter()).any(|proposal| proposal.order.is_held())
    }

    /// Whether the autopilot could take these landings.
    pub fn can_wait(&self) -> bool {
        let mut orders = self.proposals.iter().map(|proposal| &proposal.order);
        orders.all(|order| order.anyway.is_none() && order.closes.is_empty())
    }

    fn must_wait(&self, state: &State) -> bool {
        self.can_wait()
            && (self.proposals.iter().any(Proposal::must_wait) || !self.clashes(state).is_empty())
    }

    fn is_local(&self) -> bool {
        (self.proposals.iter()).all(|proposal| proposal.order.route == Route::Local)
    }

    /// The conflicts that the radar has found among these lanes.
    fn clashes(&self, state: &State) -> Vec<Sentence> {
        let mut lines = Vec::new();
        for (at, proposal) in self.proposals.iter().enumerate() {
            let view = state.here.view(proposal.order.lane);
            for clash in view.iter().flat_map(|view| &view.forecast.lanes) {
                if self.proposals[..at]
                    .iter()
                    .any(|earlier| earlier.order.lane == clash.lane)
                {
                    let paths = text::list(&clash.paths);
                    let words = format!(
                        "! {} conflicts with {} in {paths}",
                        proposal.name, clash.name
                    );
                    lines.extend(Tone::Doubt.lines(0, &words));
                }
            }
        }
        lines
    }

    /// The agent's draft opens in the editor, so that it is read before it is used.
    pub fn take_draft(&mut self, lane: LaneId, draft: Result<String>) {
        self.status = draft
            .as_ref()
            .err()
            .map(|error| Tone::Bad.say(&error.cause));
        let at = (self.proposals.iter()).position(|proposal| proposal.order.lane == lane);
        if let Some((at, draft)) = at.zip(draft.ok()).filter(|_| self.editor.is_none()) {
            self.at = at;
            self.editor = Some(Editor::new(&draft));
        }
    }

    pub fn approve(&self, state: &mut State) {
        let proposals = self.proposals.clone();
        let lanes = Vec::from_iter(proposals.iter().map(|proposal| proposal.order.lane));
        // The operator has been shown all that the confirmation would show.
        begin(state, Request::assuming_yes(LandWhenReady { proposals }));
        if self.is_approval {
            flow::move_on(state, &lanes);
        }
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

    fn lines(&self, state: &State) -> Vec<Line<'static>> {
        let mut lines =
            Vec::from_iter(self.status.clone().map(|status| Sentence::new(0, [status])));
        lines.extend(self.clashes(state));
        if self.must_wait(state) {
            let offer = format!("It cannot land at once. Press r to approve it. {WHEN_READY}");
            lines.extend(Tone::Active.lines(0, &offer));
        }
        lines.extend(describe_proposals(&self.proposals));
        prose::lines(&lines, frame::dialog_width(state))
    }

    fn hints<'a>(&self, state: &State, edit_label: &'a str) -> Vec<Hint<'a>> {
        let mut hints = vec![match (self.is_held(), self.is_local()) {
            (true, _) if self.scroll < frame::overflow(state, &self.lines(state)) => {
                ("a", "read on")
            }
            (true, _) => ("a", "accept"),
            (false, true) => ("y", "land"),
            (false, false) => ("y", "push"),
        }];
        if self.can_wait() && !self.is_held() {
            let comes_first = self.is_approval || self.must_wait(state);
            hints.insert(usize::from(!comes_first), ("r", "when ready"));
        }
        hints.extend([("e", edit_label), ("w", "agent drafts")]);
        if self.is_local() {
            hints.push(("s", "style"));
        }
        if self.proposals.len() > 1 {
            hints.push(("Tab", "lane"));
        }
        hints.push(("Esc", "cancel"));
        hints
    }
}

impl Dialog for Landing {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        let is_held = self.is_held();
        let can_wait = self.can_wait();
        let furthest = match self.editor {
            Some(_) => 0,
            None => frame::overflow(state, &self.lines(state)),
        };
        let Some(order) = self
            .proposals
            .get_mut(self.at)
            .map(|proposal| &mut proposal.order)
        else {
            return Next::Close;
        };
        match (&mut self.editor, key.code) {
            (Some(editor), _) if is_plain_enter(key) => {
                let message = editor.text().trim().to_owned();
                if !message.is_empty() {
                    order.reword(message);
                    self.editor = None;
                }
            }
            (Some(editor), _) => editor.key(key),
            (None, KeyCode::Char('n' | 'q')) => return Next::Close,
            // Until the operator has seen every hold, the key scrolls instead of accepting them.
            (None, KeyCode::Char('a')) if is_held && self.scroll < furthest => {
                self.scroll = slide(self.scroll, scroll_by(KeyCode::PageDown), furthest + 1);
            }
            (None, KeyCode::Char('a')) if is_held => {
                for proposal in &mut self.proposals {
                    proposal.order.accepts_holds = true;
                }
                self.status = None;
            }
            (None, KeyCode::Enter | KeyCode::Char('y' | 'r')) if is_held => {
                let words = "Read the held changes, and press a to accept them.";
                self.status = Some(Tone::Doubt.say(words));
            }
            (None, code)
                if can_wait
                    && (code == KeyCode::Char('r')
                        || (code == KeyCode::Enter && self.is_approval)) =>
            {
                self.approve(state);
                return Next::Close;
            }
            (None, KeyCode::Enter | KeyCode::Char('y')) => {
                let land = Land {
                    proposals: self.proposals.clone(),
                    shows_output: false,
                };
                // This dialog has shown all that the confirmation would.
                begin(state, Request::assuming_yes(land));
                state.dialogs.close::<Compare>();
                return Next::Close;
            }
            (None, KeyCode::Char('e')) => self.editor = Some(Editor::new(&order.message)),
            (None, KeyCode::Char('w')) => {
                self.status = Some(Tone::Active.say("An agent is writing the message…"));
                let order = order.clone();
                state.send(DraftMessage { order });
            }
            (None, KeyCode::Char('s')) => self.next_style(),
            (None, KeyCode::Tab) => self.at = step(self.at, 1, self.proposals.len()),
            (None, code) => self.scroll = slide(self.scroll, scroll_by(code), furthest + 1),
        }
        Next::Stay
    }

    fn escape(&mut self, _: &mut State) -> Next {
        match self.editor.take() {
            Some(_) => Next::Stay,
            None => Next::Close,
        }
    }

    fn paste(&mut self, _: &mut State, pasted: &str) {
        if let Some(editor) = &mut self.editor {
            editor.paste(pasted);
        }
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let name = (self.proposals.get(self.at)).map_or("", |proposal| &proposal.name);
        if let Some(editor) = &self.editor {
            let hints = [
                ("Enter", "keep"),
                ("Ctrl-j", "new line"),
                ("Esc", "discard"),
            ];
            let area = frame::dialog(
                state,
                &format!("The message for {name}"),
                12,
                &hints,
                canvas,
            );
            return editor.draw(area, true, canvas);
        }
        let edit_label = if self.proposals.len() > 1 {
            format!("edit {}'s", text::cut(name, 10))
        } else {
            "edit message".into()
        };
        let hints = self.hints(state, &edit_label);
        let title = landing_title(&self.proposals);
        frame::text_dialog(
            state,
            &title,
            &self.lines(state),
            self.scroll,
            &hints,
            canvas,
        );
    }
}
