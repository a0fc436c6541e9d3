//! Keeps a held key or a double click from acting on something that its first press brought up.

use crossterm::event::KeyEvent;
use ratatui::layout::Position;

use crate::cockpit::widgets::Target;
use crate::model::base::ids::Timestamp;

/// This is longer than the delay before a held key repeats, and than a double click.
const REPEAT_WINDOW_MS: i64 = 700;

#[derive(Clone, Copy, PartialEq)]
pub enum Gesture {
    Key(KeyEvent),
    /// With what is under the pointer.
    Click(Position, Option<Target>),
}

#[derive(Default)]
pub struct Repeats {
    last: Option<(Gesture, Timestamp)>,
    /// The last gesture has taken the operator to another lane.
    pub has_moved_on: bool,
}

impl Repeats {
    pub fn admits(&mut self, gesture: Gesture, now: Timestamp) -> bool {
        let recent = self.last.filter(|(_, at)| now.0 - at.0 < REPEAT_WINDOW_MS);
        if let Some((last, _)) = recent {
            let is_misdirected = match (last, gesture) {
                (Gesture::Click(place, before), Gesture::Click(position, target)) => {
                    let is_button = matches!(target, Some(Target::Key(_) | Target::Action(_)));
                    place == position && is_button && (before != target || self.has_moved_on)
                }
                _ => last == gesture && self.has_moved_on,
            };
            if is_misdirected {
                self.last = Some((last, now));
                return false;
            }
        }
        self.last = Some((gesture, now));
        self.has_moved_on = false;
        true
    }
}
