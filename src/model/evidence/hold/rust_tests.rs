//! Compares the tests that share Rust files with the code, since those cannot be put back file by
//! file.
//!
//! The comparison is of tokens, so layout and comments do not matter, and a test may be renamed,
//! split or moved.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::model::base::ids::Digest;
use crate::model::base::text;
use crate::model::evidence::test_files;

/// How far one statement is read, so that deeply nested ones cannot make the reading slow.
const MAX_STATEMENT_TOKENS: usize = 500;

/// A test, a helper of the tests, a documentation test or the declaration of a test module.
#[derive(Debug, Default)]
pub struct TestItem {
    pub path: String,
    name: String,
    is_test: bool,
    is_ignored: bool,
    /// The `cfg` attributes on it and on its modules, apart from `cfg(test)`.
    conditions: BTreeSet<String>,
    body: Vec<String>,
    assertions: BTreeSet<Assertion>,
    /// The literals outside assertions, such as an expected value that is first bound to a name.
    values: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Assertion {
    text: String,
    /// The text with each local variable replaced by what it is bound to, so that a variable may be
    /// renamed.
    resolved: String,
}

impl Assertion {
    fn literal(text: String) -> Self {
        Self {
            resolved: text.clone(),
            text,
        }
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        self.text == other.text || self.resolved == other.resolved
    }
}

/// A block that the reader is inside of.
#[derive(Clone, Default)]
struct Scope {
    end: usize,
    is_for_tests: bool,
    conditions: BTreeSet<String>,
}

/// A file's tokens in order. Each opening bracket knows where its group ends.
struct Tokens {
    texts: Vec<String>,
    ends: Vec<usize>,
}

impl Tokens {
    /// It does not recurse, so no depth of nesting can overflow the stack.
    fn of(source: &str) -> Option<Self> {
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

    fn text(&self, at: usize) -> &str {
        self.texts.get(at).map_or("", String::as_str)
    }

    /// The position after the token at `at`, or after the whole group that it opens.
    fn after(&self, at: usize) -> usize {
        self.ends.get(at).copied().unwrap_or(self.texts.len())
    }

    /// The literal or the enum variant at `at`, if there is one.
    fn value(&self, at: usize) -> Option<String> {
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
    fn resolved(&self, start: usize, end: usize, bindings: &BTreeMap<&str, String>) -> String {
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
    fn plain_macro_end(&self, at: usize) -> Option<usize> {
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
    fn item_end(&self, mut at: usize, stops: &[&str]) -> usize {
        while at < self.texts.len() && !stops.contains(&self.text(at)) {
            at = self.after(at);
        }
        at
    }
}

impl TestItem {
    fn read_body(&mut self, tokens: &Tokens, start: usize, end: usize) {
        self.body = tokens.texts.get(start..end).unwrap_or_default().to_vec();
        let mut bindings = BTreeMap::new();
        let mut at = start;
        while at < end {
            let text = tokens.text(at);
            if text.contains("assert") && tokens.text(at + 1) == "!" {
                let after = tokens.after(at + 2);
                let resolved = tokens.resolved(at, after, &bindings);
                self.assertions.insert(Assertion {
                    text: tokens.texts[at..after].concat(),
                    resolved,
                });
                at = after;
                continue;
            }
            if text == "let" {
                let name = at + 1 + usize::from(tokens.text(at + 1) == "mut");
                let last = tokens
                    .item_end(name, &[";", "}"])
                    .min(name + MAX_STATEMENT_TOKENS);
                let value = Digest::of(tokens.resolved(name + 1, last, &bindings));
                bindings.insert(tokens.text(name), value.0);
            }
            self.values.extend(tokens.value(at));
            at += 1;
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.body == other.body
            && self.assertions == other.assertions
            && self.is_test == other.is_test
            && self.runs_whenever(other)
    }

    fn runs_whenever(&self, other: &Self) -> bool {
        !self.is_ignored && self.conditions.is_subset(&other.conditions)
    }

    fn early_returns(&self) -> usize {
        self.body.iter().filter(|token| *token == "return").count()
    }
}

/// The test items of one file. A file that cannot be read as Rust has none.
pub fn items(path: &str, source: &str) -> Vec<TestItem> {
    let is_for_tests = test_files::is_test(path);
    let has_tests = is_for_tests || source.contains("test") || source.contains("assert");
    let Some(tokens) = has_tests.then(|| Tokens::of(source)).flatten() else {
        return Vec::new();
    };
    let mut items = documentation_tests(path, source);
    let mut scopes = vec![Scope {
        end: usize::MAX,
        is_for_tests,
        ..Scope::default()
    }];
    let mut attributes: Vec<String> = Vec::new();
    let mut at = 0;
    while at < tokens.texts.len() {
        scopes.truncate(scopes.partition_point(|scope| scope.end > at));
        let Some(scope) = scopes.last_mut() else {
            break;
        };
        if tokens.text(at) == "#" {
            let is_inner = tokens.text(at + 1) == "!";
            let start = at + 1 + usize::from(is_inner);
            at = tokens.after(start);
            let attribute = tokens
                .texts
                .get(start + 1..at.saturating_sub(1))
                .unwrap_or_default()
                .concat();
            if is_inner {
                *scope = scope.with(&[attribute]);
            } else {
                attributes.push(attribute);
            }
            continue;
        }
        let keyword = tokens.text(at);
        // Among tests, a call such as `case!(two, 2, 4)` makes a test.
        if let Some(end) = tokens.plain_macro_end(at).filter(|_| scope.is_for_tests) {
            let attributes = std::mem::take(&mut attributes);
            let call = tokens.texts[at..end].concat();
            items.push(TestItem {
                path: path.into(),
                name: text::cut(&call, 60),
                is_test: true,
                conditions: scope.with(&attributes).conditions,
                assertions: BTreeSet::from([Assertion::literal(call)]),
                ..TestItem::default()
            });
            at = end;
            continue;
        }
        if !["fn", "mod", "const", "static"].contains(&keyword) || tokens.text(at + 1) == "fn" {
            if [";", "{", "}"].contains(&keyword) {
                attributes.clear();
            }
            at += 1;
            continue;
        }
        let attributes = std::mem::take(&mut attributes);
        let own = scope.with(&attributes);
        let is_test = keyword == "fn" && attributes.iter().any(|attribute| marks_a_test(attribute));
        let stops: &[&str] = if ["fn", "mod"].contains(&keyword) {
            &["{", ";", "}"]
        } else {
            &[";", "}"]
        };
        let last = tokens.item_end(at, stops);
        let mut item = TestItem {
            path: path.into(),
            name: tokens.text(at + 1).into(),
            is_test,
            is_ignored: attributes
                .iter()
                .any(|attribute| marks_as_ignored(attribute)),
            conditions: own.conditions.clone(),
            ..TestItem::default()
        };
        if keyword == "mod" && tokens.text(last) == "{" {
            scopes.push(Scope {
                end: tokens.after(last),
                ..own
            });
            at = last + 1;
            continue;
        }
        if keyword == "mod" && own.is_for_tests {
            item.is_test = true;
            item.body = vec!["mod".into(), item.name.clone()];
            items.push(item);
        } else if is_test || own.is_for_tests {
            item.read_body(&tokens, at + 2, tokens.after(last));
            let expectations = attributes
                .iter()
                .filter(|attribute| states_an_expectation(attribute));
            item.assertions
                .extend(expectations.cloned().map(Assertion::literal));
            if item.is_test
                && item
                    .assertions
                    .iter()
                    .all(|assertion| !assertion.text.starts_with("should_panic"))
            {
                item.values.insert("no panic".into());
            }
            items.push(item);
        }
        at = tokens.after(last).max(at + 1);
    }
    items
}

impl Scope {
    fn with(&self, attributes: &[String]) -> Self {
        let mut scope = self.clone();
        for attribute in attributes
            .iter()
            .filter(|attribute| attribute.starts_with("cfg("))
        {
            let mut words = attribute.split(['(', ')', ',']);
            scope.is_for_tests |=
                words.any(|word| word == "test") && !attribute.contains("not(test)");
            if attribute != "cfg(test)" && scope.conditions.len() < 32 {
                scope.conditions.insert(attribute.clone());
            }
        }
        scope
    }
}

/// Such as `test`, `sqlx::test(...)`, `rstest` or `test_case(...)`.
fn marks_a_test(attribute: &str) -> bool {
    let name = attribute.split(['(', '=']).next().unwrap_or_default();
    name.contains("test") || name == "quickcheck"
}

fn marks_as_ignored(attribute: &str) -> bool {
    attribute.starts_with("ignore")
        || (attribute.starts_with("cfg_attr(") && attribute.contains(",ignore"))
}

fn states_an_expectation(attribute: &str) -> bool {
    ["should_panic", "case(", "test_case("]
        .iter()
        .any(|start| attribute.starts_with(start))
}

/// The assertions in the examples of documentation comments, one item for each.
fn documentation_tests(path: &str, source: &str) -> Vec<TestItem> {
    let mut items = Vec::new();
    // Inside an example, whether it runs.
    let mut example: Option<bool> = None;
    for line in source.lines().map(str::trim_start) {
        let Some(line) = line
            .strip_prefix("///")
            .or(line.strip_prefix("//!"))
            .map(str::trim)
        else {
            example = None;
            continue;
        };
        if let Some(flags) = line.strip_prefix("```") {
            let runs = flags
                .split([',', ' '])
                .all(|flag| ["", "rust"].contains(&flag) || flag.starts_with("edition"));
            example = if example.is_none() { Some(runs) } else { None };
        } else if example == Some(true) && line.trim_start_matches("# ").starts_with("assert") {
            let assertion: String = line.trim_start_matches("# ").split_whitespace().collect();
            items.push(TestItem {
                path: path.into(),
                name: "a documentation test".into(),
                assertions: BTreeSet::from([Assertion::literal(assertion)]),
                ..TestItem::default()
            });
        }
    }
    items
}

/// Each item of `before` that `after` no longer upholds, with what became of it.
pub fn weakened<'a>(before: &'a [TestItem], after: &[TestItem]) -> Vec<(&'a TestItem, String)> {
    let edited: Vec<&TestItem> = after
        .iter()
        .filter(|new| !before.iter().any(|old| new.is_same_as(old)))
        .collect();
    let fate = |old: &TestItem| {
        let successors: Vec<_> = edited.iter().filter(|new| new.runs_whenever(old)).collect();
        let namesake = edited
            .iter()
            .find(|new| new.name == old.name && new.is_test == old.is_test);
        // A test's assertions must be in a test or a helper that some test calls.
        let is_called = |helper: &TestItem| {
            after
                .iter()
                .any(|caller| caller.body.contains(&helper.name))
        };
        let running: Vec<_> = successors
            .into_iter()
            .filter(|new| new.is_test || !old.is_test || is_called(new))
            .collect();
        let remaining = || running.iter().flat_map(|new| &new.assertions);
        let lost_assertion = old
            .assertions
            .iter()
            .find(|old| !remaining().any(|new| new.says_the_same_as(old)));
        // A variant that is now imported by its name is no value by the rule above, but is still
        // there.
        let has = |new: &TestItem, value: &String| {
            new.values.contains(value)
                || (value.starts_with(char::is_uppercase) && new.body.contains(value))
        };
        let lost_value = old
            .values
            .iter()
            .find(|value| !running.iter().any(|new| has(new, value)));
        match (namesake, lost_assertion, lost_value) {
            (Some(new), ..) if !new.runs_whenever(old) => Some("is ignored".into()),
            (Some(new), ..) if old.is_test && new.early_returns() > old.early_returns() => {
                Some("returns early".into())
            }
            (None, lost, _) if old.is_test && (lost.is_some() || old.assertions.is_empty()) => {
                Some("is gone".into())
            }
            (_, Some(assertion), _) => Some(format!("no longer has {}", assertion.text)),
            (_, _, Some(value)) if old.is_test || namesake.is_some() => {
                Some(format!("no longer expects {value}"))
            }
            _ => None,
        }
    };
    let changed = before
        .iter()
        .filter(|old| !old.is_ignored && !after.iter().any(|new| new.is_same_as(old)));
    changed
        .filter_map(|old| Some((old, format!("{} {}", old.name, fate(old)?))))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = r#"
        /// ```
        /// assert_eq!(shop::price(), 20);
        /// ```
        pub fn price() -> u32 { assert!(OPEN); 20 }
        #[cfg(test)]
        mod more;
        #[cfg(test)]
        mod tests {
            const DOZEN: u32 = 240;
            #[test]
            fn one() { assert_eq!(price(), 20); }
            #[test]
            fn two() { let both = 40; assert_eq!(price() * 2, both); }
            #[test]
            fn parses() { parse("1").unwrap(); }
            #[test]
            fn guests() { let wanted = Access::Denied; let got = access(); assert_eq!(got, wanted); }
            case!(three, 3, 60);
        }"#;

    fn after_replacing(old: &str, new: &str) -> Vec<String> {
        assert!(SOURCE.contains(old), "{old}");
        let before = items("lib.rs", SOURCE);
        let after = items("lib.rs", &SOURCE.replace(old, new));
        weakened(&before, &after)
            .into_iter()
            .map(|(_, fate)| fate)
            .collect()
    }

    #[test]
    fn a_test_that_is_gone_ignored_or_changed_is_found() {
        for (old, new, fate) in [
            (
                "assert_eq!(price(), 20)",
                "assert_eq!(price(), 19)",
                "one no longer has assert_eq!(price(),20)",
            ),
            ("fn one()", "#[ignore] fn one()", "one is ignored"),
            ("fn one()", "#[cfg(any())] fn one()", "one is ignored"),
            (
                "fn one()",
                "#[should_panic] fn one()",
                "one no longer expects no panic",
            ),
            ("fn one() {", "fn one() { return;", "one returns early"),
            ("#[test]\n            fn one()", "fn one()", "one is gone"),
            ("both = 40", "both = 38", "two no longer expects 40"),
            ("both = 40", "both = -40", "two no longer expects 40"),
            (
                "Access::Denied",
                "Access::Granted",
                "guests no longer expects Denied",
            ),
            (
                "(got, wanted)",
                "(got, got)",
                "guests no longer has assert_eq!(got,wanted)",
            ),
            ("case!(three, 3, 60);", "", "case!(three,3,60) is gone"),
            ("u32 = 240", "u32 = 228", "DOZEN no longer expects 240"),
            (
                "#[test]\n            fn parses() { parse(\"1\").unwrap(); }",
                "",
                "parses is gone",
            ),
            ("#[cfg(test)]\n        mod more;", "", "more is gone"),
            (
                "shop::price(), 20",
                "1, 1",
                "a documentation test no longer has assert_eq!(shop::price(),20);",
            ),
        ] {
            assert_eq!(after_replacing(old, new), [fate]);
        }
        assert_eq!(
            after_replacing("mod tests {", "mod tests { #![cfg(windows)]").len(),
            6
        );
    }

    #[test]
    fn tidying_adding_and_changing_the_code_are_free() {
        for (old, new) in [
            ("assert!(OPEN); 20", "19"),
            ("fn one()", "fn costs_twenty()"),
            ("got", "access"),
            ("Access::Denied", "Denied"),
            ("fn parses()", "fn parses_a_digit()"),
            (
                "assert_eq!(price(), 20);",
                "assert_eq!(\n price(), // Cents\n 20,\n);",
            ),
            (
                "assert_eq!(price(), 20);",
                "assert_eq!(price(), 20); assert!(price() > 0);",
            ),
            ("mod tests {", "mod tests { #[test] #[ignore] fn slow() {}"),
        ] {
            assert_eq!(after_replacing(old, new), [""; 0], "{new}");
        }
    }

    #[test]
    fn all_of_a_file_of_tests_is_for_the_tests() {
        let source = "mod price; fn check(a: u32, b: u32) { assert_eq!(a, b); }";
        let before = items("src/tests/mod.rs", source);
        let after = items("src/tests/mod.rs", "fn check(a: u32, b: u32) {}");
        let fates: Vec<_> = weakened(&before, &after)
            .into_iter()
            .map(|(_, fate)| fate)
            .collect();
        assert_eq!(
            fates,
            ["price is gone", "check no longer has assert_eq!(a,b)"]
        );
    }

    #[test]
    fn odd_and_deeply_nested_source_is_no_trouble() {
        let nested = format!(
            "#[test] fn deep() {{ {}{} }}",
            "(".repeat(50_000),
            ")".repeat(50_000)
        );
        assert_eq!(items("a.rs", &nested).len(), 1);
        crate::model::base::fuzz_inputs::fuzz(&[SOURCE.as_bytes()], |bytes| {
            let found = items("a.rs", &String::from_utf8_lossy(bytes));
            assert!(weakened(&found, &found).is_empty());
        });
    }
}
