//! Decides what one run of a check showed.

use super::plan::{Definition, Match};
use super::receipt::{Exit, Verdict};
use crate::model::base::change::{self, ChangeKind, FileChange};
use crate::model::base::snapshot::Gap;
use crate::model::base::text;

/// The exit code of pytest and unittest when they find nothing to run.
const PYTHON_FOUND_NO_TESTS: i32 = 5;

/// All that was seen of a run.
pub struct Observed<'a> {
    pub exit: &'a Exit,
    /// Absent if the stream was too long to keep.
    pub stdout: Option<&'a [u8]>,
    pub stderr: Option<&'a [u8]>,
    /// The gaps in the snapshots from before and after the run.
    pub gaps: &'a [Gap],
    /// What changed in the worktree during the run, or why it could not be read afterwards.
    pub drift: Result<&'a [FileChange], &'a str>,
    /// What an assertion or a report found wrong, or why it could not be read.
    pub findings: Result<&'a [String], &'a str>,
    /// How many tests ran, if its report or its output says.
    pub tests: Option<u64>,
    /// The last summary line of the output, if it says that a test failed.
    pub closing_failure: Option<&'a str>,
}

/// The verdict, and the reason unless it passed.
pub fn judge(definition: &Definition, run: &Observed) -> (Verdict, Option<String>) {
    let inconclusive = |reason: String| (Verdict::Inconclusive, Some(reason));
    let code = match run.exit {
        Exit::Code(code) => *code,
        Exit::Cancelled => return (Verdict::Cancelled, None),
        Exit::TimedOut => {
            return inconclusive(format!(
                "timed out after {}",
                text::took(definition.timeout())
            ));
        }
        other => return inconclusive(other.to_string()),
    };
    match run.drift {
        Err(cause) => {
            return inconclusive(format!("the code could not be read afterwards: {cause}"));
        }
        Ok([]) => {}
        Ok(drift) => return inconclusive(describe_drift(drift)),
    }
    if let Some(gap) = run.gaps.first() {
        return inconclusive(gap.to_string());
    }
    let expect = &definition.expect;
    let mut faults = match run.findings {
        Ok(findings) => findings.to_vec(),
        Err(cause) => {
            return inconclusive(format!(
                "{cause}{}",
                if code == 0 {
                    String::new()
                } else {
                    format!(" (exit {code})")
                }
            ));
        }
    };
    let is_accepted = expect.exit_codes().contains(&code);
    let ran_nothing = run.tests == Some(0) && faults.is_empty() && !expect.states_output();
    if ran_nothing && (is_accepted || code == PYTHON_FOUND_NO_TESTS) {
        return inconclusive("it ran no tests".into());
    }
    // A pipe or `|| true` hides a runner's exit code, and a runner that dies quietly never sets
    // one.
    let is_judged_by_exit_code =
        *expect.exit_codes() == [0] && !expect.states_output() && definition.report.is_none();
    if is_accepted
        && is_judged_by_exit_code
        && let Some(line) = run.closing_failure
    {
        return inconclusive(format!(
            "it exited 0, but its output says that a test failed: {}",
            quote(line)
        ));
    }
    if !is_accepted {
        faults.push(format!(
            "exit {code}, expected {}",
            expect.describe_exit_codes()
        ));
    }
    for (stream, output, wanted) in [
        ("stdout", run.stdout, &expect.stdout),
        ("stderr", run.stderr, &expect.stderr),
    ] {
        for wanted in wanted {
            let Some(output) = output else {
                return inconclusive(format!("{stream} was too long to compare"));
            };
            match mismatch(wanted, output) {
                Ok(fault) => faults.extend(fault.map(|fault| format!("{stream} {fault}"))),
                Err(error) => {
                    return inconclusive(format!("the pattern for {stream} is invalid: {error}"));
                }
            }
        }
    }
    if faults.is_empty() {
        (Verdict::Passed, None)
    } else {
        (Verdict::Failed, Some(faults.join("; ")))
    }
}

fn describe_drift(drift: &[FileChange]) -> String {
    let paths = text::list(&change::paths(drift));
    if drift.iter().all(|change| change.kind == ChangeKind::Added) {
        format!(
            "files appeared while it ran: {paths}. If the check makes them, have git ignore them"
        )
    } else {
        format!("the code changed while it ran: {paths}")
    }
}

pub fn mismatch(wanted: &Match, output: &[u8]) -> Result<Option<String>, regex_lite::Error> {
    let got = String::from_utf8_lossy(output);
    Ok(match wanted {
        Match::Equals(text) => (text.as_bytes() != output).then(|| first_difference(text, &got)),
        Match::Contains(text) => {
            (!got.contains(text)).then(|| format!("does not contain {}", quote(text)))
        }
        Match::Matches(pattern) => {
            (!pattern_of(pattern)?.is_match(&got)).then(|| format!("does not match /{pattern}/"))
        }
    })
}

/// `^` and `$` match at each line, as they do for grep.
pub fn pattern_of(pattern: &str) -> Result<regex_lite::Regex, regex_lite::Error> {
    regex_lite::RegexBuilder::new(pattern)
        .multi_line(true)
        .build()
}

fn first_difference(wanted: &str, got: &str) -> String {
    let mut wanted = wanted.split_inclusive('\n');
    let mut got = got.split_inclusive('\n');
    let mut number = 0;
    loop {
        number += 1;
        let (wanted, got) = match (wanted.next(), got.next()) {
            (None, None) => return "is not valid UTF-8".into(),
            (wanted, got) if wanted == got => continue,
            (Some(wanted), Some(got)) => contrast(wanted, got),
            (Some(wanted), None) => (
                quote(wanted.trim_end_matches('\n')),
                "no more output".into(),
            ),
            (None, Some(got)) => ("no more output".into(), quote(got.trim_end_matches('\n'))),
        };
        return format!("line {number}: expected {wanted}, got {got}");
    }
}

/// Quotes two lines so that the place where they differ is in sight.
fn contrast(wanted: &str, got: &str) -> (String, String) {
    const LEAD: usize = 40;
    let bare = (wanted.trim_end_matches('\n'), got.trim_end_matches('\n'));
    let (wanted, got) = if bare.0 == bare.1 {
        (wanted, got)
    } else {
        bare
    };
    let common = wanted
        .chars()
        .zip(got.chars())
        .take_while(|(a, b)| a == b)
        .count();
    let shown = |line: &str| match common.saturating_sub(LEAD) {
        0 => quote(line),
        skipped => quote(&format!(
            "…{}",
            line.chars().skip(skipped).take(200).collect::<String>()
        )),
    };
    (shown(wanted), shown(got))
}

fn quote(line: &str) -> String {
    format!("{:?}", text::cut(line, 100))
}

#[cfg(test)]
mod tests {
    use super::super::plan::Expect;
    use super::*;
    use crate::model::base::change::Side;

    fn run<'a>(exit: &'a Exit, stdout: &'a str) -> Observed<'a> {
        Observed {
            exit,
            stdout: Some(stdout.as_bytes()),
            stderr: Some(b""),
            gaps: &[],
            drift: Ok(&[]),
            findings: Ok(&[]),
            tests: None,
            closing_failure: None,
        }
    }

    fn expecting(wanted: Match) -> Definition {
        Definition {
            expect: Expect {
                stdout: vec![wanted],
                ..Expect::default()
            },
            ..Definition::default()
        }
    }

    #[test]
    fn a_failure_names_the_first_line_that_differs() {
        for (wanted, got, reason) in [
            (
                "20.00\n",
                "19.99\n",
                r#"stdout line 1: expected "20.00", got "19.99""#,
            ),
            (
                "a\nb\n",
                "a\n",
                r#"stdout line 2: expected "b", got no more output"#,
            ),
            (
                "",
                "x\n",
                r#"stdout line 1: expected no more output, got "x""#,
            ),
            ("a\n", "a", r#"stdout line 1: expected "a\n", got "a""#),
            ("a\n", "a\r\n", r#"stdout line 1: expected "a", got "a\r""#),
        ] {
            let judged = judge(
                &expecting(Match::Equals(wanted.into())),
                &run(&Exit::Code(0), got),
            );
            assert_eq!(judged, (Verdict::Failed, Some(reason.into())));
        }
    }

    #[test]
    fn a_difference_far_into_a_line_is_in_sight() {
        let lead = "x".repeat(500);
        let reason = first_difference(&format!("{lead}A"), &format!("{lead}B"));
        assert!(
            reason.contains("xA\"") && reason.contains("xB\""),
            "{reason}"
        );
    }

    #[test]
    fn every_expectation_must_hold() {
        let verdict =
            |wanted, code| judge(&expecting(wanted), &run(&Exit::Code(code), "a\n12 ok\n")).0;
        assert_eq!(verdict(Match::Contains("ok".into()), 0), Verdict::Passed);
        assert_eq!(verdict(Match::Contains("ok".into()), 1), Verdict::Failed);
        assert_eq!(
            verdict(Match::Matches(r"^\d+ ok$".into()), 0),
            Verdict::Passed
        );
        assert_eq!(verdict(Match::Matches("^ok".into()), 0), Verdict::Failed);
    }

    #[test]
    fn exit_zero_decides_nothing_when_the_code_is_in_doubt() {
        let verdict = |run: Observed| judge(&expecting(Match::Contains(String::new())), &run).0;
        let fine = || run(&Exit::Code(0), "");
        let made = [FileChange {
            path: "out".into(),
            kind: ChangeKind::Added,
            from: None,
            lines: None,
            old: Side::Absent,
            new: Side::Absent,
        }];
        let gaps = [Gap::DirtySubmodule("lib".into())];
        assert_eq!(verdict(fine()), Verdict::Passed);
        for doubtful in [
            Observed {
                drift: Ok(&made),
                ..fine()
            },
            Observed {
                drift: Err("gone"),
                ..fine()
            },
            Observed {
                gaps: &gaps,
                ..fine()
            },
            Observed {
                stdout: None,
                ..fine()
            },
            run(&Exit::Signal(9), ""),
            run(&Exit::TimedOut, ""),
            run(&Exit::Interrupted, ""),
        ] {
            assert_eq!(verdict(doubtful), Verdict::Inconclusive);
        }
    }
}
