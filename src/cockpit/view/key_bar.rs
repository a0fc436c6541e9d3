//! Chooses the keys to offer in the bottom bar.

use ratatui::text::Span;

use super::prose;
use crate::cockpit::actions::{ACTIONS, Action, IN_THE_GRAPH};
use crate::cockpit::graph::Shown;
use crate::cockpit::state::{State, Tab};
use crate::model::agent::pane::State as AgentState;
use crate::model::autopilot;
use crate::model::evidence::ledger::Reading;
use crate::model::status::view::LaneView;
use crate::model::workflow::event::RunState;

/// The offered actions that fit in `room` columns, and then the palette and the help.
pub fn spans(state: &State, room: usize) -> Vec<Span<'static>> {
    let closed = state.lane().is_some_and(|view| view.lane().is_closed());
    let hint = |action: &Action| {
        let own = IN_THE_GRAPH
            .iter()
            .find(|(other, _)| other == action && state.shown_graph().is_some());
        let label = own.map_or(
            ACTIONS.iter().find(|entry| entry.action == *action)?.label,
            |(_, label)| label,
        );
        Some((
            state.keymap.keys(*action).next()?.to_string(),
            if closed && *action == Action::Resume {
                "restore"
            } else {
                label
            },
        ))
    };
    let mut actions = offered(state);
    loop {
        let bar = prose::hints(
            actions
                .iter()
                .chain(&[Action::Palette, Action::Help])
                .filter_map(hint),
        );
        if bar.iter().map(Span::width).sum::<usize>() <= room || actions.pop().is_none() {
            return bar;
        }
    }
}

/// The actions that make sense now, most useful first.
fn offered(state: &State) -> Vec<Action> {
    use Action::*;
    let Some(view) = state.lane() else {
        return without_a_lane(state);
    };
    if state.wall.is_some() {
        vec![Attach, Message, Pin, Hide, Wall, Approvals, Close]
    } else if view.lane().is_closed() {
        vec![Resume, Changes, Evidence, ShowClosed, New]
    } else if let Some(shown) = state.shown_graph() {
        in_the_graph(state, shown)
    } else {
        on_an_open_lane(state, view)
    }
}

fn without_a_lane(state: &State) -> Vec<Action> {
    use Action::*;
    let mut actions = vec![New, Rituals];
    if state.inbox.card().is_some() {
        actions.push(Approvals);
    }
    if !state.others.is_empty() {
        actions.push(NextProject);
    }
    if !state.here.lanes.is_empty() {
        actions.push(ShowClosed);
    }
    actions.push(Quit);
    actions
}

fn in_the_graph(state: &State, shown: &Shown) -> Vec<Action> {
    use Action::*;
    let run = &shown.run;
    let has_ended = shown.key.state.has_ended();
    let is_idle = !has_ended && shown.key.state != RunState::Running;
    let has_conflict = run.conflicted().next().is_some();

    let mut actions = Vec::new();
    if state.inbox.card().is_some() {
        actions.push(Approvals);
    }
    if has_conflict {
        actions.push(Sync);
    }
    if is_idle && run.asking().next().is_none() {
        actions.push(Resume);
    }
    if shown.key.state == RunState::Succeeded {
        actions.push(Land);
    }
    if shown.key.at.is_some() {
        actions.push(NextFile);
    }
    actions.extend([Attach, Open, NextUrgent, OtherForm, PreviousFile]);
    if !has_ended {
        actions.extend([Stop, CancelChecks]);
    }
    actions.extend([PanRight, Zoom, Copy]);
    actions
}

fn on_an_open_lane(state: &State, view: &LaneView) -> Vec<Action> {
    use Action::*;
    let lane = view.lane();
    let lanes = &state.here.lanes;
    let live_pane = view
        .lane_state
        .pane
        .as_ref()
        .filter(|pane| pane.exit.is_none());
    let agent = live_pane.filter(|pane| !pane.plain);
    let has_rival = lanes
        .iter()
        .any(|other| other.lane().competes_with(lane) && !other.lane().is_closed());

    let mut actions = Vec::new();
    if state.inbox.card().is_some() {
        actions.push(Approvals);
    }
    if !state.here.marked.is_empty() {
        actions.extend([Land, Mark]);
    }
    if !view.forecast.base.is_empty() || view.open_sync().is_some() {
        actions.push(Sync);
    }
    if lane.open_pull().is_some_and(|pull| pull.wants_work()) {
        actions.push(Feedback);
    }
    if autopilot::open_question(&view.lane_state).is_some() {
        actions.extend([Message, Dismiss]);
    }
    if has_rival {
        actions.push(Compare);
    }
    actions.extend(in_the_tab(state, view));
    if !state.others.is_empty() {
        actions.push(NextProject);
    }
    if lanes.iter().filter(|view| view.is_ready()).count() > 1 {
        actions.push(MarkReady);
    }
    actions.extend([New, Attach]);
    if agent.is_some() {
        actions.push(Message);
    }
    actions.extend([Check, Land, Close]);
    if agent.is_some_and(|pane| pane.status.state == AgentState::Working) {
        actions.push(Stop);
    }
    actions.extend([Changes, Evidence]);
    if live_pane.is_none() {
        actions.push(Resume);
    }
    actions.extend([NextUrgent, Rituals, Wall, Filter, Quit]);

    let mut distinct = Vec::new();
    for action in actions {
        if !distinct.contains(&action) {
            distinct.push(action);
        }
    }
    distinct
}

fn in_the_tab(state: &State, view: &LaneView) -> &'static [Action] {
    use Action::*;
    match state.tab {
        Tab::Terminal if view.lane_state.run_id().is_some() => &[Graph],
        Tab::Terminal => &[],
        Tab::Graph => &[Goal],
        Tab::Changes if view.lane().comments.is_empty() => &[
            ScrollDown, Viewed, Comment, Land, OnlyUnread, NextFile, OtherForm,
        ],
        Tab::Changes => &[SendBack, ScrollDown, Viewed, Comment, OnlyUnread, NextFile],
        Tab::Evidence if view.is_checking() => &[Open, CancelChecks],
        Tab::Evidence
            if view
                .evidence()
                .is_some_and(|reading| reading <= Reading::Inconclusive) =>
        {
            &[SendBack, Open, Check, Control]
        }
        Tab::Evidence => &[Check, Land, Open, Control],
        Tab::Files => &[ScrollDown, Open, Filter, Copy],
        Tab::History => &[ScrollDown, Open, Rewind],
    }
}
