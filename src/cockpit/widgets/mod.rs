//! The parts that panels and dialogs are drawn from.

mod canvas;
mod field;
pub mod frame;
pub mod prose;

use ratatui::style::Stylize;
use ratatui::text::Span;

pub use self::canvas::{Canvas, Target, hint_width};
pub use self::field::{Editor, Field};

/// The first of `length` items to show in `room` lines, so that the one `at` is near the middle.
pub fn window(at: usize, length: usize, room: u16) -> usize {
    at.saturating_sub(usize::from(room) / 2)
        .min(length.saturating_sub(room.into()))
}

/// Moves through a list of `length` items, wrapping around at its ends.
pub fn step(at: usize, by: isize, length: usize) -> usize {
    (at.cast_signed() + by)
        .rem_euclid(length.max(1).cast_signed())
        .cast_unsigned()
}

/// Moves through a list of `length` items, and stops at its ends.
pub fn slide(at: usize, by: isize, length: usize) -> usize {
    at.saturating_add_signed(by).min(length.saturating_sub(1))
}

/// The column before a row of a list, which shows whether the row is selected.
pub fn cursor(is_selected: bool) -> Span<'static> {
    if is_selected { "▌" } else { " " }.cyan()
}
