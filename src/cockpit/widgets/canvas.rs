//! A frame's cells, and what a click on each would mean.

use std::ops::{Deref, DerefMut};

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::window;
use crate::cockpit::actions::Action;
use crate::cockpit::keymap::Key;
use crate::cockpit::state::{Spot, Tab};
use crate::model::base::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    List,
    Lane(Spot),
    Panel,
    Tab(Tab),
    /// A row of the list in the open dialog or tab, or a node of the graph.
    Item(usize),
    /// One of the choices in a dialog's field.
    Choice {
        field: usize,
        choice: usize,
    },
    DiffRow {
        file: usize,
        row: usize,
    },
    Key(Key),
    Action(Action),
}

pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    /// Later ones lie over earlier ones.
    targets: Vec<(Rect, Target)>,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer) -> Self {
        Self {
            buffer,
            targets: Vec::new(),
        }
    }

    pub fn add_target(&mut self, area: Rect, target: Target) {
        self.targets.push((area, target));
    }

    /// A dialog covers all that was drawn before it.
    pub fn clear_targets(&mut self) {
        self.targets.clear();
    }

    /// The topmost first.
    pub fn targets_at(&self, position: Position) -> Vec<Target> {
        let targets = self.targets.iter().rev();
        targets
            .filter(|(area, _)| area.contains(position))
            .map(|(_, target)| *target)
            .collect()
    }

    pub fn put<'b>(&mut self, lines: impl IntoIterator<Item = &'b Line<'b>>, area: Rect) {
        for (line, row) in lines.into_iter().zip(area.rows()) {
            line.render(row, self.buffer);
        }
    }

    /// Draws the rows around the one `at`, each as an item that can be clicked.
    pub fn put_list(
        &mut self,
        length: usize,
        at: usize,
        area: Rect,
        line: impl Fn(usize) -> Line<'static>,
    ) {
        for (index, row) in (window(at, length, area.height)..length).zip(area.rows()) {
            line(index).render(row, self.buffer);
            self.add_target(row, Target::Item(index));
        }
    }

    /// Draws at the left of `row`, and moves the row's left edge past what was drawn.
    pub fn put_next<'b>(&mut self, row: &mut Rect, line: impl Into<Line<'b>>) -> Rect {
        let line = line.into();
        let width = u16::try_from(line.width()).map_or(row.width, |width| width.min(row.width));
        let used = Rect { width, ..*row };
        self.buffer.set_style(used, Style::reset());
        line.render(used, self.buffer);
        row.x += width;
        row.width -= width;
        used
    }

    /// Like `put_next`, from the right.
    pub fn put_last<'b>(&mut self, row: &mut Rect, line: impl Into<Line<'b>>) -> Rect {
        let line = line.into();
        let width = u16::try_from(line.width()).map_or(row.width, |width| width.min(row.width));
        row.width -= width;
        let mut end = Rect {
            x: row.right(),
            width,
            ..*row
        };
        self.put_next(&mut end, line)
    }

    /// Draws a key and what it does, if that fits whole.
    pub fn put_hint(&mut self, row: &mut Rect, key: &str, label: &str, target: Option<Target>) {
        if hint_width(key, label) > row.width.into() {
            return;
        }
        let spans = vec![
            format!(" {key}").cyan().bold(),
            Span::raw(format!(" {label} ")),
        ];
        let used = self.put_next(row, spans);
        if let Some(target) = target {
            self.add_target(used, target);
        }
    }
}

pub fn hint_width(key: &str, label: &str) -> usize {
    text::width(key) + text::width(label) + 3
}

impl Deref for Canvas<'_> {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        self.buffer
    }
}

impl DerefMut for Canvas<'_> {
    fn deref_mut(&mut self) -> &mut Buffer {
        self.buffer
    }
}
