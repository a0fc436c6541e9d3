//! What the status line says when a command has finished.

use crate::api::commands::{Landings, LaneSync, Sent};
use crate::api::{Command, Output};
use crate::cockpit::state::{ProjectNo, State};
use crate::model::agent::message::{Fate, Message};
use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::model::landing::Route;
use crate::model::lane::Lane;
use crate::model::status::view::LaneView;
use crate::present::tone::{Phrase, Tone};
use crate::present::wording;

/// An empty phrase clears the status line, and `None` leaves it as it is.
pub fn outcome_line(command: &Command, output: &Output) -> Option<Result<Phrase>> {
    let plain = |words: &str| Tone::Plain.say(words);
    if let Some(sent) = sent_message(output) {
        return Some(Ok(message_fate(&sent.message, &sent.view)));
    }
    Some(Ok(match output {
        Output::StopAgent(_) | Output::Resume(_) => Phrase::default(),
        Output::ResumeAll(results) => return Some(resumed(results)),
        Output::CheckBase(()) => plain("The base has been checked."),
        Output::CancelChecks(cancelled) => plain(cancelled.describe()),
        Output::Checkpoint(()) => plain("Kept a checkpoint."),
        Output::Rewind(_) => match command {
            Command::Rewind(rewind) => {
                plain(&format!("Rewound to checkpoint {}.", rewind.checkpoint))
            }
            _ => return None,
        },
        Output::Replan(replanned) if !replanned.has_changed => plain(&format!(
            "{} has the project's checks already.",
            replanned.lane.name()
        )),
        Output::ReplanAll(lanes) if lanes.is_empty() => {
            plain("Every lane has the project's checks.")
        }
        Output::ReplanAll(lanes) => {
            plain(&format!("Updated {}.", text::count(lanes.len(), "lane")))
        }
        Output::Land(landings) => landed(landings)?,
        Output::LandWhenReady(lanes) => {
            let names: Vec<_> = lanes.iter().map(Lane::name).collect();
            Tone::Good.say(format!(
                "Approved {} to land when ready.",
                text::list(&names)
            ))
        }
        Output::WithdrawApproval(results) if results.iter().any(|(_, had_one)| *had_one) => {
            plain("Withdrew the approval.")
        }
        Output::WithdrawApproval(_) => plain("There was no approval."),
        Output::ReviewLane(review) => plain(&format!(
            "{} has {}. Each is a comment in the changes.",
            review.agent,
            text::count(review.findings.len(), "finding")
        )),
        Output::DismissQuestion(_) => plain("Dismissed the question."),
        Output::Undo(undone) => plain(&format!("Took back {}.", text::list(&undone.undone))),
        Output::SyncLanes(results) => return Some(synced(results)),
        Output::SaveLaneAsTask(task) if queues_a_task(command) => plain(&format!(
            "Queued as task {task}. It starts when there is room."
        )),
        Output::AbortSync(_) => plain("Backed out."),
        Output::RefreshPulls(views) => views.first()?.lane().pull.as_ref()?.phrase(),
        Output::EndLease(true) => plain("The lease is ended."),
        Output::EndLease(false) => plain("The lane's agent holds no lease."),
        Output::PlanGoal(_) => Tone::Good.say(
            "The workflow waits for your approval: select its run, and resume it in the graph.",
        ),
        Output::PauseRun(_) => plain("Paused. What is at work goes on to its end."),
        Output::RunRitual(run) => match &run.failure {
            None => plain(&format!("Opened {}.", run.name)),
            Some(failure) => Tone::Bad.say(&failure.cause),
        },
        Output::UndoRitual(()) => plain("Closed them."),
        Output::Collect(collected) if collected.has_deleted => plain(&format!(
            "Deleted {}.",
            text::count(collected.chosen.len(), "lane")
        )),
        Output::Collect(_) => {
            plain("No closed lane can be deleted. `sluice gc --dry-run` shows what takes room.")
        }
        Output::Close(closed) => {
            let names = text::list(&Vec::from_iter(closed.iter().map(|lane| &lane.name)));
            let pronoun = if closed.len() == 1 { "It" } else { "They" };
            match closed.iter().find_map(|lane| lane.warning.as_ref()) {
                Some(warning) => Tone::Doubt.say(format!("Closed {names}, but {warning}")),
                None => plain(&format!(
                    "Closed {names}. {pronoun} can be restored from among the closed lanes."
                )),
            }
        }
        Output::Restore(restored) if restored.warnings.is_empty() => {
            plain(&format!("Restored {}.", restored.lane.name()))
        }
        Output::Restore(restored) => {
            let warnings = restored.warnings.join("; ");
            Tone::Doubt.say(format!("Restored {}, but {warnings}", restored.lane.name()))
        }
        _ => return None,
    }))
}

fn queues_a_task(command: &Command) -> bool {
    matches!(command, Command::SaveLaneAsTask(save) if save.queues)
}

fn message_fate(message: &Message, view: &LaneView) -> Phrase {
    let fate = wording::fate(message, view);
    (fate.tone).say(format!("Message to {}: {}", view.lane().name(), fate.text))
}

fn sent_message(output: &Output) -> Option<&Sent> {
    match output {
        Output::SendMessage(sent)
        | Output::SendFailure(sent)
        | Output::SendComments(sent)
        | Output::SendFeedback(sent) => Some(sent),
        _ => None,
    }
}

/// If the command has queued a message, the status line goes on to say what becomes of that.
pub fn start_following(state: &mut State, project: ProjectNo, output: &Output) {
    if let Some(sent) = sent_message(output).filter(|sent| sent.message.fate == Fate::Queued) {
        let words = message_fate(&sent.message, &sent.view);
        state.followed_message = Some(((project, sent.view.lane().id), sent.message.id, words));
        follow_message(state);
    }
}

/// It stops once anything else has taken the status line.
pub fn follow_message(state: &mut State) {
    let followed = state.followed_message.take();
    let Some((spot, id, mut words)) = followed else {
        return;
    };
    if state.status_line.as_ref() != Some(&words) {
        return;
    }
    if let Some(view) = state.view_at(spot)
        && let Some(message) = view.lane().outbox.get(id)
    {
        words = message_fate(message, view);
    }
    state.status_line = Some(words.clone());
    state.followed_message = Some((spot, id, words));
}

fn synced(results: &[LaneSync]) -> Result<Phrase> {
    let mut outcomes = Vec::new();
    for LaneSync { lane, result } in results {
        outcomes.push(result.as_ref().map_err(Error::clone)?.describe(lane.name()));
    }
    Ok(Tone::Plain.say(outcomes.join(" ")))
}

fn resumed(results: &[(Lane, Result<()>)]) -> Result<Phrase> {
    let mut failures = Vec::new();
    for (lane, result) in results {
        if let Err(error) = result {
            failures.push(format!("{}: {error}", lane.name()));
        }
    }
    let resumed = text::count(results.len() - failures.len(), "lane");
    if failures.is_empty() {
        Ok(Tone::Plain.say(format!("Resumed {resumed}.")))
    } else {
        Err(Error::refused(failures.join("\n")).hint(format!("{resumed} resumed")))
    }
}

fn landed(landings: &Landings) -> Option<Phrase> {
    for each in &landings.results {
        if let Err(rejection) = &each.result {
            let words = format!("{} was rejected: {}", each.lane.name(), rejection.error);
            return Some(Tone::Bad.say(words));
        }
    }
    let names: Vec<_> = landings
        .results
        .iter()
        .map(|each| each.lane.name())
        .collect();
    let first = landings.results.first()?;
    Some(Tone::Good.say(match first.route {
        Route::Local => format!(
            "Landed {} on {}.",
            text::list(&names),
            first.lane.opening.base
        ),
        Route::Pull { .. } => format!("Pushed {}.", text::list(&names)),
    }))
}
