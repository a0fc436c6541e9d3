//! The borders around panels and dialogs.

use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::{Modifier, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::{Canvas, Target, hint_width};
use crate::cockpit::keymap::Key;
use crate::cockpit::state::State;
use crate::model::base::text;

const MAX_DIALOG_WIDTH: u16 = 100;

/// A key as the config spells it, and what it does.
pub type Hint<'a> = (&'a str, &'a str);

/// The room inside a border, and on its top and bottom edges.
pub struct Frame {
    pub top: Rect,
    pub inner: Rect,
    pub bottom: Rect,
}

impl Frame {
    pub fn draw(area: Rect, has_focus: bool, canvas: &mut Canvas) -> Self {
        let style = if has_focus {
            Style::new().cyan().bold()
        } else {
            Style::new().dim()
        };
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(style)
            .render(area, canvas);
        let edges = area.inner(Margin::new(1, 0));
        Self {
            top: edges.rows().next().unwrap_or_default(),
            inner: inside(area),
            bottom: edges.rows().next_back().unwrap_or_default(),
        }
    }
}

pub fn inside(area: Rect) -> Rect {
    area.inner(Margin::new(1, 1))
}

/// The title that has the focus is reversed, so that this shows without colour too.
pub fn title(words: &str, has_focus: bool) -> Span<'static> {
    let title = format!(" {words} ").bold();
    if has_focus {
        title.cyan().reversed()
    } else {
        title
    }
}

/// The width inside a dialog's border.
pub fn dialog_width(state: &State) -> u16 {
    state.size.columns.saturating_sub(2).min(MAX_DIALOG_WIDTH)
}

/// How many lines fit inside a dialog.
pub fn max_lines(state: &State) -> u16 {
    state.size.rows.saturating_sub(4)
}

/// Dims the screen, draws a box in its middle, and returns the room inside.
pub fn dialog(
    state: &State,
    heading: &str,
    lines: usize,
    hints: &[Hint],
    canvas: &mut Canvas,
) -> Rect {
    let screen = Rect::new(0, 0, state.size.columns, state.size.rows);
    canvas.set_style(screen, Style::new().add_modifier(Modifier::DIM));
    canvas.clear_targets();
    let height = u16::try_from(lines)
        .unwrap_or(u16::MAX)
        .min(max_lines(state));
    let mut room = usize::from(dialog_width(state));
    let fits = |(key, label): &&Hint| {
        let rest = room.checked_sub(hint_width(key, label));
        rest.inspect(|rest| room = *rest).is_some()
    };
    // The hints that do not fit on the border get a line above it.
    let (on_border, further) = hints.split_at(hints.iter().take_while(fits).count());
    let extra = u16::from(!further.is_empty());
    let area = screen.centered(
        Constraint::Length(dialog_width(state) + 2),
        Constraint::Length(height + extra + 2),
    );
    Clear.render(area, canvas);
    let mut frame = Frame::draw(area, true, canvas);
    let close = canvas.put_last(&mut frame.top, " × ".dim());
    canvas.add_target(close, Target::Key(Key::ESCAPE));
    let room = usize::from(frame.top.width).saturating_sub(2);
    let heading = text::cut(&text::line(heading), room);
    canvas.put_next(&mut frame.top, title(&heading, true));
    let above_border = frame.inner.rows().next_back().unwrap_or_default();
    for (hints, mut row) in [(on_border, frame.bottom), (further, above_border)] {
        for (key, label) in hints {
            canvas.put_hint(&mut row, key, label, Key::parse(key).map(Target::Key));
        }
    }
    frame.inner.height = frame.inner.height.saturating_sub(extra);
    frame.inner
}

/// How far a dialog with these lines can scroll.
pub fn overflow(state: &State, lines: &[Line]) -> usize {
    lines.len().saturating_sub(max_lines(state).into())
}

/// A dialog that is only text. It gives the room inside.
pub fn text_dialog(
    state: &State,
    heading: &str,
    lines: &[Line],
    scroll: usize,
    hints: &[Hint],
    canvas: &mut Canvas,
) -> Rect {
    let scroll = scroll.min(overflow(state, lines));
    let area = dialog(state, heading, lines.len(), hints, canvas);
    canvas.put(&lines[scroll..], area);
    more(overflow(state, lines) - scroll, area, canvas);
    area
}

/// Says in the bottom corner of `area` that there are lines below it.
pub fn more(below: usize, area: Rect, canvas: &mut Canvas) {
    if below > 0
        && let Some(mut last) = area.rows().next_back()
    {
        let note = canvas.put_last(&mut last, format!(" ↓ {below} more ").reversed());
        canvas.add_target(note, Target::Key(Key::PAGE_DOWN));
    }
}
