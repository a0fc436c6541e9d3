//! JUnit XML. The cases are counted one by one, since the totals in the file are optional and often
//! wrong.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{TestOutcome, TestReport};

pub fn parse(text: &str) -> Result<TestReport, String> {
    let mut reader = Reader::from_str(text);
    let mut report = TestReport::of_tests();
    let mut depth = 0_usize;
    let mut has_root = false;
    let mut admits_failures = false;
    let mut case: Option<(String, TestOutcome)> = None;
    loop {
        let event = reader.read_event().map_err(|error| error.to_string())?;
        if let Event::Start(element) | Event::Empty(element) = &event {
            match (element.local_name().as_ref(), &mut case) {
                ("testsuites" | "testsuite", _) => {
                    has_root = true;
                    let total = |key: &str| {
                        element
                            .try_get_attribute(key)
                            .ok()??
                            .value
                            .parse::<u64>()
                            .ok()
                    };
                    admits_failures |= total("failures").max(total("errors")) > Some(0);
                }
                _ if depth == 0 => return Err("it is XML, but not JUnit's".into()),
                ("testcase", _) => case = Some((name(element), stated_outcome(element))),
                ("failure" | "error", Some((_, outcome))) => *outcome = TestOutcome::Failed,
                ("failure" | "error", None) => {
                    report.test(TestOutcome::Failed, "(outside any test)")
                }
                ("skipped", Some((_, outcome @ TestOutcome::Passed))) => {
                    *outcome = TestOutcome::Skipped
                }
                _ => {}
            }
        }
        let closed = match &event {
            Event::Start(_) => {
                depth += 1;
                continue;
            }
            Event::End(element) => {
                depth = depth.saturating_sub(1);
                element.local_name()
            }
            Event::Empty(element) => element.local_name(),
            Event::Eof
                if has_root
                    && depth == 0
                    && admits_failures
                    && report.number("tests") == Some(0.0) =>
            {
                return Err("it counts failures, but lists no tests".into());
            }
            Event::Eof if has_root && depth == 0 => return Ok(report),
            Event::Eof => return Err("it ends without a complete test suite".into()),
            _ => continue,
        };
        if closed.as_ref() == "testcase"
            && let Some((name, outcome)) = case.take()
        {
            report.test(outcome, &name);
        }
    }
}

/// GoogleTest, CTest and others mark a test in an attribute, and give it no child element.
fn stated_outcome(case: &BytesStart) -> TestOutcome {
    for key in ["status", "result"] {
        let Ok(Some(attribute)) = case.try_get_attribute(key) else {
            continue;
        };
        match attribute.value.to_lowercase().as_str() {
            "notrun" | "disabled" | "skipped" | "suppressed" | "ignored" | "pending" => {
                return TestOutcome::Skipped;
            }
            "fail" | "failed" => return TestOutcome::Failed,
            _ => {}
        }
    }
    TestOutcome::Passed
}

fn name(case: &BytesStart) -> String {
    let attribute = |key: &str| {
        let raw = case.try_get_attribute(key).ok()??.value.into_owned();
        Some(quick_xml::escape::unescape(&raw).map_or_else(|_| raw.clone(), String::from))
            .filter(|value| !value.is_empty())
    };
    ["classname", "name"]
        .into_iter()
        .filter_map(attribute)
        .collect::<Vec<_>>()
        .join("::")
}
