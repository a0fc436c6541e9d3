//! Syntax colours, from syntect.

use std::sync::LazyLock;

use syntect::easy::HighlightLines;
use syntect::highlighting;
use syntect::parsing::{SyntaxReference, SyntaxSet};
use two_face::theme::{EmbeddedLazyThemeSet, EmbeddedThemeName};

/// A grammar can take seconds over one minified line.
const MAX_LINE_LENGTH: usize = 1_000;
/// How far above a hunk the highlighter starts, to know whether it is inside a comment or a string.
const LEAD_IN: usize = 200;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static THEMES: LazyLock<EmbeddedLazyThemeSet> = LazyLock::new(two_face::theme::extra);

#[derive(Clone, Copy)]
pub enum Palette {
    /// A terminal's sixteen colours.
    Terminal,
    Dark,
    Light,
}

#[derive(Clone, Copy)]
pub enum Colour {
    Default,
    Indexed(u8),
    Rgb(u8, u8, u8),
}

/// Colours the lines of one text, asked for in rising order.
pub struct Highlighter<'a> {
    lines: &'a [&'a str],
    syntax: &'static SyntaxReference,
    theme: &'static highlighting::Theme,
    state: HighlightLines<'static>,
    next: usize,
}

impl<'a> Highlighter<'a> {
    /// `None` for a language that there is no grammar for.
    pub fn new(path: &str, lines: &'a [&'a str], palette: Palette) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        let by_name = [name, name.rsplit('.').next()?]
            .into_iter()
            .find_map(|key| SYNTAXES.find_syntax_by_extension(key));
        let syntax = by_name.or_else(|| {
            SYNTAXES.find_syntax_by_first_line(lines.first().filter(|line| line.len() < 200)?)
        })?;
        let theme = THEMES.get(match palette {
            Palette::Terminal => EmbeddedThemeName::Ansi,
            Palette::Dark => EmbeddedThemeName::OneHalfDark,
            Palette::Light => EmbeddedThemeName::OneHalfLight,
        });
        Some(Self {
            lines,
            syntax,
            theme,
            state: HighlightLines::new(syntax, theme),
            next: 0,
        })
    }

    pub fn line(&mut self, index: usize) -> Option<Vec<(&'a str, Colour)>> {
        if index > self.next + LEAD_IN {
            self.state = HighlightLines::new(self.syntax, self.theme);
            self.next = index - LEAD_IN;
        }
        let mut pieces = None;
        for line in self.lines.get(self.next..=index)? {
            pieces = if line.len() <= MAX_LINE_LENGTH {
                self.state.highlight_line(line, &SYNTAXES).ok()
            } else {
                None
            };
        }
        self.next = index + 1;
        Some(
            pieces?
                .into_iter()
                .map(|(style, piece)| (piece, colour(style.foreground)))
                .collect(),
        )
    }
}

/// The terminal theme puts a palette index in the red channel, and says so in the alpha channel.
fn colour(colour: highlighting::Color) -> Colour {
    const MAGENTA: Colour = Colour::Indexed(5);
    const CYAN: Colour = Colour::Indexed(6);
    match colour.a {
        // Red and green are kept for what was removed and added.
        0 if colour.r == 1 => MAGENTA,
        0 if colour.r == 2 => CYAN,
        0 => Colour::Indexed(colour.r),
        1 => Colour::Default,
        _ => Colour::Rgb(colour.r, colour.g, colour.b),
    }
}
