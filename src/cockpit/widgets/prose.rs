//! Turns words with tones into styled lines that fit.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::model::base::error::Error;
use crate::model::base::text;
use crate::present::tone::{Phrase, Sentence, Tone};

/// Only the terminal's own colours, so that they suit a light background as well as a dark one.
pub fn style(tone: Tone) -> Style {
    let plain = Style::new();
    match tone {
        Tone::Plain => plain,
        Tone::Strong => plain.bold(),
        Tone::Faint => plain.dim(),
        Tone::Good => plain.green(),
        Tone::Bad => plain.red(),
        Tone::Doubt => plain.yellow(),
        Tone::Active => plain.cyan(),
    }
}

pub fn span(phrase: &Phrase) -> Span<'static> {
    Span::styled(phrase.text.clone(), style(phrase.tone))
}

/// Breaks styled text into rows of at most `columns`.
pub fn wrap(spans: &[Span], columns: usize) -> Vec<Vec<Span<'static>>> {
    let whole: String = spans.iter().map(|span| &*span.content).collect();
    let mut start = 0;
    let row = |row: &str| {
        let from = start;
        let to = start + row.len();
        start = to;
        let mut end = 0;
        let part = |span: &Span| {
            let begin = end;
            end += span.content.len();
            let shared = whole
                .get(begin.max(from)..end.min(to))
                .filter(|shared| !shared.is_empty())?;
            Some(Span::styled(shared.to_owned(), span.style))
        };
        spans.iter().filter_map(part).collect()
    };
    text::wrap(&whole, columns).into_iter().map(row).collect()
}

/// Wraps sentences to fit, with a margin of one column on either side.
pub fn lines(sentences: &[Sentence], columns: u16) -> Vec<Line<'static>> {
    let rows = |sentence: &Sentence| {
        let spans: Vec<_> = sentence.phrases.iter().map(span).collect();
        let indent = Span::raw(" ".repeat(sentence.indent + 1));
        let room = usize::from(columns)
            .saturating_sub(sentence.indent + 2)
            .max(8);
        wrap(&spans, room)
            .into_iter()
            .map(move |row| Line::from_iter([indent.clone()].into_iter().chain(row)))
    };
    sentences.iter().flat_map(rows).collect()
}

/// Plain words, wrapped to fit.
pub fn paragraph(tone: Tone, words: &str, columns: u16) -> Vec<Line<'static>> {
    lines(&tone.lines(0, words), columns)
}

/// The phrases that are not empty, with a dot between each two.
pub fn joined(phrases: &[Phrase]) -> Vec<Span<'static>> {
    let mut spans = Vec::new();
    for phrase in phrases.iter().filter(|phrase| !phrase.text.is_empty()) {
        if !spans.is_empty() {
            spans.push(Span::styled(" · ", style(Tone::Faint)));
        }
        spans.push(span(phrase));
    }
    spans
}

/// Like `joined`, with as many of the first phrases as fit whole.
pub fn joined_to_fit(phrases: &[Phrase], columns: usize) -> Vec<Span<'static>> {
    let candidates = (1..=phrases.len()).rev();
    candidates
        .map(|count| joined(&phrases[..count]))
        .find(|spans| spans.iter().map(Span::width).sum::<usize>() <= columns)
        .unwrap_or_default()
}

/// A path or a name from outside, with nothing hidden in it.
pub fn revealed(words: &str) -> String {
    text::line(&text::reveal(words))
}

/// An error's cause, and below it the hint.
pub fn explain(error: &Error) -> Vec<Sentence> {
    let mut lines = Tone::Bad.lines(0, &error.cause);
    if let Some(hint) = &error.hint {
        lines.extend(Tone::Plain.lines(0, hint));
    }
    lines
}
