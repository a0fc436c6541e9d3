//! What actions mean in the Graph tab, where they are about the run and its nodes.

use super::{Shown, room, shown};
use crate::api::commands::{CancelRun, PauseRun, ResumeRun, Resumption};
use crate::cockpit::actions::Action;
use crate::cockpit::dialogs::{Confirm, Log, NodeDetails, inbox};
use crate::cockpit::inbox::Origin;
use crate::cockpit::state::{Focus, State};
use crate::cockpit::update::{attach, begin};
use crate::cockpit::widgets::step;
use crate::model::base::ids::RunId;
use crate::model::workflow::event::RunState;
use crate::present::tone::Tone;
use crate::present::workflow::layout::Density;
use crate::present::workflow::mermaid;

pub fn pan(state: &mut State, offset: (isize, isize)) {
    let room = room(state);
    state.panels.graph.pan(offset, room);
}

/// A second click opens the node.
pub fn click(state: &mut State, at: usize) {
    let view = &state.panels.graph;
    if view.node.is_some() && view.selected() == Some(at) {
        perform(state, Action::Attach);
    } else {
        let room = room(state);
        state.panels.graph.select(at, room);
    }
}

pub fn perform(state: &mut State, action: Action) -> bool {
    shown(state).is_some() && (look_around(state, action) || steer(state, action).is_some())
}

fn look_around(state: &mut State, action: Action) -> bool {
    let room = room(state);
    let has_focus = state.selection.focus == Focus::Panel;
    let view = &mut state.panels.graph;
    let (Some(shown), Some(at)) = (view.shown.as_deref(), view.selected()) else {
        return false;
    };
    let rows = (room.1 / 2).max(1).cast_signed();
    let columns = (room.0 / 3).cast_signed();
    match action {
        Action::Down | Action::Up | Action::NextTab | Action::PreviousTab if has_focus => {
            let direction = match action {
                Action::Down => (0, 1),
                Action::Up => (0, -1),
                Action::NextTab => (1, 0),
                _ => (-1, 0),
            };
            view.select(view.neighbour(direction, room).unwrap_or(at), room);
        }
        Action::NextUrgent if has_focus => {
            let active = shown.active_nodes();
            let place = active.iter().position(|other| *other == at);
            match active.get(place.map_or(0, |place| step(place, 1, active.len()))) {
                Some(next) => view.select(*next, room),
                None => return false,
            }
        }
        Action::ScrollDown | Action::PageDown => view.pan((0, rows), room),
        Action::ScrollUp | Action::PageUp => view.pan((0, -rows), room),
        Action::PanRight => view.pan((columns, 0), room),
        Action::PanLeft => view.pan((-columns, 0), room),
        Action::OtherForm => {
            let next =
                |density: Density| Density::ALL[step(density as usize, 1, Density::ALL.len())];
            view.density = view.drawing(room).map(|drawing| next(drawing.density));
            view.reveal(room);
        }
        Action::PreviousFile | Action::NextFile => {
            let length = shown.key.length;
            let by = if action == Action::NextFile { 1 } else { -1 };
            let event = view.at.unwrap_or(length).saturating_add_signed(by).max(1);
            view.at = (event < length).then_some(event);
        }
        _ => return false,
    }
    true
}

fn resume(run: RunId, how: Resumption) -> ResumeRun {
    ResumeRun {
        run: run.into(),
        how,
        detach: true,
    }
}

/// Gives `None` for an action that means here what it means elsewhere.
fn steer(state: &mut State, action: Action) -> Option<()> {
    let shown = shown(state)?;
    let at = state.panels.graph.selected()?;
    let id = shown.key.run;
    let has_ended = shown.key.state.has_ended();
    let shows_the_past = state.panels.graph.at.is_some();
    match action {
        Action::Attach => {
            let ticket = shown.run.slots[at].ticket;
            let card = state.inbox.cards.iter().position(|card| {
                matches!(card.origin, Origin::Run { run, ticket: asked, .. }
                    if card.project == state.here.number && (run, asked) == (id, ticket))
            });
            match card.filter(|_| !shows_the_past && shown.run.asking().any(|node| node == at)) {
                Some(card) => inbox::open_at(state, card),
                None => state.dialogs.open(NodeDetails::default()),
            }
        }
        Action::Open => {
            let slot = &shown.run.slots[at];
            let lane = slot.told.map(|(lane, _)| lane).or(slot.lane);
            match (shown.run.receipt(at), lane) {
                (Some(receipt), _) => {
                    let name = shown.run.graph.node(at).id.clone();
                    Log::open_run(state, shown.lane, name, receipt);
                }
                (None, Some(lane)) => attach::lane_in_panel(state, lane),
                (None, None) => state.say(Tone::Faint, "This node has no lane and no log."),
            }
        }
        Action::Copy => state.copy(mermaid::mermaid(&shown.run, true), "the graph, as Mermaid,"),
        Action::Stop => begin(state, PauseRun { run: id.into() }),
        Action::CancelChecks => {
            let words = "Its agents are stopped, and it cannot be resumed. Its lanes stay.";
            let cancel = CancelRun { run: id.into() };
            let confirm = Confirm::plain(format!("Cancel run {id}"), words, "cancel it", cancel);
            state.dialogs.open(confirm);
        }
        Action::Sync if !has_ended => {
            let how = Resumption {
                hand_over: true,
                ..Resumption::default()
            };
            begin(state, resume(id, how));
        }
        Action::Resume if has_ended || state.lane()?.lane().is_closed() => return None,
        // Resuming approves the current workflow, so first leave the history and show that.
        Action::Resume if shows_the_past => state.panels.graph.at = None,
        Action::Resume if shown.key.state == RunState::OutOfBudget => {
            state.dialogs.open(offer_more_budget(shown));
        }
        Action::Resume => begin(state, resume(id, Resumption::default())),
        _ => return None,
    }
    Some(())
}

fn offer_more_budget(Shown { run, key, .. }: &Shown) -> Confirm {
    let doubled = |most: Option<u32>, used: u64| {
        most.filter(|most| used >= u64::from(*most))
            .map(|_| u32::try_from(used.saturating_mul(2)).unwrap_or(u32::MAX))
    };
    let raised = Resumption {
        turns: doubled(run.budget.turns, run.turns.into()),
        tokens: doubled(run.budget.tokens, run.tokens),
        hand_over: false,
    };
    let title = format!("Raise the budget of run {}", key.run);
    let words = format!(
        "It has used {}. It would get as much again.",
        run.spending()
    );
    let mut confirm = Confirm::plain(title, &words, "raise it", resume(key.run, raised));
    confirm.takes_enter = false;
    confirm
}
