//! The actions that take lanes to their base.

use super::perform::begin;
use crate::cockpit::actions::Action;
use crate::cockpit::dialog::{Confirm, Dialog, Wanted};
use crate::cockpit::form::Focus;
use crate::cockpit::message::{Effect, Verb};
use crate::cockpit::state::State;
use crate::ops::landing::land::LandOptions;
use crate::ops::landing::sync::OnConflict;
use crate::ops::lanes::new_lane::Upon;
use crate::present::tone::Tone;

pub fn perform(state: &mut State, action: Action) -> Option<Effect> {
    let verb = match action {
        Action::Undo => Verb::ProposeUndo,
        Action::Collect => Verb::ProposeCollection,
        Action::MarkReady => {
            let mut ready: Vec<_> = state
                .rows()
                .into_iter()
                .filter(|row| row.board.number == state.here.number && row.view.is_ready())
                .map(|row| row.spot().1)
                .collect();
            ready.sort();
            state.status_line = ready
                .is_empty()
                .then(|| Tone::Faint.say("No lane is ready to land."));
            state.here.marked = if state.here.marked == ready {
                Vec::new()
            } else {
                ready
            };
            return None;
        }
        _ => on_lane(state, action)?,
    };
    Some(begin(state, verb))
}

fn on_lane(state: &mut State, action: Action) -> Option<Verb> {
    let view = state.lane()?;
    let (lane, name) = (view.lane().id, view.lane().name().to_owned());
    let chosen = if state.here.marked.is_empty() {
        vec![lane]
    } else {
        state.here.marked.clone()
    };
    match action {
        Action::Land => return Some(Verb::ProposeLanding(chosen, LandOptions::default())),
        Action::Pull if view.is_published() && state.here.marked.is_empty() => {
            return Some(Verb::RefreshPull(lane));
        }
        Action::Pull => {
            return Some(Verb::ProposeLanding(
                chosen,
                LandOptions {
                    pull: true,
                    ..LandOptions::default()
                },
            ));
        }
        Action::Feedback => return Some(Verb::SendFeedback(lane)),
        Action::Sync if view.open_sync().is_some() => {
            let body = Tone::Plain.lines(
                0,
                "Its HEAD, index and files go back to what they were before the sync. The \
                 present files are kept as a checkpoint.",
            );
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
        Action::LandAnyway => {
            state.dialog = Some(Dialog::Field(Wanted::Reason(lane), String::new()))
        }
        _ if state.here.marked.contains(&lane) => state.here.marked.retain(|other| *other != lane),
        _ => state.here.marked.push(lane),
    }
    None
}
