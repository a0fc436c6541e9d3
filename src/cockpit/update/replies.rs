//! Takes the reply to each request that the cockpit sends. A reply opens a dialog or moves the
//! selection only if the operator still waits for that very request.

use super::status_line::{outcome_line, start_following};
use super::{attach, begin, fail, flow};
use crate::api::commands::{
    ConfigWritten, Health, LaneSync, ListTasks, OnConflict, RitualRun, RunChecks, SyncLanes,
    trial_findings,
};
use crate::api::{Body, Command, LaneRef, Output, RequestId};
use crate::cockpit::dialogs::{
    Autopilot, Compare, Confirm, Landing, Log, MessageDialog, NewLaneDialog, Picker, Purpose,
    Report, Rules, Tasks, Waiting, log_lines,
};
use crate::cockpit::message::{Effect, Exchange};
use crate::cockpit::panels::evidence;
use crate::cockpit::state::{Focus, ProjectNo, State, Tab};
use crate::cockpit::widgets::{Editor, Field};
use crate::model::base::error::Error;
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::present::tone::Tone;

/// A request that has begun its work no longer keeps the operator waiting, unless it still has
/// something to show them.
pub fn take_start(state: &mut State, id: RequestId) {
    let is_over = |waiting: &Waiting| waiting.id == id && waiting.once_started.is_some();
    if let Some(waiting) = state.dialogs.close_if(is_over) {
        let words = waiting.once_started.filter(|words| !words.is_empty());
        state.status_line = words.map(|words| Tone::Active.say(words));
    }
}

/// Ends the wait for a request, and gives what the operator meant by it if they were waiting.
fn end_wait(state: &mut State, id: RequestId) -> Option<Purpose> {
    if state.drafts.form.sent.take_if(|sent| *sent == id).is_some() {
        return state.dialogs.top::<NewLaneDialog>().map(|_| Purpose::Usual);
    }
    let waiting = state
        .dialogs
        .close_if(|waiting: &Waiting| waiting.id == id)?;
    Some(waiting.purpose)
}

pub fn take(state: &mut State, from: ProjectNo, Exchange { request, result }: Exchange) {
    let is_from_here = from == state.here.number;
    let awaited = end_wait(state, request.id).filter(|_| is_from_here);
    match (result, awaited) {
        (Err(error), _) => take_failure(state, from, request.command, error),
        (Ok(Body::Confirm(confirmation)), Some(purpose)) => {
            let mut confirm = Confirm::asked_by(request, *confirmation);
            confirm.purpose = purpose;
            state.dialogs.open(confirm);
        }
        // The operator is doing something else, and a key meant for that must not answer this.
        (Ok(Body::Confirm(confirmation)), None) => {
            if let Some(hint) = confirmation.hint {
                state.say(Tone::Doubt, format!("Nothing was done: {hint}."));
            }
        }
        (Ok(Body::Done(output)), awaited) => {
            match outcome_line(&request.command, &output) {
                Some(Ok(line)) => {
                    state.status_line = Some(line).filter(|line| !line.text.is_empty())
                }
                Some(Err(error)) => fail(state, error),
                None => {}
            }
            start_following(state, from, &output);
            tidy_up(state, from, &request.command, awaited.is_some());
            match awaited {
                Some(purpose) => present(state, request.command, *output, purpose),
                None if is_from_here => {
                    store(state, request.command, *output);
                }
                None => {}
            }
        }
    }
}

/// Clears what a command has used up, wherever the operator is by now.
fn tidy_up(state: &mut State, from: ProjectNo, command: &Command, is_awaited: bool) {
    match command {
        // A terminal that is added by a key does not come from the form.
        Command::OpenLanes(open) if open.relation.is_some() => {}
        Command::OpenLanes(_) | Command::SaveLaneAsTask(_) => {
            state.drafts.form.clear();
            if is_awaited {
                state.dialogs.close::<NewLaneDialog>();
            }
        }
        Command::Init(_) => {
            if let Some(board) = state.board_mut(from) {
                board.needs_init = false;
            }
        }
        _ => {}
    }
}

/// Shows the error, and gives back any text that the operator had typed for the command.
fn take_failure(state: &mut State, from: ProjectNo, command: Command, error: Error) {
    let is_from_here = from == state.here.number;
    state.inbox.forget_answers();
    match command {
        Command::OpenLanes(open) if open.relation.is_some() => {}
        Command::OpenLanes(_) | Command::SaveLaneAsTask(_) => {
            state.drafts.form.error = Some(error.clone());
            if state.dialogs.top::<NewLaneDialog>().is_some() {
                return;
            }
        }
        Command::PlanGoal(plan) if state.drafts.goal.is_empty() => {
            state.drafts.goal = Editor::new(&plan.goal.text);
        }
        Command::SendMessage(message) => {
            if let LaneRef::Id(lane) = message.lane {
                let draft = state.drafts.messages.entry((from, lane)).or_default();
                draft.take_back(&message.text, error.clone());
                let is_free = state.dialogs.is_empty() && state.selection.focus != Focus::Terminal;
                if is_free && state.spot() == Some((from, lane)) {
                    state.status_line = None;
                    return MessageDialog::open(state, vec![lane]);
                }
            }
        }
        Command::DraftMessage(draft) => {
            if let Some(landing) = state.dialogs.find::<Landing>().filter(|_| is_from_here) {
                landing.take_draft(draft.order.lane, Err(error));
            }
            return;
        }
        Command::ReadReceiptLog(read) => {
            let log = state.dialogs.find::<Log>().filter(|_| is_from_here);
            if let Some(log) = log.filter(|log| log.run == Some(read.receipt)) {
                log.lines = vec![text::line(&error.cause)];
            }
            return;
        }
        _ => {}
    }
    fail(state, error);
}

/// Shows what the operator has been waiting for.
fn present(state: &mut State, command: Command, output: Output, purpose: Purpose) {
    match (command, output) {
        (_, Output::OpenLanes(lanes)) => {
            if let Some(first) = lanes.first() {
                go_to_new_lane(state, first.id, Tab::Agent);
            }
        }
        (Command::SaveLaneAsTask(save), _) if !save.queues => Tasks::open(state),
        (_, Output::Attach(attachment)) if purpose == Purpose::FullScreen => {
            state.effects.push(Effect::Attach(attachment));
        }
        (Command::Attach(wanted), Output::Attach(attachment)) => {
            if let LaneRef::Id(lane) = wanted.lane {
                attach::enter(state, lane, attachment.address);
            }
        }
        (_, Output::ProposeLanding(proposals)) => match purpose {
            Purpose::Approve(reviewed) => {
                flow::take_proposals_to_approve(state, proposals, reviewed)
            }
            _ => state.dialogs.open(Landing::new(proposals)),
        },
        (Command::SyncLanes(sync), Output::SyncLanes(results))
            if sync.on_conflict == OnConflict::Stop =>
        {
            offer_to_resolve(state, &results);
        }
        (_, Output::RunRitual(run)) => take_ritual(state, &run),
        (_, Output::StartRun(run)) => go_to_new_lane(state, run.lane, Tab::Graph),
        (_, Output::Init(written)) => state.dialogs.open(describe_config(&written)),
        (command, output) => {
            store(state, command, output);
        }
    }
}

/// Keeps what a panel or an open dialog has asked for.
fn store(state: &mut State, command: Command, output: Output) -> Option<()> {
    let selected = state.selection.lane;
    match (command, output) {
        (_, Output::ListChoices(choices)) => state.drafts.form.choices = Some(choices),
        // Its wait ends as it starts, so the new terminal is selected only from its own lane.
        (Command::OpenLanes(_), Output::OpenLanes(lanes)) => {
            let pane = lanes.first()?;
            if state.dialogs.is_empty()
                && pane.parent_lane().is_some()
                && pane.parent_lane() == selected
            {
                go_to_new_lane(state, pane.id, Tab::Agent);
            }
        }
        (_, Output::SaveTask(_) | Output::QueueTasks(_)) => state.send(ListTasks),
        (_, Output::ReadBrief(brief)) => state.copy(brief.brief, "the brief"),
        (_, Output::Replan(replanned)) if replanned.has_changed => {
            let check = RunChecks {
                lane: replanned.lane.id.into(),
                ..RunChecks::default()
            };
            if selected == Some(replanned.lane.id) && state.selection.focus != Focus::Terminal {
                begin(state, check);
            } else {
                state.send(check);
            }
        }
        (_, Output::RefreshPulls(views)) => {
            (state.here).change(views.first()?.lane().id, |view| view.forge_fault = None);
        }
        (Command::ReadHistory(read), Output::ReadHistory(history))
            if read.lane == selected?.into() =>
        {
            state.panels.history.history = history;
        }
        (Command::ReadTurn(read), Output::ReadTurn(changes))
            if Some(read.lane) == selected && state.selection.tab == Tab::History =>
        {
            state.panels.changes.turn = Some((read.checkpoint, changes));
            state.selection.tab = Tab::Changes;
        }
        (Command::ReadReceiptLog(read), Output::ReadReceiptLog(bytes)) => {
            let running = state.lane().and_then(evidence::running_check);
            if read.max_bytes == Log::MAX_BYTES {
                let log = state.dialogs.find::<Log>();
                log.filter(|log| log.run == Some(read.receipt))?.lines = log_lines(&bytes);
            } else if running?.1 == read.receipt {
                state.panels.evidence.output = Some((read.receipt, log_lines(&bytes)));
            }
        }
        (_, Output::ListRituals(list)) => {
            for fault in list.faults {
                state.add_fault(fault);
            }
            Picker::load(state, list.offers);
        }
        (_, Output::ListTasks(tasks)) => state.dialogs.find::<Tasks>()?.tasks = tasks,
        (_, Output::ListRules(rules) | Output::WithdrawRule(rules)) => {
            state.dialogs.find::<Rules>()?.load(rules);
        }
        (_, Output::ReadQueue(queue)) => state.dialogs.find::<Autopilot>()?.queue = queue,
        (_, Output::ReadAutopilotLog(log)) => state.dialogs.find::<Autopilot>()?.log = log,
        (Command::DraftMessage(draft), Output::DraftMessage(message)) => {
            state
                .dialogs
                .find::<Landing>()?
                .take_draft(draft.order.lane, Ok(message));
        }
        (_, Output::ReadEfforts(efforts)) => {
            state.dialogs.find::<Compare>()?.efforts.extend(efforts)
        }
        (Command::DiffLanes(diff), Output::DiffLanes(patch)) => {
            state
                .dialogs
                .find::<Compare>()?
                .take_patch(&diff.names, &patch);
        }
        _ => {}
    }
    Some(())
}

fn go_to_new_lane(state: &mut State, lane: LaneId, tab: Tab) {
    if state.selection.focus == Focus::Terminal {
        return;
    }
    state.selection.filter = Field::default();
    state.selection.focus = Focus::List;
    state.select(Some(lane));
    state.selection.tab = tab;
}

fn offer_to_resolve(state: &mut State, results: &[LaneSync]) {
    let mut words = String::new();
    let mut lanes = Vec::new();
    for LaneSync { lane, result } in results {
        if let Some(synced) = result.as_ref().ok().filter(|it| !it.conflicts.is_empty()) {
            words += &format!("{}\n", synced.describe(lane.name()));
            lanes.push(lane.id);
        }
    }
    if lanes.is_empty() {
        return;
    }
    words += "\nResolving it first commits the lane's uncommitted work, and then starts the merge \
              in its worktree. To cancel that merge, sync again.";
    let sync = |on_conflict| SyncLanes {
        lanes: LaneRef::all(lanes.clone()),
        all: false,
        on_conflict,
    };
    let mut panes =
        (lanes.iter()).filter_map(|lane| state.here.view(*lane)?.lane_state.pane.as_ref());
    let title = "Resolve the conflict".into();
    let confirm = if panes.any(|pane| pane.plain) {
        Confirm::plain(title, &words, "by hand", sync(OnConflict::ByHand))
    } else {
        Confirm::plain(
            title,
            &words,
            "hand it to the agent",
            sync(OnConflict::Agent),
        )
        .or("h", "by hand", sync(OnConflict::ByHand))
    };
    state.status_line = None;
    state.dialogs.open(confirm);
}

fn take_ritual(state: &mut State, run: &RitualRun) {
    match (&run.failure, run.opened.first()) {
        (Some(failure), _) => {
            let title = "The ritual stopped half way".into();
            let body = Tone::Bad.lines(0, &failure.cause);
            state.status_line = None;
            state
                .dialogs
                .open(Confirm::new(title, body, "close those", run.undo()));
        }
        (None, Some(first)) if first.is_in_this_project => {
            go_to_new_lane(state, first.lane.id, Tab::Agent);
        }
        _ => {}
    }
}

fn describe_config(written: &ConfigWritten) -> Report {
    let mut lines = written.describe();
    for finding in written.trial.iter().flat_map(trial_findings) {
        let (mark, tone) = match finding.health {
            Health::Fine => ("✓", Tone::Good),
            _ => ("!", Tone::Doubt),
        };
        lines.extend(tone.lines(0, &format!("{mark} {}: {}", finding.name, finding.detail)));
        lines.extend(Tone::Faint.lines(2, &finding.hint.unwrap_or_default()));
    }
    Report::new("The project is set up", lines)
}
