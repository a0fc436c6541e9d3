//! Takes the reply to each request that the cockpit sends.

use super::perform::{begin, open_tasks};
use super::status_line::outcome_line;
use super::{fail, review};
use crate::api::commands::{LaneSync, ListTasks, OnConflict, RitualRun, RunChecks, SyncLanes};
use crate::api::{Body, Command, Confirmation, LaneRef, Output, Request, RequestId, Weight};
use crate::cockpit::board::ProjectNo;
use crate::cockpit::dialog::{self, Confirm, Dialog, MessageDraft};
use crate::cockpit::form::NewLaneForm;
use crate::cockpit::landing::LandingDialog;
use crate::cockpit::message::{Effect, Exchange};
use crate::cockpit::state::{State, Tab};
use crate::model::base::error::Error;
use crate::model::base::ids::LaneId;
use crate::model::base::text;

use crate::present::tone::{Sentence, Tone};

const MAX_LOG_LINE_WIDTH: usize = 2_000;
const MAX_PATCH_LINES: usize = 3_000;

/// A request that has begun its work no longer keeps the operator waiting, unless it still has
/// something to show them.
pub fn take_start(state: &mut State, id: RequestId) {
    if let Some(Dialog::Preparing(waiting)) = &state.dialog
        && waiting.id == id
        && let Some(words) = waiting.once_started
    {
        state.status_line = (!words.is_empty()).then(|| Tone::Active.say(words));
        state.dialog = None;
    }
}

pub fn take(state: &mut State, from: ProjectNo, exchange: Exchange) -> Option<Effect> {
    let Exchange { request, result } = exchange;
    let is_for_request = |dialog: &mut Dialog| match dialog {
        Dialog::Preparing(waiting) => waiting.id == request.id,
        _ => false,
    };
    let mut is_awaited = state.dialog.take_if(is_for_request).is_some();
    if state.form.sent == Some(request.id) {
        state.form.sent = None;
        is_awaited = true;
        if matches!(state.dialog, Some(Dialog::NewLane)) {
            state.enter(from);
        }
    }
    let is_from_here = from == state.here.number;
    match result {
        Err(error) => take_failure(state, request.command, error, is_from_here),
        Ok(Body::Confirm(confirmation)) if is_awaited && is_from_here => {
            state.dialog = Some(Dialog::Confirm(question(request, *confirmation)));
        }
        // The operator is doing something else, and a key meant for that must not answer this.
        Ok(Body::Confirm(confirmation)) => {
            if let Some(hint) = confirmation.hint {
                state.status_line = Some(Tone::Doubt.say(format!("Nothing was done: {hint}.")));
            }
        }
        Ok(Body::Done(output)) => {
            match outcome_line(&request.command, &output) {
                Some(Ok(line)) => {
                    state.status_line = Some(line).filter(|line| !line.text.is_empty())
                }
                Some(Err(error)) => fail(state, error),
                None => {}
            }
            if is_from_here {
                return show(state, request.command, *output, is_awaited);
            }
            if matches!(*output, Output::OpenLanes(_) | Output::SaveLaneAsTask(_)) {
                state.form = NewLaneForm::default();
            }
        }
    }
    None
}

fn question(request: Request, confirmation: Confirmation) -> Box<Confirm> {
    let request = request.confirming(&confirmation);
    let mut confirm = Confirm::new(
        confirmation.title,
        confirmation.body,
        &confirmation.label,
        request,
    );
    confirm.takes_enter = confirmation.weight == Weight::Ordinary;
    confirm
}

/// Shows the error, and gives back any text that the operator had typed for the command.
fn take_failure(state: &mut State, command: Command, error: Error, is_from_here: bool) {
    match command {
        Command::OpenLanes(_) | Command::SaveLaneAsTask(_) => {
            state.form.error = Some(error.clone());
            if matches!(state.dialog, Some(Dialog::NewLane)) {
                return;
            }
        }
        Command::PlanGoal(plan) if state.goal.is_empty() => {
            state.goal = dialog::editor(&plan.goal.text);
        }
        Command::SendMessage(message) => {
            let LaneRef::Id(lane) = message.lane else {
                return fail(state, error);
            };
            // A draft that was begun since keeps its own lane, and gains the text.
            if let Some(draft) = &mut state.draft {
                let joined = format!("{}\n{}", message.text, draft.text.lines().join("\n"));
                draft.text = dialog::editor(&joined);
                draft.error = Some(error.clone());
                return fail(state, error);
            }
            state.draft = Some(MessageDraft {
                lane,
                text: dialog::editor(&message.text),
                error: Some(error.clone()),
            });
            if is_from_here {
                state.dialog.get_or_insert(Dialog::Message);
            }
        }
        Command::DraftMessage(draft) => {
            if is_from_here && let Some(Dialog::Landing(landing)) = &mut state.dialog {
                landing.drafted(draft.order.lane, Err(error));
            }
            return;
        }
        Command::ReadReceiptLog(read) => {
            if is_from_here
                && let Some(Dialog::Log(log)) = &mut state.dialog
                && log.run == Some(read.receipt)
            {
                log.lines = vec![text::line(&error.cause)];
            }
            return;
        }
        _ => {}
    }
    fail(state, error);
}

/// Stores a command's output in the state. No dialog opens if the operator has stopped waiting.
fn show(state: &mut State, command: Command, output: Output, is_awaited: bool) -> Option<Effect> {
    match (command, output) {
        (_, Output::ListChoices(choices)) => state.form.choices = Some(choices),
        (Command::OpenLanes(open), Output::OpenLanes(lanes)) => {
            // A terminal that is added by a key does not come from the form.
            if open.relation.is_none() {
                let agent = state.form.agent.take().filter(|_| state.form.role == 0);
                state.form = NewLaneForm {
                    agent,
                    ..NewLaneForm::default()
                };
                if matches!(state.dialog, Some(Dialog::NewLane)) {
                    state.dialog = None;
                }
            }
            go_to_new_lane(state, lanes.first()?.id);
        }
        (_, Output::SaveLaneAsTask(_)) => {
            state.form = NewLaneForm::default();
            return Some(open_tasks(state));
        }
        (_, Output::SaveTask(_) | Output::QueueTasks(_)) => return Some(Effect::send(ListTasks)),
        (_, Output::Attach(attachment)) if is_awaited => return Some(Effect::Attach(attachment)),
        (_, Output::ReadBrief(brief)) => return review::copy(state, brief.brief, "the brief"),
        (_, Output::ProposeLanding(proposals)) if is_awaited => {
            state.dialog = Some(Dialog::Landing(LandingDialog::new(proposals)));
        }
        (_, Output::Replan(replanned)) if replanned.has_changed => {
            let lane = replanned.lane.id.into();
            return Some(begin(
                state,
                RunChecks {
                    lane,
                    ..RunChecks::default()
                },
            ));
        }
        (Command::SyncLanes(sync), Output::SyncLanes(results))
            if is_awaited && sync.on_conflict == OnConflict::Stop =>
        {
            offer_to_resolve(state, results.first()?);
        }
        (_, Output::RefreshPulls(views)) => {
            state
                .here
                .change(views.first()?.lane().id, |view| view.forge_fault = None);
        }
        (_, Output::RunRitual(run)) => take_ritual(state, &run, is_awaited),
        (Command::ReadHistory(read), Output::ReadHistory(history))
            if read.lane == state.selected?.into() =>
        {
            state.browse.history = history;
        }
        (Command::ReadTurn(read), Output::ReadTurn(changes))
            if Some(read.lane) == state.selected =>
        {
            state.browse.turn = Some((read.checkpoint, changes));
            state.tab = Tab::Changes;
            state.scroll = 0;
        }
        (_, Output::ListRituals(list)) => {
            for fault in list.faults {
                state.add_fault(fault);
            }
            if let Some(Dialog::Rituals(picker)) = &mut state.dialog {
                let ritual = picker.loaded(list.offers)?;
                return Some(begin(state, ritual));
            }
        }
        (command, output) => fill_dialog(state.dialog.as_mut()?, command, output),
    }
    None
}

fn fill_dialog(dialog: &mut Dialog, command: Command, output: Output) {
    match (dialog, command, output) {
        (Dialog::Tasks { tasks, .. }, _, Output::ListTasks(listed)) => *tasks = listed,
        (
            Dialog::Rules { rules, at },
            _,
            Output::ListRules(listed) | Output::WithdrawRule(listed),
        ) => {
            *at = (*at).min(listed.len().saturating_sub(1));
            *rules = listed;
        }
        (Dialog::Log(log), Command::ReadReceiptLog(read), Output::ReadReceiptLog(bytes))
            if log.run == Some(read.receipt) =>
        {
            let clean = |line| text::line(&text::cut(line, MAX_LOG_LINE_WIDTH));
            log.lines = String::from_utf8_lossy(&bytes).lines().map(clean).collect();
        }
        (Dialog::Landing(landing), Command::DraftMessage(draft), Output::DraftMessage(message)) => {
            landing.drafted(draft.order.lane, Ok(message));
        }
        (Dialog::Compare(compare), _, Output::ReadEfforts(efforts)) => {
            compare.efforts = efforts.into_iter().collect();
        }
        (Dialog::Compare(compare), Command::DiffLanes(diff), Output::DiffLanes(patch)) => {
            let title = format!("From {}", diff.names.join(" to "));
            compare.diff = Some((title, patch_lines(&patch)));
            compare.scroll = 0;
        }
        _ => {}
    }
}

fn go_to_new_lane(state: &mut State, lane: LaneId) {
    state.filter.clear();
    state.tab = Tab::Terminal;
    state.select(Some(lane));
}

fn offer_to_resolve(state: &mut State, LaneSync { lane, result }: &LaneSync) {
    let Ok(synced) = result else { return };
    if synced.conflicts.is_empty() {
        return;
    }
    let words = format!(
        "{}\n\nResolving it first commits the lane's uncommitted work, and then starts the merge \
         in its worktree. To cancel that merge, sync again.",
        synced.describe(lane.name())
    );
    let resolve = |label: &str, on_conflict| {
        let sync = SyncLanes {
            lanes: vec![lane.id.into()],
            all: false,
            on_conflict,
        };
        Confirm::new(
            "Resolve the conflict".into(),
            Tone::Plain.lines(0, &words),
            label,
            sync,
        )
    };
    let is_a_terminal = state.here.lanes.iter().any(|view| {
        view.lane().id == lane.id && view.lane_state.pane.as_ref().is_some_and(|pane| pane.plain)
    });
    let mut confirm = resolve("by hand", OnConflict::ByHand);
    if !is_a_terminal {
        let by_hand = confirm.request;
        confirm = resolve("hand it to the agent", OnConflict::Agent);
        confirm.other = Some(("h", "by hand", by_hand));
    }
    state.status_line = None;
    state.dialog = Some(Dialog::Confirm(confirm));
}

fn take_ritual(state: &mut State, run: &RitualRun, is_awaited: bool) {
    match (&run.failure, run.opened.first()) {
        (Some(failure), _) if is_awaited => {
            let title = "The ritual stopped half way".into();
            let body = Tone::Bad.lines(0, &failure.cause);
            state.status_line = None;
            state.dialog = Some(Dialog::Confirm(Confirm::new(
                title,
                body,
                "close those",
                run.undo(),
            )));
        }
        (None, Some(first)) if first.is_in_this_project => go_to_new_lane(state, first.lane.id),
        _ => {}
    }
}

fn patch_lines(patch: &[u8]) -> Vec<Sentence> {
    let mut lines = Vec::new();
    for line in String::from_utf8_lossy(patch).lines() {
        if lines.len() == MAX_PATCH_LINES {
            lines.extend(Tone::Doubt.lines(0, "`sluice compare --diff` has the rest."));
            break;
        }
        lines.push(Sentence::new(
            0,
            [Tone::of_diff_line(line).say(text::cut(line, 200))],
        ));
    }
    if lines.is_empty() {
        return Tone::Plain.lines(0, "Their files are the same.");
    }
    lines
}
