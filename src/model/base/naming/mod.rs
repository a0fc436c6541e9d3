//! Chooses the few words of a prompt that tell its task from others, with no model.

mod terms;
mod vocabulary;

use std::cmp::Reverse;

use self::terms::{Rank, Term};
use super::text;

const MAX_COLUMNS: usize = 24;
const MAX_TERMS: usize = 3;
/// An identifier is one term, and may be several words.
const MAX_WORDS: usize = 4;
/// No more of a prompt than this is read.
pub const MAX_LINES: usize = 30;
const MAX_LINE_BYTES: usize = 600;

/// Lower-case words joined by hyphens. It is empty if the prompt has no words.
pub fn summarise(prompt: &str) -> String {
    let mut vague = Vec::new();
    for line in prose_lines(prompt) {
        let terms = terms::of(&line[..line.floor_char_boundary(MAX_LINE_BYTES)]);
        if terms.iter().any(|term| term.rank > Rank::Reference) {
            return choose(&terms);
        }
        let has_reference = |terms: &[Term]| terms.iter().any(|term| term.rank == Rank::Reference);
        if vague.is_empty() || (has_reference(&terms) && !has_reference(&vague)) {
            vague = terms;
        }
    }
    choose(&vague)
}

/// The first lines, without front matter and comments. Code and quotations come last, since they
/// are what the task is about and not the task.
fn prose_lines(prompt: &str) -> Vec<&str> {
    let mut prose = Vec::new();
    let mut quoted = Vec::new();
    let mut closing = None;
    let lines = prompt.trim_start().lines().take(MAX_LINES).map(str::trim);
    for (number, line) in lines.enumerate() {
        match closing {
            Some(end) if line.ends_with(end) => closing = None,
            Some("---") => prose.extend(line.strip_prefix("title:")),
            Some("```") => quoted.push(line),
            Some(_) => {}
            None if number == 0 && line == "---" => closing = Some("---"),
            None if line.starts_with("```") && line.matches("```").count() == 1 => {
                closing = Some("```");
            }
            None if line.starts_with("<!--") => {
                closing = Some("-->").filter(|end| !line.contains(end))
            }
            None if line.starts_with('>') => quoted.push(line),
            None => prose.push(line),
        }
    }
    prose.extend(quoted);
    prose
}

/// Takes the best terms that fit, and keeps them in their order. Weak words, references and later
/// sentences are only for a name that would otherwise be a single word.
fn choose(terms: &[Term]) -> String {
    let first_sentence = terms.iter().find(|term| term.rank > Rank::Reference);
    let first_sentence = first_sentence.map_or(0, |term| term.sentence);
    let is_spare = |term: &Term| term.rank <= Rank::Reference || term.sentence > first_sentence;
    let mut best_first: Vec<_> = terms.iter().enumerate().collect();
    best_first.sort_by_key(|(at, term)| {
        let is_later = term.sentence > first_sentence;
        (is_spare(term), is_later, Reverse(worth(terms, *at)))
    });
    let mut chosen: Vec<(usize, &Term)> = Vec::new();
    let mut words: Vec<&str> = Vec::new();
    for (at, term) in best_first {
        if chosen.len() == MAX_TERMS || (is_spare(term) && words.len() > 1) {
            break;
        }
        let longer: Vec<_> = words.iter().copied().chain(term.text.split('-')).collect();
        let fits = longer.len() <= MAX_WORDS && text::width(&longer.join("-")) <= MAX_COLUMNS;
        let is_new = term.text.split('-').any(|word| !words.contains(&word));
        if chosen.is_empty() || (fits && is_new) {
            chosen.push((at, term));
            words = longer;
        }
    }
    chosen.sort_by_key(|(at, term)| (term.rank != Rank::Ticket, *at));
    let texts: Vec<_> = chosen.iter().map(|(_, term)| term.text.as_str()).collect();
    shorten(&texts.join("-"))
}

/// Earlier phrases say what the task is, and later ones how or why. Within a phrase the last words
/// are the thing itself, as in "the old billing page". A prompt's first word is often its verb, and
/// keeps its place.
fn worth(terms: &[Term], at: usize) -> usize {
    let of_rank = match terms[at].rank {
        Rank::Weak => 1_000,
        Rank::Reference => 2_000,
        Rank::Word => 3_000,
        Rank::Code => 3_010,
        Rank::Ticket => 4_000,
    };
    let start = terms[..=at]
        .iter()
        .rposition(|term| !term.continues_a_phrase);
    let following = terms[at + 1..].iter();
    let to_the_end = following.take_while(|term| term.continues_a_phrase).count();
    let distance = if at == 0 {
        0
    } else {
        start.unwrap_or(0) + to_the_end
    };
    of_rank - 2 * distance
}

/// Cuts between words if it can.
fn shorten(name: &str) -> String {
    let mut short = name.to_owned();
    while text::width(&short) > MAX_COLUMNS {
        match short.rfind('-') {
            Some(hyphen) => short.truncate(hyphen),
            None => drop(short.pop()),
        }
    }
    short.trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests;
