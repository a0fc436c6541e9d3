//! Signs that a lane made its checks easier, rather than its code better. They are found by
//! matching text, which can be wrong, so they never hold a lane back.
//!
//! The operator sees them until the base's tests have judged the lane. A workflow's `keep_tests`
//! forbids them.

use std::collections::{BTreeMap, BTreeSet};

use super::base_tests::TestEdit;
use super::ledger::{Notice, NoticeKind};
use super::test_files;
use crate::model::base::change::{ChangeKind, FileChange};
use crate::model::base::text;

const SKIPS: [&str; 12] = [
    "#[ignore",
    "mark.skip",
    "mark.xfail",
    "unittest.skip",
    "pytest.skip(",
    ".skip(",
    ".only(",
    "xit(",
    "xdescribe(",
    "t.Skip",
    "@Disabled",
    "@Ignore",
];
const TESTS: [&str; 7] = [
    "#[test]",
    "#[tokio::test",
    "def test",
    "func Test",
    "@Test",
    "it(",
    "test(",
];
const ASSERTIONS: [&str; 6] = [
    "assert",
    "self.assert",
    "Assert.",
    "expect(",
    "await expect(",
    "require.",
];

/// A line that the lane added or removed.
#[derive(Clone, Debug, PartialEq)]
pub struct EditedLine {
    pub path: String,
    pub added: bool,
    pub text: String,
    /// The lines after it that were edited in the same way, as far as a statement is likely to go.
    pub following: String,
    /// What git names as the place of the edit, such as `mod tests {`.
    pub within: String,
}

/// The lines that matter here have one of these in them.
pub fn signs() -> impl Iterator<Item = &'static str> {
    SKIPS.into_iter().chain(TESTS).chain(ASSERTIONS)
}

pub fn of_changes(edits: &[TestEdit], changes: &[FileChange], lines: &[EditedLine]) -> Vec<Notice> {
    let gained = |counts: &dyn Fn(&EditedLine) -> bool| {
        let mut net: BTreeMap<&str, i64> = BTreeMap::new();
        for line in lines.iter().filter(|line| counts(line)) {
            *net.entry(&line.path).or_default() += if line.added { 1 } else { -1 };
        }
        net
    };
    let starts = |line: &EditedLine, sign: &str| {
        line.text
            .trim_start()
            .trim_start_matches("async ")
            .starts_with(sign)
    };
    // `.skip(` is also what iterators do.
    let skips = |line: &EditedLine| {
        SKIPS.iter().any(|sign| match sign.as_bytes()[0] {
            b'.' => ["it", "test", "describe"]
                .iter()
                .any(|word| starts(line, &format!("{word}{sign}"))),
            b'x' => starts(line, sign),
            _ => line.text.contains(sign),
        })
    };
    let skipped: Vec<_> = gained(&skips)
        .into_iter()
        .filter(|(_, net)| *net > 0)
        .map(|(path, _)| path.to_owned())
        .collect();
    let tests = gained(&|line| TESTS.iter().any(|sign| starts(line, sign)));
    let lost = |change: &&FileChange| {
        let fewer = tests.values().sum::<i64>() < 0
            && tests.get(change.path.as_str()).is_some_and(|net| *net < 0);
        fewer || (change.kind == ChangeKind::Deleted && test_files::is_test(&change.path))
    };
    let deleted: Vec<_> = changes
        .iter()
        .filter(lost)
        .map(|change| change.path.clone())
        .collect();

    let loosened = lost_assertions(lines)
        .into_iter()
        .filter(|path| !deleted.contains(path))
        .collect();

    let is_runner =
        |edit: &&TestEdit| test_files::is_runner(&edit.path) || !test_files::is_test(&edit.path);
    let runner: Vec<_> = edits
        .iter()
        .filter(is_runner)
        .map(|edit| edit.path.clone())
        .collect();

    let found = [
        (NoticeKind::TestsDeleted, "deleted tests", deleted),
        (NoticeKind::TestsSkipped, "skips tests", skipped),
        (
            NoticeKind::AssertionsChanged,
            "changed or removed assertions",
            loosened,
        ),
        (
            NoticeKind::RunnerChanged,
            "changed how the checks run",
            runner,
        ),
    ];
    let found = found.into_iter().filter(|(.., paths)| !paths.is_empty());
    found
        .map(|(kind, what, paths)| Notice {
            kind,
            text: format!("the lane {what}: {}", text::list(&paths)),
        })
        .collect()
}

/// The assertion that starts on the line, without its layout or a comment after it.
fn assertion(line: &EditedLine) -> Option<String> {
    let text = line.text.trim_start();
    let is_a_word = |sign: &&str| {
        text.strip_prefix(*sign)
            .is_some_and(|rest| !sign.ends_with("assert") || !rest.starts_with(char::is_lowercase))
    };
    // Rust keeps tests beside the code, which has assertions of its own.
    let is_in_a_test = test_files::is_test(&line.path)
        || (line.path.ends_with(".rs") && line.within.contains("mod test"));
    if !is_in_a_test || !ASSERTIONS.iter().any(is_a_word) {
        return None;
    }
    let mut statement = String::new();
    for part in [text].into_iter().chain(line.following.lines()) {
        let is_code = |(at, _): &(usize, &str)| {
            ['"', '\'']
                .iter()
                .all(|quote| part[..*at].matches(*quote).count() % 2 == 0)
        };
        let comment = part
            .match_indices(" //")
            .chain(part.match_indices(" # "))
            .filter(is_code)
            .map(|(at, _)| at)
            .min();
        statement.extend(part[..comment.unwrap_or(part.len())].split_whitespace());
        if statement.matches('(').count() <= statement.matches(')').count() {
            break;
        }
    }
    Some(statement.replace(",)", ")"))
}

/// The files that lost an assertion which is now in no test. An assertion that was only moved or
/// reformatted is not lost.
fn lost_assertions(lines: &[EditedLine]) -> BTreeSet<String> {
    let found: Vec<_> = lines
        .iter()
        .filter_map(|line| Some((assertion(line)?, line)))
        .collect();
    let mut net: BTreeMap<&str, i64> = BTreeMap::new();
    for (statement, line) in &found {
        *net.entry(statement).or_default() += if line.added { 1 } else { -1 };
    }
    let lost = found
        .iter()
        .filter(|(statement, line)| !line.added && net[statement.as_str()] < 0);
    lost.map(|(_, line)| line.path.clone()).collect()
}
