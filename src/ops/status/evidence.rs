//! What the receipts of a lane's checks say about its present code.

use super::{Content, holds};
use crate::model::base::change;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::TreeId;
use crate::model::evidence::hold::{self, Hold};
use crate::model::evidence::ledger::{self, Ledger, Notice, NoticeKind, Present, Reading, Record};
use crate::model::evidence::receipt::{Receipt, Site};
use crate::model::lane::Lane;
use crate::model::status::view::Review;
use crate::ops::Project;
use crate::ops::project::autopilot::conditions_of;
use crate::ops::project::configure::Config;
use crate::ops::project::recovery::end_dead_runs;
use crate::process::lock;

fn record(project: &Project, whole: &Lane, content: &Content) -> Result<Record> {
    let lane = whole.id;
    // Listed before the lock is looked at, so that a job which starts in between is not taken for
    // dead.
    let unfinished = project.journal.unfinished(lane, Site::Lane)?;
    if !unfinished.is_empty() && !lock::is_held(&project.layout.lane_lock(lane)) {
        end_dead_runs(project, lane, &unfinished);
    }
    let controls = project
        .journal
        .controls(&project.repo.tree_of(&content.fork)?)?;
    let tree = &content.snapshot.tree;
    let mut record = project.journal.record(lane, Site::Lane, tree)?;
    record.receipts.extend(from_its_run(project, whole, tree)?);
    record.receipts.sort_by_key(|receipt| receipt.id);
    Ok(Record {
        controls,
        ticks: whole.ticks.clone(),
        ..record
    })
}

/// The lane's checks that its workflow has run on exactly this tree, under the lane's names for
/// them. An experiment's hidden cases run at the same site, and are no evidence of the lane.
fn from_its_run(project: &Project, lane: &Lane, tree: &TreeId) -> Result<Vec<Receipt>> {
    let mut receipts = Vec::new();
    if lane.opening.trial.is_some() {
        return Ok(receipts);
    }
    let record = project.journal.record(lane.id, Site::Workflow, tree)?;
    // A receipt that cannot be read may be a failure of any of the checks.
    if !record.damaged.is_empty() {
        return Ok(receipts);
    }
    for receipt in record.receipts {
        let mut checks = lane.plan().checks.iter();
        if receipt.snapshot.tree == *tree
            && receipt.end.is_some()
            && let Some(check) = checks.find(|check| check.definition == receipt.definition)
        {
            receipts.push(Receipt {
                check: check.name.clone(),
                ..receipt
            });
        }
    }
    Ok(receipts)
}

/// A ledger without what made its checks stale, and without notices about the changes.
pub fn readings(project: &Project, lane: &Lane, content: Result<&Content, &Error>) -> Ledger {
    let known = content
        .map_err(Error::clone)
        .and_then(|content| Ok((content, record(project, lane, content)?)));
    let (content, record) = match known {
        Ok(known) => known,
        Err(error) => {
            let cause = match &error.hint {
                Some(hint) => format!("{}; {hint}", error.cause),
                None => error.cause,
            };
            return ledger::read(lane.plan(), Err(&cause), &Record::default());
        }
    };
    let present = Present {
        snapshot: &content.snapshot,
        changed: &change::paths(&content.changes),
    };
    ledger::read(
        &lane.plan().for_changes(&content.changes),
        Ok(present),
        &record,
    )
}

/// The checks as the lane's host has read them on this content, with the holds of both machines.
/// Only home knows its own secrets, and only the host has run the base's tests.
fn ledger_of_record(project: &Project, lane: &Lane, content: &Content) -> Option<Result<Ledger>> {
    let heard = &lane.host_evidence.as_ref()?.ledger;
    let join = || {
        let mut ledger = Ledger {
            holds: Vec::new(),
            ..heard.clone()
        };
        holds::add_to(&mut ledger, project, lane, content)?;
        ledger.awaits_base_tests = heard.awaits_base_tests;
        let accepted = project.journal.acceptances(lane.id)?;
        for hold in &heard.holds {
            let is_accepted = |(path, version): (&String, _)| {
                hold::is_accepted(&accepted, hold.kind, path, version)
            };
            let is_listed = |own: &Hold| own.kind == hold.kind && own.files == hold.files;
            if !hold.files.iter().all(is_accepted) && !ledger.holds.iter().any(is_listed) {
                ledger.holds.push(hold.clone());
            }
        }
        Ok(ledger)
    };
    (heard.tree.as_ref() == Some(&content.snapshot.tree)).then(join)
}

pub fn ledger(project: &Project, lane: &Lane, content: Result<&Content, &Error>) -> Ledger {
    if let Some(ledger) = content
        .ok()
        .and_then(|content| ledger_of_record(project, lane, content))
    {
        return ledger.unwrap_or_else(|error| readings(project, lane, Err(&error)));
    }
    let mut ledger = readings(project, lane, content);
    if ledger.tree.is_none() {
        return ledger;
    }
    let Ok(content) = content else {
        return ledger;
    };
    let mut since: Vec<(TreeId, Vec<String>)> = Vec::new();
    for check in ledger
        .checks
        .iter_mut()
        .filter(|check| check.reading == Reading::Stale)
    {
        let Some(then) = check.receipt.as_ref().map(|receipt| &receipt.snapshot.tree) else {
            continue;
        };
        if !since.iter().any(|(tree, _)| tree == then) {
            let changes =
                project
                    .repo
                    .changes(then, &content.snapshot.tree, content.scratch.as_ref());
            since.push((then.clone(), change::paths(&changes.unwrap_or_default())));
        }
        check.changed_since = since
            .iter()
            .filter(|(tree, _)| tree == then)
            .flat_map(|(_, paths)| paths.clone())
            .collect();
    }
    if let Err(error) = holds::add_to(&mut ledger, project, lane, content) {
        return ledger::read(lane.plan(), Err(&error.cause), &Record::default());
    }
    // These notices are only guesses, so they are left out once the base's tests have judged.
    if ledger.awaits_base_tests
        || !ledger
            .checks
            .iter()
            .any(|check| check.reading == Reading::Passed)
    {
        ledger.notices.extend(content.test_notices());
    }
    if let Some(cause) = &lane.checks_error {
        ledger.note_failure_to_start(lane.plan(), cause);
    }
    if is_outdated(project, lane) {
        let text = "the project's checks have changed since this lane opened; `sluice replan \
             --all` updates every lane";
        ledger.notices.push(Notice {
            kind: NoticeKind::PlanOutdated,
            text: text.into(),
        });
    }
    ledger
}

pub fn review(project: &Project, lane: &Lane, content: Result<&Content, &Error>) -> Review {
    Review {
        fork: content.ok().map(|content| content.fork.clone()),
        changes: content
            .map(|content| content.changes.clone())
            .unwrap_or_default(),
        ledger: ledger(project, lane, content),
        merging: content.is_ok_and(|content| content.snapshot.merging.is_some()),
        unresolved: content.is_ok_and(|content| content.unresolved),
        autopilot: conditions_of(project, lane),
    }
}

/// Whether the project's checks or protected paths have changed since the lane got its plan.
pub fn is_outdated(project: &Project, lane: &Lane) -> bool {
    let is_ordinary =
        lane.opening.part.is_none() && lane.opening.trial.is_none() && lane.parent_lane().is_none();
    let Ok(config) = Config::load(project, Some(&lane.opening.base)) else {
        return false;
    };
    let present = lane
        .opening
        .plans
        .own
        .clone()
        .joined(&config.preferences().plan);
    is_ordinary
        && !lane.is_closed()
        && config.faults.is_empty()
        && present.as_ref() != Ok(lane.plan())
}
