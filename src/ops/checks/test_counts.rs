//! Remembers how many tests each check ran in its trial, to notice a run in which most of them did
//! not run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::base::error::{Context, Result};
use crate::model::base::ids::{CommitId, Digest};
use crate::model::evidence::plan::Definition;
use crate::model::evidence::test_files;
use crate::ops::Project;
use crate::process;

#[derive(Serialize, Deserialize)]
struct TrialCount {
    commit: CommitId,
    tests: u64,
}

fn file(project: &Project, definition: &Definition) -> PathBuf {
    let digest = Digest::of(serde_json::to_vec(definition).unwrap_or_default());
    project.layout.test_counts().join(digest.short())
}

pub fn record(
    project: &Project,
    definition: &Definition,
    commit: &CommitId,
    tests: u64,
) -> Result<()> {
    let count = TrialCount {
        commit: commit.clone(),
        tests,
    };
    process::write_file(
        &file(project, definition),
        serde_json::to_vec(&count).context("cannot write a count")?,
    )
}

/// Why a pass with this number of tests does not count. `changed` are the paths that the code under
/// test changes.
///
/// A lane that edits existing tests may rightly have fewer, and the base's tests judge that lane.
pub fn shortfall(
    project: &Project,
    definition: &Definition,
    tests: u64,
    changed: &[String],
) -> Option<String> {
    let trial: TrialCount =
        serde_json::from_slice(&std::fs::read(file(project, definition)).ok()?).ok()?;
    let is_an_existing_test = |path: &String| {
        let may_hold_tests =
            test_files::is_test(path) || test_files::is_runner(path) || path.ends_with(".rs");
        may_hold_tests
            && project
                .repo
                .file(&trial.commit, path)
                .is_ok_and(|found| found.is_some())
    };
    if tests.saturating_mul(2) >= trial.tests || changed.iter().any(is_an_existing_test) {
        return None;
    }
    Some(format!(
        "it ran only {tests} of the {} tests that it ran in its trial, so something ends the \
         run early or skips tests. If the project has fewer tests now, `sluice doctor --checks` \
         counts them again",
        trial.tests
    ))
}
