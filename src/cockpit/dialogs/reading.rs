//! The dialogs that are only read. Any key that does not scroll closes them.

use crossterm::event::KeyEvent;
use ratatui::text::Line;

use super::{Dialog, Next, scroll_by};
use crate::cockpit::actions::Action;
use crate::cockpit::panels::graph;
use crate::cockpit::state::State;
use crate::cockpit::widgets::{Canvas, frame, prose, slide};
use crate::model::base::error::Error;
use crate::present::tone::Sentence;

fn scroll_or_close(scroll: &mut usize, furthest: usize, key: KeyEvent) -> Next {
    match scroll_by(key.code) {
        0 => Next::Close,
        by => {
            *scroll = slide(*scroll, by, furthest + 1);
            Next::Stay
        }
    }
}

/// What came of a request, where that needs more than the status line.
pub struct Report {
    title: &'static str,
    body: Vec<Sentence>,
    scroll: usize,
}

impl Report {
    pub fn new(title: &'static str, body: Vec<Sentence>) -> Self {
        Self {
            title,
            body,
            scroll: 0,
        }
    }

    pub fn of_failure(error: &Error) -> Self {
        Self::new("Not done", prose::explain(error))
    }

    fn lines(&self, state: &State) -> Vec<Line<'static>> {
        prose::lines(&self.body, frame::dialog_width(state))
    }
}

impl Dialog for Report {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        let furthest = frame::overflow(state, &self.lines(state));
        scroll_or_close(&mut self.scroll, furthest, key)
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let hints = [("Esc", "close")];
        frame::text_dialog(
            state,
            self.title,
            &self.lines(state),
            self.scroll,
            &hints,
            canvas,
        );
    }
}

/// The selected node of the graph, as it is now.
#[derive(Default)]
pub struct NodeDetails {
    scroll: usize,
}

fn describe_node(state: &State) -> Option<(String, Vec<Line<'static>>)> {
    let run = &graph::shown(state)?.run;
    let at = state.panels.graph.selected()?;
    let node = run.graph.node(at);
    let lines = prose::lines(&run.details(at, false), frame::dialog_width(state));
    Some((format!("The {} {}", node.kind.word(), node.id), lines))
}

impl Dialog for NodeDetails {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        if state.preferences.keymap.action(key.into()) == Some(Action::Open) {
            graph::perform(state, Action::Open);
            return Next::Close;
        }
        let (_, lines) = describe_node(state).unwrap_or_default();
        scroll_or_close(&mut self.scroll, frame::overflow(state, &lines), key)
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let (title, lines) = describe_node(state).unwrap_or_default();
        let open = state.preferences.keymap.hint(Action::Open);
        let hints = [
            (open.as_str(), "its terminal, or its log"),
            ("Esc", "close"),
        ];
        frame::text_dialog(state, &title, &lines, self.scroll, &hints, canvas);
    }
}
