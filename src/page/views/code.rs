//! A lane's diffs and files, with syntax colours.

use serde::Serialize;

use crate::api::devices::LaneFiles;
use crate::model::base::change::{self, DiffLine, Side};
use crate::model::base::error::{Outcome, Result};
use crate::model::base::text;
use crate::present::highlight::{Colour, Highlighter, Palette};

const MAX_LINES: usize = 5_000;
const MAX_LINE_WIDTH: usize = 2_000;
const MAX_PATHS: usize = 20_000;

/// A text, and its colour among a terminal's sixteen.
type Piece = (String, Option<u8>);

#[derive(Serialize)]
struct Line {
    old: Option<usize>,
    new: Option<usize>,
    pieces: Vec<Piece>,
}

#[derive(Serialize)]
pub struct Code {
    hunks: Vec<Vec<Line>>,
    /// What the lines do not show.
    remarks: Vec<String>,
}

struct Text<'a> {
    lines: &'a [&'a str],
    highlighter: Option<Highlighter<'a>>,
}

impl<'a> Text<'a> {
    fn new(path: &str, lines: &'a [&'a str]) -> Self {
        let highlighter = Highlighter::new(path, lines, Palette::Terminal);
        Self { lines, highlighter }
    }

    /// A carriage return is shown only in a changed line, where it may be the whole change.
    fn pieces(&mut self, at: usize, is_changed: bool) -> Vec<Piece> {
        let plain = || vec![(self.lines[at], Colour::Default)];
        let coloured = self
            .highlighter
            .as_mut()
            .and_then(|highlighter| highlighter.line(at));
        let ending: &[char] = if is_changed { &['\n'] } else { &['\n', '\r'] };
        let piece = |(piece, colour): (&str, Colour)| {
            let shown = text::cut(
                &text::reveal(piece.trim_end_matches(ending)),
                MAX_LINE_WIDTH,
            );
            match colour {
                Colour::Indexed(index) => (shown, Some(index)),
                Colour::Default | Colour::Rgb(..) => (shown, None),
            }
        };
        coloured
            .unwrap_or_else(plain)
            .into_iter()
            .map(piece)
            .collect()
    }
}

fn draw(path: &str, [old, new]: [&[&str]; 2], hunks: Vec<Vec<DiffLine>>) -> Code {
    let (mut old, mut new) = (Text::new(path, old), Text::new(path, new));
    let total: usize = hunks.iter().map(Vec::len).sum();
    let mut room = MAX_LINES;
    let mut code = Code {
        hunks: Vec::new(),
        remarks: Vec::new(),
    };
    for mut hunk in hunks {
        hunk.truncate(room);
        room -= hunk.len();
        let line = |line| match line {
            DiffLine::Same { old: was, new: at } => Line {
                old: Some(was + 1),
                new: Some(at + 1),
                pieces: new.pieces(at, false),
            },
            DiffLine::Removed { old: at } => Line {
                old: Some(at + 1),
                new: None,
                pieces: old.pieces(at, true),
            },
            DiffLine::Added { new: at } => Line {
                old: None,
                new: Some(at + 1),
                pieces: new.pieces(at, true),
            },
        };
        if !hunk.is_empty() {
            code.hunks.push(hunk.into_iter().map(line).collect());
        }
    }
    if total > MAX_LINES {
        let more = text::count(total - MAX_LINES, "more line");
        code.remarks.push(format!(
            "{more} cannot be shown here. `sluice diff` prints them."
        ));
    }
    code
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn only_a_remark(words: String) -> Code {
    Code {
        hunks: Vec::new(),
        remarks: vec![words],
    }
}

pub fn diff(files: &LaneFiles, path: &str) -> Result<Code> {
    let change = files.change(path)?;
    let [old_text, new_text] = match files.versions(change) {
        Ok(texts) => texts,
        Err(error) if error.outcome == Outcome::Refused => return Ok(only_a_remark(error.cause)),
        Err(error) => return Err(error),
    };
    let (old, new) = (lines(&old_text), lines(&new_text));
    let mut code = draw(path, [&old, &new], change::hunks(&old, &new));
    match (&change.old, &change.new) {
        (Side::File { mode: was, .. }, Side::File { mode, .. }) if was != mode => {
            code.remarks
                .push(format!("Its mode changes from {was} to {mode}."));
        }
        (_, Side::File { mode, .. }) if mode == "120000" => {
            code.remarks.push("It is a symbolic link.".into());
        }
        _ => {}
    }
    if !new_text.is_empty() && !new_text.ends_with('\n') {
        code.remarks.push("It has no line break at its end.".into());
    }
    if code.hunks.is_empty() && code.remarks.is_empty() {
        let has_hidden_change = change
            .lines
            .is_some_and(|lines| lines.added + lines.removed > 0);
        let words = if has_hidden_change {
            "Only a masked secret changes."
        } else {
            "No line changes."
        };
        code.remarks.push(words.into());
    }
    Ok(code)
}

pub fn file(files: &LaneFiles, path: &str) -> Result<Code> {
    let text = match files.read(path, &files.find(path)?) {
        Err(error) if error.outcome == Outcome::Refused => return Ok(only_a_remark(error.cause)),
        text => text?,
    };
    let lines = lines(&text);
    let whole = (0..lines.len()).map(|at| DiffLine::Same { old: at, new: at });
    Ok(draw(path, [&[], &lines], vec![whole.collect()]))
}

#[derive(Serialize)]
pub struct Paths {
    /// Each path, and how it is shown.
    paths: Vec<(String, String)>,
    more: usize,
}

pub fn paths(files: &LaneFiles) -> Result<Paths> {
    let all = files.list()?;
    let more = all.len().saturating_sub(MAX_PATHS);
    let shown = |(path, _): (String, Side)| {
        let title = text::reveal(&path).replace('\n', "\\n");
        (path, title)
    };
    let paths = all.into_iter().take(MAX_PATHS).map(shown).collect();
    Ok(Paths { paths, more })
}
