//! The round through the lanes that need a person: each opens at the right view, and a decision
//! moves on to the next.

use super::begin_for;
use crate::api::LaneRef;
use crate::api::commands::{Proposal, ProposeLanding};
use crate::cockpit::dialogs::{Landing, Purpose, inbox};
use crate::cockpit::inbox::Origin;
use crate::cockpit::panels;
use crate::cockpit::state::{Focus, Row, Spot, State, Tab};
use crate::model::attention::Group;
use crate::model::base::ids::{LaneId, TreeId};
use crate::present::tone::Tone;

/// Goes to the selected lane if that needs the operator and is not open yet, or else to the next.
pub fn next(state: &mut State) {
    let is_open = state.selection.is_visited || state.selection.focus == Focus::Panel;
    match find(state, is_open, &[]) {
        Some(spot) => visit(state, spot),
        None => state.say(Tone::Faint, "No lane needs you."),
    }
}

/// Leaves lanes that have just been dealt with, which their rows do not show yet.
pub fn move_on(state: &mut State, done: &[LaneId]) {
    state.selection.repeats.has_moved_on = true;
    match find(state, true, done) {
        Some(spot) => visit(state, spot),
        None => {
            state.selection.focus = Focus::List;
            state.selection.tab = Tab::Evidence;
        }
    }
}

fn find(state: &State, skips_selected: bool, done: &[LaneId]) -> Option<Spot> {
    let mut rows = state.rows();
    rows.rotate_left(
        state
            .row_index()
            .map_or(0, |at| at + usize::from(skips_selected)),
    );
    let needs_operator = |row: &&Row| {
        let (project, lane) = row.spot();
        let is_done = project == state.here.number && done.contains(&lane);
        // A lane whose further pane waits is blocked, and that pane's row has the card.
        let is_in_its_own_right = row.board.group(lane) == row.group
            && row.view.lane_state.waiting_pane.is_none()
            && (row.view.lane().parent_lane().is_none() || row.group < Group::Review);
        row.group.needs_operator() && is_in_its_own_right && !is_done
    };
    rows.iter().find(needs_operator).map(Row::spot)
}

fn visit(state: &mut State, spot: Spot) {
    state.go_to(spot);
    state.selection.is_visited = true;
    let cards = &state.inbox.cards;
    let card = (cards.iter()).position(|card| card.spot() == spot && card.origin != Origin::Hold);
    let has_changes = state.lane().is_some_and(|view| !view.changes().is_empty());
    let has_failed_check = (state.lane()).is_some_and(|view| {
        view.rejection().is_some() || view.lane_state.status().detail.is_none()
    });
    match (card, state.here.group(spot.1)) {
        (Some(card), _) => {
            panels::show(state, Tab::Agent);
            state.selection.focus = Focus::List;
            inbox::open_at(state, card);
        }
        (_, Group::Failed) if state.run().is_some() => panels::focus(state, Tab::Graph),
        (_, Group::Failed) if has_failed_check => panels::focus(state, Tab::Evidence),
        (_, Group::Review) if has_changes => panels::focus(state, Tab::Changes),
        _ => panels::focus(state, Tab::Agent),
    }
}

/// Approves the lane that is under review. Anything else goes through the landing dialog.
pub fn approve(state: &mut State) {
    if state.panels.changes.is_key_too_soon(state.now) {
        return state.say(
            Tone::Doubt,
            "This review has only just opened. Press the key again.",
        );
    }
    let reviewed = state.panels.changes.reviewed_tree();
    let reviewed = reviewed.filter(|_| state.here.marked.is_empty()).cloned();
    let propose = ProposeLanding {
        lanes: LaneRef::all(state.targets()),
        ..ProposeLanding::default()
    };
    begin_for(state, propose, Purpose::Approve(reviewed));
}

/// One key is enough only for exactly what was on the screen, with nothing more to weigh.
pub fn take_proposals_to_approve(
    state: &mut State,
    proposals: Vec<Proposal>,
    reviewed: Option<TreeId>,
) {
    let is_unchanged = (proposals.iter()).all(|each| Some(&each.order.tree) == reviewed.as_ref());
    let is_plain = proposals.iter().all(Proposal::is_routine);
    let mut landing = Landing::new(proposals);
    landing.is_approval = true;
    if is_unchanged && is_plain {
        return landing.approve(state);
    }
    if reviewed.is_some() && !is_unchanged {
        let words = "The lane has changed since you opened its review.";
        landing.status = Some(Tone::Doubt.say(words));
    }
    state.dialogs.open(landing);
}
