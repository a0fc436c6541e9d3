//! Takes the updates of a project's live view.

use crate::api::live::{Roster, Update};
use crate::cockpit::actions::Action;
use crate::cockpit::dialogs::{Autopilot, Compare};
use crate::cockpit::inbox;
use crate::cockpit::state::{ProjectNo, State};
use crate::model::base::text;
use crate::model::status::view::LaneState;
use crate::present::tone::Tone;

pub fn take(state: &mut State, from: ProjectNo, update: Update) {
    let now = state.now;
    let moves_lanes = matches!(update, Update::Lanes(_) | Update::Reviewed(..));
    let concerns_autopilot = matches!(update, Update::Lanes(_) | Update::Autopilot(_));
    if let Update::Lanes(roster) = &update
        && from == state.here.number
    {
        follow_roster(state, roster);
    }
    let Some(board) = state.board_mut(from) else {
        return;
    };
    match update {
        Update::Lanes(roster) => board.take_roster(roster),
        Update::Reviewed(lane, review, forecast) => board.take_review(lane, *review, *forecast),
        Update::Outdated(lane) => board.change(lane, |view| view.is_outdated = true),
        Update::Clashes(mut clashes) => {
            for view in &mut board.lanes {
                view.forecast.lanes = clashes.remove(&view.lane().id).unwrap_or_default();
            }
        }
        Update::Forge(lane, fault) => board.change(lane, |view| view.forge_fault = fault),
        Update::Checkout(checkout) => {
            board.base = checkout.branch;
            if let Some(edited) = checkout.edited {
                board.take_checkout(edited, checkout.edited_at.unwrap_or(now));
            }
        }
        Update::LowDisk(warning) => board.low_disk = warning,
        Update::Autopilot(autopilot) => board.autopilot = autopilot,
        Update::Fault(fault) => state.add_fault(fault),
    }
    if moves_lanes {
        inbox::follow_lanes(state);
        super::status_line::follow_message(state);
    }
    if concerns_autopilot && state.dialogs.top::<Autopilot>().is_some() {
        Autopilot::load(state);
    }
}

fn follow_roster(state: &mut State, roster: &Roster) {
    let cut_off = roster
        .changed
        .iter()
        .filter(|each| each.was_cut_off())
        .count();
    if state.here.lanes.is_empty() && cut_off > 0 {
        let lanes = text::count(cut_off, "lane");
        let key = state.preferences.keymap.hint(Action::ResumeAll);
        state.say(
            Tone::Doubt,
            format!("{lanes} lost the agent. {key} resumes all."),
        );
    }
    for LaneState { lane, .. } in &roster.changed {
        let known = state
            .here
            .view(lane.id)
            .map(|view| view.lane().landings.len());
        let is_new = known.is_some_and(|known| known < lane.landings.len());
        if let Some(landing) = lane.landings.last().filter(|_| is_new) {
            let (name, base, commit) = (lane.name(), lane.base_name(), landing.commit.short());
            state.announce(&format!("Landed {name} on {base} as {commit}."));
        }
    }
    if state.dialogs.top::<Compare>().is_some() {
        Compare::load(state);
    }
}
