//! Finds the question with which an agent's message ends.

use crate::model::base::text;

const MAX_CHARACTERS: usize = 200;
const MAX_OPTIONS: usize = 8;
/// The longest sentence that may follow a question, such as "Let me know and I will carry on."
const MAX_CLOSING_CHARACTERS: usize = 120;
/// A question that is followed by more text may be one that the agent answers itself. It is put to
/// the reader if it, or a sentence after it, has one of these words.
const WORDS_TO_THE_READER: [&str; 19] = [
    "you", "your", "should", "shall", "can", "may", "want", "prefer", "which", "or", "ok", "okay",
    "proceed", "confirm", "let", "tell", "please", "reply", "y",
];
const STARTS_OF_AN_ANSWER: [&str; 4] = ["yes", "no", "because", "not"];

#[derive(PartialEq)]
enum Block {
    Paragraph(String),
    /// An item of a list, or a row of a table.
    Item(String),
}

/// The question as one short line, if the message leaves its reader with one.
pub fn at_end_of(message: &str) -> Option<String> {
    let mut closing: Option<&str> = None;
    let mut options = 0;
    let blocks = blocks(message);
    for block in blocks.iter().rev() {
        let (Block::Paragraph(words) | Block::Item(words)) = block;
        let mut sentences = sentences(words);
        if let Block::Item(_) = block {
            // The last item may itself be a question, as in a numbered list of them.
            let is_last = options == 0;
            if !is_last || !sentences.last().is_some_and(|last| is_question(last)) {
                options += 1;
                continue;
            }
        }
        while let Some(last) = sentences.pop_if(|last| !is_question(last)) {
            // "The options are:" belongs to the list below it.
            if options > 0 && last.ends_with([':', '：']) {
                continue;
            }
            if closing.replace(last).is_some() || last.chars().count() > MAX_CLOSING_CHARACTERS {
                return None;
            }
        }
        if sentences.is_empty() {
            continue;
        }
        let first = sentences.iter().rposition(|other| !is_question(other));
        let questions = &sentences[first.map_or(0, |before| before + 1)..];
        let question = questions.join(" ");
        let is_followed = options > 0 || closing.is_some();
        if options > MAX_OPTIONS || (is_followed && !is_for_the_reader(&question, closing)) {
            return None;
        }
        return Some(one_line(&question));
    }
    None
}

/// The message's prose, without code, quotations and rules.
fn blocks(message: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut fence: Option<&str> = None;
    let mut is_after_gap = true;
    for whole_line in message.lines() {
        let line = whole_line.trim();
        let marks = &line[..line.len() - line.trim_start_matches(['`', '~']).len()];
        if let Some(opening) = fence {
            fence = fence.filter(|_| !(marks == line && marks.starts_with(opening)));
            continue;
        }
        if marks.len() >= 3 && !line[marks.len()..].contains('`') {
            fence = Some(marks);
        }
        let is_indented = whole_line.starts_with([' ', '\t']);
        let is_in_item = matches!(blocks.last(), Some(Block::Item(_)));
        let is_code = is_after_gap && !is_in_item && whole_line.starts_with("    ");
        let has_words = line.contains(char::is_alphanumeric);
        if fence.is_some() || is_code || line.starts_with('>') || !has_words {
            is_after_gap = true;
            continue;
        }
        match (item(line), blocks.last_mut()) {
            (_, Some(Block::Item(words))) if is_indented && item(line).is_none() => {
                *words += " ";
                *words += line;
            }
            (Some(words), _) => blocks.push(Block::Item(words.into())),
            (None, Some(Block::Paragraph(words))) if !is_after_gap => {
                *words += "\n";
                *words += line;
            }
            (None, _) => blocks.push(Block::Paragraph(line.trim_start_matches('#').into())),
        }
        is_after_gap = line.starts_with('#');
    }
    blocks
}

/// The text of a line such as `- one`, `2. two`, `**B)** three` or `| four |`.
fn item(line: &str) -> Option<&str> {
    let (mark, words) = line.split_once(' ')?;
    if ["-", "*", "+", "•", "|"].contains(&mark) {
        return Some(words);
    }
    if mark.trim_start_matches('*') == "Option" {
        return Some(line);
    }
    let label = mark.trim_matches(['*', '(']).strip_suffix(['.', ')'])?;
    let is_label = label.parse::<u8>().is_ok() || label.len() == 1;
    is_label.then_some(words)
}

fn sentences(words: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    let mut start = 0;
    let mut in_code = false;
    for (at, c) in words.char_indices() {
        in_code ^= c == '`';
        if in_code || at < start || !".?!:。？！؟".contains(c) {
            continue;
        }
        let rest = words[at + c.len_utf8()..].trim_start_matches(['*', '_', ')', '）', '?', '!']);
        let end = words.len() - rest.len();
        let is_abbreviation = ["e.g.", "i.e.", " vs."]
            .iter()
            .any(|short| words[..end].ends_with(short));
        let ends_here = match c {
            ':' => rest.starts_with('\n'),
            _ => !c.is_ascii() || (rest.starts_with(char::is_whitespace) && !is_abbreviation),
        };
        if ends_here {
            sentences.push(words[start..end].trim());
            start = end;
        }
    }
    sentences.push(words[start..].trim());
    sentences.retain(|sentence| sentence.contains(char::is_alphanumeric));
    sentences
}

fn is_question(sentence: &str) -> bool {
    sentence
        .trim_end_matches(['*', '_', ')', '）', '!'])
        .ends_with(['?', '？', '؟'])
}

fn is_for_the_reader(question: &str, closing: Option<&str>) -> bool {
    let words_of = |sentence: &str| -> Vec<String> {
        let words = sentence.split(|c: char| !c.is_alphanumeric());
        let words = words.filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect()
    };
    let closing = words_of(closing.unwrap_or_default());
    if let Some(first) = closing.first()
        && STARTS_OF_AN_ANSWER.contains(&first.as_str())
    {
        return false;
    }
    // The words are English, so a question in another language is given the benefit of the doubt.
    let mut words = words_of(question).into_iter().chain(closing);
    words.any(|word| !word.is_ascii() || WORDS_TO_THE_READER.contains(&word.as_str()))
}

fn one_line(question: &str) -> String {
    let plain = text::line(question).replace("**", "").replace('`', "");
    let words: Vec<_> = plain.trim_matches(['*', '_']).split_whitespace().collect();
    let line = words.join(" ");
    if line.chars().count() <= MAX_CHARACTERS {
        return line;
    }
    line.chars().take(MAX_CHARACTERS - 1).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closing_question_is_found() {
        for (message, question) in [
            ("Which database?", "Which database?"),
            (
                "I fixed the parser in v1.2. Should I also update `README.md`?\n",
                "Should I also update README.md?",
            ),
            ("Done.\n\n**Shall I push it?**", "Shall I push it?"),
            ("Done.\n\n_Shall I push it?_ 🙂", "Shall I push it?"),
            ("## Keep the old API?", "Keep the old API?"),
            (
                "Both work. Do you want a flag? Or a setting,\ne.g. in the config?",
                "Do you want a flag? Or a setting, e.g. in the config?",
            ),
            (
                "Which do you prefer?\n\n1. Postgres. It is there already.\n2. SQLite\n   (simpler)",
                "Which do you prefer?",
            ),
            (
                "How should I go on?\n- **A:** retry\n- **B:** skip\n\nI would go with A.",
                "How should I go on?",
            ),
            (
                "Which one? The options are:\n\n**A)** keep it\n**B)** drop it",
                "Which one?",
            ),
            (
                "Which fits?\n\n| Way | Cost |\n|---|---|\n| Cache | Low |",
                "Which fits?",
            ),
            (
                "Is the staging key the right one? Let me know and I'll carry on.",
                "Is the staging key the right one?",
            ),
            ("Delete the 14 files? (y/n)", "Delete the 14 files?"),
            (
                "May I run this?\n\n```sh\nrm -rf build\n\nmake\n```",
                "May I run this?",
            ),
            (
                "Two things are unclear:\n\n1. Is the limit per user?\n2. Does it reset daily?",
                "Does it reset daily?",
            ),
            (
                "I need one thing:\nwhat is the host's name?\n\n---",
                "what is the host's name?",
            ),
            (
                "修正しました。テストも追加しますか？",
                "テストも追加しますか？",
            ),
            ("要用哪个数据库？请告诉我。", "要用哪个数据库？"),
        ] {
            assert_eq!(at_end_of(message).as_deref(), Some(question), "{message}");
        }
    }

    #[test]
    fn other_endings_are_no_questions() {
        for message in [
            "",
            "?",
            "All tests pass.",
            "Let me know if you want more.",
            "Should it retry? I checked the spec. It should, so I added that.",
            "Why did it crash? The cache was stale.",
            "Can it still overflow? No, the sum saturates now.",
            "## What changed?\n\n- The parser\n- Its tests",
            "Checks:\n- Does it compile? Yes.\n- Do the tests pass? Yes.",
            "The dialog now asks \"Are you sure?\"",
            "I replaced the `unwrap` with `?`",
            "The pattern is now `colou?r? `.",
            "It now calls https://example.com/search?q=1",
            "Fixed:\n\n```rust\nlet text = read(path)?\n```",
            "Fixed:\n\n````md\n```\nAre you sure?\n````",
            "Fixed:\n\n    let text = read(path)?",
            "The issue said:\n\n> Can you fix this?",
            "Should I go on?\n\nI went on. Everything is merged.",
        ] {
            assert_eq!(at_end_of(message), None, "{message}");
        }
    }

    #[test]
    fn the_whole_message_is_judged_and_the_question_is_cut() {
        let long = format!("{}Should I {}?", "Done. ".repeat(900), "réally ".repeat(90));
        let question = at_end_of(&long).unwrap();
        assert!(question.starts_with("Should I réally"), "{question}");
        assert_eq!(question.chars().count(), MAX_CHARACTERS);
        let list = format!("Which files did you mean?{}", "\n- file".repeat(30));
        assert_eq!(at_end_of(&list), None);
    }
}
