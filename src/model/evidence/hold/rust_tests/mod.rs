//! Compares the tests that share Rust files with the code, since those cannot be put back file by
//! file.
//!
//! The comparison is of tokens, so layout and comments do not matter, and a test may be renamed,
//! split or moved.

mod compare;
mod read;
mod tokens;

use std::collections::BTreeSet;

pub use self::compare::weakened;
pub use self::read::items;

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
