//! Runs checks in one worktree, and binds each result to the code that was there.

use std::path::Path;

use super::capture::{self, Captured};
use super::parallel::{self, RemoteRun};
use super::remote::{Placement, RemoteCheck};
use super::{blind, observe, test_counts};
use crate::git::{Checkout, Memory};
use crate::model::base::change::{self, FileChange};
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::{Digest, ReceiptId};
use crate::model::base::snapshot::Snapshot;
use crate::model::evidence::assertion::Assertion;
use crate::model::evidence::plan::{Check, Definition};
use crate::model::evidence::receipt::{Asker, End, Output, Receipt, Site, Verdict};

use crate::model::evidence::verdict::{self, Observed};
use crate::model::lane::Lane;

use crate::ops::{Progress, Project, Reporter};
use crate::present::ledger;
use crate::process;

/// The code that checks run on, and what their receipts say of it. It can go to another thread.
#[derive(Clone)]
pub struct CheckTarget<'a> {
    pub lane: &'a Lane,
    pub checkout: &'a Checkout,
    pub site: Site,
    /// What a run with the base's tests is about.
    pub subject: Option<Digest>,
    pub asker: Asker,
    pub reports: Vec<String>,
    /// The paths that the lane changed.
    pub changed: &'a [String],
    /// The worktree's content. The snapshot after one run is the snapshot before the next.
    pub snapshot: Snapshot,
}

/// The caller holds the lock of the worktree.
pub struct CheckRunner<'a> {
    project: &'a Project,
    pub target: CheckTarget<'a>,
    pub memory: Memory,
}

impl<'a> CheckRunner<'a> {
    pub fn new(project: &'a Project, target: CheckTarget<'a>) -> Self {
        Self {
            project,
            target,
            memory: Memory::default(),
        }
    }

    /// Runs the checks that stay on this machine in turn, and meanwhile the others side by side.
    /// `after_local` is called after each of the first kind.
    pub fn run_all(
        &mut self,
        checks: &[&Check],
        reporter: &mut Reporter,
        after_local: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<Vec<Receipt>> {
        let placement = Placement::of(self.project, self.target.lane)?;
        let (remote, local): (Vec<&Check>, Vec<&Check>) =
            checks.iter().partition(|check| placement.is_remote(check));
        let remote = remote.into_iter().map(|check| RemoteRun {
            check,
            target: self.target.clone(),
        });
        let remote: Vec<_> = remote.collect();
        let project = self.project;
        let mut run_local = |reporter: &mut Reporter| {
            let mut runs = Vec::new();
            for check in &local {
                runs.extend(self.run_placed(check, &placement, reporter)?);
                after_local(self)?;
            }
            Ok(runs)
        };
        if remote.is_empty() {
            return run_local(reporter);
        }
        let meanwhile = (!local.is_empty()).then_some(&mut run_local as _);
        parallel::run_all(project, remote, reporter, meanwhile)
    }

    /// For one of Sluice's own worktrees, which is put back after a check that changes it.
    pub fn run_all_from_head(
        mut self,
        checks: &[&Check],
        reporter: &mut Reporter,
    ) -> Result<Vec<Receipt>> {
        let start = self.target.snapshot.clone();
        self.run_all(checks, reporter, |runner| {
            if runner.target.snapshot != start {
                runner.target.checkout.force_to(&start.head)?;
                runner.target.snapshot = start.clone();
            }
            runner.memory = Memory::default();
            Ok(())
        })
    }

    /// Runs a check, and again after a failure as often as it declares. Returns every run.
    pub fn run(&mut self, check: &Check, reporter: &mut Reporter) -> Result<Vec<Receipt>> {
        self.run_placed(
            check,
            &Placement::of(self.project, self.target.lane)?,
            reporter,
        )
    }

    fn run_placed(
        &mut self,
        check: &Check,
        placement: &Placement,
        reporter: &mut Reporter,
    ) -> Result<Vec<Receipt>> {
        let mut runs: Vec<Receipt> = Vec::new();
        while runs.len() <= check.retries as usize
            && runs
                .last()
                .is_none_or(|run| run.verdict() == Some(Verdict::Failed))
            && reporter.interrupt.raised().is_none()
        {
            runs.push(self.once(check, placement, reporter)?);
        }
        Ok(runs)
    }

    fn once(
        &mut self,
        check: &Check,
        placement: &Placement,
        reporter: &mut Reporter,
    ) -> Result<Receipt> {
        let Project {
            repo,
            journal,
            layout,
            ..
        } = self.project;
        let before = self.target.snapshot.clone();
        repo.keep(&format!("trees/{}", before.tree), &before.tree.0)?;
        let started = Receipt {
            id: ReceiptId::default(),
            lane: self.target.lane.id,
            site: self.target.site,
            subject: self.target.subject.clone(),
            check: check.name.clone(),
            definition: check.definition.clone(),
            snapshot: before.clone(),
            asker: self.target.asker,
            started: process::now(),
            end: None,
            set_aside: None,
        };
        let id = journal.write(|writer| writer.start_check(started))?.id;
        (reporter.hear)(Progress::Running(check));

        let definition = &check.definition;
        let log = layout.log(self.target.lane.id, id);
        let (run, remote_drift) = self.execute(check, placement, &log, reporter)?;
        let findings = self.findings(definition, &run);

        // An edit here cannot reach a worker's copy, so only a local run needs another look.
        let after = match remote_drift {
            Some(_) => Ok(before.clone()),
            None => {
                let scratch = layout.scratch();
                repo.snapshot_again(
                    self.target.checkout,
                    &self.target.reports,
                    &scratch,
                    &mut self.memory,
                )
            }
        };
        let drift = match remote_drift {
            Some(drift) => Ok(drift),
            None => (after.clone()).and_then(|after| repo.changes(&before.tree, &after.tree, None)),
        };
        let gaps: Vec<_> = before
            .gaps
            .iter()
            .chain(after.iter().flat_map(|after| &after.gaps))
            .cloned()
            .collect();
        let tests = match &run.report {
            Ok(Some(report)) => report.tests_run().or(run.tests_in_output),
            _ => run.tests_in_output,
        };
        let observed = Observed {
            tests,
            gaps: &gaps,
            drift: drift.as_deref().map_err(|error| error.cause.as_str()),
            ..run.observed(&findings)
        };
        let (mut verdict, mut reason) = verdict::judge(definition, &observed);
        if verdict == Verdict::Passed
            && let Some(doubt) = self.doubt(definition, &run)
        {
            verdict = Verdict::Inconclusive;
            reason = Some(doubt);
        }
        let end = end_of(run, verdict, reason, tests);
        let receipt = journal.write(|writer| writer.end_check(self.target.lane.id, id, end))?;
        self.target.snapshot = after.map_err(|error| Error {
            outcome: Outcome::Inconclusive,
            ..error
        })?;
        Ok(receipt)
    }

    /// For a run on a worker, it also gives what changed there.
    fn execute(
        &self,
        check: &Check,
        placement: &Placement,
        log: &Path,
        reporter: &mut Reporter,
    ) -> Result<(Captured, Option<Vec<FileChange>>)> {
        let project = self.project;
        let CheckTarget { lane, checkout, .. } = self.target;
        let definition = &check.definition;
        if !placement.is_remote(check) {
            let run = capture::run(project, Some(lane), checkout, definition, log, reporter)?;
            return Ok((run, None));
        }
        let remote = RemoteCheck {
            project,
            lane,
            checkout,
            tree: &self.target.snapshot.tree,
            definition,
        };
        let (run, drift) =
            capture::run_remotely(&remote, placement, &self.target.reports, log, reporter)?;
        Ok((run, Some(drift)))
    }

    /// Why a pass does not count, going by the check's trial.
    fn doubt(&self, definition: &Definition, run: &Captured) -> Option<String> {
        if let Some(reason) = blind::blind_reason(self.project, definition) {
            return Some(reason);
        }
        // A control run is of an older commit, which may rightly have far fewer tests.
        if self.target.site == Site::Control {
            return None;
        }
        test_counts::shortfall(
            self.project,
            definition,
            run.tests_in_output?,
            self.target.changed,
        )
    }

    /// What the check's assertion, or else its report, finds wrong.
    fn findings(&self, definition: &Definition, run: &Captured) -> Result<Vec<String>, String> {
        let in_report = run.report_findings(definition)?;
        let repo = &self.project.repo;
        match &definition.assertion {
            Some(Assertion::File(file)) => observe::file(&self.target.checkout.work_tree, file),
            Some(Assertion::Git(git)) => {
                let uncommitted = repo
                    .tree_of(&self.target.snapshot.head)
                    .and_then(|head| repo.changes(&head, &self.target.snapshot.tree, None));
                Ok(git.faults(
                    &self.target.snapshot,
                    &change::paths(&uncommitted.map_err(|error| error.cause)?),
                    self.target.changed,
                ))
            }
            None => Ok(in_report),
        }
    }
}

/// The end of the run's receipt, with secrets masked.
fn end_of(run: Captured, verdict: Verdict, reason: Option<String>, tests: Option<u64>) -> End {
    let telling = if verdict == Verdict::Passed {
        String::new()
    } else {
        ledger::failure_excerpt(&run.lines)
    };
    let mut report = match verdict {
        Verdict::Passed | Verdict::Failed => run.report.ok().flatten(),
        _ => None,
    };
    if let Some(report) = &mut report {
        for name in &mut report.failures {
            *name = run.secrets.mask(name);
        }
    }
    End {
        at: run.ended,
        exit: run.finished.exit,
        verdict,
        reason: reason.map(|reason| run.secrets.mask(&reason)),
        output: Some(Output {
            stdout: run.stdout.digest(),
            stderr: run.stderr.digest(),
            log_bytes: run.log_bytes,
            last_lines: ledger::last_lines(&run.lines),
            telling,
        }),
        report,
        tests,
        left_processes: run.finished.left_processes,
        machine: run.machine,
    }
}
