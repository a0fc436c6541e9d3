//! Everything that the command line prints. Results go to stdout, and all else to stderr.

use std::io::{IsTerminal, Write, stderr, stdout};

use serde::Serialize;

use crate::api::json;
use crate::model::base::error::Error;
use crate::model::base::text;
use crate::present::tone::{Phrase, Sentence, Tone};

#[derive(Clone, Copy)]
pub struct Console {
    pub wants_json: bool,
}

/// Ignores errors, because a reader such as `head` may close the pipe early.
fn write(mut stream: impl Write, bytes: &[u8]) {
    let _ = stream.write_all(bytes).and_then(|()| stream.flush());
}

fn print(stream: impl Write + IsTerminal, sentences: &[Sentence]) {
    let colour =
        stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let line = |sentence: &Sentence| {
        let words: String = sentence
            .phrases
            .iter()
            .map(|phrase| {
                if colour {
                    phrase.painted()
                } else {
                    phrase.text.clone()
                }
            })
            .collect();
        format!("{}{}\n", " ".repeat(sentence.indent), words.trim_end())
    };
    write(
        stream,
        sentences.iter().map(line).collect::<String>().as_bytes(),
    );
}

impl Console {
    pub fn new(wants_json: bool) -> Self {
        Self { wants_json }
    }

    /// A command's result, in the form that was asked for.
    pub fn result(self, value: &impl Serialize, sentences: &[Sentence]) {
        if self.wants_json {
            self.json(value)
        } else {
            print(stdout(), sentences)
        }
    }

    pub fn json(self, value: &impl Serialize) {
        let json = serde_json::to_string_pretty(value).unwrap_or_default();
        write(stdout(), (text::escape_in_json(&json) + "\n").as_bytes());
    }

    /// Prints text from another program. A pipe gets it byte for byte. On a terminal, control
    /// characters are shown as escapes.
    fn verbatim(self, bytes: &[u8], tone: impl Fn(&str) -> Tone) {
        if !stdout().is_terminal() {
            return write(stdout(), bytes);
        }
        let shown = text::reveal(&String::from_utf8_lossy(bytes));
        print(
            stdout(),
            &shown
                .lines()
                .map(|line| Sentence::new(0, [tone(line).say(line)]))
                .collect::<Vec<_>>(),
        );
    }

    /// A result that is one text: as it is, or as a JSON string.
    pub fn text(self, text: &str) {
        self.bytes(text.as_bytes(), |_| Tone::Plain);
    }

    /// Like `text`, for what may not be UTF-8. On a terminal, `tone` colours each line.
    pub fn bytes(self, bytes: &[u8], tone: impl Fn(&str) -> Tone) {
        if self.wants_json {
            self.json(&String::from_utf8_lossy(bytes));
        } else {
            self.verbatim(bytes, tone);
        }
    }

    /// Prints one value on one line. Returns `false` if the reader has closed the output.
    pub fn json_line(self, value: &impl Serialize) -> bool {
        let json = serde_json::to_string(value).unwrap_or_default();
        writeln!(stdout(), "{}", text::escape_in_json(&json)).is_ok()
    }

    /// A note for a person, which a script that asked for JSON does not get.
    pub fn remark(self, words: &str) {
        if !self.wants_json {
            self.note(words);
        }
    }

    /// Prints to stderr, so that the result on stdout stays clean.
    pub fn aside(self, sentences: &[Sentence]) {
        print(stderr(), sentences);
    }

    pub fn note(self, words: &str) {
        self.aside(&Tone::Faint.lines(0, words));
    }

    pub fn prompt(self, question: &str) {
        write(stderr(), format!("{} ", text::line(question)).as_bytes());
    }

    pub fn failure(self, error: &Error) {
        self.aside(&explain(error));
        if self.wants_json {
            self.json(&json::Failure {
                error: &error.cause,
                hint: error.hint.as_deref(),
            });
        }
    }
}

pub fn explain(error: &Error) -> Vec<Sentence> {
    let labelled = |label: Phrase, words: &str| {
        let mut lines = Tone::Plain.lines(label.text.len(), words);
        if let Some(first) = lines.first_mut() {
            first.indent = 0;
            first.phrases.insert(0, label);
        }
        lines
    };
    let mut lines = labelled(Tone::Bad.say("error: "), &error.cause);
    if let Some(hint) = &error.hint {
        lines.extend(labelled(Tone::Active.say("hint: "), hint));
    }
    lines
}

/// Rows with their columns lined up. A column that is empty in every row takes no room.
pub fn table<Row: AsRef<[Phrase]>>(rows: &[Row]) -> Vec<Sentence> {
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.as_ref().get(column))
            .map(|cell| text::width(&cell.text))
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, |row| row.as_ref().len()))
        .map(width)
        .collect();
    let line = |row: &Row| {
        let cells = row
            .as_ref()
            .iter()
            .zip(widths.iter().copied())
            .filter(|(_, width)| *width > 0);
        let padded = cells.flat_map(|(cell, width)| {
            [
                cell.clone(),
                Tone::Plain.say(" ".repeat(width - text::width(&cell.text) + 2)),
            ]
        });
        Sentence::new(0, padded.collect::<Vec<_>>())
    };
    rows.iter().map(line).collect()
}
