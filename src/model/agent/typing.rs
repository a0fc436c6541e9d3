//! Follows what the operator types in a pane, to know whether the agent's editor is as it left it.

const ESCAPE: u16 = 27;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Typing {
    /// The operator has typed text that is not yet sent, so a paste would be added to it.
    draft: bool,
    /// The draft starts with a slash.
    command: bool,
    /// How many times Ctrl-U must be pressed before it takes the last line of the draft.
    further_lines: u32,
    /// The last key was Esc at the prompt. A second one opens a menu in some agents.
    escaped: bool,
    /// Enter was pressed at the prompt and no turn began, as when a command opens a menu.
    menu: bool,
    /// A turn was interrupted, and some agents then put its prompt back in the editor.
    pub interrupted: bool,
}

enum Key {
    Text(char),
    Enter,
    ClearLine,
    Clear,
    Escape,
}

impl Typing {
    pub fn is_touched(self) -> bool {
        self.draft || self.menu
    }

    pub fn leave_draft(&mut self) {
        self.draft = true;
    }

    pub fn turn_began(&mut self) {
        self.menu = false;
        self.interrupted = false;
    }

    /// Says whether there was a key among the bytes, which also carry the terminal's replies and
    /// the mouse.
    pub fn take(&mut self, bytes: &[u8], at_prompt: bool, at_dialog: bool) -> bool {
        let mut keys = Keys::default();
        vte::Parser::new().advance(&mut keys, bytes);
        if bytes.last() == Some(&(ESCAPE as u8)) {
            keys.found.push(Key::Escape);
        }
        for key in &keys.found {
            let escaped = std::mem::take(&mut self.escaped);
            match key {
                Key::Text(_) | Key::Enter if at_dialog => {}
                Key::Text(c) => {
                    if !self.draft {
                        self.command = *c == '/';
                    }
                    if matches!(c, '\n' | '\r') {
                        self.further_lines = self.further_lines.saturating_add(2);
                    }
                    self.draft = true;
                }
                Key::Enter => {
                    self.menu |= self.draft && (at_prompt || self.command);
                    self.draft = false;
                    self.further_lines = 0;
                }
                Key::ClearLine if self.further_lines > 0 => self.further_lines -= 1,
                Key::ClearLine => {
                    self.draft = false;
                    self.menu = false;
                }
                Key::Clear => {
                    *self = Self {
                        interrupted: !at_prompt,
                        ..Self::default()
                    }
                }
                Key::Escape => {
                    self.escaped = at_prompt && !self.menu && !escaped;
                    self.menu = escaped;
                    self.interrupted = self.interrupted || !at_prompt;
                }
            }
        }
        !keys.found.is_empty()
    }
}

#[derive(Default)]
struct Keys {
    found: Vec<Key>,
    pasting: bool,
}

impl Keys {
    fn key(&mut self, code: u16, control: bool) {
        self.found.push(match (code, control) {
            (13, false) if !self.pasting => Key::Enter,
            (ESCAPE, _) if !self.pasting => Key::Escape,
            (3, _) | (99, true) if !self.pasting => Key::Clear,
            (21, _) | (117, true) if !self.pasting => Key::ClearLine,
            _ => Key::Text(char::from_u32(code.into()).unwrap_or(' ')),
        });
    }
}

impl vte::Perform for Keys {
    fn print(&mut self, c: char) {
        self.found.push(Key::Text(c));
    }

    fn execute(&mut self, byte: u8) {
        self.key(byte.into(), false);
    }

    fn csi_dispatch(&mut self, params: &vte::Params, intermediates: &[u8], _: bool, action: char) {
        let numbers: Vec<u16> = params
            .iter()
            .filter_map(|param| param.first().copied())
            .collect();
        match (action, numbers.as_slice()) {
            _ if !intermediates.is_empty() => {}
            ('~', [mark @ (200 | 201)]) => self.pasting = *mark == 200,
            ('u', [code]) => self.key(*code, false),
            ('u', [code, modifiers]) | ('~', [27, modifiers, code]) => {
                self.key(*code, *modifiers > 1)
            }
            // Up brings back an earlier prompt.
            ('A', _) => self.found.push(Key::Text(' ')),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_or_a_menu_is_told_from_the_terminals_own_chatter() {
        for (keys, touched) in [
            (
                "\x1b[I\x1b[<0;3;4M\x1b]11;rgb:0/0/0\x1b\\\x1b[?62c\x1bP>|tmux\x1b\\\x1b[?1u",
                false,
            ),
            ("half a thought", true),
            ("half\x15", false),
            ("half\x1b[27;5;117~", false),
            ("\x1b[200~a\x15\x1b[201~", true),
            ("/model\r", true),
            ("/model\r\x1b", false),
            ("\r", false),
            ("one\ntwo\x15", true),
            ("one\ntwo\x03", false),
            ("\x1b[27u\x1b[27u", true),
        ] {
            let mut typing = Typing::default();
            typing.take(keys.as_bytes(), true, false);
            assert_eq!(typing.is_touched(), touched, "{keys:?}");
        }
        for (keys, touched) in [("/model\r", true), ("and then this\r", false)] {
            let mut during_a_turn = Typing::default();
            during_a_turn.take(keys.as_bytes(), false, false);
            assert_eq!(during_a_turn.is_touched(), touched, "{keys:?}");
        }
    }
}
