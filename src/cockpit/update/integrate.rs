//! The actions that take lanes to their base.

use std::collections::HashSet;
use std::time::Duration;

use super::perform::begin;
use crate::cockpit::actions::Action;
use crate::cockpit::dialog::{Confirm, Dialog, Wanted};
use crate::cockpit::form::Focus;
use crate::cockpit::message::{Effect, Verb};
use crate::cockpit::state::State;
use crate::model::lane::Isolation;
use crate::model::pane::{Pane, State as AgentState};
use crate::model::view::LaneView;
use crate::model::wording::Tone;
use crate::ops::land::Wishes;
use crate::ops::new_lane::Upon;
use crate::ops::sync::OnConflict;

pub fn perform(state: &mut State, action: Action) -> Option<Effect> {
    let verb = match action {
        Action::Undo => Verb::ProposeUndo,
        Action::Collect => Verb::ProposeCollection,
        Action::MarkReady => {
            let mut ready: Vec<_> =
                state.rows().into_iter().filter(|view| view.is_ready()).map(|view| view.lane().id).collect();
            ready.sort();
            state.news = ready.is_empty().then(|| Tone::Faint.say("No lane is ready to land."));
            state.marked = if state.marked == ready { Vec::new() } else { ready };
            return None;
        }
        _ => on_lane(state, action)?,
    };
    Some(begin(state, verb))
}

fn on_lane(state: &mut State, action: Action) -> Option<Verb> {
    let view = state.lane()?;
    let (lane, name) = (view.lane().id, view.lane().name().to_owned());
    let chosen = if state.marked.is_empty() { vec![lane] } else { state.marked.clone() };
    match action {
        Action::Land => return Some(Verb::ProposeLanding(chosen, Wishes::default())),
        Action::Pull if view.is_published() && state.marked.is_empty() => {
            return Some(Verb::RefreshPull(lane));
        }
        Action::Pull => {
            return Some(Verb::ProposeLanding(chosen, Wishes { pull: true, ..Wishes::default() }));
        }
        Action::Feedback => return Some(Verb::SendFeedback(lane)),
        Action::Sync if view.open_sync().is_some() => {
            let body = Tone::Plain.lines(0, "Its HEAD, index and files go back to what they were before the sync. The present files are kept as a checkpoint.");
            state.dialog = Some(Dialog::Confirm(Confirm::new(
                format!("Back {name} out of its sync"),
                body,
                "back out",
                Verb::AbortSync(lane),
            )));
        }
        Action::Sync => return Some(Verb::Sync(lane, OnConflict::Stop)),
        Action::Stack => {
            (state.dialog, state.form.focus, state.form.upon) = (
                Some(Dialog::NewLane),
                Focus::Prompt,
                Some((Upon::Lane(lane), format!("stacked on {name}"))),
            );
            return Some(Verb::LoadChoices);
        }
        Action::Rename => state.dialog = Some(Dialog::Field(Wanted::Name(lane), name)),
        Action::LandAnyway => state.dialog = Some(Dialog::Field(Wanted::Reason(lane), String::new())),
        _ if state.marked.contains(&lane) => state.marked.retain(|other| *other != lane),
        _ => state.marked.push(lane),
    }
    None
}

/// Sluice cannot tell who wrote a file, only that an agent was at work when it changed.
pub fn take_checkout(state: &mut State, edited: Vec<String>) {
    let is_working = |view: &LaneView| {
        let just_stopped = |pane: &Pane| state.now.since(pane.status.since) < Duration::from_secs(3);
        view.standing.pane.as_ref().is_some_and(|pane| {
            !pane.plain
                && (!pane.status.state.is_at_rest() && pane.status.state != AgentState::Waiting
                    || just_stopped(pane))
        })
    };
    let is_meant =
        state.lanes.iter().any(|view| view.lane().opening.isolation == Isolation::None && is_working(view));
    if let Some(before) = state.checkout.as_ref().filter(|_| !is_meant && state.lanes.iter().any(is_working))
    {
        let before: HashSet<_> = before.iter().collect();
        state.strays.extend(edited.iter().filter(|path| !before.contains(path)).cloned());
    }
    let now: HashSet<_> = edited.iter().collect();
    state.strays.retain(|path| now.contains(path));
    state.checkout = Some(edited);
}
