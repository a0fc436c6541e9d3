//! Lays one file's diff out in rows.

use std::ops::Range;

use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

use super::highlight::Highlighter;
use crate::cockpit::browse::{DiffKey, Form, Row};
use crate::cockpit::view::wrap;
use crate::config::Theme;
use crate::model::base::change::{self, DiffLine, Side};
use crate::model::base::text;
use crate::model::lane::comment::Spot;

const MAX_LINE_WIDTH: usize = 2_000;
const MAX_ROWS: usize = 20_000;

pub struct Page<'a> {
    pub key: &'a DiffKey,
    pub old: &'a [&'a str],
    pub new: &'a [&'a str],
    /// For the old text and the new.
    pub highlighters: [Option<Highlighter<'a>>; 2],
}

pub fn remark(line: impl Into<Line<'static>>) -> Row {
    Row {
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
    ) -> Option<Vec<Row>> {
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

    fn beside(&self, left: Vec<Row>, right: Vec<Row>) -> Vec<Row> {
        let join = |at: usize| {
            let left = left.get(at).cloned().unwrap_or_default();
            let right = right.get(at).cloned().unwrap_or_default();
            let gap = Span::raw(" ".repeat(self.width().saturating_sub(left.line.width())));
            Row {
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
    fn line(&mut self, side: usize, at: usize, sign: char, words: &[Range<usize>]) -> Vec<Row> {
        let source = if side == 0 {
            self.old[at]
        } else {
            self.new[at]
        };
        let (gutter_style, background) = match (sign, self.key.theme) {
            (' ', _) => (Style::new().dim(), Color::Reset),
            ('+', Theme::Terminal) => (Style::new().green().reversed(), Color::Reset),
            ('+', Theme::Dark) => (Style::new().green(), Color::Rgb(0x12, 0x30, 0x1c)),
            ('+', Theme::Light) => (Style::new().green(), Color::Rgb(0xdd, 0xf7, 0xe0)),
            (_, Theme::Terminal) => (Style::new().red().reversed(), Color::Reset),
            (_, Theme::Dark) => (Style::new().red(), Color::Rgb(0x3c, 0x17, 0x1a)),
            (_, Theme::Light) => (Style::new().red(), Color::Rgb(0xff, 0xe3, 0xe0)),
        };
        let coloured = self.highlighters[side]
            .as_mut()
            .and_then(|highlighter| highlighter.line(at));
        let body = source
            .strip_suffix("\r\n")
            .or(source.strip_suffix('\n'))
            .unwrap_or(source)
            .len();
        let mut spans = Vec::new();
        let mut start = 0;
        for piece in coloured.unwrap_or_else(|| vec![Span::raw(source)]) {
            let style = if (sign, self.key.theme) == ('-', Theme::Terminal) {
                Style::new().red()
            } else {
                piece.style
            }
            .bg(background);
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
                        style.bold().underlined()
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
                Span::styled(format!(" {label:>digits$} {sign}"), gutter_style),
                Span::raw(" "),
            ];
            Row {
                line: Line::from_iter(gutter.into_iter().chain(spans)),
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
