//! Reads how many tests ran from the summary lines of well-known test runners.

/// What one line of output says about the tests.
enum Summary {
    Ran(u64),
    /// Python's unittest counts skipped tests as run, and names them on a later line.
    Skipped(u64),
    /// Tests ran, and the runner does not say how many.
    Uncounted,
}

/// Lines with one of these in them say that a runner found nothing to run.
const NOTHING_RAN: [&str; 10] = [
    "no tests ran in ",
    "No tests found",
    "No test files found",
    "No tests were found",
    "[no test files]",
    "[no tests to run]",
    "] No tests to run.",
    "] Tests are skipped.",
    ":test NO-SOURCE",
    ":test SKIPPED",
];

/// How many tests passed or failed, over all the runners in the output. It is `None` if the output
/// does not say.
pub fn in_output(lines: &[String]) -> Option<u64> {
    let mut total: Option<u64> = None;
    let mut has_uncounted = false;
    for line in lines {
        match summary(line.trim()) {
            Some(Summary::Ran(count)) => total = Some(total.unwrap_or(0).saturating_add(count)),
            Some(Summary::Skipped(count)) => total = total.map(|total| total.saturating_sub(count)),
            Some(Summary::Uncounted) => has_uncounted = true,
            None => {}
        }
    }
    total.filter(|total| *total > 0 || !has_uncounted)
}

/// The last line that says how the tests went, if it says that one failed. An earlier failure may
/// have been retried.
pub fn closing_failure(lines: &[String]) -> Option<&str> {
    let mut lines = lines.iter().rev().map(|line| line.trim());
    lines
        .find(|line| reports_a_failure(line) || summary(line).is_some())
        .filter(|line| reports_a_failure(line))
}

fn reports_a_failure(line: &str) -> bool {
    let words = words(line);
    let is_some = |word: &str| word.parse::<u64>().is_ok_and(|count| count > 0);
    let counts_failures = |pair: &[&str]| match *pair {
        [
            count,
            "failed" | "failing" | "fail" | "failure" | "failures" | "error" | "errors",
        ] => is_some(count),
        ["fail" | "Failures:" | "Errors:", count] => is_some(count),
        _ => false,
    };
    match words[..] {
        ["FAIL" | "FAILED", "0", ..] => false,
        ["FAIL" | "FAILED", ..] => true,
        _ => summary(line).is_some() && words.windows(2).any(counts_failures),
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split([' ', ',', ';', '|', '=', '(', ')'])
        .filter(|word| !word.is_empty())
        .collect()
}

fn summary(line: &str) -> Option<Summary> {
    if NOTHING_RAN.iter().any(|words| line.contains(words)) {
        return Some(Summary::Ran(0));
    }
    let words = words(line);
    let number = |word: &str| word.parse::<u64>().ok();
    let outcomes = || {
        let counted = [
            "passed", "failed", "error", "errors", "xfailed", "xpassed", "flaky",
        ];
        let pairs = words.windows(2).filter(|pair| counted.contains(&pair[1]));
        Summary::Ran(
            pairs
                .filter_map(|pair| number(pair[0]))
                .fold(0, u64::saturating_add),
        )
    };
    let is_outcome = |word: &str| {
        [
            "passed",
            "failed",
            "skipped",
            "deselected",
            "error",
            "errors",
            "xfailed",
            "todo",
        ]
        .contains(&word)
    };
    match words[..] {
        // cargo test and nextest.
        ["test", "result:", ..] => Some(outcomes()),
        ["Summary", ..] if line.contains(" run: ") => Some(outcomes()),
        // Jest and Vitest, whose lines may follow the name of a workspace.
        _ if words.windows(3).any(|three| {
            ["Tests:", "Tests"].contains(&three[0])
                && number(three[1]).is_some()
                && is_outcome(three[2])
        }) =>
        {
            Some(outcomes())
        }
        // pytest.
        [count, outcome, ..]
            if number(count).is_some() && is_outcome(outcome) && words.contains(&"in") =>
        {
            Some(outcomes())
        }
        // unittest and Django. Bun's line has "across" in place of "in".
        ["Ran", count, "test" | "tests", "in", ..] => number(count).map(Summary::Ran),
        ["OK" | "FAILED", ..] if line.contains("skipped=") => words
            .windows(2)
            .find(|pair| pair[0] == "skipped")
            .and_then(|pair| number(pair[1]))
            .map(Summary::Skipped),
        // node --test and TAP; Bun; Mocha; AVA.
        [.., "#" | "ℹ", "pass" | "fail", count]
        | [count, "pass" | "fail"]
        | [count, "test" | "tests", "passed" | "failed"] => number(count).map(Summary::Ran),
        [.., count, "passing", _] | [.., count, "failing"] => number(count).map(Summary::Ran),
        // Maven's total. The lines for single classes go on with a time.
        [
            _,
            "Tests",
            "run:",
            ran,
            "Failures:",
            _,
            "Errors:",
            _,
            "Skipped:",
            skipped,
        ] => Some(Summary::Ran(number(ran)?.saturating_sub(number(skipped)?))),
        // uvu.
        ["Passed:", count] => number(count).map(Summary::Ran),
        // RSpec.
        [count, "example" | "examples", _, "failure" | "failures", ..] => {
            number(count).map(Summary::Ran)
        }
        // Go and Gradle.
        ["ok" | "FAIL" | "PASS", ..] => Some(Summary::Uncounted),
        [">", "Task", task, ..] if task.to_lowercase().ends_with("test") => {
            Some(Summary::Uncounted)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_counts_only_if_nothing_after_it_says_that_the_tests_passed() {
        for (output, has_failed) in [
            ("=== 1 failed, 12 passed in 0.21s ===\ndone", true),
            ("Ran 1 test in 0.000s\nFAILED (failures=1)", true),
            ("  3 passing (1ms)\n  1 failing\n  1) prices", true),
            ("# pass 2\n# fail 1", true),
            ("ok   shop/a 0.002s\nFAIL", true),
            ("  FAIL  help  \"--help\"\n basic", true),
            ("# pass 2\n# fail 0", false),
            ("FAIL shop 0.1s\nok   shop 0.002s", false),
            (
                "test result: FAILED. 0 passed; 1 failed\nSummary [ 1s] 1 test run: 1 passed (1 flaky)",
                false,
            ),
            (
                "[INFO] Tests run: 9, Failures: 0, Errors: 0, Skipped: 1",
                false,
            ),
            ("PASSED 7\nFAILED 0", false),
            ("2 failed logins are logged", false),
        ] {
            let lines: Vec<String> = output.lines().map(String::from).collect();
            assert_eq!(closing_failure(&lines).is_some(), has_failed, "{output}");
        }
    }

    #[test]
    fn the_summaries_of_common_runners_are_counted() {
        let cargo =
            |passed| format!("test result: ok. {passed} passed; 0 failed; 2 ignored; 0 measured\n");
        let cases: [(&str, Option<u64>); 23] = [
            (&(cargo(3) + &cargo(0)), Some(3)),
            (&cargo(0), Some(0)),
            (
                "     Summary [   0.010s] 2 tests run: 1 passed, 1 failed, 0 skipped",
                Some(2),
            ),
            (
                "===== 1 failed, 12 passed, 3 skipped in 0.21s =====",
                Some(13),
            ),
            ("4 skipped in 0.01s", Some(0)),
            ("===== 2 deselected in 0.01s =====", Some(0)),
            ("===== no tests ran in 0.01s =====", Some(0)),
            ("Ran 0 tests in 0.000s\nOK", Some(0)),
            ("Ran 2 tests in 0.000s\nOK (skipped=2)", Some(0)),
            ("Ran 1 test in 0.000s\nFAILED (failures=1)", Some(1)),
            ("# tests 0\n# pass 0\n# fail 0", Some(0)),
            ("ℹ tests 3\nℹ pass 2\nℹ fail 0\nℹ skipped 1", Some(2)),
            (
                "Test Suites: 1 passed, 1 total\nTests:       1 skipped, 4 passed, 5 total",
                Some(4),
            ),
            (
                "packages/a test:  Test Files  1 passed (1)\npackages/a test:  Tests  7 passed (7)",
                Some(7),
            ),
            ("No test files found, exiting with code 0", Some(0)),
            ("  0 passing (1ms)\n  2 pending", Some(0)),
            (" 5 pass\n 0 fail\nRan 5 tests across 1 file.", Some(5)),
            ("?    shop/cmd [no test files]", Some(0)),
            ("?    shop/cmd [no test files]\nok   shop 0.002s", None),
            ("ok   shop 0.002s [no tests to run]", Some(0)),
            (
                "[INFO] Tests run: 9, Failures: 0, Errors: 0, Skipped: 1",
                Some(8),
            ),
            ("> Task :api:test NO-SOURCE\n> Task :core:test", None),
            (
                "All checks passed!\nSuccess: no issues found in 3 source files",
                None,
            ),
        ];
        for (output, expected) in cases {
            let lines: Vec<String> = output.lines().map(String::from).collect();
            assert_eq!(in_output(&lines), expected, "{output}");
        }
    }
}
