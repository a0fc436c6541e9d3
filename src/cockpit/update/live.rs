//! Takes the updates of a project's live view.

use super::graph;
use crate::api::live::{Roster, Update};
use crate::cockpit::actions::Action;
use crate::cockpit::board::ProjectNo;
use crate::cockpit::compare;
use crate::cockpit::dialog::Dialog;
use crate::cockpit::message::Effect;
use crate::cockpit::state::State;
use crate::model::attention;
use crate::model::base::text;
use crate::present::tone::Tone;

pub fn take(state: &mut State, from: ProjectNo, update: Update) -> Option<Effect> {
    let now = state.now;
    let board = state.board_mut(from);
    match update {
        Update::Lanes(roster) => return take_roster(state, from, roster),
        Update::Reviewed(lane, review, forecast) => {
            board.change(lane, |view| view.take_review(*review, *forecast));
        }
        Update::Outdated(lane) => {
            board.change(lane, |view| view.is_outdated = true);
        }
        Update::Clashes(mut clashes) => {
            for view in &mut board.lanes {
                view.forecast.lanes = clashes.remove(&view.lane().id).unwrap_or_default();
            }
            attention::sort(&mut board.lanes);
        }
        Update::Forge(lane, fault) => board.change(lane, |view| view.forge_fault = fault),
        Update::Checkout(checkout) => {
            board.base = checkout.branch;
            if let Some(edited) = checkout.edited {
                board.take_checkout(edited, checkout.edited_at.unwrap_or(now));
            }
        }
        Update::LowDisk(warning) => board.low_disk = warning,
        Update::Fault(fault) => state.add_fault(fault),
    }
    None
}

fn take_roster(state: &mut State, from: ProjectNo, roster: Roster) -> Option<Effect> {
    let cut_off = roster
        .changed
        .iter()
        .filter(|each| each.was_cut_off())
        .count();
    if from == state.here.number && state.here.lanes.is_empty() && cut_off > 0 {
        let lanes = text::count(cut_off, "lane");
        let key = state.keymap.hint(Action::ResumeAll);
        let words = format!("{lanes} lost the agent. {key} resumes all.");
        state.status_line = Some(Tone::Doubt.say(words));
    }
    state.board_mut(from).take_roster(roster);
    graph::take_runs(state);
    let is_comparing = matches!(state.dialog, Some(Dialog::Compare(_)));
    is_comparing.then(|| Effect::send(compare::load(state)))
}
