//! The reports that are JSON.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Scalar, TestOutcome, TestReport};

fn read<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

pub fn jest(text: &str) -> Result<TestReport, String> {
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

    let mut report = TestReport::of_tests();
    for file in read::<Run>(text)?.test_results {
        // A file that did not load fails with no failing case in it.
        if file.status == "failed"
            && file
                .assertion_results
                .iter()
                .all(|case| case.status != "failed")
        {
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

pub fn eslint(text: &str) -> Result<TestReport, String> {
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

    let mut report = TestReport::counting(&["errors", "warnings"]);
    for File {
        file_path,
        messages,
    } in read::<Vec<File>>(text)?
    {
        for Message {
            rule_id,
            severity,
            message,
            line,
        } in messages
        {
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

pub fn istanbul(text: &str) -> Result<TestReport, String> {
    #[derive(Deserialize)]
    struct Summary {
        total: BTreeMap<String, Count>,
    }
    #[derive(Deserialize)]
    struct Count {
        total: u32,
        covered: u32,
    }

    let mut report = TestReport::default();
    for (name, count) in read::<Summary>(text)?
        .total
        .into_iter()
        .filter(|(_, count)| count.total > 0)
    {
        report.add(
            &name,
            100.0 * f64::from(count.covered) / f64::from(count.total),
        );
    }
    Ok(report)
}

/// A nested value is named by its path, such as `time.p50`, and a list gives only its length.
pub fn metric(text: &str) -> Result<TestReport, String> {
    let top: Map<String, Value> =
        read(text).map_err(|error| format!("it must be one JSON object: {error}"))?;
    let mut report = TestReport::default();
    let mut pending: Vec<(String, Value)> = top.into_iter().collect();
    while let Some((name, value)) = pending.pop() {
        if name.len() > 200 {
            return Err("a name is over 200 bytes".into());
        }
        let scalar = match value {
            Value::Null => continue,
            Value::Object(fields) => {
                pending.extend(
                    fields
                        .into_iter()
                        .map(|(key, value)| (format!("{name}.{key}"), value)),
                );
                continue;
            }
            Value::Array(items) => {
                pending.push((format!("{name}.count"), items.len().into()));
                continue;
            }
            Value::Bool(flag) => Scalar::Flag(flag),
            Value::Number(number) => Scalar::Number(number.as_f64().unwrap_or_default()),
            Value::String(words) if words.len() > 1_000 => {
                return Err(format!("{name} is over 1,000 bytes"));
            }
            Value::String(words) => Scalar::Text(words),
        };
        if report.values.insert(name.clone(), scalar).is_some() {
            return Err(format!("two values are named {name}"));
        }
    }
    Ok(report)
}
