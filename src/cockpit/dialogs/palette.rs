//! Finds any action by its name. As a lane's menu, it lists what that lane can do now.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{Dialog, Next, ranked, step_by};
use crate::cockpit::actions::{self, ACTIONS, Context, Entry};
use crate::cockpit::state::State;
use crate::cockpit::update::perform;
use crate::cockpit::widgets::{Canvas, Field, Target, cursor, frame, step};
use crate::model::base::text;

const MIN_HEIGHT: usize = 13;

pub struct Palette {
    title: String,
    /// They are chosen when it opens, so that no row moves while the operator reads.
    entries: Vec<Offered>,
    query: Field,
    at: usize,
}

struct Offered {
    entry: &'static Entry,
    applies: bool,
}

impl Palette {
    pub fn new(state: &State) -> Self {
        let offer = |entry: &'static Entry| Offered {
            entry,
            applies: actions::applies(state, entry.action),
        };
        let mut entries = Vec::from_iter(ACTIONS.iter().map(offer));
        entries.sort_by_key(|offered| !offered.applies);
        Self {
            title: "Commands".into(),
            entries,
            query: Field::default(),
            at: 0,
        }
    }

    pub fn menu(state: &State) -> Self {
        let mut menu = Self::new(state);
        (menu.entries).retain(|offered| offered.applies && offered.entry.context == Context::Lane);
        let views = state
            .targets()
            .into_iter()
            .filter_map(|lane| state.here.view(lane));
        menu.title = text::list(&Vec::from_iter(views.map(|view| view.lane().name())));
        menu
    }

    fn matches(&self) -> Vec<&Offered> {
        ranked(&self.entries, self.query.text(), |offered| {
            [offered.entry.name, offered.entry.about]
        })
    }

    fn run(&self, state: &mut State, at: usize) -> Next {
        if let Some(offered) = self.matches().get(at) {
            perform(state, offered.entry.action);
        }
        Next::Close
    }
}

impl Dialog for Palette {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        if key.code == KeyCode::Enter {
            return self.run(state, self.at);
        }
        if let Some(by) = step_by(key.code) {
            self.at = step(self.at, by, self.matches().len());
        } else {
            self.query.key(key);
            self.at = 0;
        }
        Next::Stay
    }

    fn paste(&mut self, _: &mut State, pasted: &str) {
        self.query.paste(pasted);
        self.at = 0;
    }

    fn click(&mut self, state: &mut State, target: Target) -> Next {
        match target {
            Target::Item(at) => self.run(state, at),
            _ => Next::Stay,
        }
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let height = (self.entries.len() + 1).min(usize::from(state.size.rows / 2).max(MIN_HEIGHT));
        let hints = [("Enter", "run"), ("Esc", "cancel")];
        let area = frame::dialog(state, &self.title, height, &hints, canvas);
        let heights = [Constraint::Length(1), Constraint::Fill(1)];
        let [mut top, list] = area.layout(&Layout::vertical(heights));
        canvas.put_next(&mut top, " : ".cyan());
        let query = self.query.spans(top.width.into(), true);
        canvas.put_next(&mut top, query);

        let matches = self.matches();
        if matches.is_empty() {
            canvas.put([&Line::from("  No command matches.").dim()], list);
        }
        canvas.put_list(matches.len(), self.at, list, |at| {
            let Offered { entry, applies } = matches[at];
            let keys = state.preferences.keymap.keys(entry.action);
            let keys = Vec::from_iter(keys.map(|key| key.to_string())).join(" ");
            let room = usize::from(list.width).saturating_sub(text::width(&keys) + 4);
            let mut about = Span::raw(format!(" {}", text::fit(entry.about, room)));
            if at == self.at {
                about = about.bold();
            } else if !applies {
                about = about.dim();
            }
            Line::from(vec![
                cursor(at == self.at),
                about,
                format!(" {keys}").cyan(),
            ])
        });
    }
}
