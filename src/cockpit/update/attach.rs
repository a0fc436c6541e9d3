//! Moves the focus into a lane's terminal, and back out.

use super::{begin, begin_for, fail, input};
use crate::api::commands::Attach;
use crate::cockpit::dialogs::Purpose;
use crate::cockpit::draw::targets_at;
use crate::cockpit::message::Effect;
use crate::cockpit::panels;
use crate::cockpit::state::{Focus, State, Tab};
use crate::cockpit::terminal::Leaving;
use crate::cockpit::widgets::Target;
use crate::model::agent::pane::Address;
use crate::model::base::ids::{LaneId, Timestamp};
use crate::present::tone::Tone;

/// After a terminal has ended under the operator's hands, keys count again once they have paused
/// for this long.
const STRAY_KEY_PAUSE_MS: i64 = 700;

/// Takes the operator to where the selected lane's work goes on.
pub fn open_lane(state: &mut State) {
    let Some(view) = state.lane() else {
        return;
    };
    let run = view.lane_state.run.as_ref();
    if view.lane().saved().is_none() && run.is_some_and(|run| !run.state.has_ended()) {
        panels::focus(state, Tab::Graph);
    } else {
        lane_in_panel(state, view.lane().id);
    }
}

/// A live pane takes keys at once. Any other lane first gets a pane.
pub fn lane_in_panel(state: &mut State, lane: LaneId) {
    match state
        .here
        .view(lane)
        .and_then(|view| view.lane_state.pane.as_ref())
    {
        Some(pane) => enter(state, lane, pane.address.clone()),
        None => begin(state, Attach { lane: lane.into() }),
    }
}

pub fn full_screen(state: &mut State, lane: LaneId) {
    begin_for(state, Attach { lane: lane.into() }, Purpose::FullScreen);
}

pub fn enter(state: &mut State, lane: LaneId, address: Address) {
    let is_from_a_node = panels::graph::shown(state).is_some();
    state.selection.graph_to_return_to = state.selection.lane.filter(|_| is_from_a_node);
    state.select(Some(lane));
    panels::show(state, Tab::Agent);
    state.dialogs.close_all();
    state.panels.agent.scroll = 0;
    state.selection.focus = Focus::Terminal;
    state.effects.push(Effect::Type(address));
}

pub fn take_leaving(state: &mut State, leaving: Leaving) {
    // The screen changes with the focus, and a click is meant for the screen that was shown.
    let mut clicked = match leaving {
        Leaving::Click(position) => targets_at(state, position),
        _ => Vec::new(),
    };
    clicked.retain(|target| !matches!(target, Target::Key(_)));
    state.selection.focus = Focus::List;
    state.status_line = None;
    // They have seen what the agent did meanwhile.
    panels::mark_seen(state);
    let graph = state.selection.graph_to_return_to.take();
    if graph.is_some() && !matches!(leaving, Leaving::Click(_)) {
        state.select(graph);
        panels::focus(state, Tab::Graph);
    }
    match leaving {
        Leaving::BackKey => {}
        Leaving::Click(_) => input::click(state, &clicked),
        Leaving::Ended => {
            ignore_stray_keys(state);
            state.say(Tone::Doubt, "The terminal has ended.");
        }
        Leaving::Failed(error) => {
            ignore_stray_keys(state);
            fail(state, error);
        }
    }
}

pub fn ignore_stray_keys(state: &mut State) {
    state.selection.stray_keys_until = Timestamp(state.now.0 + STRAY_KEY_PAUSE_MS);
}
