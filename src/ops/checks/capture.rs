//! Runs a check once, and gathers its output and its report. Lanes and `init`'s trial share this.

use std::path::Path;
use std::time::SystemTime;

use sha2::{Digest as _, Sha256};

use super::execute::execute;
use super::observe;
use super::remote::{self, Placement, RemoteCheck};
use crate::git::Checkout;
use crate::model::base::change::FileChange;
use crate::model::base::error::Result;
use crate::model::base::ids::{Digest, Timestamp};
use crate::model::base::secrets::Secrets;
use crate::model::evidence::plan::{Definition, Match};
use crate::model::evidence::receipt::Exit;
use crate::model::evidence::report::{self, TestReport};
use crate::model::evidence::test_count;
use crate::model::evidence::verdict::Observed;
use crate::model::lane::Lane;
use crate::ops::project::secrets;
use crate::ops::{Project, Reporter};
use crate::process;
use crate::process::guarded::{Finished, Stream};
use crate::runner::Ran;
use crate::store::Log;

const MAX_COMPARED_BYTES: usize = 64 << 20;

/// All that one run of a check produced.
pub struct Captured {
    pub finished: Finished,
    pub ended: Timestamp,
    pub stdout: CapturedStream,
    pub stderr: CapturedStream,
    pub log_bytes: u64,
    /// Lines of the output, with `secrets` masked.
    pub lines: Vec<String>,
    pub secrets: Secrets,
    /// The check's report if it declares one, or why that could not be read.
    pub report: Result<Option<TestReport>, String>,
    /// How many tests the output says were run.
    pub tests_in_output: Option<u64>,
    /// Where it ran, if not here.
    pub machine: Option<String>,
}

/// One stream's digest, and its bytes where an expectation needs them.
pub struct CapturedStream {
    hasher: Sha256,
    bytes: Option<Vec<u8>>,
}

impl CapturedStream {
    fn new(expected: &[Match]) -> Self {
        Self {
            hasher: Sha256::new(),
            bytes: (!expected.is_empty()).then(Vec::new),
        }
    }

    fn push(&mut self, more: &[u8]) {
        self.hasher.update(more);
        match &mut self.bytes {
            Some(bytes) if bytes.len() + more.len() <= MAX_COMPARED_BYTES => bytes.extend(more),
            _ => self.bytes = None,
        }
    }

    pub fn digest(self) -> Digest {
        Digest::finish(self.hasher)
    }
}

/// Takes a run's output as it comes.
struct Recorder {
    stdout: CapturedStream,
    stderr: CapturedStream,
    log: Log,
}

impl Recorder {
    fn new(definition: &Definition, log: &Path) -> Result<Self> {
        Ok(Self {
            stdout: CapturedStream::new(&definition.expect.stdout),
            stderr: CapturedStream::new(&definition.expect.stderr),
            log: Log::create(log)?,
        })
    }

    fn push(&mut self, stream: Stream, bytes: &[u8]) {
        match stream {
            Stream::Out => self.stdout.push(bytes),
            Stream::Err => self.stderr.push(bytes),
        }
        self.log.push(bytes);
    }

    /// The caller fills in the report.
    fn finish(
        self,
        project: &Project,
        lane: Option<&Lane>,
        definition: &Definition,
        finished: Finished,
    ) -> Result<Captured> {
        let ended = process::now();
        let secrets = match lane {
            Some(lane) => secrets::of_lane(project, lane),
            None => secrets::of_project(project),
        };
        let secrets = secrets.with(definition.env.clone());
        let (log_bytes, lines) = self.log.finish(&secrets)?;
        Ok(Captured {
            finished,
            ended,
            stdout: self.stdout,
            stderr: self.stderr,
            log_bytes,
            tests_in_output: test_count::in_output(&lines),
            lines,
            secrets,
            report: Ok(None),
            machine: None,
        })
    }
}

/// Writes the output to `log`. A trial has no `lane`.
pub fn run(
    project: &Project,
    lane: Option<&Lane>,
    checkout: &Checkout,
    definition: &Definition,
    log: &Path,
    reporter: &mut Reporter,
) -> Result<Captured> {
    let mut recorder = Recorder::new(definition, log)?;
    let started = SystemTime::now();
    let cleared = match &definition.report {
        Some(declared) => observe::remove_report(checkout, declared),
        None => Ok(()),
    };
    let without_command = |exit| Finished {
        exit,
        left_processes: false,
    };
    let finished = if definition.assertion.is_some() {
        without_command(Exit::Code(0))
    } else if let Err(cause) = cleared {
        without_command(Exit::NotStarted(cause))
    } else {
        let mut sink = |stream, bytes: &[u8]| recorder.push(stream, bytes);
        execute(project, lane, checkout, definition, reporter, &mut sink)
    };
    let mut captured = recorder.finish(project, lane, definition, finished)?;
    if let Some(declared) = &definition.report {
        captured.report = observe::report(&checkout.work_tree, declared, started).map(Some);
    }
    Ok(captured)
}

/// Like `run`, on the check's runner. It also gives what the check did to the code there, apart
/// from writing `reports`.
pub fn run_remotely(
    check: &RemoteCheck,
    placement: &Placement,
    reports: &[String],
    log: &Path,
    reporter: &mut Reporter,
) -> Result<(Captured, Vec<FileChange>)> {
    let definition = check.definition;
    let mut recorder = Recorder::new(definition, log)?;
    let mut sink = |stream, bytes: &[u8]| recorder.push(stream, bytes);
    let ran = (check.run(placement, reporter, &mut sink))
        .unwrap_or_else(|error| Ran::ending(Exit::Lost(error.cause)));
    let drift = remote::drift(&ran, reports);
    let finished = Finished {
        exit: ran.exit,
        left_processes: ran.left_processes,
    };
    let mut captured = recorder.finish(check.project, Some(check.lane), definition, finished)?;
    captured.machine = ran.machine;
    if let Some(declared) = &definition.report {
        let files = ran.reports.into_iter();
        let files = files.filter(|(path, _)| report::includes(&declared.path, path));
        captured.report = observe::parse_report(declared, files.map(Ok)).map(Some);
    }
    Ok((captured, drift))
}

impl Captured {
    /// A report's failures count even after exit 0.
    pub fn report_findings(&self, definition: &Definition) -> Result<Vec<String>, String> {
        match &self.report {
            Err(cause) => Err(cause.clone()),
            Ok(Some(report))
                if !report.failures.is_empty() && definition.expect.accepts_only_success() =>
            {
                Ok(vec!["its report has failures".into()])
            }
            Ok(_) => Ok(Vec::new()),
        }
    }

    /// What the verdict is drawn from. The caller adds any gaps in the snapshot, and any changes
    /// that the run made to the code.
    pub fn observed<'a>(&'a self, findings: &'a Result<Vec<String>, String>) -> Observed<'a> {
        Observed {
            exit: &self.finished.exit,
            stdout: self.stdout.bytes.as_deref(),
            stderr: self.stderr.bytes.as_deref(),
            findings: findings.as_deref().map_err(String::as_str),
            tests: self.tests_in_output,
            closing_failure: test_count::closing_failure(&self.lines),
            gaps: &[],
            drift: Ok(&[]),
        }
    }
}
