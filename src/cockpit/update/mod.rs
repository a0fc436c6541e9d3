//! Takes a message into the state, and says what is to be done about it.

mod graph;
mod input;
mod integrate;
mod live;
mod perform;
mod replies;
mod review;
mod status_line;

pub use self::status_line::outcome_line;
use super::board::ProjectNo;
use super::dialog::Dialog;
use super::message::{Effect, Message};
use super::state::{Preview, State, Tab};
use super::view;
use crate::api::commands::{ReadHistory, ReadReceiptLog};
use crate::api::live::Update;
use crate::api::live::approvals::ApprovalEvent;
use crate::model::base::error::Error;
use crate::model::base::ids::{LaneId, ReceiptId};
use crate::present::tone::Tone;

const MAX_LOG_BYTES: u64 = 2 << 20;

pub fn update(state: &mut State, from: ProjectNo, message: Message) -> Vec<Effect> {
    let row_before = state.row_index();
    let selected_before = state.selected;
    let shown_before = (state.here.number, state.selected, state.tab);
    let has_new_review = matches!(message, Message::Live(Update::Reviewed(lane, ..))
        if from == state.here.number && Some(lane) == state.selected);
    let rereads_log = has_new_review || matches!(message, Message::Tick);

    let mut effects = Vec::from_iter(take(state, from, message));
    // A lane that was just chosen has left no row, though it may not have one yet.
    let was_just_chosen = state.selected.is_some() && state.selected != selected_before;
    keep_a_selection(state, if was_just_chosen { None } else { row_before });
    let has_moved = shown_before != (state.here.number, state.selected, state.tab);
    effects.extend(keep_up(state, has_new_review || has_moved, rereads_log));
    effects
}

fn take(state: &mut State, from: ProjectNo, message: Message) -> Option<Effect> {
    // A lane's id from another project would mean a different lane in this one.
    let is_from_here = from == state.here.number;
    match message {
        Message::Input(event) => return input::input(state, event),
        Message::Live(update) => return live::take(state, from, update),
        Message::Replied(exchange) => return replies::take(state, from, *exchange),
        Message::Started(id) => replies::take_start(state, id),
        Message::Approval(ApprovalEvent::Asked(ask)) => state.inbox.add(from, *ask),
        Message::Approval(ApprovalEvent::Withdrawn(digest)) => state.inbox.remove(&digest),
        Message::Approval(ApprovalEvent::Fault(fault)) | Message::Fault(fault) => {
            state.add_fault(fault);
        }
        Message::Quiet(epoch) => {
            let decision = state.inbox.quiet(epoch)?;
            let effect = graph::decide(state, decision);
            // The last decision closes the inbox. A withdrawal does not, or the key that was meant
            // for the withdrawn card would be taken as a command.
            if state.inbox.cards.is_empty() {
                state.dialog = None;
            }
            return Some(effect);
        }
        Message::Tile(lane, lines) => {
            state.wall.as_mut()?.insert((from, lane), lines);
        }
        Message::Returned { size, error } => {
            state.size = size;
            fail(state, error?);
        }
        Message::Preview(lane, lines) if is_from_here => {
            state.preview = Some(Preview {
                lane,
                lines,
                stalled: false,
            });
        }
        Message::PreviewStalled if is_from_here => state.preview.as_mut()?.stalled = true,
        Message::Diff(key, lines) if is_from_here => state.diff = Some((key, lines)),
        Message::Files(lane, rows, matches) if is_from_here && Some(lane) == state.selected => {
            state.browse.file_at = state.browse.file_at.min(rows.len().saturating_sub(1));
            state.browse.files = rows;
            state.browse.matches = matches;
        }
        Message::Graph(shown) if is_from_here => {
            state.graph.shown = Some(shown);
            if state.graph.node.is_none() {
                state.graph.reveal(view::graph_room(state));
            }
        }
        Message::Tick
        | Message::Preview(..)
        | Message::PreviewStalled
        | Message::Diff(..)
        | Message::Files(..)
        | Message::Graph(_) => {}
    }
    None
}

fn read_log(lane: LaneId, receipt: ReceiptId) -> ReadReceiptLog {
    ReadReceiptLog {
        lane,
        receipt,
        max_bytes: MAX_LOG_BYTES,
    }
}

/// Brings what is derived up to date with the rest of the state, and says what has to be read for
/// that.
fn keep_up(state: &mut State, has_changed: bool, rereads_log: bool) -> Option<Effect> {
    let mut lanes = state.here.lanes.iter();
    let view = lanes.find(|view| Some(view.lane().id) == state.selected)?;
    if state.tab == Tab::Changes {
        state.browse.refresh(view, state.only_unread);
    } else {
        state.browse.turn = None;
    }
    if let Some(Dialog::Log(log)) = &mut state.dialog
        && !log.fixed
    {
        let check = view.ledger()?.check(&log.check)?;
        let run = check.shown_run()?;
        let is_new_run = log.run.replace(run) != Some(run);
        let may_have_grown = rereads_log && (has_changed || check.running.is_some());
        return (is_new_run || may_have_grown).then(|| Effect::send(read_log(log.lane, run)));
    }
    let lane = view.lane().id.into();
    (has_changed && state.tab == Tab::History).then(|| Effect::send(ReadHistory { lane }))
}

/// The selection follows its lane. If that has left the table, the row in its place takes over.
///
/// Only a filter moves it to another project, or the next lane would open where the operator does
/// not expect.
fn keep_a_selection(state: &mut State, row_before: Option<usize>) {
    let rows = state.rows();
    let awaited = state.selected.is_some() && state.lane().is_none() && row_before.is_none();
    let wanted = match state.row_index() {
        _ if !state.touched => 0,
        None if !awaited => row_before.unwrap_or(0),
        _ => return,
    };
    let may_leave = matches!(state.dialog, Some(Dialog::Filter));
    let candidates = rows
        .iter()
        .enumerate()
        .filter(|(_, row)| may_leave || row.board.number == state.here.number);
    match candidates
        .min_by_key(|(at, _)| at.abs_diff(wanted))
        .map(|(_, row)| row.spot())
    {
        Some(spot) => state.go_to(spot),
        None => state.select(None),
    }
}

/// Shows an error in full, unless that would take the screen from something that the operator is
/// typing.
fn fail(state: &mut State, error: Error) {
    state.status_line = None;
    match state.dialog {
        None | Some(Dialog::Preparing(_)) => {
            state.dialog = Some(Dialog::Failure { error, scroll: 0 })
        }
        Some(_) => state.status_line = Some(Tone::Bad.say(&error.cause)),
    }
}
