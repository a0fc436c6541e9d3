//! Finds the tests, their helpers and their assertions among a file's tokens.

use std::collections::{BTreeMap, BTreeSet};

use super::tokens::{MAX_STATEMENT_TOKENS, Tokens};
use super::{Assertion, TestItem};
use crate::model::base::ids::Digest;
use crate::model::base::text;
use crate::model::evidence::test_files;

/// A block that the reader is inside of.
#[derive(Clone, Default)]
struct Scope {
    end: usize,
    is_for_tests: bool,
    conditions: BTreeSet<String>,
}

impl Assertion {
    fn literal(text: String) -> Self {
        Self {
            resolved: text.clone(),
            text,
        }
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
}

/// The test items of one file. A file that cannot be read as Rust has none.
pub fn items(path: &str, source: &str) -> Vec<TestItem> {
    let is_for_tests = test_files::is_test(path);
    let has_tests = is_for_tests || source.contains("test") || source.contains("assert");
    if !has_tests {
        return Vec::new();
    }
    let Some(tokens) = Tokens::of(source) else {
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
        if scope.is_for_tests
            && let Some(end) = tokens.plain_macro_end(at)
        {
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
