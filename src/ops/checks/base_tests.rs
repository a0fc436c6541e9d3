//! Runs a lane's checks again with the base's versions of the tests and runners that it changed.
//!
//! The run is in one of Sluice's own worktrees, so the lane's files are never touched.

use super::integration::Integration;
use super::run::{CheckRunner, CheckTarget};
use crate::git::Scratch;
use crate::model::base::change::Side;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, Digest, TreeId};
use crate::model::base::snapshot::Snapshot;
use crate::model::evidence::base_tests::{self as rules, TestEdit};
use crate::model::evidence::ledger::Ledger;
use crate::model::evidence::plan::{Check, Plan};
use crate::model::evidence::receipt::{Asker, End, Receipt, Site, Verdict};
use crate::model::lane::Lane;
use crate::ops::project::configure::Config;
use crate::ops::status::Content;
use crate::ops::status::holds::passed_checks;
use crate::ops::{Project, Reporter};
use crate::process;

/// Code that passed its checks with its own tests.
pub struct Candidate<'a> {
    pub lane: &'a Lane,
    pub plan: &'a Plan,
    pub snapshot: &'a Snapshot,
    pub edits: &'a [TestEdit],
    /// Each check that passed, with the number of tests that it ran.
    pub passed: Vec<(&'a Check, Option<u64>)>,
    pub asker: Asker,
}

/// Judges the lane's content, if it changed tests or runners. The caller holds the lane's lock.
pub fn judge_lane(
    project: &Project,
    lane: &Lane,
    content: &Content,
    ledger: &Ledger,
    asker: Asker,
    reporter: &mut Reporter,
) -> Result<()> {
    let edits = rules::unaccepted(
        &content.scan.test_edits,
        &project.journal.acceptances(lane.id)?,
    );
    let plan = lane.plan();
    let passed = passed_checks(plan, ledger);
    let candidate = Candidate {
        lane,
        plan,
        snapshot: &content.snapshot,
        edits: &edits,
        passed,
        asker,
    };
    candidate.judge(project, reporter).map(drop)
}

impl Candidate<'_> {
    /// Runs each check that has no verdict on this code yet. Returns the first run that objects,
    /// and why.
    pub fn judge(
        &self,
        project: &Project,
        reporter: &mut Reporter,
    ) -> Result<Option<(Receipt, String)>> {
        if self.edits.is_empty() {
            return Ok(None);
        }
        let subject = rules::subject(&self.snapshot.tree, self.edits);
        let known = project.journal.base_test_runs(self.lane.id, &subject)?;
        let has_verdict = |check: &Check| {
            let mut runs = known
                .iter()
                .filter(|run| run.definition == check.definition && run.set_aside.is_none());
            runs.any(|run| matches!(run.verdict(), Some(Verdict::Passed | Verdict::Failed)))
        };
        let due: Vec<&Check> = self
            .passed
            .iter()
            .map(|(check, _)| *check)
            .filter(|check| !has_verdict(check))
            .collect();
        if let Some(first) = due.first()
            && let Err(error) = self.run(project, &due, &subject, reporter)
        {
            reporter.interrupt.check()?;
            self.record_failure_to_start(project, first, &subject, &error)?;
        }
        reporter.interrupt.check()?;
        let mut runs = project.journal.base_test_runs(self.lane.id, &subject)?;
        runs.retain(|run| run.end.is_some());
        for (check, own_tests) in &self.passed {
            match rules::judge(check, *own_tests, &runs) {
                rules::Judgment::Passed => {}
                rules::Judgment::Objects(run, objection) => {
                    return Ok(Some((run.clone(), objection)));
                }
                rules::Judgment::NotRun | rules::Judgment::Running => {
                    return Err(Error::inconclusive(
                        "the run with the base's tests did not finish",
                    ));
                }
            }
        }
        Ok(None)
    }

    fn run(
        &self,
        project: &Project,
        checks: &[&Check],
        subject: &Digest,
        reporter: &mut Reporter,
    ) -> Result<()> {
        reporter.step("checking again with the base's tests");
        let tree = self.tree_with_base_tests(project)?;
        let parents: &[CommitId] = std::slice::from_ref(&self.snapshot.head);
        let commit =
            project
                .repo
                .synthetic_commit(&tree, parents, "A lane's code with the base's tests")?;
        let (worktree, _lock) = Integration::spare(project, self.lane, &commit)?;
        let config = Config::load(project, Some(&self.lane.opening.base))?;
        let snapshot = worktree.prepared_for(checks, &tree, config.trusted()?, reporter)?;
        let target = CheckTarget {
            lane: self.lane,
            checkout: &worktree.checkout,
            site: Site::BaseTests,
            subject: Some(subject.clone()),
            asker: self.asker,
            reports: self.plan.reports(),
            changed: &[],
            snapshot,
        };
        let runner = CheckRunner::new(project, target);
        runner.run_all_from_head(checks, reporter).map(drop)
    }

    fn tree_with_base_tests(&self, project: &Project) -> Result<TreeId> {
        let mut files = Vec::new();
        for edit in self.edits {
            let version = match &edit.merged_text {
                Some(text) => Side::File {
                    blob: project.repo.write_blob(text)?,
                    mode: "100644".into(),
                },
                None => edit.base.clone(),
            };
            files.push((edit.path.as_str(), version));
        }
        project.repo.with_files(
            &self.snapshot.tree,
            &files,
            &Scratch::new(&project.layout.scratch())?,
        )
    }

    /// Without a receipt the lane would wait for this run for ever, and nobody would learn why.
    fn record_failure_to_start(
        &self,
        project: &Project,
        check: &Check,
        subject: &Digest,
        error: &Error,
    ) -> Result<()> {
        let receipt = Receipt {
            id: Default::default(),
            lane: self.lane.id,
            site: Site::BaseTests,
            subject: Some(subject.clone()),
            check: check.name.clone(),
            definition: check.definition.clone(),
            snapshot: self.snapshot.clone(),
            asker: self.asker,
            started: process::now(),
            end: None,
            set_aside: None,
        };
        let end = End::not_started(process::now(), &error.cause);
        project.journal.write(|writer| {
            let id = writer.start_check(receipt)?.id;
            writer.end_check(self.lane.id, id, end).map(drop)
        })
    }
}
