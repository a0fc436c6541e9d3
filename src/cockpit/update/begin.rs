//! Sends a request, and shows that it is under way.

use crate::api::{Command, Request};
use crate::cockpit::dialogs::{Purpose, Waiting};
use crate::cockpit::state::{State, Tab};
use crate::present::tone::Tone;

enum Sign {
    /// The operator waits for the reply, or until the work has started and this is said instead.
    Wait(&'static str, Option<&'static str>),
    Status(&'static str),
    /// The new-lane dialog shows it.
    Form,
    /// The Evidence tab shows it.
    Evidence,
    None,
}

fn sign_of(command: &Command) -> Sign {
    match command {
        Command::OpenLanes(open) if open.relation.is_some() => Sign::Wait("Opening…", Some("")),
        Command::OpenLanes(_) | Command::SaveLaneAsTask(_) => Sign::Form,
        Command::Attach(_) => Sign::Wait("Attaching…", None),
        Command::ProposeLanding(_) => Sign::Wait("Taking the content…", None),
        Command::SyncLanes(_) => Sign::Wait("Syncing…", None),
        Command::RunRitual(_) | Command::StartRun(_) => Sign::Wait("Opening…", None),
        Command::Replan(_) | Command::ReplanAll(_) | Command::Init(_) => {
            Sign::Wait("Looking for the project's checks…", None)
        }
        Command::Rewind(_) => Sign::Wait("Looking…", None),
        Command::ResumeRun(_) | Command::QueueTasks(_) => Sign::Wait("Looking…", Some("")),
        Command::Close(_) => Sign::Wait("Looking…", Some("Closing…")),
        Command::Undo(_) => Sign::Wait("Looking…", Some("Undoing…")),
        Command::Collect(_) => Sign::Wait("Looking…", Some("Deleting…")),
        Command::Resume(_) | Command::ResumeAll(_) => Sign::Wait("Starting…", Some("Starting…")),
        Command::PlanGoal(_) => Sign::Wait(
            "Starting an agent to plan…",
            Some("An agent is planning. The run will ask for your approval."),
        ),
        Command::Land(_) | Command::RunChecks(_) => Sign::Evidence,
        Command::CheckBase(_) => Sign::Status("Checking the base…"),
        Command::ReviewLane(_) => Sign::Status("A second agent is reviewing…"),
        Command::RefreshPulls(_) => Sign::Status("Reading the pull request…"),
        Command::SendMessage(_)
        | Command::SendFailure(_)
        | Command::SendComments(_)
        | Command::SendFeedback(_) => Sign::Status("Sending…"),
        Command::StopAgent(_) => Sign::Status("Stopping…"),
        Command::Restore(_) => Sign::Status("Starting…"),
        _ => Sign::None,
    }
}

pub fn begin(state: &mut State, request: impl Into<Request>) {
    begin_for(state, request, Purpose::Usual);
}

pub fn begin_for(state: &mut State, request: impl Into<Request>, purpose: Purpose) {
    let request = request.into();
    match sign_of(&request.command) {
        Sign::Wait(words, once_started) => state.dialogs.open(Waiting {
            id: request.id,
            words: words.into(),
            once_started,
            purpose,
        }),
        Sign::Status(words) => state.say(Tone::Active, words),
        Sign::Form => {
            state.drafts.form.sent = Some(request.id);
            state.drafts.form.error = None;
        }
        Sign::Evidence => state.selection.tab = Tab::Evidence,
        Sign::None => {}
    }
    if matches!(
        request.command,
        Command::Land(_) | Command::LandWhenReady(_)
    ) {
        state.here.marked.clear();
    }
    state.send(request);
}
