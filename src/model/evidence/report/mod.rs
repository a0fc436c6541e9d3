//! The files that test runners, linters and coverage tools write.

mod cobertura;
mod json;
mod junit;
mod lcov;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::plan::Globs;
use crate::model::base::text;

pub const LIMIT: u64 = 64 << 20;
const MAX_FAILURES: usize = 100;
const MAX_VALUES: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    pub format: Format,
    /// A file, a folder of XML files or a pattern, from the worktree's top.
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Junit,
    /// Vitest writes the same.
    Jest,
    Eslint,
    Istanbul,
    Lcov,
    Cobertura,
    Metric,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestReport {
    pub values: BTreeMap<String, Scalar>,
    /// The first failing tests or errors, by name.
    pub failures: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Scalar {
    Flag(bool),
    Number(f64),
    Text(String),
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(words) => write!(f, "{:?}", text::cut(words, 200)),
        }
    }
}

pub fn parse(format: Format, bytes: &[u8]) -> Result<TestReport, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let report = match format {
        Format::Junit => junit::parse(&text),
        Format::Lcov => lcov::parse(&text),
        Format::Cobertura => cobertura::parse(&text),
        Format::Jest => json::jest(&text),
        Format::Eslint => json::eslint(&text),
        Format::Istanbul => json::istanbul(&text),
        Format::Metric => json::metric(&text),
    }?;
    if report.values.len() > MAX_VALUES {
        Err(format!("it has over {MAX_VALUES} values"))
    } else {
        Ok(report)
    }
}

/// Reads the files of one run as one report. An error names the file at fault, if there are
/// several.
pub fn parse_all(format: Format, files: &[(String, Vec<u8>)]) -> Result<TestReport, String> {
    if let [(_, only)] = files {
        return parse(format, only);
    }
    let mut whole = TestReport::default();
    for (name, bytes) in files {
        let part = parse(format, bytes).map_err(|cause| format!("{name}: {cause}"))?;
        for name in part.values.keys() {
            whole.add(name, part.number(name).unwrap_or(0.0));
        }
        for failure in &part.failures {
            whole.fail(failure);
        }
    }
    match format {
        Format::Junit | Format::Jest | Format::Eslint => Ok(whole),
        Format::Lcov => {
            let texts: Vec<_> = files
                .iter()
                .map(|(_, bytes)| encoding_rs::UTF_8.decode(bytes).0)
                .collect();
            lcov::parse(&texts.join("\n"))
        }
        Format::Istanbul | Format::Cobertura | Format::Metric => Err(format!(
            "it matches {} files, and this format must be one file",
            files.len()
        )),
    }
}

/// Whether `path` is one of the files that a report's `declared` path stands for.
pub fn includes(declared: &str, path: &str) -> bool {
    if declared.contains('*') {
        return Globs::compile(declared).is_ok_and(|pattern| pattern.is_match(path));
    }
    let is_in_folder = path
        .strip_prefix(declared)
        .is_some_and(|rest| rest.starts_with('/'));
    path == declared || (is_in_folder && path.ends_with(".xml"))
}

impl TestReport {
    /// How many tests passed or failed, if the report is about tests.
    pub fn tests_run(&self) -> Option<u64> {
        Some((self.number("tests_passed")? + self.number("tests_failed")?) as u64)
    }

    /// Adds nothing where there was nothing to cover.
    fn add_percentage(&mut self, name: &str, covered: f64, total: f64) {
        if total >= 1.0 {
            self.add(name, 100.0 * covered / total);
        }
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        if let Scalar::Number(number) = self.values.get(name)? {
            Some(*number)
        } else {
            None
        }
    }

    fn add(&mut self, name: &str, more: f64) {
        self.values.insert(
            name.into(),
            Scalar::Number(self.number(name).unwrap_or(0.0) + more),
        );
    }

    /// A report in which each of these counts is zero.
    fn counting(names: &[&str]) -> Self {
        Self {
            values: names
                .iter()
                .map(|name| (name.to_string(), Scalar::Number(0.0)))
                .collect(),
            failures: Vec::new(),
        }
    }

    fn of_tests() -> Self {
        Self::counting(&["tests", "tests_passed", "tests_failed", "tests_skipped"])
    }

    fn test(&mut self, outcome: TestOutcome, name: &str) {
        self.add("tests", 1.0);
        let counter = match outcome {
            TestOutcome::Passed => "tests_passed",
            TestOutcome::Failed => "tests_failed",
            TestOutcome::Skipped => "tests_skipped",
        };
        self.add(counter, 1.0);
        if outcome == TestOutcome::Failed {
            self.fail(name);
        }
    }

    fn fail(&mut self, name: &str) {
        if self.failures.len() < MAX_FAILURES {
            self.failures.push(text::cut(name, 300));
        }
    }

    /// Such as "412 passed, 1 skipped".
    pub fn summary(&self) -> String {
        let part = |(name, value): (&String, &Scalar)| match (name.strip_prefix("tests"), value) {
            (Some(""), _) => None,
            (Some(kind), Scalar::Number(count)) => (*count > 0.0 || kind == "_passed")
                .then(|| format!("{count} {}", kind.trim_start_matches('_'))),
            (_, Scalar::Number(number)) => {
                Some(format!("{name} {}", (number * 100.0).round() / 100.0))
            }
            (_, Scalar::Flag(flag)) => Some(format!("{name} {flag}")),
            (_, Scalar::Text(words)) => Some(format!("{name} {}", text::cut(words, 40))),
        };
        text::list(&self.values.iter().filter_map(part).collect::<Vec<_>>())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum TestOutcome {
    Passed,
    Failed,
    Skipped,
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! real {
        ($name:literal) => {
            include_str!(concat!("../../../../tests/reports/", $name))
        };
    }

    const REAL: [(Format, &str, &str, &[&str]); 6] = [
        (
            Format::Junit,
            real!("nextest.xml"),
            "1 failed, 1 passed",
            &["shop::rounds"],
        ),
        (
            Format::Junit,
            real!("pytest.xml"),
            "2 failed, 1 passed, 1 skipped",
            &["test_shop::test_rounds", "test_shop::test_broken"],
        ),
        (
            Format::Jest,
            real!("vitest.json"),
            "1 failed, 1 passed, 1 skipped",
            &["shop rounds"],
        ),
        (
            Format::Eslint,
            real!("eslint.json"),
            "errors 1, warnings 1",
            &["/shop/shop.js:6: 'missing' is not defined. (no-undef)"],
        ),
        (
            Format::Istanbul,
            real!("istanbul.json"),
            "branches 100, functions 50, lines 57.14, statements 57.14",
            &[],
        ),
        (
            Format::Lcov,
            real!("lcov.info"),
            "branches 100, functions 50, lines 57.14",
            &[],
        ),
    ];

    #[test]
    fn the_files_of_real_tools_are_read() {
        for (format, text, summary, failures) in REAL {
            let report = parse(format, text.as_bytes()).unwrap();
            assert_eq!(
                (report.summary().as_str(), &report.failures),
                (
                    summary,
                    &failures.iter().map(|name| name.to_string()).collect()
                )
            );
        }
        assert_eq!(
            parse(Format::Metric, br#"{"mb_per_s": 401.5, "warm": true}"#)
                .unwrap()
                .summary(),
            "mb_per_s 401.5, warm true"
        );
    }

    #[test]
    fn the_variants_that_other_tools_write_are_read() {
        let cases = [
            (
                Format::Junit,
                r#"<testsuite><testcase name="a"/><testcase name="b" status="notrun" result="suppressed"/>
                <testcase name="c" result="skipped"/><testcase name="d" status="fail"/></testsuite>"#,
                "1 failed, 1 passed, 2 skipped",
            ),
            (
                Format::Lcov,
                "SF:a\nDA:1,1\nDA:2,0\nBRDA:1,0,0,-\nend_of_record\n\
                 SF:a\nDA:1,0\nDA:2,4\nBRDA:1,0,0,2\nend_of_record\n\
                 SF:b\nDA:1,18446744073709551615\nDA:2,1.2e+07\nend_of_record\n",
                "branches 100, lines 75",
            ),
            (
                Format::Cobertura,
                r#"<?xml version="1.0"?><!DOCTYPE coverage><coverage line-rate="0.6667" lines-valid="3"
                lines-covered="2" branch-rate="0" branches-valid="0" branches-covered="0"><packages/></coverage>"#,
                "lines 66.67",
            ),
            (
                Format::Cobertura,
                r#"<coverage line-rate="0.5" branch-rate="0.25"/>"#,
                "branches 25, lines 50",
            ),
            (
                Format::Metric,
                r#"{"time": {"p50": 3, "warm": {"p99": 9}}, "errors": [{"line": 1}], "note": null}"#,
                "errors.count 1, time.p50 3, time.warm.p99 9",
            ),
        ];
        for (format, text, summary) in cases {
            assert_eq!(
                parse(format, text.as_bytes()).map(|report| report.summary()),
                Ok(summary.into())
            );
        }
        assert!(parse(Format::Cobertura, br#"<coverage line-rate="1"><packages>"#).is_err());
    }

    #[test]
    fn a_file_that_is_cut_short_or_of_another_format_yields_nothing() {
        for (format, text, ..) in REAL {
            for length in 0..text.trim_end().len() {
                assert!(
                    parse(format, &text.as_bytes()[..length]).is_err(),
                    "{format:?} cut at {length}"
                );
            }
            for (other, ..) in REAL.iter().filter(|(other, ..)| *other != format) {
                assert!(
                    parse(*other, text.as_bytes()).is_err(),
                    "{format:?} as {other:?}"
                );
            }
        }
        assert!(parse(Format::Metric, b"[1]").is_err());
        assert!(parse(Format::Junit, "<testsuite>".repeat(100_000).as_bytes()).is_err());
    }

    #[test]
    fn a_fuzzed_report_is_refused_or_can_be_stored() {
        let samples: [(Format, &[u8]); 7] = [
            (
                Format::Junit,
                include_bytes!("../../../../tests/reports/pytest.xml"),
            ),
            (
                Format::Junit,
                include_bytes!("../../../../tests/reports/nextest.xml"),
            ),
            (
                Format::Jest,
                include_bytes!("../../../../tests/reports/vitest.json"),
            ),
            (
                Format::Eslint,
                include_bytes!("../../../../tests/reports/eslint.json"),
            ),
            (
                Format::Istanbul,
                include_bytes!("../../../../tests/reports/istanbul.json"),
            ),
            (
                Format::Lcov,
                include_bytes!("../../../../tests/reports/lcov.info"),
            ),
            (
                Format::Metric,
                br#"{"ms": 12.5, "valid": true, "note": "x"}"#,
            ),
        ];
        for (format, sample) in samples {
            crate::model::base::fuzz_inputs::fuzz(&[sample], |bytes| {
                let Ok(report) = parse(format, bytes) else {
                    return;
                };
                let stored: TestReport =
                    serde_json::from_str(&serde_json::to_string(&report).unwrap()).unwrap();
                assert_eq!(
                    (stored.values.len(), stored.summary().is_empty()),
                    (report.values.len(), report.summary().is_empty())
                );
                assert!(
                    report
                        .number("tests_failed")
                        .is_none_or(|failed| (failed > 0.0) != report.failures.is_empty())
                        || format == Format::Metric
                );
            });
        }
    }
}
