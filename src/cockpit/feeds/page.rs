//! Lays one file's diff out in rows.

use std::ops::Range;

use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

use crate::cockpit::panels::{DiffKey, DiffRow, Form};
use crate::cockpit::theme::Tints;
use crate::cockpit::widgets::prose::wrap;
use crate::model::base::change::{self, DiffLine, Side};
use crate::model::base::text;
use crate::model::lane::comment::Spot;
use crate::present::highlight::{Colour, Highlighter};

const MAX_LINE_WIDTH: usize = 2_000;
const MAX_ROWS: usize = 20_000;

pub struct Page<'a> {
    pub key: &'a DiffKey,
    pub old: &'a [&'a str],
    pub new: &'a [&'a str],
    /// For the old text and the new.
    pub highlighters: [Option<Highlighter<'a>>; 2],
}

fn span((piece, colour): (&str, Colour)) -> Span<'_> {
    piece.fg(match colour {
        Colour::Default => Color::Reset,
        Colour::Indexed(index) => Color::Indexed(index),
        Colour::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    })
}

/// How a line shows that it was added or removed.
struct Look {
    gutter: Style,
    code: Style,
    changed_word: Style,
}

impl Look {
    /// Without tints, the code itself takes the colour.
    fn of(sign: char, tints: Option<Tints>) -> Self {
        let plain = Style::new();
        let (colour, tints) = match sign {
            '+' => (
                plain.green(),
                tints.map(|tints| (tints.added, tints.added_word)),
            ),
            '-' => (
                plain.red(),
                tints.map(|tints| (tints.removed, tints.removed_word)),
            ),
            _ => {
                return Self {
                    gutter: plain.dim(),
                    code: plain,
                    changed_word: plain,
                };
            }
        };
        match tints {
            Some((line, word)) => Self {
                gutter: colour.bg(line),
                code: plain.bg(line),
                changed_word: plain.bg(word).bold(),
            },
            None => Self {
                gutter: colour.bold(),
                code: colour,
                changed_word: plain.reversed(),
            },
        }
    }
}

pub fn remark(line: impl Into<Line<'static>>) -> DiffRow {
    DiffRow {
        line: line.into(),
        spot: None,
    }
}

impl Page<'_> {
    /// Returns `None` as soon as `wanted` says that the page is no longer needed.
    pub fn rows(
        mut self,
        hunks: &[Vec<DiffLine>],
        wanted: &mut dyn FnMut() -> bool,
    ) -> Option<Vec<DiffRow>> {
        let mut rows = Vec::new();
        if let (Side::File { mode: before, .. }, Side::File { mode: after, .. }) =
            (&self.key.change.old, &self.key.change.new)
            && before != after
        {
            rows.push(remark(format!(" mode {before} → {after}").yellow()));
        }
        if hunks.is_empty() {
            rows.push(remark(" No lines changed.".dim()));
        }
        for (number, hunk) in hunks.iter().enumerate() {
            if number > 0 {
                rows.push(remark("  ⋮".dim()));
            }
            for run in hunk.chunk_by(|a, b| {
                !matches!(a, DiffLine::Same { .. }) && !matches!(b, DiffLine::Same { .. })
            }) {
                let mut added_rows = Vec::new();
                for (left, right) in change::pair(run) {
                    if !wanted() {
                        return None;
                    }
                    if rows.len() + added_rows.len() >= MAX_ROWS {
                        rows.append(&mut added_rows);
                        rows.push(remark(" There is more than is shown here.".yellow()));
                        return Some(rows);
                    }
                    let same = matches!(run, [DiffLine::Same { .. }]);
                    let words = left
                        .zip(right)
                        .filter(|_| !same)
                        .map(|(old, new)| change::changed_words(self.old[old], self.new[new]))
                        .unwrap_or_default();
                    let split = self.key.form == Form::SideBySide;
                    let left = match left {
                        Some(at) if !same => self.line(0, at, '-', &words[0]),
                        Some(at) if split => self.line(0, at, ' ', &words[0]),
                        _ => Vec::new(),
                    };
                    let right = right
                        .map(|at| self.line(1, at, if same { ' ' } else { '+' }, &words[1]))
                        .unwrap_or_default();
                    if split {
                        rows.extend(self.beside(left, right));
                    } else {
                        rows.extend(left);
                        added_rows.extend(right);
                    }
                }
                rows.append(&mut added_rows);
            }
        }
        Some(rows)
    }

    fn width(&self) -> usize {
        usize::from(if self.key.form == Form::SideBySide {
            self.key.width / 2
        } else {
            self.key.width
        })
    }

    fn beside(&self, left: Vec<DiffRow>, right: Vec<DiffRow>) -> Vec<DiffRow> {
        let join = |at: usize| {
            let left = left.get(at).cloned().unwrap_or_default();
            let right = right.get(at).cloned().unwrap_or_default();
            let gap = Span::raw(" ".repeat(self.width().saturating_sub(left.line.width())));
            DiffRow {
                line: Line::from_iter(
                    left.line
                        .spans
                        .into_iter()
                        .chain([gap])
                        .chain(right.line.spans),
                ),
                spot: right.spot.or(left.spot),
            }
        };
        (0..left.len().max(right.len())).map(join).collect()
    }

    /// One line of the old text (0) or the new (1), wrapped under its number and its sign.
    fn line(&mut self, side: usize, at: usize, sign: char, words: &[Range<usize>]) -> Vec<DiffRow> {
        let source = if side == 0 {
            self.old[at]
        } else {
            self.new[at]
        };
        let look = Look::of(sign, self.key.theme.tints);
        let coloured = self.highlighters[side]
            .as_mut()
            .and_then(|highlighter| highlighter.line(at))
            .map(|pieces| Vec::from_iter(pieces.into_iter().map(span)));
        let body = source
            .strip_suffix("\r\n")
            .or(source.strip_suffix('\n'))
            .unwrap_or(source)
            .len();
        let mut spans = Vec::new();
        let mut start = 0;
        for piece in coloured.unwrap_or_else(|| vec![Span::raw(source)]) {
            let style = piece.style.patch(look.code);
            let end = (start + piece.content.len()).min(body);
            let cuts: Vec<_> = words
                .iter()
                .flat_map(|word| [word.start, word.end])
                .filter(|cut| (start..end).contains(cut))
                .chain([end])
                .collect();
            for cut in cuts {
                let changed = words.iter().any(|word| word.contains(&start));
                let shown = text::reveal(&text::cut(&source[start..cut], MAX_LINE_WIDTH));
                spans.push(Span::styled(
                    shown,
                    if changed {
                        style.patch(look.changed_word)
                    } else {
                        style
                    },
                ));
                start = cut;
            }
        }
        match &source[body..] {
            _ if sign == ' ' => {}
            "\r\n" => spans.push("\\r".dim()),
            "" => spans.push("  (no newline at the end)".dim()),
            _ => {}
        }
        let digits = self.old.len().max(self.new.len()).max(1).ilog10() as usize + 1;
        let spot = Spot {
            path: self.key.change.path.clone(),
            line: at + 1,
            removed: side == 0,
            code: text::cut(&source[..body], 200),
        };
        let row = |(part, spans): (usize, Vec<Span<'static>>)| {
            let label = if part == 0 {
                spot.line.to_string()
            } else {
                String::new()
            };
            let gutter = [
                Span::styled(format!(" {label:>digits$} {sign}"), look.gutter),
                Span::styled(" ", look.code),
            ];
            let mut line = Line::from_iter(gutter.into_iter().chain(spans));
            if look.code.bg.is_some() {
                let padding = " ".repeat(self.width().saturating_sub(line.width()));
                line.push_span(Span::styled(padding, look.code));
            }
            DiffRow {
                line,
                spot: Some(spot.clone()),
            }
        };
        wrap(&spans, self.width().saturating_sub(digits + 5).max(8))
            .into_iter()
            .enumerate()
            .map(row)
            .collect()
    }
}
