//! Takes a message into the state, and says what is to be done about it.

pub mod attach;
mod begin;
pub mod flow;
mod input;
mod lanes;
mod live;
mod perform;
mod replies;
mod status_line;

pub use self::begin::{begin, begin_for};
pub use self::perform::perform;
pub use self::status_line::outcome_line;
use super::dialogs::inbox::InboxDialog;
use super::dialogs::{Log, Report, Search, Waiting};
use super::inbox::{self, Origin};
use super::message::{Effect, Message};
use super::panels::{self, agent, evidence, graph};
use super::state::{Focus, ProjectNo, State, Tab};
use crate::api::commands::ReadHistory;
use crate::api::live::Update;
use crate::api::live::approvals::ApprovalEvent;
use crate::model::base::error::Error;
use crate::present::tone::Tone;

pub fn update(state: &mut State, from: ProjectNo, message: Message) -> Vec<Effect> {
    if state.board_mut(from).is_none() {
        return Vec::new();
    }
    let row_before = state.row_index();
    let spot_before = state.spot();
    let tab_before = state.selection.tab;
    let has_new_review = matches!(message, Message::Live(Update::Reviewed(lane, ..))
        if Some((from, lane)) == spot_before);
    let is_tick = matches!(message, Message::Tick);

    state.drop_old_news();
    take(state, from, message);
    // A lane that was just chosen has left no row, though it may not have one yet.
    let was_just_chosen = state.spot().is_some() && state.spot() != spot_before;
    keep_a_selection(state, if was_just_chosen { None } else { row_before });
    let has_moved = (spot_before, tab_before) != (state.spot(), state.selection.tab);
    keep_up(state, has_new_review || has_moved, is_tick);
    Log::follow(state, is_tick, has_new_review);
    std::mem::take(&mut state.effects)
}

fn take(state: &mut State, from: ProjectNo, message: Message) {
    // A lane's id from another project would mean a different lane in this one.
    let is_from_here = from == state.here.number;
    match message {
        Message::Input(event) => input::input(state, event),
        Message::Live(update) => live::take(state, from, update),
        Message::Replied(exchange) => replies::take(state, from, *exchange),
        Message::Started(id) => replies::take_start(state, id),
        Message::Step(id, words) => {
            if let Some(waiting) = state.dialogs.find::<Waiting>().filter(|it| it.id == id) {
                waiting.words = words;
            }
        }
        Message::Approval(ApprovalEvent::Asked(ask)) => {
            state.inbox.add(from, Origin::Request, *ask)
        }
        Message::Approval(ApprovalEvent::Withdrawn(digest)) => {
            state.inbox.remove(&digest);
        }
        Message::Approval(ApprovalEvent::Fault(fault)) | Message::Fault(fault) => {
            state.add_fault(fault);
        }
        Message::Quiet(epoch) => take_quiet(state, epoch),
        Message::Screen(lane, lines) => {
            state.panels.screens.insert((from, lane), lines);
        }
        Message::Returned { size, error } => {
            state.size = size;
            if let Some(error) = error {
                fail(state, error);
            }
        }
        Message::LeftTerminal(leaving) => attach::take_leaving(state, leaving),
        Message::Page(event) => super::dialogs::Pairing::take(state, event),
        _ if !is_from_here => {}
        Message::Preview(preview) => agent::take_preview(state, preview),
        Message::PreviewStalled => state.panels.agent.is_stalled = true,
        Message::Diffs(diffs) => state.panels.diffs = diffs,
        Message::Files(lane, rows, matches) if Some(lane) == state.selection.lane => {
            state.panels.files.take_rows(rows, matches);
        }
        Message::Graph(shown) => {
            state.panels.graph.shown = Some(shown);
            if state.panels.graph.node.is_none() {
                let room = graph::room(state);
                state.panels.graph.reveal(room);
            }
        }
        Message::Tick | Message::Files(..) => {}
    }
}

fn take_quiet(state: &mut State, epoch: u64) {
    let decided = state.inbox.quiet(epoch);
    if decided.is_empty() {
        return;
    }
    for (card, decision) in decided {
        inbox::carry_out(state, card, decision);
    }
    // The last decision closes the inbox, since holds can wait for their review. A withdrawal does
    // not, or the key that was meant for the withdrawn card would be taken as a command.
    if (state.inbox.cards.iter()).all(|card| card.origin == Origin::Hold) {
        state.dialogs.close::<InboxDialog>();
    }
}

/// Brings the open tab up to date with the rest of the state, and asks for what it has to read.
fn keep_up(state: &mut State, has_changed: bool, is_tick: bool) {
    let Some(view) = state.selection.lane.and_then(|lane| state.here.view(lane)) else {
        return;
    };
    let lane = view.lane().id.into();
    let is_visible = panels::is_visible(state);
    if state.selection.tab == Tab::Changes && is_visible {
        state.panels.changes.refresh(view, state.now);
    } else {
        state.panels.changes.leave_tab();
    }
    match state.selection.tab {
        Tab::History if has_changed => state.send(ReadHistory { lane }),
        Tab::Evidence if is_visible && (has_changed || is_tick) => evidence::read_output(state),
        _ => {}
    }
}

/// The selection follows its lane. If that has left the list, the row in its place takes over.
///
/// Only a filter moves it to another project, or the next lane would open where the operator does
/// not expect.
fn keep_a_selection(state: &mut State, row_before: Option<usize>) {
    let is_awaited = state.spot().is_some() && state.lane().is_none() && row_before.is_none();
    let wanted = match state.row_index() {
        _ if !state.selection.is_touched => 0,
        None if !is_awaited => row_before.unwrap_or(0),
        _ => return,
    };
    let may_leave = state.dialogs.top::<Search>() == Some(&Search::Lanes);
    let rows = state.rows();
    let candidates = rows.iter().enumerate();
    let nearest = candidates
        .filter(|(_, row)| may_leave || row.board.number == state.here.number)
        .min_by_key(|(at, _)| at.abs_diff(wanted))
        .map(|(_, row)| row.spot());
    match nearest {
        Some(spot) => state.go_to(spot),
        None => state.select(None),
    }
}

/// Shows an error in full, unless that would take the screen from something that the operator is
/// typing.
pub fn fail(state: &mut State, error: Error) {
    if state.dialogs.is_empty() && state.selection.focus != Focus::Terminal {
        state.status_line = None;
        state.dialogs.open(Report::of_failure(&error));
    } else {
        state.say(Tone::Bad, &error.cause);
    }
}
