//! Keys, pastes and the mouse.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;

use super::integrate;
use super::perform::{self, perform};
use super::review;
use crate::api::commands::{
    AddComment, Goal, LandOptions, ListChoices, PlanGoal, QueueTasks, Rename, SaveTask,
    SendMessage, WithdrawMessages, WithdrawRule,
};
use crate::api::{Command, Request};
use crate::cockpit::actions::Action;
use crate::cockpit::dialog::{self, Dialog, Wanted};
use crate::cockpit::form::NewLaneForm;
use crate::cockpit::message::Effect;
use crate::cockpit::state::{State, Tab};
use crate::cockpit::view::{self, Hit};
use crate::model::base::text;
use crate::model::lane::task::TaskStatus;
use crate::tmux::Size;

pub fn input(state: &mut State, event: Event) -> Option<Effect> {
    match event {
        Event::Resize(columns, rows) => state.size = Size { columns, rows },
        Event::Key(key) if key.kind != KeyEventKind::Release => return press(state, key),
        Event::Paste(pasted) => paste(state, &pasted),
        Event::Mouse(mouse) if state.dialog.is_none() => return click(state, mouse),
        _ => {}
    }
    None
}

fn press(state: &mut State, key: KeyEvent) -> Option<Effect> {
    state.touched = true;
    state.status_line = None;
    if let Some(dialog) = state.dialog.take() {
        return in_dialog(state, dialog, key);
    }
    if key.code == KeyCode::Esc {
        escape(state);
        return None;
    }
    match (state.keymap.action(key.into()), key.code) {
        // In the graph the arrows move between nodes, and Tab still leaves it.
        (Some(action), KeyCode::Tab | KeyCode::BackTab) => perform::anywhere(state, action),
        (Some(action), _) => perform(state, action),
        (None, KeyCode::Char(digit)) if state.tab == Tab::Evidence => {
            review::tick(state, digit.to_digit(10)? as usize)
        }
        _ => None,
    }
}

/// In the graph, Esc first returns from the run's history to the present, and then leaves the tab.
fn escape(state: &mut State) {
    if state.shown_graph().is_none() {
        state.reset_view();
    } else if state.graph.at.is_some() {
        state.graph.at = None;
    } else {
        state.tab = Tab::Terminal;
        state.zoomed = false;
    }
}

/// Pasted text goes into the open dialog's field. It is never taken as commands.
fn paste(state: &mut State, pasted: &str) {
    match &mut state.dialog {
        Some(Dialog::NewLane) if state.form.sent.is_none() => state.form.paste(pasted),
        Some(Dialog::Inbox) => state.inbox.disarm(),
        Some(Dialog::Rituals(picker)) => *picker.field() += &dialog::unpaste(pasted),
        Some(Dialog::Goal) => {
            state.goal.insert_str(dialog::unpaste(pasted));
        }
        Some(Dialog::Message) => {
            if let Some(draft) = &mut state.draft {
                draft.text.insert_str(dialog::unpaste(pasted));
            }
        }
        Some(Dialog::Filter) => state.filter += &text::line(pasted),
        Some(Dialog::Comment(_, comment)) => comment.text += &text::line(pasted),
        Some(Dialog::FindFile) => state.browse.query += &text::line(pasted),
        Some(Dialog::Field(_, field)) => *field += &text::line(pasted),
        Some(Dialog::Landing(landing)) => {
            if let Some(editor) = &mut landing.editor {
                editor.insert_str(dialog::unpaste(pasted));
            }
        }
        _ => {}
    }
}

/// The dialog has been taken out of the state, and stays open only if it is put back.
fn in_dialog(state: &mut State, mut open: Dialog, key: KeyEvent) -> Option<Effect> {
    if key.code == KeyCode::Esc
        || (key.code, key.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL)
    {
        match open {
            Dialog::Filter => state.filter.clear(),
            Dialog::FindFile => state.browse.query.clear(),
            Dialog::Landing(mut landing) if landing.editor.is_some() => {
                landing.editor = None;
                state.dialog = Some(Dialog::Landing(landing));
            }
            _ => {}
        }
        return None;
    }
    let enter = key.code == KeyCode::Enter;
    let scroll_by = dialog::scroll_by(key.code);
    let furthest = view::dialog_overflow(state, &open);
    let scrolled = |scroll: usize| scroll.saturating_add_signed(scroll_by).min(furthest);
    let mut effect = None;
    match &mut open {
        Dialog::NewLane if state.form.sent.is_none() => {
            if let Some(command) = state.form.key(key) {
                effect = Some(perform::begin(state, command));
            }
        }
        Dialog::Comment(lane, comment) if enter => {
            return Some(Effect::send(AddComment {
                lane: *lane,
                comment: comment.clone(),
            }));
        }
        Dialog::Comment(_, comment) => dialog::type_into(&mut comment.text, key),
        Dialog::FindFile => match key.code {
            KeyCode::Enter => return None,
            KeyCode::Down | KeyCode::Up => review::turn_file(state, scroll_by),
            _ => {
                dialog::type_into(&mut state.browse.query, key);
                review::select_file(state, 0);
            }
        },
        Dialog::Goal if enter && key.modifiers.is_empty() => {
            let goal = std::mem::replace(&mut state.goal, dialog::editor(""))
                .into_lines()
                .join("\n");
            if goal.trim().is_empty() {
                return None;
            }
            let goal = Goal {
                text: goal,
                ..Goal::default()
            };
            return Some(perform::begin(state, PlanGoal { goal }));
        }
        Dialog::Rituals(picker) => {
            if let Some(ritual) = picker.key(key) {
                return Some(perform::begin(state, ritual));
            }
        }
        Dialog::Compare(_) if enter || key.code == KeyCode::Char('q') => return None,
        Dialog::Compare(compare) => match compare.key(state, key, furthest) {
            Some(command @ Command::ProposeLanding(_)) => {
                return Some(perform::begin(state, command));
            }
            command => effect = command.map(Effect::send),
        },
        Dialog::Goal => dialog::edit(&mut state.goal, key),
        Dialog::Node { .. } if state.keymap.action(key.into()) == Some(Action::Open) => {
            return perform(state, Action::Open);
        }
        Dialog::Log(log) if key.code == KeyCode::Tab && !log.fixed => {
            let checks: Vec<_> = state
                .lane()?
                .ledger()?
                .checks
                .iter()
                .filter(|check| check.shown_run().is_some())
                .collect();
            let next = checks
                .iter()
                .position(|check| check.name == log.check)
                .map_or(0, |at| dialog::step(at, 1, checks.len()));
            log.check = checks.get(next)?.name.clone();
            log.at = None;
        }
        Dialog::Log(log) => log.key(key),
        Dialog::Tasks { tasks, at } => match (key.code, tasks.get(*at)) {
            (KeyCode::Enter, Some(listed)) => {
                state.form = NewLaneForm {
                    task: Some(listed.id),
                    prompt: dialog::editor(&listed.task.prompt),
                    ..NewLaneForm::default()
                };
                state.dialog = Some(Dialog::NewLane);
                return Some(Effect::send(ListChoices));
            }
            (KeyCode::Char('n'), _) => return perform(state, Action::New),
            (KeyCode::Char('+'), Some(listed)) => {
                effect = Some(Effect::send(QueueTasks {
                    tasks: vec![listed.id],
                    ..QueueTasks::default()
                }));
            }
            (KeyCode::Char('s'), Some(listed)) => {
                let next = TaskStatus::ALL
                    [dialog::step(listed.task.status as usize, 1, TaskStatus::ALL.len())];
                effect = Some(Effect::send(SaveTask {
                    task: Some(listed.id),
                    status: Some(next),
                    ..SaveTask::default()
                }));
            }
            _ => {
                *at = at
                    .saturating_add_signed(scroll_by)
                    .min(tasks.len().saturating_sub(1))
            }
        },
        Dialog::NewLane | Dialog::Preparing(_) => {}
        Dialog::Inbox => state.inbox.key(key, view::card_overflow(state)),
        Dialog::Rules { rules, at } if key.code == KeyCode::Char('x') => {
            effect = rules.get(*at).map(|listed| {
                Effect::send(WithdrawRule {
                    rule: listed.rule.id,
                })
            });
        }
        Dialog::Rules { rules, at } => *at = dialog::step(*at, scroll_by, rules.len()),
        Dialog::Message => {
            let draft = state.draft.as_mut()?;
            let lane = draft.lane;
            let text = draft.text.lines().join("\n");
            match (key.code, key.modifiers) {
                (KeyCode::Enter, KeyModifiers::NONE)
                | (KeyCode::Char('s'), KeyModifiers::CONTROL) => {
                    state.draft = None;
                    if text.trim().is_empty() {
                        return None;
                    }
                    let message = SendMessage {
                        lane: lane.into(),
                        text,
                        steer: !enter,
                    };
                    return Some(perform::begin(state, message));
                }
                (KeyCode::Char('x'), KeyModifiers::CONTROL) => {
                    effect = Some(Effect::send(WithdrawMessages { lane }))
                }
                _ => dialog::edit(&mut draft.text, key),
            }
        }

        Dialog::Confirm(confirm)
            if key.code == KeyCode::Char('y') || (enter && confirm.takes_enter) =>
        {
            return Some(perform::begin(state, confirm.request.clone()));
        }
        Dialog::Confirm(_) if matches!(key.code, KeyCode::Char('n' | 'q')) => return None,
        Dialog::Confirm(confirm) => match confirm
            .other
            .take_if(|(name, ..)| *name == key.code.to_string())
        {
            Some((.., request)) => return Some(perform::begin(state, request)),
            None => confirm.scroll = scrolled(confirm.scroll),
        },
        Dialog::Failure { .. } | Dialog::Help { .. } | Dialog::Node { .. } if scroll_by == 0 => {
            return None;
        }
        Dialog::Failure { scroll, .. } | Dialog::Help { scroll } | Dialog::Node { scroll } => {
            *scroll = scrolled(*scroll)
        }
        Dialog::Palette(palette) => match key.code {
            KeyCode::Enter => return perform(state, palette.matches().get(palette.at)?.action),
            KeyCode::Down | KeyCode::Tab => {
                palette.at = dialog::step(palette.at, 1, palette.matches().len())
            }
            KeyCode::Up | KeyCode::BackTab => {
                palette.at = dialog::step(palette.at, -1, palette.matches().len())
            }
            _ => {
                dialog::type_into(&mut palette.query, key);
                palette.at = 0;
            }
        },
        Dialog::Filter => match key.code {
            KeyCode::Enter => return None,
            KeyCode::Down => effect = perform::anywhere(state, Action::Down),
            KeyCode::Up => effect = perform::anywhere(state, Action::Up),
            _ => dialog::type_into(&mut state.filter, key),
        },
        Dialog::Field(wanted, field) if enter && !field.trim().is_empty() => {
            let command = match *wanted {
                Wanted::Reason(lane) => integrate::propose(
                    vec![lane],
                    LandOptions {
                        anyway: Some(field.clone()),
                        ..LandOptions::default()
                    },
                ),
                Wanted::Name(lane) => Command::Rename(Rename {
                    lane: lane.into(),
                    new_name: field.trim().into(),
                }),
            };
            return Some(perform::begin(state, command));
        }
        Dialog::Field(_, field) => dialog::type_into(field, key),
        Dialog::Landing(landing)
            if landing.editor.is_none() && matches!(key.code, KeyCode::Char('n' | 'q')) =>
        {
            return None;
        }
        Dialog::Landing(landing) => match landing.key(key, furthest) {
            Some(
                request @ Request {
                    command: Command::Land(_) | Command::LandWhenReady(_),
                    ..
                },
            ) => return Some(perform::begin(state, request)),
            request => effect = request.map(Effect::send),
        },
    }
    state.dialog = Some(open);
    effect
}

fn click(state: &mut State, mouse: MouseEvent) -> Option<Effect> {
    let hit = view::hit(state, Position::new(mouse.column, mouse.row))?;
    state.touched = true;
    match (mouse.kind, hit) {
        (MouseEventKind::Down(_), Hit::Lane(spot)) => state.go_to(spot),
        (MouseEventKind::Down(_), Hit::Tab(tab)) => return perform::show(state, tab),
        (MouseEventKind::Down(_), Hit::File(at)) => review::select_file(state, at),
        (MouseEventKind::ScrollDown, Hit::Lane(_)) => {
            return perform::anywhere(state, Action::Down);
        }
        (MouseEventKind::ScrollUp, Hit::Lane(_)) => return perform::anywhere(state, Action::Up),
        (MouseEventKind::Down(_), Hit::Graph(Some(at)))
            if state.graph.selected() == Some(at) && state.graph.node.is_some() =>
        {
            return perform(state, Action::Attach);
        }
        (MouseEventKind::Down(_), Hit::Graph(Some(at))) => {
            state.graph.select(at, view::graph_room(state))
        }
        (kind, Hit::Graph(_)) => {
            let offset = match kind {
                MouseEventKind::ScrollDown => (0, 2),
                MouseEventKind::ScrollUp => (0, -2),
                MouseEventKind::ScrollRight => (6, 0),
                MouseEventKind::ScrollLeft => (-6, 0),
                _ => return None,
            };
            state.graph.pan(offset, view::graph_room(state));
        }
        (MouseEventKind::ScrollDown, Hit::File(_)) => return perform(state, Action::NextFile),
        (MouseEventKind::ScrollUp, Hit::File(_)) => return perform(state, Action::PreviousFile),
        (MouseEventKind::ScrollDown, _) => perform::scroll(state, 3),
        (MouseEventKind::ScrollUp, _) => perform::scroll(state, -3),
        _ => {}
    }
    None
}
