//! Reads Rust source as a flat list of tokens.

use std::collections::BTreeMap;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// How far one statement is read, so that deeply nested ones cannot make the reading slow.
pub const MAX_STATEMENT_TOKENS: usize = 500;

/// A file's tokens in order. Each opening bracket knows where its group ends.
pub struct Tokens {
    pub texts: Vec<String>,
    ends: Vec<usize>,
}

impl Tokens {
    /// It does not recurse, so no depth of nesting can overflow the stack.
    pub fn of(source: &str) -> Option<Self> {
        let mut tokens = Self {
            texts: Vec::new(),
            ends: Vec::new(),
        };
        let mut open = vec![(source.parse::<TokenStream>().ok()?.into_iter(), None)];
        while let Some((group, opening)) = open.last_mut() {
            let at = tokens.texts.len();
            match group.next() {
                Some(TokenTree::Group(inner)) => {
                    let (left, right) = match inner.delimiter() {
                        Delimiter::Brace => ("{", "}"),
                        Delimiter::Bracket => ("[", "]"),
                        Delimiter::Parenthesis | Delimiter::None => ("(", ")"),
                    };
                    tokens.push(left.into());
                    let stream = inner.stream();
                    // With no other owner left, iterating over the stream does not copy it.
                    drop(inner);
                    open.push((stream.into_iter(), Some((at, right))));
                }
                Some(token) => tokens.push(token.to_string()),
                None => {
                    if let Some((start, right)) = *opening {
                        // rustfmt adds and removes trailing commas.
                        if tokens.texts.last().is_some_and(|last| last == ",") {
                            tokens.texts.pop();
                            tokens.ends.pop();
                        }
                        tokens.push(right.into());
                        tokens.ends[start] = tokens.texts.len();
                    }
                    open.pop();
                }
            }
        }
        Some(tokens)
    }

    fn push(&mut self, text: String) {
        self.texts.push(text);
        self.ends.push(self.texts.len());
    }

    pub fn text(&self, at: usize) -> &str {
        self.texts.get(at).map_or("", String::as_str)
    }

    /// The position after the token at `at`, or after the whole group that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.ends.get(at).copied().unwrap_or(self.texts.len())
    }

    /// The literal or the enum variant at `at`, if there is one.
    pub fn value(&self, at: usize) -> Option<String> {
        let text = self.text(at);
        let before = |distance: usize| self.text(at.wrapping_sub(distance));
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            let is_negative = before(1) == "-" && ["=", "(", "[", ",", ":"].contains(&before(2));
            return Some(if is_negative {
                format!("-{text}")
            } else {
                text.into()
            });
        }
        let is_quoted = text.len() > 1 && text.ends_with(['"', '#', '\'']);
        let ends_a_path = before(1) == ":" && before(2) == ":" && self.text(at + 1) != ":";
        let is_a_variant = ends_a_path && text.starts_with(char::is_uppercase);
        let is_built_in = ["true", "false", "None", "Some", "Ok", "Err"].contains(&text);
        (is_quoted || is_a_variant || is_built_in).then(|| text.into())
    }

    /// The tokens from `start` to `end`, with each variable replaced by its entry in `bindings`.
    pub fn resolved(&self, start: usize, end: usize, bindings: &BTreeMap<&str, String>) -> String {
        let resolve = |at: usize| {
            let is_a_member = [".", ":"].contains(&self.text(at.wrapping_sub(1)));
            let is_a_variable = !is_a_member && !["(", "!"].contains(&self.text(at + 1));
            bindings
                .get(self.text(at))
                .filter(|_| is_a_variable)
                .map_or(self.text(at), String::as_str)
        };
        (start..end).map(resolve).collect()
    }

    /// The end of the macro call at `at`, unless it is something else or has functions written out
    /// in it.
    pub fn plain_macro_end(&self, at: usize) -> Option<usize> {
        let is_a_call = self.text(at + 1) == "!" && ["(", "{", "["].contains(&self.text(at + 2));
        let end = self.after(at + 2);
        (is_a_call
            && !self.texts[at..end]
                .iter()
                .take(MAX_STATEMENT_TOKENS)
                .any(|text| text == "fn"))
        .then_some(end)
    }

    /// The position of the block or the semicolon that ends the item which starts at `at`.
    pub fn item_end(&self, mut at: usize, stops: &[&str]) -> usize {
        while at < self.texts.len() && !stops.contains(&self.text(at)) {
            at = self.after(at);
        }
        at
    }
}
