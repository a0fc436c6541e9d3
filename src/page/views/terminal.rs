//! Turns a pane's screen into pieces of text with colours. No escape sequence reaches the page.

use std::collections::HashMap;
use std::num::NonZeroU16;

use serde::Serialize;

use crate::model::base::text;

const MAX_COLUMNS: usize = 1_000;
const MAX_ROWS_OF_A_SECRET: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
enum Colour {
    Indexed(u8),
    Rgb([u8; 3]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
struct Style {
    #[serde(skip_serializing_if = "Option::is_none")]
    foreground: Option<Colour>,
    #[serde(skip_serializing_if = "Option::is_none")]
    background: Option<Colour>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    bold: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dim: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inverse: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Piece {
    text: String,
    #[serde(flatten)]
    style: Style,
}

fn colour(colour: vt100::Color) -> Option<Colour> {
    match colour {
        vt100::Color::Default => None,
        vt100::Color::Idx(index) => Some(Colour::Indexed(index)),
        vt100::Color::Rgb(red, green, blue) => Some(Colour::Rgb([red, green, blue])),
    }
}

fn pieces(screen: &vt100::Screen) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    let cells = (0..).map_while(|column| screen.cell(0, column));
    for cell in cells.filter(|cell| cell.has_contents()) {
        let style = Style {
            foreground: colour(cell.fgcolor()),
            background: colour(cell.bgcolor()),
            bold: cell.bold(),
            dim: cell.dim(),
            inverse: cell.inverse(),
        };
        match pieces.last_mut() {
            Some(last) if last.style == style => last.text += cell.contents(),
            _ => pieces.push(Piece {
                text: cell.contents().into(),
                style,
            }),
        }
    }
    for piece in &mut pieces {
        piece.text = text::line(&piece.text);
    }
    // tmux 3.2 pads a row with spaces, which would wrap into empty rows on a phone.
    if let Some(last) = pieces
        .last_mut()
        .filter(|last| last.style == Style::default())
    {
        last.text.truncate(last.text.trim_end_matches(' ').len());
    }
    pieces
}

fn plain(text: String) -> Vec<Piece> {
    let style = Style::default();
    vec![Piece { text, style }]
}

fn text_of(line: &[Piece]) -> String {
    line.iter().map(|piece| piece.text.as_str()).collect()
}

/// A line with a secret in it loses its colours, since those may split the secret.
pub fn lines(screen: &str, mask: &dyn Fn(&str) -> String) -> Vec<Vec<Piece>> {
    let screen = screen.replace('\t', "    ");
    let widest = screen
        .lines()
        .map(|line| text::width(&text::clean(line)))
        .max();
    // The spare row and columns keep a line from scrolling away.
    let size = |needed: usize| NonZeroU16::MIN.saturating_add(needed as u16);
    let columns = widest.unwrap_or_default().min(MAX_COLUMNS) + 8;
    let mut parser = vt100::Parser::new(size(1), size(columns), 0);
    let mut lines = Vec::new();
    for line in screen.lines() {
        parser.process(line.as_bytes());
        lines.push(pieces(parser.screen()));
        // The colours carry over to the next line.
        parser.process(b"\x1b[H\x1b[2J");
    }
    while lines
        .last()
        .is_some_and(|line| text_of(line).trim().is_empty())
    {
        lines.pop();
    }
    hide_secrets(lines, mask)
}

fn hide_secrets(lines: Vec<Vec<Piece>>, mask: &dyn Fn(&str) -> String) -> Vec<Vec<Piece>> {
    let texts = Vec::from_iter(lines.iter().map(|line| text_of(line)));
    let masked = mask(&texts.join("\n"));
    // A secret that wraps is whole only when the rows are read without their breaks.
    let unbroken = masked.replace('\n', "");
    let has_wrapped_secret = mask(&unbroken) != unbroken;
    let mut rows = Vec::from_iter(masked.split('\n').map(String::from));
    if has_wrapped_secret {
        rows = join_wrapped(rows, mask);
    }
    if rows == texts {
        return lines;
    }
    let coloured: HashMap<_, _> = texts.into_iter().zip(lines).collect();
    let line = |row: String| coloured.get(&row).cloned().unwrap_or_else(|| plain(row));
    rows.into_iter().map(line).collect()
}

/// Joins the rows that a secret runs across, and masks it.
fn join_wrapped(rows: Vec<String>, mask: &dyn Fn(&str) -> String) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    let mut start = 0;
    while start < rows.len() {
        let has_secret = |from: usize, to: usize| {
            let text = rows[from..to].concat();
            mask(&text) != text
        };
        let last = rows.len().min(start + MAX_ROWS_OF_A_SECRET);
        let end =
            (start + 2..=last).find(|end| has_secret(start, *end) && !has_secret(start + 1, *end));
        let end = end.unwrap_or(start + 1);
        joined.push(mask(&rows[start..end].concat()));
        start = end;
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(screen: &str) -> Vec<String> {
        let mask = |text: &str| text.replace("swordfish", "[KEY]");
        lines(screen, &mask)
            .iter()
            .map(|line| text_of(line))
            .collect()
    }

    #[test]
    fn colours_become_styles_and_other_sequences_vanish() {
        let screen = "\x1b[1;31m<b>\x1b]8;;http://x\x1b\\red\nstill\x1b[0m 宽\n\n";
        assert_eq!(shown(screen), ["<b>red", "still 宽"]);
        let lines = lines(screen, &str::to_owned);
        assert_eq!(lines[1][0].style.foreground, Some(Colour::Indexed(1)));
        assert_eq!(lines[1][1].style, Style::default());
    }

    #[test]
    fn only_the_spaces_that_show_are_kept_at_the_end_of_a_row() {
        assert_eq!(shown("a   \nb\x1b[41m  \x1b[0m   "), ["a", "b  "]);
    }

    #[test]
    fn a_secret_is_masked_across_colours_and_rows() {
        assert_eq!(shown("a\nsword\x1b[31mfish\nb"), ["a", "[KEY]", "b"]);
        assert_eq!(shown("a\nx=sw\nordf\nish;\nb"), ["a", "x=[KEY];", "b"]);
    }
}
