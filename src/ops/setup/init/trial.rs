//! Runs the set-up and the checks in a scratch worktree: as the project is, and then with its
//! source broken.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::breaking;
use super::results::{CheckResult, Finding, Results, with_hint};
use super::scratch::ScratchWorktree;
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::model::evidence::plan::{Check, Definition};
use crate::model::evidence::receipt::Verdict;
use crate::model::evidence::verdict;
use crate::ops::checks::{blind, capture, test_counts};
use crate::ops::worktrees::environment::{self, Location};
use crate::ops::worktrees::{artefacts, hooks, ports};
use crate::ops::{Project, Reporter};
use crate::present::ledger;

/// Tests may wait for ever for a server that no longer starts, so a run on broken source gets less
/// time.
const MIN_BROKEN_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Subject<'a> {
    pub setup: Vec<Vec<String>>,
    pub checks: &'a [Check],
    /// By a check's name, what to try if it fails or is blind.
    pub with_build: &'a BTreeMap<String, Definition>,
    /// The config is still being written, so a check may be changed to make it work.
    pub may_adjust: bool,
}

struct Trial<'a, 'b> {
    project: &'a Project,
    worktree: ScratchWorktree<'a>,
    reporter: &'a mut Reporter<'b>,
    results: &'a mut Results,
}

struct Run {
    verdict: Verdict,
    /// Why it did not pass, with the output that shows it.
    explanation: String,
    tests: Option<u64>,
}

pub fn run(project: &Project, subject: &Subject, reporter: &mut Reporter) -> Results {
    let mut results = Results::default();
    let outcome = ScratchWorktree::of_head(project, reporter).and_then(|worktree| {
        Trial {
            project,
            worktree,
            reporter,
            results: &mut results,
        }
        .run(subject)
    });
    if let Err(error) = outcome {
        results.stopped = Some(with_hint(&error));
    }
    let has_failure = results.setup_error.is_some()
        || results.checks.iter().any(|check| !check.finding.is_good());
    let is_dirty = || {
        project
            .checkout()
            .is_some_and(|own| own.dirty_paths().is_ok_and(|paths| !paths.is_empty()))
    };
    if has_failure && is_dirty() {
        results
            .notes
            .push("The trial used your last commit, without your uncommitted files.".into());
    }
    results
}

impl Trial<'_, '_> {
    fn run(&mut self, subject: &Subject) -> Result<()> {
        if let Err(error) = self.set_up(&subject.setup) {
            self.reporter.interrupt.check()?;
            self.results.setup_error = Some(with_hint(&error));
            return Ok(());
        }
        let left = self.leftovers()?;
        if !left.is_empty() {
            self.results.notes.push(format!(
                "The set-up changes files that git does not ignore, so every lane would land \
                 them: {}. Commit them, or have git ignore them.",
                text::list(&left)
            ));
            self.worktree.restore()?;
        }
        // Every check runs on the intact source first, since broken source can spoil a build.
        for check in subject.checks {
            let mut result = self.run_adjusting(subject, check, &check.definition)?;
            if !result.finding.is_good()
                && let Some(definition) = subject.with_build.get(&check.name)
            {
                let built = self.run_adjusting(subject, check, definition)?;
                if built.finding.is_good() {
                    result = built;
                }
            }
            self.results.checks.push(result);
        }
        for (at, check) in subject.checks.iter().enumerate() {
            let mut result = self.prove(check, self.results.checks[at].clone())?;
            if let Some(definition) = subject.with_build.get(&check.name)
                && result.finding == Finding::Blind
                && *definition != result.definition
            {
                let built = self.run_untouched(check, definition)?;
                let built = self.prove(check, built)?;
                if built.finding.is_good() {
                    result = built;
                }
            }
            self.results.checks[at] = result;
        }
        Ok(())
    }

    fn set_up(&mut self, steps: &[Vec<String>]) -> Result<()> {
        let top = &self.worktree.checkout.work_tree;
        for argv in steps {
            self.reporter
                .step(&format!("setting up: {}", text::command(argv)));
            let command =
                environment::setup(self.project, Location::at_top(top, false))?.command(argv);
            let log = self.project.layout.trial_log("setup");
            hooks::run(self.project, "setup", command, None, &log, self.reporter)?;
        }
        Ok(())
    }

    /// Has git ignore the well-known artefacts, and returns what else differs from the commit.
    fn leftovers(&mut self) -> Result<Vec<String>> {
        let ScratchWorktree {
            checkout, tracked, ..
        } = &self.worktree;
        let dirty = checkout.dirty_paths()?;
        let new_files = dirty.iter().filter(|path| !tracked.contains(path));
        let mut patterns: Vec<_> = new_files
            .filter_map(|path| artefacts::pattern(path, tracked))
            .collect();
        patterns.sort();
        patterns.dedup();
        if patterns.is_empty() {
            return Ok(dirty);
        }
        self.results
            .excluded
            .extend(self.project.repo.exclude(&patterns)?);
        checkout.dirty_paths()
    }

    /// Some tests expect their program's own port, and fail with the `PORT` that Sluice gives a
    /// check.
    fn run_adjusting(
        &mut self,
        subject: &Subject,
        check: &Check,
        definition: &Definition,
    ) -> Result<CheckResult> {
        let result = self.run_untouched(check, definition)?;
        if result.finding != Finding::Failed || !subject.may_adjust {
            return Ok(result);
        }
        let variables = ports::variables_for_check(self.project, &self.worktree.checkout.work_tree);
        let output = std::fs::read(&result.log).unwrap_or_default();
        if variables
            .get("PORT")
            .is_none_or(|port| !String::from_utf8_lossy(&output).contains(port))
        {
            return Ok(result);
        }
        let argv = [&["env".into(), "-uPORT".into()], definition.argv.as_slice()].concat();
        let without_port = self.run_untouched(
            check,
            &Definition {
                argv,
                ..definition.clone()
            },
        )?;
        if !without_port.finding.is_good() {
            return Ok(result);
        }
        self.results.notes.push(format!(
            "`{}` fails when PORT is set, so it runs without that. If it listens on a fixed \
             port, set `max_checks = 1` so that two lanes do not run it at once.",
            check.name
        ));
        Ok(without_port)
    }

    fn run_untouched(&mut self, check: &Check, definition: &Definition) -> Result<CheckResult> {
        self.reporter.step(&format!(
            "running {}: {}",
            check.name,
            definition.describe()
        ));
        let is_variant = *definition != check.definition;
        let log = self.log(check, if is_variant { "-built" } else { "" });
        let started = Instant::now();
        let mut run = self.run_once(definition, &log)?;
        let took = started.elapsed();
        for _ in 0..check.retries {
            if run.verdict == Verdict::Failed {
                run = self.run_once(definition, &log)?;
            }
        }
        let mut left = self.leftovers()?;
        if !left.is_empty() {
            self.worktree.restore()?;
        }
        left.retain(|path| {
            definition
                .report
                .as_ref()
                .is_none_or(|report| report.path != *path)
        });
        if run.verdict == Verdict::Passed
            && let Some(tests) = run.tests
        {
            test_counts::record(self.project, definition, &self.worktree.head, tests)?;
        }
        let (finding, detail) = match run.verdict {
            Verdict::Passed if left.is_empty() => {
                let count = run
                    .tests
                    .map(|count| format!(" {}", text::count(count as usize, "test")));
                (
                    Finding::Passed,
                    format!(
                        "passes{} in {}",
                        count.unwrap_or_default(),
                        text::took(took)
                    ),
                )
            }
            Verdict::Passed => {
                let advice = "A run that changes the code proves nothing: commit them, or have git \
                     ignore them";
                (
                    Finding::Inconclusive,
                    format!("it writes files: {}. {advice}", text::list(&left)),
                )
            }
            Verdict::Failed => (
                Finding::Failed,
                format!("fails on the project as it is: {}", run.explanation),
            ),
            _ => (Finding::Inconclusive, run.explanation),
        };
        Ok(CheckResult {
            name: check.name.clone(),
            finding,
            detail,
            took_ms: took.as_millis() as u64,
            log,
            left_out: false,
            definition: definition.clone(),
        })
    }

    /// Finds out whether a check that passed would notice broken source, and records the answer.
    fn prove(&mut self, check: &Check, mut result: CheckResult) -> Result<CheckResult> {
        if result.finding != Finding::Passed {
            return Ok(result);
        }
        let tried = Check {
            definition: result.definition.clone(),
            ..check.clone()
        };
        let rounds = breaking::rounds(&tried, &self.worktree.tracked);
        let timeout = MIN_BROKEN_TIMEOUT.max(Duration::from_millis(result.took_ms) * 5);
        let timeout_ms = Some(timeout.min(tried.definition.timeout()).as_millis() as u64);
        let with_short_timeout = Definition {
            timeout_ms,
            ..tried.definition
        };
        for files in &rounds {
            let count = text::count(files.len(), "file");
            self.reporter.step(&format!(
                "running {} with {count} broken, to see it fail",
                check.name
            ));
            self.worktree.break_files(files)?;
            let run = self.run_once(&with_short_timeout, &self.log(check, "-broken"))?;
            result.finding = if run.verdict == Verdict::Passed {
                Finding::Blind
            } else {
                Finding::Proven
            };
            if result.finding == Finding::Proven {
                break;
            }
        }
        self.worktree.restore()?;
        result.detail = match result.finding {
            Finding::Proven => format!("{}, and fails when the source is broken", result.detail),
            Finding::Blind => format!("{}.\n{}", blind::CAUSE, blind::CURE),
            _ => format!("{}; there is no source to break", result.detail),
        };
        blind::record(
            self.project,
            &result.definition,
            result.finding == Finding::Blind,
        )?;
        Ok(result)
    }

    fn log(&self, check: &Check, ending: &str) -> PathBuf {
        let name = check.name.replace(|c: char| !c.is_alphanumeric(), "-");
        self.project
            .layout
            .trial_log(&format!("check-{name}{ending}"))
    }

    fn run_once(&mut self, definition: &Definition, log: &Path) -> Result<Run> {
        let checkout = &self.worktree.checkout;
        let run = capture::run(self.project, None, checkout, definition, log, self.reporter)?;
        self.reporter.interrupt.check()?;
        let findings = run.report_findings(definition);
        let (verdict, reason) = verdict::judge(definition, &run.observed(&findings));
        let reason = run.secrets.mask(&reason.unwrap_or_default());
        let explanation = format!("{reason}\n{}", ledger::last_lines(&run.lines));
        Ok(Run {
            verdict,
            explanation: explanation.trim_end().to_owned(),
            tests: run.tests_in_output,
        })
    }
}
