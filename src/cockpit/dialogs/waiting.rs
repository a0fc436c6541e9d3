//! Stands in for a dialog that a request may yet open. Keys typed meanwhile answer nothing.

use crossterm::event::KeyEvent;
use ratatui::style::Stylize;
use ratatui::widgets::{Clear, Widget};

use super::{Dialog, Next};
use crate::api::RequestId;
use crate::cockpit::layout;
use crate::cockpit::state::State;
use crate::cockpit::widgets::Canvas;
use crate::model::base::ids::TreeId;
use crate::model::base::text;

/// What the operator meant by a request that several actions send.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Usual,
    FullScreen,
    /// With the content that they have reviewed, if any.
    Approve(Option<TreeId>),
}

pub struct Waiting {
    pub id: RequestId,
    pub words: String,
    /// If set, the wait ends when the request starts its work, and the status line shows this.
    pub once_started: Option<&'static str>,
    pub purpose: Purpose,
}

impl Dialog for Waiting {
    fn key(&mut self, _: &mut State, _: KeyEvent) -> Next {
        Next::Stay
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let mut footer = layout::areas(state).footer;
        canvas.clear_targets();
        Clear.render(footer, canvas);
        canvas.put_next(&mut footer, format!(" {}", text::line(&self.words)).cyan());
    }

    fn is_in_the_footer(&self) -> bool {
        true
    }
}
