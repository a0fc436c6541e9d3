//! Splits a line into the terms that a name can be made of.

use super::vocabulary::{self, Language, contains};
use crate::model::base::text;

/// How much a term says about its task, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// A word that half of all tasks have, such as "fix".
    Weak,
    /// An issue's number, or the end of an address.
    Reference,
    Word,
    /// An identifier, an option or a file.
    Code,
    /// Such as `PAY-1234`.
    Ticket,
}

#[derive(Clone, Debug)]
pub struct Term {
    /// Lower-case words, joined by hyphens.
    pub text: String,
    pub rank: Rank,
    /// A remark in parentheses counts as a later sentence.
    pub sentence: usize,
    /// It and the term before are words with nothing between them.
    pub continues_a_phrase: bool,
}

pub fn of(line: &str) -> Vec<Term> {
    let line = with_spaces(line);
    let language = vocabulary::language_of(&line);
    let mut terms: Vec<Term> = Vec::new();
    let mut sentence = 0;
    let mut is_aside = false;
    let mut is_code = false;
    let mut is_in_a_phrase = false;
    for token in line.split_whitespace() {
        is_aside |= token.starts_with('(');
        is_code |= token.starts_with('`');
        let read = read(token, is_code, language);
        let is_word = read.as_ref().is_some_and(|(_, rank)| *rank == Rank::Word);
        let continues_a_phrase = is_word && is_in_a_phrase;
        is_in_a_phrase = is_word && token.ends_with(char::is_alphanumeric);
        if let Some((text, rank)) = read {
            let has_ticket = terms.iter().any(|term| term.rank == Rank::Ticket);
            if rank != Rank::Ticket || !has_ticket {
                terms.push(Term {
                    text,
                    rank,
                    sentence: sentence + usize::from(is_aside),
                    continues_a_phrase,
                });
            }
        }
        is_aside &= !token.contains(')');
        is_code &= !token.trim_start_matches('`').contains('`');
        let is_abbreviation = contains(vocabulary::ABBREVIATIONS, &token.to_lowercase());
        if token.ends_with(['.', '?', '!', ';']) && !is_abbreviation {
            sentence += 1;
        }
    }
    terms
}

/// Puts spaces where a reader sees a break and there is none: around links and scopes, and in
/// Chinese and Japanese.
fn with_spaces(line: &str) -> String {
    let mut spaced = String::new();
    let mut previous = ' ';
    // A name cannot hold an accent that is a character of its own.
    let is_visible = |c: &char| c.is_whitespace() || text::width(c.encode_utf8(&mut [0; 4])) > 0;
    for c in line
        .chars()
        .filter(|c| is_visible(c) || c.is_alphanumeric())
    {
        let changes_script = is_unspaced(c) != is_unspaced(previous);
        if changes_script || (previous == ']' && c == '(') {
            spaced.push(' ');
        }
        match c {
            '。' | '！' | '？' => spaced.push_str(". "),
            '、' | '，' | '：' | '—' | '–' | '…' | '|' => spaced.push(' '),
            _ => spaced.push(c),
        }
        previous = c;
    }
    let is_japanese = spaced.contains(|c| matches!(c, 'ぁ'..='ゖ'));
    if is_japanese {
        return without_particles(&spaced);
    }
    for filler in vocabulary::CHINESE_FILLER.split_whitespace() {
        spaced = spaced.replace(filler, " ");
    }
    spaced
}

fn is_unspaced(c: char) -> bool {
    matches!(c, 'ぁ'..='ヿ' | '一'..='鿿')
}

/// A particle follows a word in another script. The same letter after hiragana is part of a word.
fn without_particles(line: &str) -> String {
    let mut line = line.to_owned();
    for ending in vocabulary::JAPANESE_ENDINGS.split_whitespace() {
        line = line.replace(ending, " ");
    }
    let mut previous = ' ';
    let mut spaced = String::new();
    for c in line.chars() {
        let is_particle =
            c == 'を' || ("のにがはでとへ".contains(c) && !matches!(previous, 'ぁ'..='ゖ'));
        spaced.push(if is_particle { ' ' } else { c });
        previous = c;
    }
    spaced
}

/// A token's text and rank, unless it says nothing.
fn read(token: &str, is_code: bool, language: &Language) -> Option<(String, Rank)> {
    if let Some((_, address)) = token.split_once("://") {
        return address_of(address);
    }
    let core = token.trim_matches(|c: char| !c.is_alphanumeric());
    if core.is_empty() || is_person(token, core) || is_hash(core) {
        return None;
    }
    if let Some((_, number)) = token.rsplit_once('#') {
        let number = number.trim_end_matches(|c: char| !c.is_alphanumeric());
        if is_number(number) {
            return Some((format!("issue-{number}"), Rank::Reference));
        }
    }
    if is_ticket(core) {
        return Some((core.to_lowercase(), Rank::Ticket));
    }
    // The scope in a subject such as "fix(parser): ...".
    if let Some((kind, scope)) = core.split_once('(')
        && contains(vocabulary::ENGLISH.weak, &kind.to_lowercase())
        && token.ends_with(':')
    {
        return Some((words_in(scope)?, Rank::Word));
    }
    let core = core.split(['(', '=']).next().unwrap_or(core);
    if let Some(stem) = file_stem(core) {
        return Some((words_in(stem)?, Rank::Code));
    }
    let is_option = token.trim_start_matches(['`', '"', '\'']).starts_with("--");
    if is_code || is_option || is_identifier(core) {
        let last = core.rsplit([':', '/']).next().unwrap_or(core);
        return Some((words_in(last)?, Rank::Code));
    }
    plain_word(core, language)
}

fn plain_word(core: &str, language: &Language) -> Option<(String, Rank)> {
    let lower = core.to_lowercase().replace('’', "'");
    // What an apostrophe joins on is short: "l'écran", "user's", "doesn't".
    if lower.ends_with("n't") {
        return None;
    }
    let longest = lower.split('\'').rev().max_by_key(|part| part.len())?;
    let word = if lower.starts_with("i'") || lower.starts_with("we'") {
        "i"
    } else {
        longest
    };
    if word
        .chars()
        .all(|c| c.is_ascii_digit() || c == '.' || c == 'v')
        && !word.contains("..")
    {
        let rank = if word.len() > 1 {
            Rank::Word
        } else {
            Rank::Weak
        };
        return Some((word.to_owned(), rank));
    }
    if language.is_filler(word) {
        return None;
    }
    let parts: Vec<_> = word.split(|c: char| !c.is_alphanumeric()).collect();
    let is_weak = word.len() == 1 || parts.iter().all(|part| language.is_weak(part));
    let rank = if is_weak { Rank::Weak } else { Rank::Word };
    Some((words_in(word)?, rank))
}

/// An issue, a pull request or a ticket if the address is of one, and otherwise its last word.
fn address_of(address: &str) -> Option<(String, Rank)> {
    let path = address.split(['?', '#', ')', '>']).next()?;
    let path = path.trim_end_matches(|c: char| !c.is_alphanumeric());
    let (host, path) = path.split_once('/').unwrap_or((path, ""));
    let steps: Vec<_> = path.split('/').collect();
    if let Some(ticket) = steps.iter().find(|step| is_ticket(step)) {
        return Some((ticket.to_lowercase(), Rank::Ticket));
    }
    for pair in steps.windows(2).filter(|pair| is_number(pair[1])) {
        match pair[0] {
            "issues" => return Some((format!("issue-{}", pair[1]), Rank::Reference)),
            "pull" | "merge_requests" => return Some((format!("pr-{}", pair[1]), Rank::Reference)),
            _ => {}
        }
    }
    // Any step with a digit may be an id or a secret, and so may what comes before an `@`.
    let site = host.rsplit('@').next()?.rsplit('.').nth(1);
    let is_words = |step: &&str| !step.is_empty() && !step.contains(|c: char| c.is_ascii_digit());
    let last = site.into_iter().chain(steps).rfind(is_words)?;
    Some((words_in(file_stem(last).unwrap_or(last))?, Rank::Reference))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_digit())
}

fn is_ticket(text: &str) -> bool {
    text.split_once('-').is_some_and(|(key, number)| {
        (2..=10).contains(&key.len())
            && key.starts_with(|c: char| c.is_ascii_uppercase())
            && key
                .chars()
                .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
            && is_number(number)
            && !contains(vocabulary::STANDARDS, key)
    })
}

/// A mention or an e-mail address, but not `@scope/package` or `@src/file.rs`.
fn is_person(token: &str, core: &str) -> bool {
    token.contains('@')
        && !token.starts_with('`')
        && !core.contains('/')
        && file_stem(core).is_none()
}

/// A commit's id, or anything else that no person could read out.
fn is_hash(text: &str) -> bool {
    let digits = text.chars().filter(char::is_ascii_digit).count();
    let is_hex = text.len() >= 7 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    (is_hex && digits > 0) || (text.len() >= 20 && digits > 3 && !text.contains('/'))
}

fn is_identifier(text: &str) -> bool {
    let has_hump =
        humps(text).next().is_some() && !contains(vocabulary::BRANDS, &text.to_lowercase());
    let is_member = text
        .split_once('.')
        .is_some_and(|(owner, member)| owner.len() > 1 && member.starts_with(char::is_alphabetic));
    has_hump || is_member || text.contains('_') || text.contains("::")
}

/// The telling part of a file's path: `cart` in both `src/cart.rs` and `src/cart/mod.rs:12`.
fn file_stem(path: &str) -> Option<&str> {
    let path = path.split(':').next()?;
    let (without_ending, ending) = path.rsplit_once('.').unwrap_or((path, ""));
    let is_file = contains(vocabulary::FILE_ENDINGS, ending);
    let is_folder = path.matches('/').count() > 1 || path.starts_with("src/");
    if !is_file && !is_folder {
        return None;
    }
    let path = if is_file { without_ending } else { path };
    let mut steps = path.rsplit('/').map(|step| step.trim_matches(['_', '.']));
    let own = steps.clone().next();
    steps
        .find(|step| !contains(vocabulary::COMMON_FILES, step))
        .or(own)
}

/// Where a new word begins in `parseHTTPHeader`: before `HTTP` and before `Header`.
fn humps(text: &str) -> impl Iterator<Item = usize> {
    let letters: Vec<_> = text.char_indices().collect();
    (1..letters.len()).filter_map(move |at| {
        let is_lower = |at: usize| letters.get(at).is_some_and(|(_, c)| c.is_lowercase());
        let follows_capitals = at > 1 && letters[at - 2..at].iter().all(|(_, c)| c.is_uppercase());
        let begins_a_word = (is_lower(at - 1) && at > 1 && letters.len() > 4)
            || (follows_capitals && is_lower(at + 1) && is_lower(at + 2));
        (letters[at].1.is_uppercase() && begins_a_word).then_some(letters[at].0)
    })
}

fn words_in(text: &str) -> Option<String> {
    let mut spaced = text.to_owned();
    if !contains(vocabulary::BRANDS, &text.to_lowercase()) {
        for hump in humps(text).collect::<Vec<_>>().into_iter().rev() {
            spaced.insert(hump, ' ');
        }
    }
    let lower = spaced.to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    (!words.is_empty()).then(|| words.join("-"))
}
