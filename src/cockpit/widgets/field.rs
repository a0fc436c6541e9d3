//! Text that the operator types: a field of one line, and an editor of several.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Modifier, Style, Stylize};
use ratatui::text::Span;
use ratatui::widgets::Widget;
use ratatui_textarea::{TextArea, WrapMode};

use super::Canvas;
use crate::model::base::text;

#[derive(Default)]
pub struct Field(Box<TextArea<'static>>);

impl Field {
    pub fn new(start: &str) -> Self {
        let mut field = Self::default();
        field.paste(start);
        field
    }

    pub fn text(&self) -> &str {
        self.0.lines().first().map_or("", String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_empty()
    }

    /// The text without the space around it, if there is any.
    pub fn given(&self) -> Option<String> {
        Some(self.text().trim().to_owned()).filter(|words| !words.is_empty())
    }

    pub fn key(&mut self, key: KeyEvent) {
        if !is_line_break(key) && key.code != KeyCode::Tab {
            edit(&mut self.0, key);
        }
    }

    pub fn paste(&mut self, pasted: &str) {
        let pasted = with_line_feeds(pasted);
        self.0.insert_str(text::line(pasted.trim_end_matches('\n')));
    }

    /// The part around the cursor that fits in `columns`.
    pub fn spans(&self, columns: usize, has_focus: bool) -> Vec<Span<'static>> {
        if !has_focus {
            return vec![text::cut(&text::line(self.text()), columns).into()];
        }
        let mut rest = self.text().chars();
        let before: String = rest.by_ref().take(self.0.cursor().1).collect();
        let under = text::line(&rest.next().unwrap_or(' ').to_string());
        let room = columns.saturating_sub(text::width(&under));
        let before = text::tail(&text::line(&before), room).to_owned();
        let after = text::cut(&text::line(rest.as_str()), room - text::width(&before));
        vec![before.into(), under.reversed(), after.into()]
    }
}

pub struct Editor(Box<TextArea<'static>>);

impl Default for Editor {
    fn default() -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(Style::new());
        Self(Box::new(area))
    }
}

impl Editor {
    pub fn new(start: &str) -> Self {
        let mut editor = Self::default();
        editor.0.insert_str(start);
        editor
    }

    pub fn lines(&self) -> &[String] {
        self.0.lines()
    }

    pub fn text(&self) -> String {
        self.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes any key but a plain Enter, which is the dialog's own.
    pub fn key(&mut self, key: KeyEvent) {
        if is_line_break(key) {
            self.0.insert_newline();
        } else {
            edit(&mut self.0, key);
        }
    }

    pub fn paste(&mut self, pasted: &str) {
        self.0.insert_str(with_line_feeds(pasted));
    }

    /// It leaves a margin of one column on either side.
    pub fn draw(&self, area: Rect, has_focus: bool, canvas: &mut Canvas) {
        let area = area.inner(Margin::new(1, 0));
        if !area.is_empty() {
            self.0.render(area, canvas);
        }
        if !has_focus {
            canvas.set_style(area, Style::new().remove_modifier(Modifier::REVERSED));
        }
    }
}

fn is_line_break(key: KeyEvent) -> bool {
    key.code == KeyCode::Enter
        || (matches!(key.code, KeyCode::Char('j' | 'm')) && key.modifiers == KeyModifiers::CONTROL)
}

fn edit(area: &mut TextArea, key: KeyEvent) {
    // As in a shell. The library would undo.
    if (key.code, key.modifiers) == (KeyCode::Char('u'), KeyModifiers::CONTROL) {
        area.delete_line_by_head();
    } else {
        area.input(key);
    }
}

/// Terminals send a pasted line break as a carriage return.
fn with_line_feeds(pasted: &str) -> String {
    pasted.replace("\r\n", "\n").replace('\r', "\n")
}
