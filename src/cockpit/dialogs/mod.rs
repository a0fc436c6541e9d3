//! The dialogs. Each owns its state, its input and its drawing, and they open on top of one
//! another.

mod autopilot;
mod compare;
mod confirm;
mod goal;
mod help;
pub mod inbox;
mod landing;
mod log;
mod message;
mod new_lane;
mod pairing;
mod palette;
mod picker;
mod prompt;
mod reading;
mod rules;
mod search;
mod tasks;
mod waiting;

use std::any::Any;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

pub use self::autopilot::Autopilot;
pub use self::compare::Compare;
pub use self::confirm::Confirm;
pub use self::goal::GoalDialog;
pub use self::help::Help;
pub use self::landing::Landing;
pub use self::log::{Log, log_lines};
pub use self::message::{MessageDialog, MessageDraft};
pub use self::new_lane::{NewLaneDialog, NewLaneForm};
pub use self::pairing::Pairing;
pub use self::palette::Palette;
pub use self::picker::Picker;
pub use self::prompt::Prompt;
pub use self::reading::{NodeDetails, Report};
pub use self::rules::Rules;
pub use self::search::Search;
pub use self::tasks::Tasks;
pub use self::waiting::{Purpose, Waiting};
use super::state::State;
use super::widgets::{Canvas, Target};

/// Whether a dialog stays open after its input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Stay,
    Close,
}

pub trait Dialog: Any {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next;

    fn draw(&self, state: &State, canvas: &mut Canvas);

    fn escape(&mut self, _state: &mut State) -> Next {
        Next::Close
    }

    fn paste(&mut self, _state: &mut State, _pasted: &str) {}

    /// A click on one of its items or choices. A click on a hint comes as that hint's key.
    fn click(&mut self, _state: &mut State, _target: Target) -> Next {
        Next::Stay
    }

    /// Whether the dialog beneath it still shows.
    fn is_in_the_footer(&self) -> bool {
        false
    }
}

#[derive(Default)]
pub struct Dialogs(Vec<Box<dyn Dialog>>);

impl Dialogs {
    pub fn open(&mut self, dialog: impl Dialog) {
        self.0.push(Box::new(dialog));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn top<D: Dialog>(&self) -> Option<&D> {
        (self.0.last()?.as_ref() as &dyn Any).downcast_ref()
    }

    pub fn find<D: Dialog>(&mut self) -> Option<&mut D> {
        let mut dialogs = self.0.iter_mut().rev();
        dialogs.find_map(|dialog| (dialog.as_mut() as &mut dyn Any).downcast_mut())
    }

    /// Closes the topmost dialog of this kind that is wanted, and gives it.
    pub fn close_if<D: Dialog>(&mut self, is_wanted: impl Fn(&D) -> bool) -> Option<Box<D>> {
        let at = self.0.iter().rposition(|dialog| {
            (dialog.as_ref() as &dyn Any)
                .downcast_ref()
                .is_some_and(&is_wanted)
        })?;
        (self.0.remove(at) as Box<dyn Any>).downcast().ok()
    }

    pub fn close<D: Dialog>(&mut self) {
        self.close_if::<D>(|_| true);
    }

    pub fn close_all(&mut self) {
        self.0.clear();
    }

    pub fn draw(&self, state: &State, canvas: &mut Canvas) {
        let boxed = self.0.iter().rposition(|dialog| !dialog.is_in_the_footer());
        for dialog in &self.0[boxed.unwrap_or(0)..] {
            dialog.draw(state, canvas);
        }
    }
}

/// Gives input to the top dialog. What that opens meanwhile goes on top of it.
pub fn handle(state: &mut State, input: impl FnOnce(&mut dyn Dialog, &mut State) -> Next) {
    let Some(mut dialog) = state.dialogs.0.pop() else {
        return;
    };
    let depth = state.dialogs.0.len();
    if input(dialog.as_mut(), state) == Next::Stay {
        let dialogs = &mut state.dialogs.0;
        dialogs.insert(depth.min(dialogs.len()), dialog);
    }
}

pub fn is_plain_enter(key: KeyEvent) -> bool {
    key.code == KeyCode::Enter && key.modifiers.is_empty()
}

pub fn is_control(key: KeyEvent, letter: char) -> bool {
    (key.code, key.modifiers) == (KeyCode::Char(letter), KeyModifiers::CONTROL)
}

pub fn scroll_by(key: KeyCode) -> isize {
    match key {
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::PageDown => 10,
        KeyCode::PageUp => -10,
        KeyCode::End => isize::MAX / 2,
        KeyCode::Home => isize::MIN / 2,
        _ => 0,
    }
}

/// How far a key moves through a list that stands beside a field.
fn step_by(key: KeyCode) -> Option<isize> {
    match key {
        KeyCode::Down | KeyCode::Tab => Some(1),
        KeyCode::Up | KeyCode::BackTab => Some(-1),
        _ => None,
    }
}

/// The items that match, best first. Each has a name and a description.
fn ranked<'a, T>(items: &'a [T], query: &str, words: impl Fn(&T) -> [&str; 2]) -> Vec<&'a T> {
    let matcher = SkimMatcherV2::default().ignore_case();
    let score = |item: &T| {
        let [name, about] = words(item);
        let exact = if name == query { 1_000_000 } else { 0 };
        matcher
            .fuzzy_match(name, query)
            .map(|score| score * 2 + exact)
            .max(matcher.fuzzy_match(about, query))
    };
    let mut found: Vec<_> = items
        .iter()
        .filter_map(|item| Some((score(item)?, item)))
        .collect();
    found.sort_by_key(|(score, _)| -score);
    found.into_iter().map(|(_, item)| item).collect()
}
