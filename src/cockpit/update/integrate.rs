//! The actions that take lanes to their base.

use super::perform::{begin, open_form};
use crate::api::commands::{
    AbortSync, Collect, LandOptions, OnConflict, ProposeLanding, RefreshPulls, SendFeedback,
    SyncLanes, Undo, Upon,
};
use crate::api::{Command, LaneRef};
use crate::cockpit::actions::Action;
use crate::cockpit::dialog::{Confirm, Dialog, Wanted};
use crate::cockpit::message::Effect;
use crate::cockpit::state::State;
use crate::model::base::ids::LaneId;
use crate::present::tone::Tone;

pub fn perform(state: &mut State, action: Action) -> Option<Effect> {
    let command = match action {
        Action::Undo => Undo::default().into(),
        Action::Collect => Collect::default().into(),
        Action::MarkReady => {
            mark_ready(state);
            return None;
        }
        Action::Stack => {
            let lane = state.lane()?.lane();
            let upon = (Upon::Lane(lane.id), format!("stacked on {}", lane.name()));
            return Some(open_form(state, Some(upon)));
        }
        _ => on_lane(state, action)?,
    };
    Some(begin(state, command))
}

pub fn propose(lanes: Vec<LaneId>, options: LandOptions) -> Command {
    Command::ProposeLanding(ProposeLanding {
        lanes: LaneRef::all(lanes),
        all_ready: false,
        options,
    })
}

fn mark_ready(state: &mut State) {
    let mut ready: Vec<_> = (state.rows().into_iter())
        .filter(|row| row.board.number == state.here.number && row.view.is_ready())
        .map(|row| row.view.lane().id)
        .collect();
    ready.sort();
    if ready.is_empty() {
        state.status_line = Some(Tone::Faint.say("No lane is ready to land."));
    }
    if state.here.marked == ready {
        ready.clear();
    }
    state.here.marked = ready;
}

fn on_lane(state: &mut State, action: Action) -> Option<Command> {
    let view = state.lane()?;
    let lane = view.lane().id;
    let name = view.lane().name().to_owned();
    let lanes = vec![LaneRef::Id(lane)];
    let chosen = if state.here.marked.is_empty() {
        vec![lane]
    } else {
        state.here.marked.clone()
    };
    match action {
        Action::Land => return Some(propose(chosen, LandOptions::default())),
        Action::Pull if view.is_published() && state.here.marked.is_empty() => {
            return Some(RefreshPulls { lanes }.into());
        }
        Action::Pull => {
            let options = LandOptions {
                pull: true,
                ..LandOptions::default()
            };
            return Some(propose(chosen, options));
        }
        Action::Feedback => return Some(SendFeedback { lane: lane.into() }.into()),
        Action::Sync if view.open_sync().is_some() => {
            let title = format!("Back {name} out of its sync");
            let body = Tone::Plain.lines(
                0,
                "Its HEAD, index and files go back to what they were before the sync. The \
                 present files are kept as a checkpoint.",
            );
            let confirm = Confirm::new(title, body, "back out", AbortSync { lanes });
            state.dialog = Some(Dialog::Confirm(confirm));
        }
        Action::Sync => {
            return Some(Command::SyncLanes(SyncLanes {
                lanes,
                all: false,
                on_conflict: OnConflict::Stop,
            }));
        }
        Action::Rename => state.dialog = Some(Dialog::Field(Wanted::Name(lane), name)),
        Action::LandAnyway => {
            state.dialog = Some(Dialog::Field(Wanted::Reason(lane), String::new()));
        }
        _ if state.here.marked.contains(&lane) => state.here.marked.retain(|other| *other != lane),
        _ => state.here.marked.push(lane),
    }
    None
}
