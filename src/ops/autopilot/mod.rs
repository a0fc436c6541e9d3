//! Carries out what `model::autopilot` decides, and takes the operator's approvals for it.
//!
//! The service chooses each action and starts a job for it. The job decides again on a fresh
//! snapshot, under the lane's autopilot lock, and does nothing unless it comes to the same action.

pub mod approval;
mod chores;
pub mod control;
pub mod hosts;
pub mod issues;
mod landing;
mod messages;
pub mod observer;
pub mod queue;
mod report;
pub mod second_review;
pub mod turn_end;

use crate::model::autopilot::{Action, LaneAction, Subject};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::lane::autopilot::Note;
use crate::model::lane::{Event, Lane};
use crate::model::status::view::LaneView;
use crate::ops::hosts::NamedHost;
use crate::ops::project::autopilot::conditions_of;
use crate::ops::{Project, Reporter, status};
use crate::process;
use crate::process::lock::{Lock, Purpose};
use crate::store::{LogEntry, Writer};

pub fn perform(project: &Project, action: &Action, reporter: &mut Reporter) -> Result<()> {
    match action {
        Action::Lane(lane, action) => match take_lane(project, *lane, action, reporter)? {
            Some((subject, _lock)) => perform_in_lane(project, &subject, action, reporter),
            None => Ok(()),
        },
        Action::Land(lanes) => landing::land(project, lanes, reporter),
        Action::Interrupt { lane, key, reason } => {
            let lane_state = status::state_of(project, *lane)?;
            let subject = Subject {
                conditions: conditions_of(project, &lane_state.lane),
                view: LaneView::new(lane_state, None),
            };
            if subject.interruption().as_ref() != Some(action) {
                return Ok(());
            }
            chores::interrupt(project, &subject, key, reason, reporter)
        }
        Action::Start(task) => queue::start(project, *task, None, reporter),
        Action::StartOn(task, host) => queue::start(project, *task, Some(host), reporter),
    }
}

/// Gives the lane as it is now, if `action` is still the one to take.
fn take_lane(
    project: &Project,
    lane: LaneId,
    action: &LaneAction,
    reporter: &mut Reporter,
) -> Result<Option<(Subject, Lock)>> {
    let lock = Lock::wait(&project.layout.autopilot_lock(lane), Purpose::Other, || {
        reporter.interrupt.check()
    })?;
    if let Some(host) = NamedHost::of_lane(project, lane)? {
        let call = hosts::ConfirmAction(lane, action.clone());
        let subject = hosts::ask(project, &host, lane, &call, reporter)?;
        let subject = subject.filter(|subject| subject.view.lane().id == lane);
        return Ok(subject.map(|subject| (subject, lock)));
    }
    let view = status::view(project, lane)?;
    let subject = Subject {
        conditions: conditions_of(project, view.lane()),
        view,
    };
    let is_due = (subject.action())
        .is_some_and(|(due, not_before)| due == *action && not_before <= process::now());
    Ok(is_due.then_some((subject, lock)))
}

fn perform_in_lane(
    project: &Project,
    subject: &Subject,
    action: &LaneAction,
    reporter: &mut Reporter,
) -> Result<()> {
    let lane = subject.view.lane();
    match action {
        LaneAction::Send { cause, tree } => messages::send(project, subject, *cause, tree),
        LaneAction::ReadPull { key, causes } => {
            messages::read_pull(project, subject, key, causes, reporter)
        }
        LaneAction::Do { chore, key } => chores::perform(project, subject, *chore, key, reporter),
        LaneAction::Deliver(_) => {
            crate::ops::agents::send::nudge(&subject.view.lane_state);
            Ok(())
        }
        LaneAction::Withdraw(message) => messages::withdraw(project, lane, *message),
        LaneAction::GiveUpOn(_) => note_if_unchanged(project, lane, Note::Unanswered),
        LaneAction::Report(reason) => report::report(project, subject, reason, reporter),
        LaneAction::Look { has_passed } => {
            let has_passed = *has_passed;
            note_if_unchanged(project, lane, Note::Looked { has_passed })
        }
    }
}

/// Whether a decision that was made about `lane` still holds in this transaction.
fn is_unchanged(writer: &Writer, lane: &Lane) -> Result<bool> {
    let now = writer.lane(lane.id)?;
    Ok(now.autopilot == lane.autopilot && now.outbox == lane.outbox && now.phase == lane.phase)
}

fn note_if_unchanged(project: &Project, lane: &Lane, note: Note) -> Result<()> {
    project.journal.write(|writer| {
        if is_unchanged(writer, lane)? {
            writer.append(lane.id, &Event::Autopilot(note))?;
        }
        Ok(())
    })
}

/// Puts a line in the autopilot's log, and in the lane's history.
fn log(writer: &Writer, lane: &Lane, text: impl Into<String>) -> Result<()> {
    let text = text.into();
    writer.append(lane.id, &Event::Autopilot(Note::Logged(text.clone())))?;
    writer.log_autopilot(&LogEntry {
        lane: Some((lane.id, lane.name().into())),
        text,
    })
}
