//! Finds the tests that a change has removed, disabled or made to expect less.

use super::{Assertion, TestItem};

impl Assertion {
    fn says_the_same_as(&self, other: &Self) -> bool {
        self.text == other.text || self.resolved == other.resolved
    }
}

impl TestItem {
    fn is_same_as(&self, other: &Self) -> bool {
        self.body == other.body
            && self.assertions == other.assertions
            && self.is_test == other.is_test
            && self.runs_whenever(other)
    }

    /// Whether this item runs in every build in which `other` does.
    fn runs_whenever(&self, other: &Self) -> bool {
        !self.is_ignored && self.conditions.is_subset(&other.conditions)
    }

    fn early_returns(&self) -> usize {
        self.body.iter().filter(|token| *token == "return").count()
    }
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
        // A variant that is now written without its enum's name is not among `values`, but the test
        // still has it.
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
