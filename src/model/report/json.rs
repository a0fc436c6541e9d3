//! The reports that are JSON.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Report, Scalar, TestOutcome};

fn read<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

pub fn jest(text: &str) -> Result<Report, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Run {
        test_results: Vec<File>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct File {
        name: String,
        status: String,
        assertion_results: Vec<Case>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Case {
        full_name: String,
        status: String,
    }

    let mut report = Report::of_tests();
    for file in read::<Run>(text)?.test_results {
        // A file that did not load fails with no failing case in it.
        if file.status == "failed" && file.assertion_results.iter().all(|case| case.status != "failed") {
            report.test(TestOutcome::Failed, &file.name);
        }
        for case in file.assertion_results {
            let outcome = match case.status.as_str() {
                "passed" => TestOutcome::Passed,
                "failed" => TestOutcome::Failed,
                _ => TestOutcome::Skipped,
            };
            report.test(outcome, case.full_name.trim());
        }
    }
    Ok(report)
}

pub fn eslint(text: &str) -> Result<Report, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct File {
        file_path: String,
        messages: Vec<Message>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Message {
        rule_id: Option<String>,
        severity: u8,
        message: String,
        line: Option<u32>,
    }

    let mut report = Report::counting(&["errors", "warnings"]);
    for File { file_path, messages } in read::<Vec<File>>(text)? {
        for Message { rule_id, severity, message, line } in messages {
            report.add(if severity > 1 { "errors" } else { "warnings" }, 1.0);
            if severity > 1 {
                report.fail(&format!(
                    "{file_path}:{}: {message} ({})",
                    line.unwrap_or(1),
                    rule_id.as_deref().unwrap_or("syntax")
                ));
            }
        }
    }
    Ok(report)
}

pub fn istanbul(text: &str) -> Result<Report, String> {
    #[derive(Deserialize)]
    struct Summary {
        total: BTreeMap<String, Count>,
    }
    #[derive(Deserialize)]
    struct Count {
        total: u32,
        covered: u32,
    }

    let mut report = Report::default();
    for (name, count) in read::<Summary>(text)?.total.into_iter().filter(|(_, count)| count.total > 0) {
        report.add(&name, 100.0 * f64::from(count.covered) / f64::from(count.total));
    }
    Ok(report)
}

pub fn metric(text: &str) -> Result<Report, String> {
    let values: BTreeMap<String, Scalar> = read(text)
        .map_err(|error| format!("it must be one object of numbers, strings and booleans: {error}"))?;
    if values
        .iter()
        .any(|(name, value)| name.len() > 200 || matches!(value, Scalar::Text(words) if words.len() > 1_000))
    {
        return Err("a name is over 200 bytes, or a string over 1,000".into());
    }
    Ok(Report { values, failures: Vec::new() })
}
