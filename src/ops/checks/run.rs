//! Runs checks in one worktree, and binds each result to the code that was there.

use std::time::SystemTime;

use sha2::{Digest as _, Sha256};

use super::execute::execute;
use super::{blind, observe, test_counts};
use crate::git::{Checkout, Memory};
use crate::model::base::change;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::{Digest, ReceiptId};
use crate::model::base::snapshot::Snapshot;
use crate::model::evidence::assertion::Assertion;
use crate::model::evidence::plan::{Check, Definition, Match};
use crate::model::evidence::receipt::{Asker, End, Exit, Output, Receipt, Site, Verdict};
use crate::model::evidence::report::TestReport;
use crate::model::evidence::test_count;
use crate::model::evidence::verdict::{self, Observed};
use crate::model::lane::Lane;
use crate::ops::project::secrets;
use crate::ops::{Progress, Project, Reporter};
use crate::present::ledger;
use crate::process;
use crate::process::guarded::{Finished, Stream};
use crate::store::Log;

const MAX_COMPARED_BYTES: usize = 64 << 20;

/// The caller holds the lock of the worktree.
pub struct CheckRunner<'a> {
    pub project: &'a Project,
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
    pub memory: Memory,
}

/// One stream's digest, and its bytes where an expectation needs them.
struct Capture {
    hasher: Sha256,
    bytes: Option<Vec<u8>>,
}

impl Capture {
    fn new(wanted: &[Match]) -> Self {
        Self {
            hasher: Sha256::new(),
            bytes: (!wanted.is_empty()).then(Vec::new),
        }
    }

    fn push(&mut self, more: &[u8]) {
        self.hasher.update(more);
        self.bytes
            .take_if(|bytes| bytes.len() + more.len() > MAX_COMPARED_BYTES);
        self.bytes.iter_mut().for_each(|bytes| bytes.extend(more));
    }
}

impl CheckRunner<'_> {
    /// Runs a check, and again after a failure as often as it declares. Returns every run.
    pub fn run(&mut self, check: &Check, reporter: &mut Reporter) -> Result<Vec<Receipt>> {
        let mut runs: Vec<Receipt> = Vec::new();
        while runs.len() <= check.retries as usize
            && runs
                .last()
                .is_none_or(|run| run.verdict() == Some(Verdict::Failed))
            && reporter.interrupt.raised().is_none()
        {
            runs.push(self.once(check, reporter)?);
        }
        Ok(runs)
    }

    fn once(&mut self, check: &Check, reporter: &mut Reporter) -> Result<Receipt> {
        let Project {
            repo,
            journal,
            layout,
            ..
        } = self.project;
        let before = self.snapshot.clone();
        repo.keep(&format!("trees/{}", before.tree), &before.tree.0)?;
        let started = Receipt {
            id: ReceiptId::default(),
            lane: self.lane.id,
            site: self.site,
            subject: self.subject.clone(),
            check: check.name.clone(),
            definition: check.definition.clone(),
            snapshot: before.clone(),
            asker: self.asker,
            started: process::now(),
            end: None,
            set_aside: None,
        };
        let id = journal.write(|writer| writer.start_check(started))?.id;
        (reporter.hear)(Progress::Running(check));

        let (definition, expect) = (&check.definition, &check.definition.expect);
        let (mut stdout, mut stderr) = (Capture::new(&expect.stdout), Capture::new(&expect.stderr));
        let mut log = Log::create(&layout.log(self.lane.id, id))?;
        let started = SystemTime::now();
        let cleared = definition
            .report
            .as_ref()
            .map(|declared| observe::remove_report(self.checkout, declared));
        let finished = match (&definition.assertion, cleared) {
            (Some(_), _) => Finished {
                exit: Exit::Code(0),
                left_processes: false,
            },
            (_, Some(Err(cause))) => Finished {
                exit: Exit::NotStarted(cause),
                left_processes: false,
            },
            _ => {
                let mut sink = |stream, bytes: &[u8]| {
                    if stream == Stream::Out {
                        &mut stdout
                    } else {
                        &mut stderr
                    }
                    .push(bytes);
                    log.push(bytes);
                };
                execute(
                    self.project,
                    Some(self.lane),
                    self.checkout,
                    definition,
                    reporter,
                    &mut sink,
                )
            }
        };
        let at = process::now();
        let secrets = secrets::of_lane(self.project, self.lane).with(definition.env.clone());
        let (log_bytes, lines) = log.finish(&secrets)?;
        let report = definition
            .report
            .as_ref()
            .map(|declared| observe::report(&self.checkout.work_tree, declared, started))
            .transpose();
        let findings = report
            .clone()
            .and_then(|report| self.findings(definition, report.as_ref()));

        let after = repo.snapshot_again(
            self.checkout,
            &self.reports,
            &layout.scratch(),
            &mut self.memory,
        );
        let drift = after
            .clone()
            .and_then(|after| repo.changes(&before.tree, &after.tree, None));
        let gaps: Vec<_> = before
            .gaps
            .iter()
            .chain(after.iter().flat_map(|after| &after.gaps))
            .cloned()
            .collect();
        let reported = report
            .as_ref()
            .ok()
            .and_then(|report| report.as_ref()?.tests_run());
        let tests = reported.or_else(|| test_count::in_output(&lines));
        let observed = Observed {
            tests,
            closing_failure: test_count::closing_failure(&lines),
            exit: &finished.exit,
            stdout: stdout.bytes.as_deref(),
            stderr: stderr.bytes.as_deref(),
            gaps: &gaps,
            findings: findings.as_deref().map_err(String::as_str),
            drift: drift.as_deref().map_err(|error| error.cause.as_str()),
        };
        let (verdict, reason) = verdict::judge(&check.definition, &observed);
        // A control run is of an older commit, which may rightly have far fewer tests.
        let counted = test_count::in_output(&lines).filter(|_| self.site != Site::Control);
        let doubt = blind::blind_reason(self.project, definition)
            .or_else(|| test_counts::shortfall(self.project, definition, counted?, self.changed));
        let (verdict, reason) = match doubt {
            Some(doubt) if verdict == Verdict::Passed => (Verdict::Inconclusive, Some(doubt)),
            _ => (verdict, reason),
        };
        let (stdout, stderr) = (Digest::finish(stdout.hasher), Digest::finish(stderr.hasher));
        let telling = if verdict == Verdict::Passed {
            String::new()
        } else {
            ledger::telling_part(&lines)
        };
        let output = Some(Output {
            stdout,
            stderr,
            log_bytes,
            last_lines: ledger::last_lines(&lines),
            telling,
        });
        let reason = reason.map(|reason| secrets.mask(&reason));
        let mut report = report
            .ok()
            .flatten()
            .filter(|_| matches!(verdict, Verdict::Passed | Verdict::Failed));
        report
            .iter_mut()
            .flat_map(|report| &mut report.failures)
            .for_each(|name| *name = secrets.mask(name));
        let end = End {
            at,
            exit: finished.exit,
            verdict,
            reason,
            output,
            report,
            tests,
            left_processes: finished.left_processes,
        };
        let receipt = journal.write(|writer| writer.end_check(self.lane.id, id, end))?;
        self.snapshot = after.map_err(|error| Error {
            outcome: Outcome::Inconclusive,
            ..error
        })?;
        Ok(receipt)
    }

    /// What an assertion finds wrong. A report's failures count too, even after exit 0.
    fn findings(
        &self,
        definition: &Definition,
        report: Option<&TestReport>,
    ) -> Result<Vec<String>, String> {
        let repo = &self.project.repo;
        match &definition.assertion {
            Some(Assertion::File(file)) => observe::file(&self.checkout.work_tree, file),
            Some(Assertion::Git(git)) => {
                let uncommitted = repo
                    .tree_of(&self.snapshot.head)
                    .and_then(|head| repo.changes(&head, &self.snapshot.tree, None));
                Ok(git.faults(
                    &self.snapshot,
                    &change::paths(&uncommitted.map_err(|error| error.cause)?),
                    self.changed,
                ))
            }
            None => Ok(Vec::from_iter(
                report
                    .filter(|report| {
                        !report.failures.is_empty() && definition.expect.accepts_only_success()
                    })
                    .map(|_| "its report has failures".into()),
            )),
        }
    }
}
