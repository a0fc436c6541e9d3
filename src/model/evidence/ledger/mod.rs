//! The reading of each check and criterion for the code as it is now. Derived, never stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::hold::Hold;
use super::plan::{Check, Criterion, Plan, When};
use super::receipt::{Damaged, End, Exit, Receipt, Verdict};
use crate::model::base::ids::{ReceiptId, Timestamp, TreeId};
use crate::model::base::snapshot::Snapshot;
use crate::model::base::text;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Failed,
    Mixed,
    Inconclusive,
    Unavailable,
    Stale,
    NotRun,
    Judgment,
    Passed,
    NotApplicable,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// Absent if the worktree cannot be read.
    pub tree: Option<TreeId>,
    pub checks: Vec<CheckReading>,
    pub criteria: Vec<CriterionReading>,
    pub notices: Vec<Notice>,
    pub holds: Vec<Hold>,
    /// The holds on this content that the operator has accepted.
    pub accepted: Vec<String>,
    /// The lane changed tests, and its code has yet to be tried with the base's versions.
    pub awaits_base_tests: bool,
    pub runs_base_tests: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckReading {
    pub name: String,
    pub reading: Reading,
    pub reason: Option<String>,
    /// The run that is under way.
    pub running: Option<ReceiptId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running_since: Option<Timestamp>,
    /// Its verdict on the commit that the lane forked from.
    pub control: Option<Verdict>,
    pub on_retry: bool,
    /// The most useful run to show: the failure if there was one, and for a stale check its last
    /// run.
    pub receipt: Option<Receipt>,
    /// For a stale check, the paths that differ from what it last ran on.
    pub changed_since: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CriterionReading {
    pub text: String,
    pub reading: Reading,
    pub checks: Vec<String>,
    /// The operator judged that this code meets it.
    pub ticked: bool,
}

impl CriterionReading {
    pub fn word(&self) -> &'static str {
        if self.ticked {
            "ticked by the operator"
        } else {
            self.reading.word()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    Unreadable,
    Gap,
    Protected,
    ConfigChanged,
    PlanOutdated,
    UnplannedFailure,
    TestsDeleted,
    TestsSkipped,
    RunnerChanged,
    FewerTests,
    AssertionsChanged,
}

/// The code that the ledger is about.
#[derive(Clone, Copy)]
pub struct Present<'a> {
    pub snapshot: &'a Snapshot,
    /// The paths that the lane changed.
    pub changed: &'a [String],
}

/// The receipts of one worktree, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub receipts: Vec<Receipt>,
    pub damaged: Vec<Damaged>,
    /// Runs on the commit that the lane forked from.
    pub controls: Vec<Receipt>,
    /// The criteria that the operator ticked, and for which code.
    pub ticks: BTreeMap<String, TreeId>,
}

impl Record {
    fn control(&self, check: &Check) -> Option<&Receipt> {
        self.controls
            .iter()
            .rfind(|run| run.definition == check.definition)
    }
}

/// The one function that computes readings, for every view and for landing.
pub fn read(plan: &Plan, present: Result<Present, &str>, record: &Record) -> Ledger {
    let protected = present
        .map(|present| plan.protected(present.changed))
        .unwrap_or_default();
    let mut notices = notices(present, &protected);
    let doubt = notices
        .iter()
        .find(|notice| matches!(notice.kind, NoticeKind::Gap | NoticeKind::Protected));
    let checks: Vec<_> = plan
        .checks
        .iter()
        .map(|check| read_check(check, present, doubt, record))
        .collect();
    let reading_of = |name: &String| {
        checks
            .iter()
            .find(|c| c.name == *name)
            .map_or(Reading::Unavailable, |c| c.reading)
    };
    let ticked = |criterion: &Criterion| {
        criterion.checks.is_empty()
            && present.is_ok_and(|present| {
                record.ticks.get(&criterion.text) == Some(&present.snapshot.tree)
            })
    };
    notices.extend(
        plan.checks
            .iter()
            .zip(&checks)
            .filter_map(|(check, reading)| fewer_tests(reading, record.control(check)?)),
    );
    let criteria =
        plan.criteria.iter().map(|criterion| CriterionReading {
            ticked: ticked(criterion),
            text: criterion.text.clone(),
            reading: criterion.checks.iter().map(reading_of).min().unwrap_or(
                if ticked(criterion) {
                    Reading::Passed
                } else {
                    Reading::Judgment
                },
            ),
            checks: criterion.checks.clone(),
        });
    let criteria = criteria.collect();
    let tree = present.ok().map(|present| present.snapshot.tree.clone());
    notices.extend(
        tree.iter()
            .flat_map(|tree| unplanned_failures(plan, tree, record)),
    );
    Ledger {
        tree,
        checks,
        criteria,
        notices,
        ..Ledger::default()
    }
}

/// The commands outside the plan whose latest run on this code failed.
fn unplanned_failures(plan: &Plan, tree: &TreeId, record: &Record) -> Vec<Notice> {
    let mut latest: BTreeMap<&str, &Receipt> = BTreeMap::new();
    for run in record
        .receipts
        .iter()
        .filter(|run| run.snapshot.tree == *tree && run.set_aside.is_none())
    {
        if run.check == text::command(&run.definition.argv)
            && plan.check(&run.check).is_none()
            && run.end.is_some()
        {
            latest.insert(&run.check, run);
        }
    }
    let notice = |run: &Receipt| Notice {
        kind: NoticeKind::UnplannedFailure,
        text: format!(
            "`{}`, which is not in the plan, failed on this code (receipt {})",
            run.check, run.id
        ),
    };
    latest
        .into_values()
        .filter(|run| run.verdict() == Some(Verdict::Failed))
        .map(notice)
        .collect()
}

fn fewer_tests(check: &CheckReading, control: &Receipt) -> Option<Notice> {
    let ran = |end: &End| {
        let report = end.report.as_ref()?;
        Some(report.number("tests")? - report.number("tests_skipped").unwrap_or(0.0))
    };
    let now = ran(check.present_end()?)?;
    let before = ran(control.end.as_ref()?)?;
    (now < before).then(|| Notice {
        kind: NoticeKind::FewerTests,
        text: format!("{} ran {now} tests, and {before} on the base", check.name),
    })
}

pub fn applies(check: &Check, changed: &[String]) -> bool {
    check.paths.is_empty() || !check.paths.matching(changed).is_empty()
}

fn notices(present: Result<Present, &str>, protected: &[String]) -> Vec<Notice> {
    let notice = |kind, text| Notice { kind, text };
    let present = match present {
        Ok(present) => present,
        Err(cause) => return vec![notice(NoticeKind::Unreadable, cause.to_owned())],
    };
    let mut notices: Vec<_> = present
        .snapshot
        .gaps
        .iter()
        .map(|gap| notice(NoticeKind::Gap, gap.to_string()))
        .collect();
    if !protected.is_empty() {
        let text = format!(
            "the lane changed protected paths: {}",
            text::list(protected)
        );
        notices.push(notice(NoticeKind::Protected, text));
    }
    if present
        .changed
        .iter()
        .any(|path| path == ".sluice/config.toml")
    {
        let text = "the lane changed .sluice/config.toml; its frozen checks still apply".into();
        notices.push(notice(NoticeKind::ConfigChanged, text));
    }
    notices
}

fn read_check(
    check: &Check,
    present: Result<Present, &str>,
    doubt: Option<&Notice>,
    record: &Record,
) -> CheckReading {
    let runs: Vec<&Receipt> = (record.receipts.iter())
        .filter(|run| run.check == check.name && run.definition == check.definition)
        .filter(|run| run.set_aside.is_none() && run.verdict() != Some(Verdict::Cancelled))
        .collect();
    let running = runs.iter().rfind(|run| run.end.is_none());
    let reads = |reading, receipt: Option<&Receipt>, reason: Option<String>| CheckReading {
        name: check.name.clone(),
        reading,
        reason: reason.or_else(|| receipt?.end.as_ref()?.reason.clone()),
        running: running.map(|run| run.id),
        running_since: running.map(|run| run.started),
        control: record.control(check).and_then(Receipt::verdict),
        on_retry: false,
        receipt: receipt.cloned(),
        changed_since: Vec::new(),
    };
    let present = match present {
        Ok(present) => present,
        Err(cause) => return reads(Reading::Unavailable, None, Some(cause.to_owned())),
    };
    if let Some(damaged) = record
        .damaged
        .iter()
        .find(|damaged| damaged.check == check.name)
    {
        return reads(
            Reading::Unavailable,
            None,
            Some(format!("receipt {}: {}", damaged.id, damaged.cause)),
        );
    }
    if !applies(check, present.changed) {
        return reads(Reading::NotApplicable, None, None);
    }

    let here = |verdict| -> Vec<&Receipt> {
        let on_this_code = runs.iter().filter(|run| {
            check
                .definition
                .sees_no_difference(&run.snapshot, present.snapshot)
        });
        on_this_code
            .filter(|run| run.verdict() == Some(verdict))
            .copied()
            .collect()
    };
    let passes = here(Verdict::Passed);
    let failures = here(Verdict::Failed);
    let undecided = here(Verdict::Inconclusive);
    match (passes.last().copied(), failures.last().copied()) {
        (Some(pass), Some(failure))
            if failures.len() > check.retries as usize || failure.id > pass.id =>
        {
            reads(Reading::Mixed, Some(failure), None)
        }
        (Some(pass), failure) => match doubt {
            Some(doubt) => reads(
                Reading::Inconclusive,
                Some(pass),
                Some(format!("it passed, but {}", doubt.text)),
            ),
            None => {
                let later = undecided.last().filter(|run| run.id > pass.id);
                let aside = later.and_then(|run| run.end.as_ref()?.reason.as_ref());
                let aside = aside.map(|reason| format!("a later run was inconclusive: {reason}"));
                CheckReading {
                    on_retry: failure.is_some(),
                    ..reads(Reading::Passed, Some(pass), aside)
                }
            }
        },
        (None, Some(failure)) => reads(Reading::Failed, Some(failure), None),
        (None, None) => match (undecided.last(), runs.iter().rfind(|run| run.end.is_some())) {
            (Some(run), _) => reads(Reading::Inconclusive, Some(run), None),
            (None, Some(last)) => reads(Reading::Stale, Some(last), None),
            (None, None) => reads(Reading::NotRun, None, None),
        },
    }
}

impl CheckReading {
    pub fn could_not_start(&self) -> bool {
        let has_no_run = self
            .present_end()
            .is_none_or(|end| matches!(end.exit, Exit::NotStarted(_)));
        self.reading == Reading::Inconclusive && has_no_run
    }

    /// How its run on the present code ended.
    pub fn present_end(&self) -> Option<&End> {
        if self.reading == Reading::Stale {
            return None;
        }
        self.receipt.as_ref()?.end.as_ref()
    }

    /// The run whose log is the most useful to read.
    pub fn shown_run(&self) -> Option<ReceiptId> {
        self.running
            .or(self.receipt.as_ref().map(|receipt| receipt.id))
    }
}

impl Ledger {
    /// The lane's evidence in a word.
    pub fn worst(&self) -> Reading {
        let nothing = if self.tree.is_some() {
            Reading::NotRun
        } else {
            Reading::Unavailable
        };
        self.checks
            .iter()
            .map(|check| check.reading)
            .min()
            .unwrap_or(nothing)
    }

    pub fn is_running(&self) -> bool {
        self.runs_base_tests || self.checks.iter().any(|check| check.running.is_some())
    }

    pub fn has_notice(&self, kind: NoticeKind) -> bool {
        self.notices.iter().any(|notice| notice.kind == kind)
    }

    /// Marks the automatic checks that have no result on this code as unable to start.
    pub fn note_failure_to_start(&mut self, plan: &Plan, cause: &str) {
        for (check, planned) in self.checks.iter_mut().zip(&plan.checks) {
            if planned.when == When::Settle
                && matches!(check.reading, Reading::NotRun | Reading::Stale)
            {
                check.reading = Reading::Inconclusive;
                check.reason = Some(Exit::NotStarted(cause.into()).to_string());
                check.receipt = None;
            }
        }
    }

    pub fn check(&self, name: &str) -> Option<&CheckReading> {
        self.checks.iter().find(|check| check.name == name)
    }
}

#[cfg(test)]
mod tests;
