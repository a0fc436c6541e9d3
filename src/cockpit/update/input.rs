//! Keys, pastes and the mouse.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEventKind};
use ratatui::layout::Position;

use super::{attach, perform};
use crate::cockpit::dialogs::{self, is_control};
use crate::cockpit::draw::targets_at;
use crate::cockpit::panels::{self, changes, evidence, graph, list};
use crate::cockpit::state::{Focus, Gesture, State, Tab};
use crate::cockpit::widgets::{Field, Target};
use crate::tmux::Size;

const WHEEL_LINES: isize = 3;

pub fn input(state: &mut State, event: Event) {
    match event {
        Event::Resize(columns, rows) => state.size = Size { columns, rows },
        Event::Key(key) if key.kind == KeyEventKind::Release => {}
        Event::Key(_) if state.now < state.selection.stray_keys_until => {
            attach::ignore_stray_keys(state);
        }
        Event::Key(key) => {
            if (state.selection.repeats).admits(Gesture::Key(key), state.now) {
                press(state, key);
            }
        }
        // Pasted text goes into the open dialog's field. It is never taken as commands.
        Event::Paste(pasted) => dialogs::handle(state, |dialog, state| {
            dialog.paste(state, &pasted);
            dialogs::Next::Stay
        }),
        Event::Mouse(mouse) => {
            let position = Position::new(mouse.column, mouse.row);
            match mouse.kind {
                MouseEventKind::Down(MouseButton::Left) => {
                    let targets = targets_at(state, position);
                    let gesture = Gesture::Click(position, targets.first().copied());
                    if state.selection.repeats.admits(gesture, state.now) {
                        click(state, &targets);
                    }
                }
                MouseEventKind::ScrollDown => turn_wheel(state, position, 1),
                MouseEventKind::ScrollUp => turn_wheel(state, position, -1),
                MouseEventKind::ScrollRight if state.dialogs.is_empty() => {
                    graph::pan(state, (6, 0))
                }
                MouseEventKind::ScrollLeft if state.dialogs.is_empty() => {
                    graph::pan(state, (-6, 0))
                }
                _ => {}
            }
        }
        Event::FocusGained | Event::FocusLost => {}
    }
}

fn press(state: &mut State, key: KeyEvent) {
    state.selection.is_touched = true;
    state.status_line = None;
    if !state.dialogs.is_empty() {
        return dialogs::handle(state, |dialog, state| {
            if key.code == KeyCode::Esc || is_control(key, 'c') {
                dialog.escape(state)
            } else {
                dialog.key(state, key)
            }
        });
    }
    match (state.preferences.keymap.action(key.into()), key.code) {
        (_, KeyCode::Esc) => escape(state),
        // In the graph the arrows move between nodes, and Tab still leaves it.
        (Some(action), KeyCode::Tab | KeyCode::BackTab) => super::perform::anywhere(state, action),
        (Some(action), _) => perform(state, action),
        (None, KeyCode::Char(digit @ '1'..='9')) if state.selection.tab == Tab::Evidence => {
            evidence::tick(state, digit as usize - '0' as usize);
        }
        _ => {}
    }
}

/// Takes one step back: out of what the panel has opened, then to the list, and then to the list
/// as it was at first.
fn escape(state: &mut State) {
    let tab = state.selection.tab;
    let panels = &mut state.panels;
    if tab == Tab::Graph && panels.graph.at.is_some() {
        panels.graph.at = None;
    } else if panels.changes.turn.is_some() {
        panels.changes.turn = None;
    } else if tab == Tab::Files && !panels.files.query.is_empty() {
        panels.files.query = Field::default();
    } else if state.selection.focus == Focus::Panel {
        focus_list(state);
        if tab == Tab::Graph {
            state.selection.tab = Tab::Agent;
        }
    } else {
        state.reset_view();
    }
}

fn focus_list(state: &mut State) {
    state.selection.focus = Focus::List;
    state.selection.is_zoomed = false;
}

pub fn click(state: &mut State, targets: &[Target]) {
    let Some(target) = targets.first().copied() else {
        return;
    };
    state.selection.is_touched = true;
    state.status_line = None;
    if let Target::Key(key) = target {
        return match key.event() {
            // A note that there is more below pages whatever the key for that is.
            event if event.code == KeyCode::PageDown && state.dialogs.is_empty() => {
                panels::scroll(state, panels::page(state));
            }
            event => press(state, event),
        };
    }
    if !state.dialogs.is_empty() {
        return dialogs::handle(state, |dialog, state| dialog.click(state, target));
    }
    if targets.contains(&Target::Panel) && !matches!(target, Target::Tab(_)) {
        state.selection.focus = Focus::Panel;
    }
    match target {
        Target::Lane(spot) if state.panels.shows_wall && Some(spot) == state.spot() => {
            attach::open_lane(state);
        }
        Target::Lane(spot) => {
            state.selection.focus = Focus::List;
            state.go_to(spot);
        }
        Target::List => focus_list(state),
        Target::Tab(tab) => panels::focus(state, tab),
        // A click starts no agent.
        Target::Panel if state.selection.tab == Tab::Agent => {
            if let Some(view) = state.lane().filter(|view| view.lane_state.pane.is_some()) {
                attach::lane_in_panel(state, view.lane().id);
            }
        }
        Target::Item(at) => panels::click_item(state, at),
        Target::DiffRow { file, row } => changes::click_row(state, file, row),
        Target::Action(action) => perform(state, action),
        Target::Panel | Target::Choice { .. } | Target::Key(_) => {}
    }
}

/// The wheel acts on the part that it is over, and anywhere else on the part that has the focus.
fn turn_wheel(state: &mut State, position: Position, by: isize) {
    if !state.dialogs.is_empty() {
        let key = if by > 0 { KeyCode::Down } else { KeyCode::Up };
        return press(state, key.into());
    }
    state.selection.is_touched = true;
    let targets = targets_at(state, position);
    let is_for_panel = targets.contains(&Target::Panel)
        || (!targets.contains(&Target::List) && state.selection.focus == Focus::Panel);
    match targets.first() {
        _ if !is_for_panel || state.panels.shows_wall => list::move_by(state, by),
        Some(Target::Item(_)) if state.selection.tab == Tab::Files => {
            state.panels.files.move_by(by)
        }
        _ => panels::scroll(state, by * WHEEL_LINES),
    }
}
