//! What each action does.

use super::{begin, flow, lanes};
use crate::api::commands::{Collect, Init, ReplanAll, ResumeAll, Undo};
use crate::cockpit::actions::{self, Action};
use crate::cockpit::dialogs::{
    Autopilot, Compare, Confirm, GoalDialog, Help, Log, NewLaneDialog, Pairing, Palette, Picker,
    Rules, Search, Tasks, inbox,
};
use crate::cockpit::message::Effect;
use crate::cockpit::panels::{self, changes, list};
use crate::cockpit::state::{Focus, State, Tab};
use crate::cockpit::widgets::step;
use crate::present::tone::Tone;

pub fn perform(state: &mut State, action: Action) {
    if !panels::perform(state, action) {
        anywhere(state, action);
    }
}

/// What the action means where the open tab has no use for it.
pub fn anywhere(state: &mut State, action: Action) {
    let Some(lane) = state.lane().map(|view| view.lane().id) else {
        if actions::needs_a_lane(action) {
            let key = state.preferences.keymap.hint(Action::New);
            return state.say(Tone::Doubt, format!("There is no lane. {key} opens one."));
        }
        return without_a_lane(state, action);
    };
    match action {
        Action::Terminal => {
            panels::show(state, Tab::Agent);
            // Where the list fills the screen, only a panel that has the focus can be seen.
            state.selection.focus = Focus::List;
            keep_panel_visible(state);
        }
        Action::Changes => panels::focus(state, Tab::Changes),
        Action::Evidence => panels::focus(state, Tab::Evidence),
        Action::Files => panels::focus(state, Tab::Files),
        Action::History => panels::focus(state, Tab::History),
        Action::Graph | Action::PanLeft | Action::PanRight => panels::focus(state, Tab::Graph),
        Action::ScrollDown => panels::scroll(state, 1),
        Action::ScrollUp => panels::scroll(state, -1),
        Action::PageDown => panels::scroll(state, panels::page(state)),
        Action::PageUp => panels::scroll(state, -panels::page(state)),
        Action::NextFile => changes::turn_file(state, 1),
        Action::PreviousFile => changes::turn_file(state, -1),
        Action::OnlyUnread => {
            state.panels.changes.only_unread ^= true;
            panels::focus(state, Tab::Changes);
        }
        Action::OtherForm => {
            state.panels.changes.is_side_by_side ^= true;
            panels::focus(state, Tab::Changes);
        }
        Action::Open => {
            Log::open(state, lane);
        }
        Action::Comment | Action::Viewed | Action::Rewind => {
            state.say(Tone::Faint, "That key does nothing here.");
        }
        Action::Menu => state.dialogs.open(Palette::menu(state)),
        Action::Compare => Compare::open(state),
        Action::Approve => flow::approve(state),
        _ if actions::needs_a_lane(action) => lanes::perform(state, action, lane),
        _ => without_a_lane(state, action),
    }
}

fn without_a_lane(state: &mut State, action: Action) {
    let is_in_panel = state.selection.focus == Focus::Panel;
    match action {
        Action::Quit => state.effects.push(Effect::Quit),
        Action::Redraw => state.effects.push(Effect::Redraw),
        Action::New => NewLaneDialog::open(state, None),
        Action::Approvals => inbox::open(state),
        Action::Autopilot => Autopilot::open(state),
        Action::Rules => Rules::open(state),
        Action::Serve => Pairing::open(state),
        Action::Rituals => Picker::open(state),
        Action::Tasks => Tasks::open(state),
        Action::Goal => state.dialogs.open(GoalDialog),
        Action::Palette => state.dialogs.open(Palette::new(state)),
        Action::Help => state.dialogs.open(Help::default()),
        Action::Init => offer_init(state),
        Action::ResumeAll => begin(state, ResumeAll),
        Action::ReplanAll => begin(state, ReplanAll),
        Action::Undo => begin(state, Undo::default()),
        Action::Collect => begin(state, Collect::default()),
        Action::MarkReady => mark_ready(state),
        Action::NextUrgent => flow::next(state),
        Action::NextProject => next_project(state),
        Action::Down if is_in_panel => panels::scroll(state, 1),
        Action::Up if is_in_panel => panels::scroll(state, -1),
        Action::Down => list::move_by(state, 1),
        Action::Up => list::move_by(state, -1),
        Action::NextTab => turn_tab(state, 1),
        Action::PreviousTab => turn_tab(state, -1),
        Action::ShowClosed => state.selection.shows_all ^= true,
        Action::Zoom => state.selection.is_zoomed ^= true,
        Action::Wall => {
            state.panels.shows_wall ^= true;
            state.selection.focus = Focus::List;
        }
        Action::Filter => {
            state.selection.focus = Focus::List;
            state.selection.is_zoomed = false;
            state.dialogs.open(Search::Lanes);
        }
        _ => {}
    }
}

fn turn_tab(state: &mut State, by: isize) {
    if panels::is_visible(state) {
        let next = step(state.selection.tab as usize, by, Tab::ALL.len());
        panels::show(state, Tab::ALL[next]);
    }
    keep_panel_visible(state);
}

fn keep_panel_visible(state: &mut State) {
    if !panels::is_visible(state) {
        panels::focus(state, state.selection.tab);
    }
}

fn next_project(state: &mut State) {
    let mut later = (state.others.iter()).filter(|board| board.number > state.here.number);
    match later.next().or(state.others.first()) {
        Some(board) => state.enter(board.number),
        None => {
            let words = "There is one project. `sluice project add` adds others.";
            state.say(Tone::Faint, words);
        }
    }
}

fn mark_ready(state: &mut State) {
    let mut ready: Vec<_> = (state.rows().into_iter())
        .filter(|row| row.board.number == state.here.number && row.view.is_ready())
        .map(|row| row.view.lane().id)
        .collect();
    ready.sort();
    if ready.is_empty() {
        state.say(Tone::Faint, "No lane is ready to land.");
    }
    if state.here.marked == ready {
        ready.clear();
    }
    state.here.marked = ready;
}

fn offer_init(state: &mut State) {
    let words = "Sluice looks for the project's set-up and test commands, runs them in a scratch \
                 worktree, and writes those that work to a config of your own. Your checkout \
                 stays as it is.";
    let init = Init {
        shared: false,
        with_trial: true,
    };
    let title = format!("Set up {}", state.here.name);
    state
        .dialogs
        .open(Confirm::plain(title, words, "set it up", init));
}
