//! The cockpit's colours. Text takes the terminal's own sixteen, which suit any background. Tints
//! behind text are added only where the background is known.

use ratatui::buffer::Buffer;
use ratatui::style::Color;
use terminal_colorsaurus::{ColorPalette, QueryOptions, ThemeMode};

use crate::config;
use crate::process::env::Env;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Theme {
    pub is_monochrome: bool,
    pub has_true_colour: bool,
    /// The configured theme, which chooses the colours of code.
    pub syntax: config::Theme,
    pub tints: Option<Tints>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tints {
    pub is_light: bool,
    pub added: Color,
    pub added_word: Color,
    pub removed: Color,
    pub removed_word: Color,
    pub selection: Color,
}

impl Tints {
    pub fn new(is_light: bool, has_true_colour: bool) -> Self {
        let [added, added_word, removed, removed_word, selection] =
            match (is_light, has_true_colour) {
                (false, true) => {
                    [0x12301c, 0x1f5c33, 0x3c171a, 0x7a262c, 0x2e3440].map(Color::from_u32)
                }
                (true, true) => {
                    [0xddf7e0, 0xa6e9b3, 0xffe3e0, 0xffb8b1, 0xe4e8ef].map(Color::from_u32)
                }
                (false, false) => [22, 28, 52, 88, 237].map(Color::Indexed),
                (true, false) => [194, 157, 224, 217, 254].map(Color::Indexed),
            };
        Self {
            is_light,
            added,
            added_word,
            removed,
            removed_word,
            selection,
        }
    }
}

/// Asks the terminal for its colours, unless that would swallow keys that were typed ahead.
pub fn query_terminal() -> Option<ColorPalette> {
    if rustix::io::ioctl_fionread(std::io::stdin()).ok()? > 0 {
        return None;
    }
    terminal_colorsaurus::color_palette(QueryOptions::default()).ok()
}

impl Theme {
    pub fn new(configured: config::Theme, env: &Env, palette: Option<&ColorPalette>) -> Self {
        let is_monochrome = env.text("NO_COLOR").is_some_and(|value| !value.is_empty());
        let has_true_colour = matches!(env.text("COLORTERM"), Some("truecolor" | "24bit"));
        let has_256_colours = env.text("TERM").is_some_and(|name| name.contains("256"));
        let tints = match configured {
            _ if is_monochrome => None,
            config::Theme::Dark => Some(Tints::new(false, true)),
            config::Theme::Light => Some(Tints::new(true, true)),
            config::Theme::Terminal => palette
                .filter(|_| has_true_colour || has_256_colours)
                .map(|known| Tints::new(known.theme_mode() == ThemeMode::Light, has_true_colour)),
        };
        Self {
            is_monochrome,
            has_true_colour,
            syntax: configured,
            tints,
        }
    }

    /// The last step of drawing a frame.
    pub fn apply(&self, buffer: &mut Buffer) {
        let is_light = self.tints.is_some_and(|tints| tints.is_light);
        if !is_light && !self.is_monochrome {
            return;
        }
        for cell in &mut buffer.content {
            if self.is_monochrome {
                cell.fg = Color::Reset;
                cell.bg = Color::Reset;
            }
            // Most terminals' yellow and cyan can hardly be read on white.
            match cell.fg {
                Color::Yellow | Color::Indexed(3) => cell.fg = Color::Indexed(130),
                Color::Cyan | Color::Indexed(6) => cell.fg = Color::Indexed(30),
                _ => {}
            }
        }
    }
}
