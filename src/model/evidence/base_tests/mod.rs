//! The base's tests judge a lane that changed its tests or their runner.
//!
//! This module says which files are put back for that run, and what its receipts mean.

mod makefiles;
mod manifests;
mod scripts;

use super::hold::{self, Acceptance, Hold, HoldKind};
use super::plan::{Check, Plan};
use super::receipt::{Receipt, Verdict};
use super::test_files;
use crate::model::base::change::{FileChange, Side};
use crate::model::base::ids::{Digest, TreeId};
use crate::model::base::text;

/// A file of the tests or their runner that the lane added, changed or removed.
#[derive(Clone, Debug, PartialEq)]
pub struct TestEdit {
    pub path: String,
    pub base: Side,
    pub lane: Side,
    /// For a manifest, which also lists dependencies: the lane's text with the base's settings for
    /// tests.
    pub merged_text: Option<String>,
    /// A new test is removed for a run with the base's tests, but is no reason by itself to make
    /// such a run.
    pub is_new_test: bool,
}

/// Reads the text of files in the two versions that are compared.
pub trait Files {
    fn text(&self, version: &Side) -> Option<String>;
    /// Whether the base has a file or a folder at this path.
    fn base_has(&self, path: &str) -> bool;
    fn base_text(&self, path: &str) -> Option<String>;
}

/// Whether the check relies on the lane's tests, and so is run again with the base's.
pub fn relies_on_tests(check: &Check) -> bool {
    let definition = &check.definition;
    definition.assertion.is_none()
        && definition.expect.exit_codes().contains(&0)
        && !definition.expect.states_output()
}

pub fn edits(plan: &Plan, changes: &[FileChange], files: &impl Files) -> Vec<TestEdit> {
    let checks: Vec<&Check> = plan
        .checks
        .iter()
        .filter(|check| relies_on_tests(check))
        .collect();
    if checks.is_empty() {
        return Vec::new();
    }
    let changes: Vec<_> = changes.iter().flat_map(without_renames).collect();
    let mut new_packages = Vec::new();
    let mut sources = Vec::new();
    for (path, base, lane) in changes.iter().copied() {
        if *base == Side::Absent && manifests::is_manifest(path) {
            let folder = path.rsplit_once('/').map(|(folder, _)| folder);
            new_packages.extend(
                folder
                    .filter(|folder| !files.base_has(folder))
                    .map(|folder| format!("{folder}/")),
            );
        }
        if [base, lane].contains(&&Side::Absent)
            && !test_files::is_test(path)
            && !test_files::is_runner(path)
        {
            sources.push(path);
        }
    }
    let mut edits = Vec::new();
    for (path, base, lane) in changes.iter().copied() {
        // A new package has no base to go back to. A `conftest.py` in it can still act on all
        // tests.
        if new_packages.iter().any(|folder| path.starts_with(folder))
            && !path.ends_with("/conftest.py")
        {
            continue;
        }
        let text = |version| files.text(version).unwrap_or_default();
        if makefiles::is_makefile(path)
            && makefiles::differ_only_in_sources(&text(base), &text(lane), &sources)
        {
            continue;
        }
        let mut edit = TestEdit {
            path: path.into(),
            base: base.clone(),
            lane: lane.clone(),
            merged_text: None,
            is_new_test: false,
        };
        let is_new = *base == Side::Absent;
        if test_files::is_runner(path) || (!is_new && scripts::is_run_by(&checks, path, files)) {
            edits.push(edit);
        } else if test_files::is_test(path) {
            // Rust's code names its test modules, and would not compile without a new one.
            let is_rust_module =
                path.ends_with(".rs") && path.split('/').any(|folder| folder == "src");
            edit.is_new_test = is_new && !acts_on_other_tests(path, &text(lane));
            if !is_rust_module {
                edits.push(edit);
            }
        } else if manifests::is_manifest(path) && *lane != Side::Absent {
            let is_new_package = is_new && path.contains('/');
            edit.merged_text =
                manifests::with_base_settings(path, &text(base), &text(lane), &checks);
            if edit.merged_text.is_some() && !is_new_package {
                edits.push(edit);
            }
        } else if manifests::is_manifest(path) {
            edits.push(edit);
        }
    }
    edits
}

/// Whether a new test file takes over the run, or replaces modules for all the tests in it.
fn acts_on_other_tests(path: &str, text: &str) -> bool {
    let starts = [
        "func TestMain(",
        "def load_tests(",
        "sys.modules[",
        "sys.modules.",
        "require.cache[",
        "pytest_plugins",
    ];
    path.split('/').any(|folder| folder == "__mocks__")
        || text
            .lines()
            .any(|line| starts.iter().any(|start| line.starts_with(start)))
}

/// A rename counts as the removal of one path and the addition of another.
fn without_renames(change: &FileChange) -> Vec<(&str, &Side, &Side)> {
    match &change.from {
        Some(from) => vec![
            (from, &change.old, &Side::Absent),
            (&change.path, &Side::Absent, &change.new),
        ],
        None => vec![(&change.path, &change.old, &change.new)],
    }
}

/// The edits to take back for a run with the base's tests. It is empty if no run is needed.
pub fn unaccepted(edits: &[TestEdit], accepted: &[Acceptance]) -> Vec<TestEdit> {
    let open = edits
        .iter()
        .filter(|edit| !hold::is_accepted(accepted, HoldKind::Tests, &edit.path, &edit.lane));
    let open: Vec<TestEdit> = open.cloned().collect();
    if open.iter().all(|edit| edit.is_new_test) {
        Vec::new()
    } else {
        open
    }
}

/// Identifies the code of such a run, without the cost of making its tree.
pub fn subject(tree: &TreeId, edits: &[TestEdit]) -> Digest {
    let parts: Vec<_> = edits
        .iter()
        .map(|edit| (&edit.path, &edit.base, &edit.merged_text))
        .collect();
    Digest::of(serde_json::to_vec(&(tree, parts)).unwrap_or_default())
}

/// What the runs with the base's tests show about one check that passed with the lane's.
#[derive(Debug, PartialEq)]
pub enum Judgment<'a> {
    NotRun,
    Running,
    Passed,
    Objects(&'a Receipt, String),
}

/// `own_tests` is how many tests the check ran with the lane's own files, if its output said.
pub fn judge<'a>(check: &Check, own_tests: Option<u64>, runs: &'a [Receipt]) -> Judgment<'a> {
    let runs = runs
        .iter()
        .filter(|run| run.definition == check.definition && run.set_aside.is_none());
    let runs: Vec<&Receipt> = runs
        .filter(|run| run.verdict() != Some(Verdict::Cancelled))
        .collect();
    let with = |verdict| {
        runs.iter()
            .copied()
            .filter(move |run| run.verdict() == verdict)
    };
    if with(None).next().is_some() {
        return Judgment::Running;
    }
    let name = &check.name;
    let failures: Vec<_> = with(Some(Verdict::Failed)).collect();
    let pass = with(Some(Verdict::Passed))
        .next_back()
        .filter(|_| failures.len() <= check.retries as usize);
    if let Some(pass) = pass {
        return match pass.end.as_ref().and_then(|end| end.tests) {
            Some(count) if own_tests.is_none() => {
                let ran = text::count(count as usize, "test");
                Judgment::Objects(
                    pass,
                    format!("`{name}` runs {ran} with the base's version, and shows none now"),
                )
            }
            _ => Judgment::Passed,
        };
    }
    if let Some(failure) = failures.last() {
        return Judgment::Objects(failure, format!("`{name}` fails with the base's version"));
    }
    match runs.last() {
        Some(run) => {
            let reason = run
                .end
                .as_ref()
                .and_then(|end| end.reason.as_deref())
                .unwrap_or_default();
            let reason = reason.lines().next().unwrap_or_default();
            Judgment::Objects(
                run,
                format!("`{name}` gives no result with the base's version ({reason})"),
            )
        }
        None => Judgment::NotRun,
    }
}

/// The hold for the first run that objected. An acceptance of it covers the new tests too.
pub fn hold(edits: &[TestEdit], run: &Receipt, objection: &str) -> Hold {
    let paths: Vec<_> = edits
        .iter()
        .filter(|edit| !edit.is_new_test)
        .map(|edit| edit.path.clone())
        .collect();
    let are_all_new = edits.iter().all(|edit| edit.base == Side::Absent);
    let did = if are_all_new { "added" } else { "changed" };
    let mut hold = Hold {
        kind: HoldKind::Tests,
        text: format!("the lane {did} {}, and {objection}", text::list(&paths)),
        paths,
        lines: vec![format!("With the base's version (receipt {}):", run.id)],
        files: edits
            .iter()
            .map(|edit| (edit.path.clone(), edit.lane.clone()))
            .collect(),
    };
    if let Some(end) = &run.end {
        let failures: Vec<_> = end
            .report
            .iter()
            .flat_map(|report| &report.failures)
            .take(8)
            .collect();
        if !failures.is_empty() {
            hold.add_lines(failures.iter().map(|name| format!("  ✗ {name}")));
        } else if let Some(output) = &end.output {
            if output.last_lines.trim().is_empty() {
                hold.add_lines(["  It printed nothing.".to_owned()]);
            }
            hold.add_lines(output.last_lines.lines().map(|line| format!("  {line}")));
        }
    }
    hold
}
