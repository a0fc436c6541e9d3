//! Writes a message to the agent of one lane, or of each marked one.

use crossterm::event::KeyEvent;
use ratatui::layout::{Constraint, Layout};

use super::{Dialog, Next, is_control, is_plain_enter};
use crate::api::commands::{SendMessage, WithdrawMessages};
use crate::cockpit::state::{Spot, State};
use crate::cockpit::update::begin;
use crate::cockpit::widgets::{Canvas, Editor, frame, prose};
use crate::model::base::error::Error;
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::present::wording;

const MAX_RECENT: usize = 5;

/// Each lane has its own, which is kept until it is sent.
#[derive(Default)]
pub struct MessageDraft {
    editor: Editor,
    error: Option<Error>,
}

impl MessageDraft {
    /// Puts a message that could not be sent before whatever has been typed since.
    pub fn take_back(&mut self, message: &str, error: Error) {
        self.editor = if self.editor.is_empty() {
            Editor::new(message)
        } else {
            Editor::new(&format!("{message}\n{}", self.editor.text()))
        };
        self.error = Some(error);
    }
}

pub struct MessageDialog {
    /// The lane whose draft it shows.
    spot: Spot,
    lanes: Vec<LaneId>,
}

impl MessageDialog {
    pub fn open(state: &mut State, lanes: Vec<LaneId>) {
        if let Some(first) = lanes.first() {
            let spot = (state.here.number, *first);
            state.drafts.messages.entry(spot).or_default();
            state.dialogs.open(Self { spot, lanes });
        }
    }

    fn editor<'a>(&self, state: &'a mut State) -> &'a mut Editor {
        &mut state.drafts.messages.entry(self.spot).or_default().editor
    }
}

impl Dialog for MessageDialog {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        let steer = is_control(key, 's');
        if steer || is_plain_enter(key) {
            let text = self.editor(state).text();
            state.drafts.messages.remove(&self.spot);
            for lane in self.lanes.iter().filter(|_| !text.trim().is_empty()) {
                let lane = (*lane).into();
                begin(
                    state,
                    SendMessage {
                        lane,
                        text: text.clone(),
                        steer,
                    },
                );
            }
            return Next::Close;
        }
        if is_control(key, 'x') {
            for lane in &self.lanes {
                state.send(WithdrawMessages { lane: *lane });
            }
        } else {
            self.editor(state).key(key);
        }
        Next::Stay
    }

    fn paste(&mut self, state: &mut State, pasted: &str) {
        self.editor(state).paste(pasted);
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let views = Vec::from_iter(self.lanes.iter().filter_map(|lane| state.here.view(*lane)));
        let Some(draft) = state.drafts.messages.get(&self.spot) else {
            return;
        };
        let mut recent = match views[..] {
            [only] => wording::messages(only),
            _ => Vec::new(),
        };
        recent.drain(..recent.len().saturating_sub(MAX_RECENT));
        recent.extend(draft.error.iter().flat_map(prose::explain));
        let recent = prose::lines(&recent, frame::dialog_width(state));

        let mut hints = vec![("Enter", "send"), ("Ctrl-j", "new line")];
        let mut panes = views.iter().flat_map(|view| &view.lane_state.pane);
        if panes.any(|pane| pane.steerable) {
            hints.push(("Ctrl-s", "steer"));
        }
        if views.iter().any(|view| view.lane().outbox.next().is_some()) {
            hints.push(("Ctrl-x", "clear queue"));
        }
        hints.push(("Esc", "close"));
        let names = Vec::from_iter(views.iter().map(|view| view.lane().name()));
        let title = format!("Message to {}", text::list(&names));
        let area = frame::dialog(state, &title, recent.len() + 5, &hints, canvas);
        let heights = [Constraint::Min(2), Constraint::Length(recent.len() as u16)];
        let [editor, below] = area.layout(&Layout::vertical(heights));
        draft.editor.draw(editor, true, canvas);
        canvas.put(&recent, below);
    }
}
