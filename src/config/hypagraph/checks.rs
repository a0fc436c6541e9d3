//! Converts Hypagraph's checks, and notes what their facts are called here.

use std::path::Path;

use serde_json::{Value, json};

use super::facts::Facts;
use super::object::{Object, table};

const OF_A_COMMAND: [(&str, &str); 3] = [
    ("passed", "passed"),
    ("exitCode", "exit_code"),
    ("durationMs", "duration_ms"),
];

/// The facts of each kind of check, within its namespace.
const IN_A_NAMESPACE: [(&str, &str, &str); 10] = [
    ("test-report", "total", "tests"),
    ("test-report", "passed", "tests_passed"),
    ("test-report", "failed", "tests_failed"),
    ("test-report", "skipped", "tests_skipped"),
    ("lint-report", "errors", "errors"),
    ("lint-report", "warnings", "warnings"),
    ("coverage-report", "lines.percent", "lines"),
    ("coverage-report", "branches.percent", "branches"),
    ("coverage-report", "functions.percent", "functions"),
    ("coverage-report", "statements.percent", "statements"),
];

pub fn convert(mut check: Object, id: &str, facts: &mut Facts) -> Value {
    check.skip(&["version", "parser"]);
    let kind = check.text("kind");
    let namespace = check.text("namespace");
    if !namespace.is_empty() {
        facts.add(format!("{namespace}.success"), id, "passed");
    }
    for (_, theirs, ours) in IN_A_NAMESPACE.iter().filter(|(owner, ..)| *owner == kind) {
        facts.add(format!("{namespace}.{theirs}"), id, ours);
        facts.add(format!("{namespace}.coverage.{theirs}"), id, ours);
    }
    for mut mapping in check.objects("publish") {
        let (source, fact) = (mapping.text("source"), mapping.text("fact"));
        match OF_A_COMMAND.iter().find(|(theirs, _)| *theirs == source) {
            Some((_, ours)) => facts.add(fact, id, ours),
            None if source == "status" => facts.add_status(fact, id),
            None => {}
        }
    }
    for mut mapping in check.objects("mappings") {
        mapping.skip(&["type", "required"]);
        facts.add(mapping.text("fact"), id, &mapping.text("source"));
    }
    let mut converted = match (kind.as_str(), check.object("assertion")) {
        ("file-assertion", Some(assertion)) => json!({"file": file_assertion(assertion)}),
        ("git-assertion", Some(assertion)) => json!({"git": git_assertion(assertion, id)}),
        _ => command(&mut check, &kind),
    };
    converted["retry"] = json!(check.object("retry").map(retry));
    if let Some(mut evaluation) = check.object("evaluation") {
        converted["purpose"] = evaluation.take("kind");
        let mode = evaluation
            .object("feedback")
            .map(|mut feedback| feedback.text("mode"));
        let shows_diagnostics = mode.as_deref() == Some("bounded-diagnostics");
        converted["feedback"] = json!(if shows_diagnostics {
            "diagnostics"
        } else {
            "aggregate"
        });
        let protected = evaluation
            .object("integrity")
            .map(|mut integrity| integrity.objects("protectedPaths"));
        converted["protect"] = json!(
            protected
                .map(|paths| Vec::from_iter(paths.into_iter().map(|mut path| path.text("path"))))
        );
    }
    converted
}

fn command(check: &mut Object, kind: &str) -> Value {
    let mut argv = vec![check.take("command")];
    argv.extend(check.list("arguments"));
    let folder = check.text("workingDirectory");
    let folder = folder.trim_start_matches("./").trim_end_matches('/');
    let folder = if folder == "." { "" } else { folder };
    let format = match kind {
        "test-report" => "vitest",
        "lint-report" => "eslint",
        "coverage-report" => "istanbul",
        "metric-report" => "metric",
        _ => "",
    };
    let report = Some(check.text("reportPath")).filter(|path| !path.is_empty());
    let codes = Some(check.take("expectedExitCodes")).filter(|codes| *codes != json!([0]));
    table([
        ("argv", json!(argv)),
        ("cwd", json!(folder)),
        ("timeout", check.duration("timeoutMs")),
        ("pass_env", check.take("environmentVariables")),
        ("expect", table([("exitCode", json!(codes))])),
        (
            "report",
            json!(
                report.map(|path| json!({"format": format, "path": Path::new(folder).join(path)}))
            ),
        ),
    ])
}

fn retry(mut retry: Object) -> Value {
    let statuses = retry.list("retryOn");
    let result = |status: &Value| {
        if status == "failed" {
            "failed"
        } else {
            "inconclusive"
        }
    };
    let results = std::collections::BTreeSet::from_iter(statuses.iter().map(result));
    table([
        ("on", json!(results)),
        (
            "count",
            json!(
                retry
                    .whole_number("maxAttempts")
                    .map(|attempts| attempts.saturating_sub(1))
            ),
        ),
        ("delay", retry.duration("backoffMs")),
    ])
}

fn file_assertion(mut assertion: Object) -> Value {
    let kind = assertion.text("kind");
    table([
        ("path", assertion.take("path")),
        ("absent", json!((kind == "absent").then_some(true))),
        ("size", assertion.take("bytes")),
        ("sha256", assertion.take("hash")),
        ("text", table([("contains", assertion.take("text"))])),
    ])
}

fn git_assertion(mut assertion: Object, id: &str) -> Value {
    match assertion.text("kind").as_str() {
        "clean" => json!({"clean": true}),
        "branch" => json!({"branch": assertion.take("name")}),
        "revision" | "exact-revision" => json!({"revision": assertion.take("sha")}),
        "unchanged-paths" => json!({"unchanged": assertion.take("paths")}),
        "changed-paths" => {
            if assertion.take("mode") != "contains" {
                assertion.remark(format!("`{id}` also passes if further paths have changed."));
            }
            json!({"changed": assertion.take("paths")})
        }
        _ => json!({}),
    }
}
