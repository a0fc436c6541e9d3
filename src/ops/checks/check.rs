//! `check`: runs a lane's checks in its worktree.

use std::time::{Duration, Instant};

use super::base_tests;
use super::remote::Placement;
use super::run::{CheckRunner, CheckTarget};
use crate::git::Memory;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::{LaneId, ReceiptId};
use crate::model::base::{change, text};
use crate::model::evidence::ledger::{CheckReading, Ledger, Reading};
use crate::model::evidence::plan::{Check, Plan, When};
use crate::model::evidence::receipt::{Asker, Receipt, Site, Verdict};
use crate::ops::project::configure::Config;
use crate::ops::project::job::Selection;
use crate::ops::project::{checkout_of, recovery};
use crate::ops::status::{self, Content};
use crate::ops::worktrees::sandboxing;
use crate::ops::{Project, Reporter};
use crate::process;
use crate::process::lock::{self, Lock, Purpose};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Checked {
    pub ledger: Ledger,
    pub runs: Vec<Receipt>,
    pub outcome: Outcome,
}

pub fn check(
    project: &Project,
    id: LaneId,
    selection: &Selection,
    asker: Asker,
    reporter: &mut Reporter,
) -> Result<Checked> {
    check_after(project, id, selection, asker, Memory::default(), reporter)
}

/// Like `check`, where `memory` may hold a whole snapshot that has just been taken. If a file has
/// changed since, the snapshot after the run shows that, and the run does not count.
pub fn check_after(
    project: &Project,
    id: LaneId,
    selection: &Selection,
    asker: Asker,
    mut memory: Memory,
    reporter: &mut Reporter,
) -> Result<Checked> {
    let layout = &project.layout;
    // Refusals come before any waiting.
    let lane = project.lane(id)?;
    checkout_of(&lane)?;
    if let Selection::Planned(names) = selection {
        lane.plan().select(names)?;
    }
    // The lock is taken only to wait for the set-up, and is released at once.
    reporter.lock(&layout.setup_lock(id), Purpose::Other, "the lane's set-up")?;
    let placement = Placement::of(project, &lane)?;
    let mut automatic = (lane.plan().checks.iter()).filter(|check| check.when == When::Settle);
    let is_work_for_this_machine =
        automatic.any(|check| check.definition.assertion.is_none() && !placement.is_remote(check));
    let _slot = if asker == Asker::Automatic && is_work_for_this_machine {
        Some(wait_for_slot(project, reporter)?)
    } else {
        None
    };
    let _lock = reporter.lock(
        &layout.lane_lock(id),
        Purpose::Checks,
        "the checks that are running",
    )?;
    recovery::end_dead_runs(project, id, &project.journal.unfinished(id, Site::Lane)?);

    let lane = project.lane(id)?;
    let checkout = checkout_of(&lane)?;
    sandboxing::reconcile(project, &lane);
    let snapshot = match memory.fresh() {
        Some(snapshot) => snapshot.clone(),
        None => {
            let reports = lane.plan().reports();
            project
                .repo
                .snapshot_again(&checkout, &reports, &layout.scratch(), &mut memory)?
        }
    };
    let content = Content::of(project, &lane, snapshot, None)?;
    let chosen = choose(
        selection,
        lane.plan(),
        &status::readings(project, &lane, Ok(&content)),
    )?;
    let snapshot = content.snapshot.clone();
    let changed = &change::paths(&content.changes);
    let target = CheckTarget {
        changed,
        reports: lane.plan().reports(),
        lane: &lane,
        checkout: &checkout,
        site: Site::Lane,
        subject: None,
        asker,
        snapshot,
    };
    let mut runner = CheckRunner::new(project, target);
    runner.memory = memory;
    let runs = runner.run_all(&Vec::from_iter(&chosen), reporter, |_| Ok(()))?;
    // The lane may have been edited while a worker checked it.
    if chosen.iter().any(|check| placement.is_remote(check)) {
        let (reports, scratch) = (&runner.target.reports, layout.scratch());
        runner.target.snapshot =
            (project.repo).snapshot_again(&checkout, reports, &scratch, &mut runner.memory)?;
    }

    let content = if runner.target.snapshot == content.snapshot {
        content
    } else {
        Content::of(project, &lane, runner.target.snapshot, None)?
    };
    if !content.scan.test_edits.is_empty() && !matches!(selection, Selection::Unplanned(_)) {
        let own = status::readings(project, &lane, Ok(&content));
        base_tests::judge_lane(project, &lane, &content, &own, asker, reporter)?;
    }
    let ledger = status::ledger(project, &project.lane(id)?, Ok(&content));
    let outcome = match selection {
        Selection::Unplanned(_) => match runs.last().and_then(Receipt::verdict) {
            Some(Verdict::Passed) => Outcome::Done,
            Some(Verdict::Failed) => Outcome::Negative,
            _ => Outcome::Inconclusive,
        },
        Selection::Planned(_) | Selection::Due => outcome(&chosen, &runs, &ledger),
    };
    Ok(Checked {
        ledger,
        runs,
        outcome,
    })
}

fn choose(selection: &Selection, plan: &Plan, ledger: &Ledger) -> Result<Vec<Check>> {
    let reading = |check: &Check| ledger.check(&check.name).map(|found| found.reading);
    let checks = match selection {
        Selection::Unplanned(argv) => {
            return Ok(vec![Check::new(text::command(argv), argv.clone())]);
        }
        Selection::Planned(names) if !names.is_empty() => plan.select(names)?,
        Selection::Planned(_) => plan
            .checks
            .iter()
            .filter(|check| reading(check) != Some(Reading::NotApplicable))
            .collect(),
        Selection::Due => (plan.checks.iter())
            .filter(|check| {
                check.when == When::Settle
                    && matches!(reading(check), Some(Reading::NotRun | Reading::Stale))
            })
            .collect(),
    };
    Ok(checks.into_iter().cloned().collect())
}

fn outcome(chosen: &[Check], runs: &[Receipt], ledger: &Ledger) -> Outcome {
    let readings: Vec<&CheckReading> = chosen
        .iter()
        .filter_map(|check| ledger.check(&check.name))
        .collect();
    let passed_now = |check: &&CheckReading| {
        let last = runs.iter().rfind(|run| run.check == check.name);
        check.reading >= Reading::Passed && last.and_then(Receipt::verdict) == Some(Verdict::Passed)
    };
    if readings.iter().any(|check| check.reading <= Reading::Mixed) {
        Outcome::Negative
    } else if !ledger.checks.is_empty() && readings.iter().all(passed_now) {
        Outcome::Done
    } else {
        Outcome::Inconclusive
    }
}

/// Waits for one of the slots that limit how many automatic runs the machine has at once. Only the
/// job at the head of the queue looks for one.
fn wait_for_slot(project: &Project, reporter: &mut Reporter) -> Result<Lock> {
    let half_the_cores =
        || std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    let limit = Config::load(project, None)?
        .preferences()
        .max_checks
        .map_or_else(half_the_cores, |most| most as usize);
    let run_dir = project.local().run_dir()?;
    let _head = Lock::queue(&run_dir.join("check-queue.lock"), || {
        reporter.interrupt.check()
    })?;
    loop {
        for number in 0..limit {
            if let Some(slot) = Lock::try_take(
                &run_dir.join(format!("check-{number}.lock")),
                Purpose::Checks,
            )? {
                return Ok(slot);
            }
        }
        reporter.interrupt.check()?;
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Cancels the checks that are running now, and leaves any that start later. Returns whether there
/// were any.
pub fn cancel(project: &Project, lane: LaneId) -> Result<bool> {
    let path = project.layout.lane_lock(lane);
    let started = Instant::now();
    let Some(job) = lock::holder(&path).filter(|holder| holder.purpose == Purpose::Checks) else {
        return Ok(false);
    };
    process::signal(job.pid, process::interrupt::CANCEL);
    lock::await_release(&path, Some(job), || {
        if started.elapsed() < CANCEL_TIMEOUT {
            Ok(())
        } else {
            Err(Error::inconclusive("the checks have not ended yet").hint("try again in a moment"))
        }
    })?;
    Ok(true)
}

/// Takes a run out of the ledger, and records why.
pub fn set_aside(project: &Project, lane: LaneId, receipt: ReceiptId, reason: &str) -> Result<()> {
    if reason.trim().is_empty() {
        return Err(Error::refused("setting a receipt aside needs a reason")
            .hint("say what was wrong with the run"));
    }
    project
        .journal
        .write(|writer| writer.set_aside(lane, receipt, reason))
}
