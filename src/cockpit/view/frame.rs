//! The box that every dialog is drawn in.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::{Modifier, Style, Stylize};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::prose;
use crate::cockpit::state::State;
use crate::model::base::text;

const MAX_WIDTH: u16 = 100;

/// The width inside a dialog's border.
pub fn inner_width(state: &State) -> u16 {
    state.size.columns.saturating_sub(4).min(MAX_WIDTH)
}

/// How many lines fit inside a dialog.
pub fn max_lines(state: &State) -> u16 {
    state.size.rows.saturating_sub(4)
}

/// Dims the screen, draws a box in its middle, and returns the room inside.
pub fn draw(
    state: &State,
    title: &str,
    lines: usize,
    hints: &[(&str, &str)],
    buffer: &mut Buffer,
) -> Rect {
    let screen = Rect::new(0, 0, state.size.columns, state.size.rows);
    buffer.set_style(screen, Style::new().add_modifier(Modifier::DIM));
    let height = u16::try_from(lines)
        .unwrap_or(u16::MAX)
        .min(max_lines(state))
        + 2;
    let area = screen.centered(
        Constraint::Length(inner_width(state) + 2),
        Constraint::Length(height),
    );
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .title(format!(" {} ", text::line(title)).bold())
        .title_bottom(prose::hints(
            hints.iter().map(|(key, what)| (key.to_string(), *what)),
        ));
    let inner = block.inner(area);
    Clear.render(area, buffer);
    block.render(area, buffer);
    inner
}
