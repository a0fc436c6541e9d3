//! Passes the operator's bytes on unchanged, except for the key that leaves and for the mouse,
//! whose positions must be made relative to the panel.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Position, Rect};

use super::Leaving;
use crate::cockpit::keymap::Key;

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const MOUSE_START: &[u8] = b"\x1b[<";
/// No sequence that a key or the mouse sends is longer.
const MAX_SEQUENCE_LENGTH: usize = 32;
/// The bits of a mouse report that mark a motion and the wheel.
const MOTION_OR_WHEEL: u16 = 32 | 64;
const WHEEL: u16 = 64;

pub struct KeyFilter {
    back_key: Vec<Vec<u8>>,
    is_pasting: bool,
    /// A button went down inside the panel, so its drag and its release belong there too.
    is_dragging: bool,
    /// The start of a sequence whose end has not been read yet.
    partial: Vec<u8>,
}

impl KeyFilter {
    pub fn new(back_key: &str) -> Self {
        let key = Key::parse(back_key).map(Key::event);
        Self {
            back_key: key.map(encodings).unwrap_or_default(),
            is_pasting: false,
            is_dragging: false,
            partial: Vec::new(),
        }
    }

    /// Adds to `out` what tmux is to get. What follows a key that leaves is dropped, since it must
    /// reach neither the agent nor the cockpit's commands.
    pub fn take(&mut self, bytes: &[u8], area: Rect, out: &mut Vec<u8>) -> Option<Leaving> {
        let mut input = std::mem::take(&mut self.partial);
        input.extend(bytes);
        let mut rest = &input[..];
        while !rest.is_empty() {
            let Some(length) = self.token_length(rest) else {
                self.partial = rest.to_vec();
                break;
            };
            let (token, later) = rest.split_at(length);
            rest = later;
            match token {
                PASTE_START | PASTE_END => self.is_pasting = token == PASTE_START,
                _ if self.is_pasting => {}
                _ if self.back_key.iter().any(|key| key == token) => return Some(Leaving::BackKey),
                _ if token.starts_with(MOUSE_START) => match self.take_mouse(token, area, out) {
                    Some(position) => return Some(Leaving::Click(position)),
                    None => continue,
                },
                _ => {}
            }
            out.extend(token);
        }
        None
    }

    /// The length of the key at the start of `bytes`, or `None` if more of it is to come.
    fn token_length(&self, bytes: &[u8]) -> Option<usize> {
        if self.is_pasting {
            return match bytes.starts_with(PASTE_END) {
                true => Some(PASTE_END.len()),
                false => (!PASTE_END.starts_with(bytes)).then_some(1),
            };
        }
        match bytes {
            // Alone, these are Escape and Alt-[.
            [0x1b] | [0x1b, b'['] => Some(bytes.len()),
            [0x1b, b'[', params @ ..] => {
                match params.iter().position(|byte| !(0x20..0x40).contains(byte)) {
                    Some(at) => Some(at + 3),
                    None => (bytes.len() > MAX_SEQUENCE_LENGTH).then_some(bytes.len()),
                }
            }
            [0x1b, b'O', b'A'..=b'Z', ..] => Some(3),
            [0x1b, b' '..=b'~', ..] => Some(2),
            _ => Some(1),
        }
    }

    /// Gives the position of a click outside the panel.
    fn take_mouse(&mut self, token: &[u8], area: Rect, out: &mut Vec<u8>) -> Option<Position> {
        let (last, numbers) = token[MOUSE_START.len()..].split_last()?;
        let mut numbers = str::from_utf8(numbers)
            .ok()?
            .split(';')
            .map(str::parse::<u16>);
        let mut next = || numbers.next()?.ok();
        let button = next()?;
        let position = Position::new(next()?.checked_sub(1)?, next()?.checked_sub(1)?);
        let is_press = *last == b'M' && button & MOTION_OR_WHEEL == 0;
        let is_inside = area.contains(position);
        if is_press && !is_inside {
            return Some(position);
        }
        let is_release = *last == b'm';
        // The release of the click that brought the focus here has no press.
        let belongs_here = if is_release {
            self.is_dragging
        } else {
            is_inside || (self.is_dragging && button & WHEEL == 0)
        };
        if belongs_here {
            let within =
                |at: u16, start: u16, length: u16| (at.saturating_sub(start) + 1).min(length);
            let x = within(position.x, area.x, area.width);
            let y = within(position.y, area.y, area.height);
            out.extend(format!("\x1b[<{button};{x};{y}{}", char::from(*last)).bytes());
        }
        self.is_dragging = is_press || (self.is_dragging && !is_release);
        None
    }
}

/// The ways in which terminals send a key, the usual one first.
fn encodings(key: KeyEvent) -> Vec<Vec<u8>> {
    const FUNCTION_KEYS: [&str; 12] = [
        "OP", "OQ", "OR", "OS", "[15~", "[17~", "[18~", "[19~", "[20~", "[21~", "[23~", "[24~",
    ];
    let has_alt = key.modifiers.contains(KeyModifiers::ALT);
    let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
    let after_escape = |rest: &str| vec![format!("\x1b{rest}").into_bytes()];
    let c = match key.code {
        KeyCode::Char(c) => c,
        KeyCode::Enter => '\r',
        KeyCode::Tab => '\t',
        KeyCode::Backspace => '\x7f',
        KeyCode::Esc => '\x1b',
        KeyCode::Up => return after_escape("[A"),
        KeyCode::Down => return after_escape("[B"),
        KeyCode::Right => return after_escape("[C"),
        KeyCode::Left => return after_escape("[D"),
        KeyCode::F(number @ 1..=12) if key.modifiers.is_empty() => {
            return after_escape(FUNCTION_KEYS[usize::from(number) - 1]);
        }
        _ => return Vec::new(),
    };
    let plain = match c {
        // crossterm reports Ctrl-\ to Ctrl-_ as Ctrl-4 to Ctrl-7.
        '4'..='7' if has_control => char::from(c as u8 - b'4' + 0x1c),
        ' '..='~' if has_control => char::from(c as u8 & 0x1f),
        _ => c,
    };
    let mut all = vec![format!("{}{plain}", if has_alt { "\x1b" } else { "" })];
    if has_alt || has_control {
        let modifiers = 1 + 2 * u8::from(has_alt) + 4 * u8::from(has_control);
        let code = u32::from(c);
        all.extend([
            format!("\x1b[27;{modifiers};{code}~"),
            format!("\x1b[{code};{modifiers}u"),
        ]);
    }
    all.into_iter().map(String::into_bytes).collect()
}

/// The bytes of an event that was read just before the focus moved.
pub fn encode_event(event: Event) -> Vec<u8> {
    match event {
        Event::Key(key) => encodings(key).into_iter().next().unwrap_or_default(),
        Event::Paste(text) => [PASTE_START, text.as_bytes(), PASTE_END].concat(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` separates two reads, and `^` is Escape. The panel is 10 by 5 cells at column 20, row 2.
    fn filtered(back_key: &str, typed: &str) -> String {
        let mut filter = KeyFilter::new(back_key);
        let mut out = Vec::new();
        for read in typed.replace('^', "\x1b").split('|') {
            match filter.take(read.as_bytes(), Rect::new(20, 2, 10, 5), &mut out) {
                Some(Leaving::Click(at)) => {
                    out.extend(format!("<click {} {}>", at.x, at.y).bytes())
                }
                Some(_) => out.extend(b"<back>"),
                None => {}
            }
        }
        String::from_utf8(out).unwrap().replace('\x1b', "^")
    }

    #[test]
    fn keys_pass_unchanged_until_the_one_that_leaves() {
        for typed in [
            "日本\x03\r",
            "^",
            "^[",
            "^b^[13;2u^[27;2;13~^OA",
            "^[200~a\x1db^[<0;1;1M^[201~",
        ] {
            assert_eq!(filtered("Ctrl-]", typed), typed);
        }
        for (back_key, typed, expected) in [
            ("Ctrl-]", "a\x1dq", "a<back>"),
            ("Ctrl-]", "^\x1d", "^<back>"),
            ("Ctrl-]", "a^[27;5|;93~", "a<back>"),
            ("Ctrl-]", "^[93;5u", "<back>"),
            ("Ctrl-]", "^[200~x^|[201~\x1d", "^[200~x^[201~<back>"),
            ("Alt-q", "q\x1d^q", "q\x1d<back>"),
            ("F12", "^[23~^[24~", "^[23~<back>"),
        ] {
            assert_eq!(filtered(back_key, typed), expected, "{typed:?}");
        }
    }

    #[test]
    fn the_mouse_is_made_relative_to_the_panel_and_a_click_outside_leaves() {
        for (typed, expected) in [
            ("^[<0;21;3M^[<0;21;3m", "^[<0;1;1M^[<0;1;1m"),
            ("^[<64;25|;4M", "^[<64;5;2M"),
            (
                "^[<0;22;4M^[<32;90;1M^[<0;90;1m",
                "^[<0;2;2M^[<32;10;1M^[<0;10;1m",
            ),
            ("^[<0;22;4m^[<64;1;1M^[<0;0;99999M", ""),
            ("^[<0;3;4Mq", "<click 2 3>"),
        ] {
            assert_eq!(filtered("Ctrl-]", typed), expected, "{typed:?}");
        }
    }
}
