//! The field in the bottom bar that filters the lanes, or finds a file.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::style::Stylize;
use ratatui::widgets::{Clear, Widget};

use super::{Dialog, Next, step_by};
use crate::cockpit::layout;
use crate::cockpit::panels::list;
use crate::cockpit::state::State;
use crate::cockpit::widgets::{Canvas, Field, Target};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Search {
    Lanes,
    Files,
}

impl Search {
    fn edit(self, state: &mut State, change: impl FnOnce(&mut Field)) {
        match self {
            Self::Lanes => change(&mut state.selection.filter),
            Self::Files => {
                change(&mut state.panels.files.query);
                state.panels.files.move_by(isize::MIN);
            }
        }
    }
}

impl Dialog for Search {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        match (step_by(key.code), *self) {
            _ if key.code == KeyCode::Enter => return Next::Close,
            (Some(by), Self::Lanes) => list::move_by(state, by),
            (Some(by), Self::Files) => state.panels.files.move_by(by),
            (None, _) => self.edit(state, |field| field.key(key)),
        }
        Next::Stay
    }

    fn escape(&mut self, state: &mut State) -> Next {
        self.edit(state, |field| *field = Field::default());
        Next::Close
    }

    fn paste(&mut self, state: &mut State, pasted: &str) {
        self.edit(state, |field| field.paste(pasted));
    }

    /// A click on what was found ends the search there.
    fn click(&mut self, state: &mut State, target: Target) -> Next {
        match target {
            Target::Lane(spot) => state.go_to(spot),
            Target::Item(at) => crate::cockpit::panels::click_item(state, at),
            _ => {}
        }
        Next::Close
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let mut footer = layout::areas(state).footer;
        let (lead, field) = match self {
            Self::Lanes => (" /", &state.selection.filter),
            Self::Files => (" find: ", &state.panels.files.query),
        };
        Clear.render(footer, canvas);
        canvas.put_next(&mut footer, lead.cyan());
        let spans = field.spans(footer.width.into(), true);
        canvas.put_next(&mut footer, spans);
    }

    fn is_in_the_footer(&self) -> bool {
        true
    }
}
