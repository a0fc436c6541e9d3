//! Keys as the config spells them, and which action each one has.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::actions::{ACTIONS, Action};
use crate::model::base::error::Error;
use crate::model::base::text;

const NAMED: [(&str, KeyCode); 15] = [
    ("Esc", KeyCode::Esc),
    ("Enter", KeyCode::Enter),
    ("Space", KeyCode::Char(' ')),
    ("Tab", KeyCode::Tab),
    ("BackTab", KeyCode::BackTab),
    ("Backspace", KeyCode::Backspace),
    ("Delete", KeyCode::Delete),
    ("Up", KeyCode::Up),
    ("Down", KeyCode::Down),
    ("Left", KeyCode::Left),
    ("Right", KeyCode::Right),
    ("Home", KeyCode::Home),
    ("End", KeyCode::End),
    ("PageUp", KeyCode::PageUp),
    ("PageDown", KeyCode::PageDown),
];
const MODIFIERS: [(&str, KeyModifiers); 2] = [
    ("Ctrl-", KeyModifiers::CONTROL),
    ("Alt-", KeyModifiers::ALT),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(KeyCode, KeyModifiers);

impl Key {
    pub const ESCAPE: Self = Self(KeyCode::Esc, KeyModifiers::NONE);
    pub const PAGE_DOWN: Self = Self(KeyCode::PageDown, KeyModifiers::NONE);

    pub fn event(self) -> KeyEvent {
        KeyEvent::new(self.0, self.1)
    }

    pub fn parse(mut word: &str) -> Option<Self> {
        let mut modifiers = KeyModifiers::NONE;
        for (prefix, modifier) in MODIFIERS {
            if let Some(rest) = word.strip_prefix(prefix) {
                word = rest;
                modifiers |= modifier;
            }
        }
        let named = NAMED
            .iter()
            .find(|(name, _)| *name == word)
            .map(|(_, code)| *code);
        let function = || word.strip_prefix('F')?.parse().ok().map(KeyCode::F);
        Some(Self(
            named
                .or_else(|| word.parse().ok().map(KeyCode::Char))
                .or_else(function)?,
            modifiers,
        ))
    }
}

impl From<KeyEvent> for Key {
    /// Shift is in the character already.
    fn from(event: KeyEvent) -> Self {
        Self(event.code, event.modifiers - KeyModifiers::SHIFT)
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (prefix, modifier) in MODIFIERS {
            if self.1.contains(modifier) {
                f.write_str(prefix)?;
            }
        }
        match NAMED.iter().find(|(_, code)| *code == self.0) {
            Some((name, _)) => f.write_str(name),
            None => self.0.fmt(f),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Keymap(Vec<(Key, Action)>);

impl Keymap {
    /// The default keys with the user's changes applied, and an error for each invalid change.
    pub fn new(changes: &BTreeMap<String, String>) -> (Self, Vec<Error>) {
        let defaults = ACTIONS.iter().flat_map(|entry| {
            entry
                .keys
                .split_whitespace()
                .filter_map(Key::parse)
                .map(|key| (key, entry.action))
        });
        let mut keys: Vec<_> = defaults.collect();
        let mut faults = Vec::new();
        for (name, words) in changes {
            let action = ACTIONS
                .iter()
                .find(|entry| entry.name == name)
                .map(|entry| entry.action);
            // Esc always leads back.
            let parse = |word| Key::parse(word).filter(|key| *key != Key::ESCAPE);
            let chosen: Option<Vec<_>> = words.split_whitespace().map(parse).collect();
            match (action, chosen) {
                (Some(action), Some(chosen)) => {
                    keys.retain(|(key, other)| *other != action && !chosen.contains(key));
                    keys.extend(chosen.into_iter().map(|key| (key, action)));
                }
                (None, _) => {
                    let hint = text::suggest(
                        name,
                        &ACTIONS.iter().map(|entry| entry.name).collect::<Vec<_>>(),
                    );
                    faults.push(Error::refused(format!(
                        "[keys] in the config names no action `{name}`; {hint}"
                    )));
                }
                (_, None) => faults.push(Error::refused(format!(
                    "[keys] in the config: \"{words}\" is no key, such as x, Ctrl-x or F5"
                ))),
            }
        }
        (Self(keys), faults)
    }

    pub fn action(&self, key: Key) -> Option<Action> {
        self.0
            .iter()
            .find(|(other, _)| *other == key)
            .map(|(_, action)| *action)
    }

    pub fn keys(&self, action: Action) -> impl Iterator<Item = Key> {
        self.0
            .iter()
            .filter(move |(_, other)| *other == action)
            .map(|(key, _)| *key)
    }

    /// What to press. An action with no key is reached through the palette.
    pub fn hint(&self, action: Action) -> String {
        let first = |action| self.keys(action).next().map(|key| key.to_string());
        first(action)
            .or_else(|| first(Action::Palette))
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_key_is_spelled_right_and_has_one_action() {
        let (keymap, _) = Keymap::new(&BTreeMap::new());
        for entry in ACTIONS {
            assert_eq!(
                keymap
                    .keys(entry.action)
                    .map(|key| key.to_string())
                    .collect::<Vec<_>>()
                    .join(" "),
                entry.keys
            );
            assert!(
                keymap
                    .keys(entry.action)
                    .all(|key| keymap.action(key) == Some(entry.action))
            );
        }
    }

    #[test]
    fn a_chosen_key_replaces_the_default_and_is_taken_from_its_old_action() {
        let changes = [("land", "c F5"), ("lnad", "x"), ("quit", "Meta-q")]
            .map(|(name, keys)| (name.into(), keys.into()));
        let (keymap, faults) = Keymap::new(&changes.into());
        let action = |word| keymap.action(Key::parse(word).unwrap());
        assert_eq!(
            [action("c"), action("F5"), action("L"), action("q")],
            [
                Some(Action::Land),
                Some(Action::Land),
                None,
                Some(Action::Quit)
            ]
        );
        assert_eq!(faults.len(), 2);
    }
}
