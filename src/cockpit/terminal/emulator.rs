//! The screen that the tmux client draws on.

use std::num::NonZeroU16;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier, Style};
use terminal_colorsaurus::ColorPalette;
use vt100::{MouseProtocolMode, Screen};

use crate::model::base::text;

pub struct Emulator {
    parser: vt100::Parser<Requests>,
    follows_every_motion: bool,
}

/// What tmux asks of its terminal, besides drawing.
#[derive(Default)]
struct Requests {
    palette: Option<ColorPalette>,
    replies: String,
    /// What only the operator's own terminal can do.
    passed_on: String,
}

impl vt100::Callbacks for Requests {
    fn audible_bell(&mut self, _: &mut Screen) {
        self.passed_on.push('\x07');
    }

    fn copy_to_clipboard(&mut self, _: &mut Screen, _kind: &[u8], base64: &[u8]) {
        self.passed_on += &format!("\x1b]52;c;{}\x07", String::from_utf8_lossy(base64));
    }

    /// tmux delays the Escape key until its questions about the terminal are answered.
    fn unhandled_csi(
        &mut self,
        _: &mut Screen,
        first: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        c: char,
    ) {
        match (first, c, params) {
            (None, 'c', _) => self.replies += "\x1b[?1;2c",
            (Some(b'>'), 'c', _) => self.replies += "\x1b[>0;0;0c",
            (Some(b'>'), 'q', _) => self.replies += "\x1bP>|sluice\x1b\\",
            // It asks for keys such as Shift-Enter to be told apart.
            (Some(b'>'), 'm', [[4], [level]]) => self.passed_on += &format!("\x1b[>4;{level}m"),
            _ => {}
        }
    }

    fn unhandled_osc(&mut self, _: &mut Screen, params: &[&[u8]]) {
        let (number, colour) = match (params, &self.palette) {
            ([b"10", b"?"], Some(palette)) => (10, &palette.foreground),
            ([b"11", b"?"], Some(palette)) => (11, &palette.background),
            _ => return,
        };
        let channels = format!("{:04x}/{:04x}/{:04x}", colour.r, colour.g, colour.b);
        self.replies += &format!("\x1b]{number};rgb:{channels}\x1b\\");
    }
}

impl Emulator {
    pub fn new(rows: NonZeroU16, columns: NonZeroU16, palette: Option<&ColorPalette>) -> Self {
        let requests = Requests {
            palette: palette.cloned(),
            ..Requests::default()
        };
        Self {
            parser: vt100::Parser::new_with_callbacks(rows, columns, 0, requests),
            follows_every_motion: false,
        }
    }

    pub fn resize(&mut self, rows: NonZeroU16, columns: NonZeroU16) {
        self.parser.screen_mut().set_size(rows, columns);
    }

    /// Adds its answers for tmux to `replies`, and gives what the operator's terminal must be sent.
    pub fn process(&mut self, printed: &[u8], replies: &mut Vec<u8>) -> String {
        self.parser.process(printed);
        let wants_motion =
            self.parser.screen().mouse_protocol_mode() == MouseProtocolMode::AnyMotion;
        let requests = self.parser.callbacks_mut();
        if wants_motion != self.follows_every_motion {
            self.follows_every_motion = wants_motion;
            requests.passed_on += if wants_motion {
                "\x1b[?1003h"
            } else {
                "\x1b[?1003l\x1b[?1002h"
            };
        }
        replies.extend(std::mem::take(&mut requests.replies).bytes());
        std::mem::take(&mut requests.passed_on)
    }

    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let screen = self.parser.screen();
        for position in area.positions() {
            let target = &mut buffer[position];
            target.reset();
            let Some(cell) = screen.cell(position.y - area.y, position.x - area.x) else {
                continue;
            };
            target.set_style(style(cell));
            let contents = cell.contents();
            if contents.is_ascii() || text::line(contents) == contents {
                target.set_symbol(if contents.is_empty() { " " } else { contents });
            } else {
                target.set_char(char::REPLACEMENT_CHARACTER);
            }
        }
        let (row, column) = screen.cursor_position();
        let column = column.min(area.width.saturating_sub(1));
        let cursor = Position::new(area.x + column, area.y + row);
        (!screen.hide_cursor() && area.contains(cursor)).then_some(cursor)
    }
}

fn style(cell: &vt100::Cell) -> Style {
    let colour = |colour| match colour {
        vt100::Color::Default => Color::Reset,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    };
    let mut modifiers = Modifier::empty();
    modifiers.set(Modifier::BOLD, cell.bold());
    modifiers.set(Modifier::DIM, cell.dim());
    modifiers.set(Modifier::ITALIC, cell.italic());
    modifiers.set(Modifier::UNDERLINED, cell.underline());
    modifiers.set(Modifier::REVERSED, cell.inverse());
    let colours = Style::new()
        .fg(colour(cell.fgcolor()))
        .bg(colour(cell.bgcolor()));
    colours.add_modifier(modifiers)
}
