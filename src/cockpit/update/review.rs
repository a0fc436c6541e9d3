//! The actions of reviewing, which mean something different in each tab.

use super::perform::begin;
use crate::api::Command;
use crate::api::commands::{
    CancelChecks, CheckBase, Checkpoint, DismissQuestion, MarkViewed, ReadBrief, ReadTurn,
    ReviewLane, Rewind, SendComments, SendFailure, SendFeedback, Tick, WithdrawApproval,
};
use crate::cockpit::actions::Action;
use crate::cockpit::dialog::{Dialog, LogView};
use crate::cockpit::message::Effect;
use crate::cockpit::state::{State, Tab};
use crate::model::evidence::ledger::Reading;
use crate::model::lane::comment::Comment;
use crate::present::tone::Tone;

pub fn perform(state: &mut State, action: Action) -> Option<Effect> {
    let view = state.lane()?;
    let lane = view.lane().id;
    let browse = &state.browse;
    let file = browse
        .files
        .get(browse.file_at)
        .filter(|_| state.tab == Tab::Files);
    let command: Command = match (action, state.tab) {
        (Action::SendBack, Tab::Changes) if !view.lane().comments.is_empty() => {
            SendComments { lane }.into()
        }
        (Action::SendBack, _)
            if view.is_published()
                && view
                    .evidence()
                    .is_some_and(|reading| reading > Reading::Inconclusive) =>
        {
            SendFeedback { lane: lane.into() }.into()
        }
        (Action::SendBack, _) => SendFailure { lane }.into(),
        (Action::Review, _) => Command::ReviewLane(ReviewLane {
            lane: lane.into(),
            role: None,
        }),
        (Action::Dismiss, _) => DismissQuestion { lane: lane.into() }.into(),
        (Action::WithdrawApproval, _) => Command::WithdrawApproval(WithdrawApproval {
            lanes: vec![lane.into()],
        }),
        (Action::Control, _) => CheckBase { lane }.into(),
        (Action::CancelChecks, _) => CancelChecks { lane: lane.into() }.into(),
        (Action::Checkpoint, _) => Checkpoint { lane: lane.into() }.into(),
        (Action::Rewind, Tab::History) => Rewind {
            lane: lane.into(),
            checkpoint: browse.checkpoint()?,
        }
        .into(),
        (Action::Viewed, Tab::Changes) if browse.turn.is_none() => {
            let change = browse.change()?;
            let version = (view.lane().viewed.get(&change.path) != Some(&change.new))
                .then(|| change.new.clone());
            let mark = MarkViewed {
                lane,
                path: change.path.clone(),
                version: version.clone(),
            };
            if version.is_some() {
                turn_file(state, 1);
            }
            mark.into()
        }
        (Action::Open, Tab::History) => ReadTurn {
            lane,
            checkpoint: browse.checkpoint()?,
        }
        .into(),
        (Action::Open, Tab::Files) if file?.content.is_some() => {
            return Some(Effect::Edit(view.lane().opening.path.join(&file?.path)));
        }
        (Action::Copy, Tab::Files) => return copy(state, file?.path.clone(), "the path"),
        (Action::Copy, Tab::Changes) => {
            return copy(state, browse.change()?.path.clone(), "the path");
        }
        (Action::Copy, _) => ReadBrief { lane: lane.into() }.into(),
        _ => return in_place(state, action),
    };
    Some(begin(state, command))
}

pub fn copy(state: &mut State, text: String, what: &str) -> Option<Effect> {
    state.status_line = Some(Tone::Plain.say(format!("Sent {what} to your terminal's clipboard.")));
    Some(Effect::Copy(text))
}

fn in_place(state: &mut State, action: Action) -> Option<Effect> {
    let view = state.lane()?;
    let lane = view.lane().id;
    match (action, state.tab) {
        (Action::Comment, Tab::Changes) => {
            let rows = state.diff_rows()?;
            let spot = rows.get(state.scroll).or(rows.last())?.spot.clone()?;
            let text = view
                .lane()
                .comments
                .iter()
                .find(|comment| comment.spot.is_at(&spot))
                .map(|comment| comment.text.clone());
            state.dialog = Some(Dialog::Comment(
                lane,
                Comment {
                    spot,
                    text: text.unwrap_or_default(),
                    reviewer: None,
                },
            ));
        }
        (Action::OnlyUnread, _) => {
            state.only_unread = !state.only_unread;
            state.tab = Tab::Changes;
            state.scroll = 0;
        }
        (Action::OtherForm, Tab::Files) => state.browse.as_diff = !state.browse.as_diff,
        (Action::OtherForm, _) => {
            state.side_by_side = !state.side_by_side;
            state.tab = Tab::Changes;
        }
        (Action::Open, Tab::Changes) => {
            state
                .browse
                .unfolded
                .insert(state.browse.change()?.path.clone());
        }
        (Action::Open, Tab::Files) => {
            let folder = state.browse.files.get(state.browse.file_at)?.path.clone();
            if !state.browse.open.remove(&folder) {
                state.browse.open.insert(folder);
            }
        }
        (Action::Open, _) => {
            let checks = view
                .ledger()?
                .checks
                .iter()
                .filter(|check| check.shown_run().is_some());
            let check = checks
                .min_by_key(|check| (check.running.is_none(), check.reading))?
                .name
                .clone();
            state.dialog = Some(Dialog::Log(LogView {
                lane,
                check,
                ..LogView::default()
            }));
        }
        _ => state.status_line = Some(Tone::Faint.say("That key does nothing in this tab.")),
    }
    None
}

pub fn tick(state: &mut State, number: usize) -> Option<Effect> {
    let view = state.lane()?;
    let ledger = view.ledger()?;
    let ticked = !ledger.criteria.get(number.checked_sub(1)?)?.ticked;
    // Bound to the code that is on the screen, whatever has become of the worktree.
    Some(Effect::send(Tick {
        lane: view.lane().id.into(),
        criterion: number,
        tree: Some(ledger.tree.clone()?),
        is_met: ticked,
    }))
}

pub fn select_file(state: &mut State, at: usize) {
    let browse = &mut state.browse;
    match state.tab {
        Tab::Files if at < browse.files.len() => browse.file_at = at,
        Tab::Changes if at < browse.changes.len() => {
            browse.path = Some(browse.changes[at].path.clone())
        }
        _ => return,
    }
    state.scroll = 0;
}

pub fn turn_file(state: &mut State, by: isize) {
    let at = if state.tab == Tab::Files {
        state.browse.file_at
    } else {
        state.browse.at()
    };
    match at.checked_add_signed(by) {
        _ if !matches!(state.tab, Tab::Files | Tab::Changes) => state.tab = Tab::Changes,
        Some(next) => select_file(state, next),
        None => {}
    }
}
