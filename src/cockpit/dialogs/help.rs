//! Lists the keys by section, and searches them.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::{Dialog, Next, scroll_by};
use crate::cockpit::actions::{ACTIONS, Entry, Section};
use crate::cockpit::state::State;
use crate::cockpit::update::perform;
use crate::cockpit::widgets::{Canvas, Field, Target, frame, prose, slide};
use crate::model::base::text;
use crate::present::tone::Tone;

const KEY_WIDTH: usize = 9;
const MIN_COLUMN_WIDTH: u16 = 38;

#[derive(Default)]
pub struct Help {
    query: Option<Field>,
    scroll: usize,
}

enum HelpRow {
    Text(Line<'static>),
    /// The place in the table of the action in each column.
    Actions(Vec<usize>),
}

fn columns(state: &State) -> u16 {
    (frame::dialog_width(state) / MIN_COLUMN_WIDTH).max(1)
}

impl Help {
    fn is_listed(&self, state: &State, entry: &Entry, section: &str) -> bool {
        let key = state.preferences.keymap.keys(entry.action).next();
        let Some(query) = self.query.as_ref().and_then(Field::given) else {
            return key.is_some();
        };
        let words = format!("{section} {} {}", entry.name, entry.about).to_lowercase();
        key.is_some_and(|key| key.to_string() == query)
            || (query.to_lowercase().split_whitespace()).all(|word| words.contains(word))
    }

    fn rows(&self, state: &State) -> Vec<HelpRow> {
        let width = frame::dialog_width(state);
        let mut rows = Vec::new();
        if let Some(query) = &self.query {
            let mut spans = query.spans(usize::from(width).saturating_sub(3), true);
            spans.insert(0, " /".cyan());
            rows.push(HelpRow::Text(spans.into()));
        }
        for (section, title) in Section::ALL {
            let is_wanted = |at: &usize| {
                ACTIONS[*at].section == section && self.is_listed(state, &ACTIONS[*at], title)
            };
            let listed = Vec::from_iter((0..ACTIONS.len()).filter(is_wanted));
            if listed.is_empty() {
                continue;
            }
            rows.push(HelpRow::Text(Line::from(format!(" {title}").bold())));
            let height = listed.len().div_ceil(columns(state).into());
            for row in 0..height {
                let across = listed.iter().copied().skip(row).step_by(height);
                rows.push(HelpRow::Actions(across.collect()));
            }
            if section == Section::Daily && self.query.is_none() {
                rows.extend(legend(state, width).into_iter().map(HelpRow::Text));
            }
            rows.push(HelpRow::Text(Line::default()));
        }
        rows.pop_if(|last| matches!(last, HelpRow::Text(line) if line.spans.is_empty()));
        rows
    }
}

fn legend(state: &State, width: u16) -> Vec<Line<'static>> {
    let words = format!(
        "\n{} leaves a terminal, and Esc a panel. The mouse works everywhere.\n\
         ! waits for you  ✗ failed  ? in doubt  ◆ done, unseen  ✓ ready  ● working",
        state.preferences.back_key
    );
    prose::paragraph(Tone::Faint, &words, width)
}

impl Dialog for Help {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        let is_letter = matches!(key.code, KeyCode::Char(_));
        match (&mut self.query, scroll_by(key.code)) {
            (Some(query), by) if by == 0 || is_letter => {
                query.key(key);
                self.scroll = 0;
            }
            (None, _) if key.code == KeyCode::Char('/') => {
                self.query = Some(Field::default());
                self.scroll = 0;
            }
            (_, 0) => return Next::Close,
            (_, by) => {
                let furthest =
                    (self.rows(state).len()).saturating_sub(frame::max_lines(state).into());
                self.scroll = slide(self.scroll, by, furthest + 1);
            }
        }
        Next::Stay
    }

    fn paste(&mut self, _: &mut State, pasted: &str) {
        self.query.get_or_insert_default().paste(pasted);
        self.scroll = 0;
    }

    fn click(&mut self, state: &mut State, target: Target) -> Next {
        let Target::Item(at) = target else {
            return Next::Stay;
        };
        perform(state, ACTIONS[at].action);
        Next::Close
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let rows = self.rows(state);
        // It keeps its size during a search, so that the field stays in place.
        let height = Self::default().rows(state).len();
        let hints = [("/", "search"), ("Esc", "close")];
        let hints = &hints[usize::from(self.query.is_some())..];
        let area = frame::dialog(state, "Keys", height, hints, canvas);
        let width = area.width / columns(state);
        for (row, place) in rows.iter().skip(self.scroll).zip(area.rows()) {
            let listed = match row {
                HelpRow::Text(line) => {
                    canvas.put([line], place);
                    continue;
                }
                HelpRow::Actions(listed) => listed,
            };
            for (column, at) in (0..).zip(listed) {
                let entry = &ACTIONS[*at];
                let key = text::fit(&state.preferences.keymap.hint(entry.action), KEY_WIDTH);
                let cell = Rect::new(place.x + column * width, place.y, width, 1);
                let line = Line::from(vec![format!(" {key}").cyan().bold(), entry.about.into()]);
                canvas.put([&line], cell);
                canvas.add_target(cell, Target::Item(*at));
            }
        }
        let below = rows
            .len()
            .saturating_sub(self.scroll + usize::from(area.height));
        frame::more(below, area, canvas);
    }
}
