//! Does one chore in a lane, and records how it went.

use super::{approval, log, report, second_review};
use crate::model::autopilot::{self, Subject};
use crate::model::base::error::{Error, Kind, Result};
use crate::model::base::text;
use crate::model::evidence::receipt::Asker;
use crate::model::lane::autopilot::{Chore, ChoreFailure, Note};
use crate::model::lane::{Event, Lane};
use crate::ops::agents::send;
use crate::ops::checks::check;
use crate::ops::landing::sync::{self, OnConflict};
use crate::ops::landing::{land, merge};
use crate::ops::lanes::close;
use crate::ops::project::job::Selection;
use crate::ops::{Project, Reporter};

pub fn perform(
    project: &Project,
    subject: &Subject,
    chore: Chore,
    key: &str,
    reporter: &mut Reporter,
) -> Result<()> {
    let lane = subject.view.lane();
    let (what, done) = match chore {
        Chore::Check => ("run the checks", run_checks(project, lane, reporter)),
        Chore::CheckBase => ("check the base", check_base(project, subject, reporter)),
        Chore::Review => ("have it reviewed", review(project, subject, reporter)),
        Chore::VerifyApproval => ("verify its approval", verify(project, subject)),
        Chore::Sync => ("sync it", sync(project, lane, reporter)),
        Chore::CommitMerge => ("commit its merge", commit_merge(project, lane)),
        Chore::Close => ("close it", close(project, lane, reporter)),
        // These have actions of their own.
        Chore::Land | Chore::ReadPull | Chore::Interrupt => return Ok(()),
    };
    // A chore that was cut short is done again.
    reporter.interrupt.check()?;
    match done {
        Ok(words) => record(project, lane, chore, key, None, words),
        Err(error) => record(project, lane, chore, key, Some(failure(what, &error)), None),
    }
}

pub fn failure(what: &str, error: &Error) -> ChoreFailure {
    let cause = format!("could not {what}: {error}");
    ChoreFailure {
        cause: text::line(&text::cut(&cause, 400)),
        is_temporary: matches!(error.kind, Kind::Network | Kind::Busy | Kind::DiskFull),
    }
}

pub fn record(
    project: &Project,
    lane: &Lane,
    chore: Chore,
    key: &str,
    failure: Option<ChoreFailure>,
    words: Option<String>,
) -> Result<()> {
    project.journal.write(|writer| {
        let did = Note::Did {
            chore,
            key: key.into(),
            failure,
        };
        writer.append(lane.id, &Event::Autopilot(did))?;
        match words {
            Some(words) => log(writer, lane, words),
            None => Ok(()),
        }
    })
}

/// A chore gives the line for the log, if it is worth one.
type Done = Result<Option<String>>;

fn run_checks(project: &Project, lane: &Lane, reporter: &mut Reporter) -> Done {
    check::check(
        project,
        lane.id,
        &Selection::Due,
        Asker::Automatic,
        reporter,
    )?;
    Ok(None)
}

fn check_base(project: &Project, subject: &Subject, reporter: &mut Reporter) -> Done {
    let lane = subject.view.lane();
    let ledgers = subject.view.ledger().into_iter();
    let failing = ledgers.flat_map(|ledger| autopilot::failures_to_repair(lane, ledger));
    let names: Vec<_> = failing.map(|check| check.name.clone()).collect();
    land::control(project, lane.id, &names, reporter)?;
    Ok(None)
}

fn review(project: &Project, subject: &Subject, reporter: &mut Reporter) -> Done {
    let lane = subject.view.lane();
    let role = autopilot::reviewer(lane, &subject.conditions.policy);
    let review = second_review::review(project, lane.id, role, reporter)?;
    let findings = text::count(review.findings.len(), "finding");
    Ok(Some(format!("had {} review it: {findings}", review.agent)))
}

fn verify(project: &Project, subject: &Subject) -> Done {
    approval::verify_present(project, &subject.view.lane_state)?;
    Ok(None)
}

fn sync(project: &Project, lane: &Lane, reporter: &mut Reporter) -> Done {
    (project.journal).append(lane.id, &Event::Autopilot(Note::Syncing))?;
    let synced = sync::sync(project, lane.id, OnConflict::ByHand, reporter)?;
    let mut words = format!("synced it with {}", synced.onto);
    if !synced.conflicts.is_empty() {
        words += &format!(", which conflicts in {}", text::list(&synced.conflicts));
    }
    Ok(synced.changed.then_some(words))
}

fn commit_merge(project: &Project, lane: &Lane) -> Done {
    merge::commit(project, lane.id)?;
    Ok(Some("committed the merge, since no marker is left".into()))
}

fn close(project: &Project, lane: &Lane, reporter: &mut Reporter) -> Done {
    // The operator may undo the landing, or give the agent more to do, in the meantime.
    let is_still_due = |lane: &Lane| lane.autopilot.has_landed;
    let Some(closed) = close::close_if(project, lane.id, is_still_due, reporter)? else {
        return Ok(None);
    };
    if let Some(warning) = closed.warning() {
        reporter.warn(project, lane.id, &warning);
    }
    Ok(Some("closed it, since it has landed and is idle".into()))
}

pub fn interrupt(
    project: &Project,
    subject: &Subject,
    key: &str,
    reason: &str,
    reporter: &mut Reporter,
) -> Result<()> {
    let lane = subject.view.lane();
    // An agent that goes on spending is interrupted again, so a failure is not recorded.
    send::stop(project, lane.id)?;
    let words = format!("interrupted its agent, since {reason}");
    record(project, lane, Chore::Interrupt, key, None, Some(words))?;
    report::run_attention_hook(project, lane, reporter);
    Ok(())
}
