//! Text from agents, files and logs is data: this makes it safe to show and makes it fit.

use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Removes escape sequences and controls, and makes direction overrides visible. Keeps line breaks.
pub fn clean(text: &str) -> String {
    struct Printable(String);

    impl vte::Perform for Printable {
        fn print(&mut self, c: char) {
            if is_bidi(c) {
                self.0.extend(c.escape_unicode());
            } else if !c.is_control() {
                self.0.push(c);
            }
        }

        fn execute(&mut self, byte: u8) {
            if byte == b'\t' {
                self.0.push_str("    ");
            }
        }
    }

    // A parser for each line, so that a sequence that never ends cannot hide the lines after it.
    let lines = text.split('\n').map(|line| {
        let mut printable = Printable(String::with_capacity(line.len()));
        vte::Parser::new().advance(&mut printable, line.as_bytes());
        printable.0
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Whether `word` is one of the words of `list`, which are parted by spaces.
pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// Like [`clean`], on one line.
pub fn line(text: &str) -> String {
    clean(text).replace('\n', " ")
}

/// Hides nothing: for code under review and commands to be trusted, where a control is itself
/// content.
pub fn reveal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push_str("    "),
            '\n' => shown.push(c),
            _ if c.is_control() || is_bidi(c) || is_invisible(c) => {
                shown.extend(c.escape_default())
            }
            _ => shown.push(c),
        }
    }
    shown
}

/// The same JSON, with an escape for each control, direction or invisible character that JSON
/// allows as it is. Only a string can hold one, so its value does not change.
pub fn escape_in_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if (c.is_control() && c > '\u{1f}') || is_bidi(c) || is_invisible(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                escaped += &format!("\\u{unit:04x}");
            }
        } else {
            escaped.push(c);
        }
    }
    escaped
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}' | '\u{2028}' | '\u{2029}' | '\u{2060}'..='\u{2064}' | '\u{feff}'
        | '\u{e0000}'..='\u{e007f}')
}

fn is_bidi(c: char) -> bool {
    matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}')
}

pub fn width(text: &str) -> usize {
    text.graphemes(true).map(UnicodeWidthStr::width).sum()
}

/// The longest start of `text` that takes at most `columns`.
fn head(text: &str, columns: usize) -> &str {
    let mut used = 0;
    for (at, grapheme) in text.grapheme_indices(true) {
        used += grapheme.width();
        if used > columns {
            return &text[..at];
        }
    }
    text
}

/// Cuts by display width, with an ellipsis where something was lost.
pub fn cut(text: &str, columns: usize) -> String {
    match columns {
        _ if head(text, columns).len() == text.len() => text.to_owned(),
        0 => String::new(),
        _ => format!("{}…", head(text, columns - 1)),
    }
}

/// The longest end of `text` that takes at most `columns`.
pub fn tail(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let over = text.grapheme_indices(true).rev().find(|(_, grapheme)| {
        used += grapheme.width();
        used > columns
    });
    over.map_or(text, |(at, grapheme)| &text[at + grapheme.len()..])
}

/// Cuts or pads to exactly `columns`.
pub fn fit(text: &str, columns: usize) -> String {
    let text = cut(text, columns);
    let padding = columns.saturating_sub(width(&text));
    text + &" ".repeat(padding)
}

/// Breaks one line into lines of at most `columns`, at a space where there is one.
pub fn wrap(text: &str, columns: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut rest = text;
    loop {
        let fits = head(rest, columns);
        if fits.len() == rest.len() || fits.is_empty() {
            lines.push(rest);
            return lines;
        }
        let end = fits
            .rfind(' ')
            .filter(|at| *at > fits.len() / 3)
            .map_or(fits.len(), |at| at + 1);
        lines.push(&rest[..end]);
        rest = &rest[end..];
    }
}

/// "a, b, c and 4 more".
pub fn list<T: AsRef<str>>(items: &[T]) -> String {
    const SHOWN: usize = 5;
    let shown = items
        .iter()
        .take(SHOWN)
        .map(AsRef::as_ref)
        .collect::<Vec<_>>()
        .join(", ")
        .replace('\n', "\\n");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A command as it would be typed. For display only: commands never run through a shell.
pub fn command<T: AsRef<str>>(argv: &[T]) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter
        .join(argv.iter().map(AsRef::as_ref))
        .unwrap_or_default()
}

/// How long ago, in the largest unit that fits.
pub fn age(age: Duration) -> String {
    match age.as_secs() {
        s @ ..60 => format!("{s}s"),
        s @ ..3_600 => format!("{}m", s / 60),
        s @ ..86_400 => format!("{}h", s / 3_600),
        s => format!("{}d", s / 86_400),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes as f64 {
        bytes @ ..1e6 => format!("{:.0} kB", (bytes / 1e3).ceil()),
        bytes @ ..1e9 => format!("{:.1} MB", bytes / 1e6),
        bytes => format!("{:.1} GB", bytes / 1e9),
    }
}

/// Such as "800", "41k" or "1.2M".
pub fn tokens(tokens: u64) -> String {
    match tokens {
        ..10_000 => tokens.to_string(),
        10_000..1_000_000 => format!("{}k", tokens / 1_000),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

/// How long something took.
pub fn took(time: Duration) -> String {
    match time.as_millis() {
        ms @ ..1_000 => format!("{ms} ms"),
        ..60_000 => format!("{:.1} s", time.as_secs_f64()),
        _ => format!("{}m {}s", time.as_secs() / 60, time.as_secs() % 60),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 100).to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| {
            (
                strsim::jaro_winkler(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// A hint for a name that is none of `known`.
pub fn suggest(word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("choose from {}", known.join(", ")),
    }
}

pub const DURATION_HINT: &str = "give a number of seconds, or a time such as 10m";

pub fn duration(words: &str) -> Option<std::time::Duration> {
    match words.parse() {
        Ok(seconds) => std::time::Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(words).ok(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn cleaning_removes_sequences_and_keeps_the_words() {
        assert_eq!(
            clean("\x1b[31mred\x1b[0m \x1b]52;c;ZXZpbA==\x07ok\r\nnext"),
            "red ok\nnext"
        );
        assert_eq!(clean("a\x1b]0;never ends\nb"), "a\nb");
        assert_eq!(clean("x\u{202e}y\u{9b}"), "x\\u{202e}y");
    }

    #[test]
    fn revealing_loses_nothing() {
        assert_eq!(reveal("a\x1b[8mb\r"), "a\\u{1b}[8mb\\r");
    }

    #[test]
    fn cutting_counts_columns() {
        assert_eq!(cut("日本語です", 7), "日本語…");
        assert_eq!(fit("👩‍👩‍👧 family", 4), "👩‍👩‍👧 …");
        assert_eq!(wrap("one two three", 8), ["one two ", "three"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_made_safe_and_fits(text in "(.|[\\x00-\\x1f]|[日👩\u{200d}\u{202f}])*", columns in 0usize..30) {
            let safe = line(&text);
            prop_assert!(!safe.chars().any(char::is_control));
            prop_assert!(width(&cut(&safe, columns)) <= columns);
            prop_assert_eq!(wrap(&safe, columns).concat(), safe.as_str());
        }
    }
}
