//! Keys, pastes and the mouse.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::perform::{self, perform};
use crate::cockpit::actions::Action;
use crate::cockpit::dialog::{self, Dialog};
use crate::cockpit::message::{Effect, Verb};
use crate::cockpit::state::State;
use crate::cockpit::view::{self, Hit};
use crate::model::text;
use crate::tmux::Size;

pub fn input(state: &mut State, event: Event) -> Option<Effect> {
    match event {
        Event::Resize(columns, rows) => state.size = Size { columns, rows },
        Event::Key(key) if key.kind != KeyEventKind::Release => {
            (state.touched, state.news) = (true, None);
            return match state.dialog.take() {
                Some(dialog) => in_dialog(state, dialog, key),
                None if key.code == KeyCode::Esc => {
                    (state.zoomed, state.filter) = (false, String::new());
                    None
                }
                None => perform(state, state.keymap.action(key.into())?),
            };
        }
        // A paste is text, never commands.
        Event::Paste(pasted) => match &mut state.dialog {
            Some(Dialog::NewLane) if !state.form.busy => state.form.paste(&pasted),
            Some(Dialog::Inbox) => state.inbox.deafen(),
            Some(Dialog::Message) => state.letter.iter_mut().for_each(|letter| {
                letter.text.insert_str(dialog::unpaste(&pasted));
            }),
            Some(Dialog::Filter) => state.filter += &text::line(&pasted),
            Some(Dialog::Reason(_, reason)) => *reason += &text::line(&pasted),
            _ => {}
        },
        Event::Mouse(mouse) if state.dialog.is_none() => return click(state, mouse),
        _ => {}
    }
    None
}

/// The dialog has been taken out of the state, and stays open only if it is put back.
fn in_dialog(state: &mut State, mut open: Dialog, key: KeyEvent) -> Option<Effect> {
    if key.code == KeyCode::Esc || (key.code, key.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL) {
        if matches!(open, Dialog::Filter) {
            state.filter.clear();
        }
        return None;
    }
    let enter = key.code == KeyCode::Enter;
    let scroll_by = dialog::scroll_by(key.code);
    let furthest = view::dialog_overflow(state, &open);
    let scrolled = |scroll: usize| scroll.saturating_add_signed(scroll_by).min(furthest);
    let mut effect = None;
    match &mut open {
        Dialog::NewLane if !state.form.busy && state.form.key(key) => {
            effect = Some(perform::begin(state, Verb::New(Box::new(state.form.request(state.size)))));
        }
        Dialog::NewLane | Dialog::Preparing(_) => {}
        Dialog::Inbox => state.inbox.key(key, view::card_overflow(state)),
        Dialog::Rules { rules, at } if key.code == KeyCode::Char('x') => {
            effect = rules.get(*at).map(|listed| Effect::Verb(Verb::Rules(Some(listed.rule.id))));
        }
        Dialog::Rules { rules, at } => *at = dialog::step(*at, scroll_by, rules.len()),
        Dialog::Message => {
            let letter = state.letter.as_mut()?;
            let (lane, text) = (letter.lane, letter.text.lines().join("\n"));
            match (key.code, key.modifiers) {
                (KeyCode::Enter, KeyModifiers::NONE) | (KeyCode::Char('s'), KeyModifiers::CONTROL) => {
                    state.letter = None;
                    return (!text.trim().is_empty())
                        .then(|| perform::begin(state, Verb::Send { lane, text, steer: !enter }));
                }
                (KeyCode::Char('x'), KeyModifiers::CONTROL) => {
                    effect = Some(Effect::Verb(Verb::Withdraw(lane)))
                }
                _ => dialog::edit(&mut letter.text, key),
            }
        }
        // Trust can be asked for right after an Enter, so a second one must not grant it.
        Dialog::Confirm(confirm)
            if key.code == KeyCode::Char('y') || (enter && !matches!(confirm.verb, Verb::Trust(..))) =>
        {
            return Some(perform::begin(state, confirm.verb.clone()));
        }
        Dialog::Confirm(_) if matches!(key.code, KeyCode::Char('n' | 'q')) => return None,
        Dialog::Confirm(confirm) => confirm.scroll = scrolled(confirm.scroll),
        Dialog::Failure { .. } | Dialog::Help { .. } if scroll_by == 0 => return None,
        Dialog::Failure { scroll, .. } | Dialog::Help { scroll } => *scroll = scrolled(*scroll),
        Dialog::Palette(palette) => match key.code {
            KeyCode::Enter => return perform(state, palette.matches().get(palette.at)?.action),
            KeyCode::Down | KeyCode::Tab => palette.at = dialog::step(palette.at, 1, palette.matches().len()),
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
            KeyCode::Down => effect = perform(state, Action::Down),
            KeyCode::Up => effect = perform(state, Action::Up),
            _ => dialog::type_into(&mut state.filter, key),
        },
        Dialog::Reason(lane, reason) if enter && !reason.trim().is_empty() => {
            return Some(perform::begin(
                state,
                Verb::ProposeLanding { lane: *lane, anyway: Some(reason.clone()) },
            ));
        }
        Dialog::Reason(_, reason) => dialog::type_into(reason, key),
    }
    state.dialog = Some(open);
    effect
}

fn click(state: &mut State, mouse: MouseEvent) -> Option<Effect> {
    let hit = view::hit(state, Position::new(mouse.column, mouse.row))?;
    state.touched = true;
    match (mouse.kind, hit) {
        (MouseEventKind::Down(_), Hit::Lane(lane)) => state.select(Some(lane)),
        (MouseEventKind::Down(_), Hit::Tab(tab)) => return perform::show(state, tab),
        (MouseEventKind::Down(_), Hit::File(path)) => (state.file, state.scroll) = (Some(path), 0),
        (MouseEventKind::ScrollDown, Hit::Lane(_)) => return perform(state, Action::Down),
        (MouseEventKind::ScrollUp, Hit::Lane(_)) => return perform(state, Action::Up),
        (MouseEventKind::ScrollDown, Hit::File(_)) => return perform(state, Action::NextFile),
        (MouseEventKind::ScrollUp, Hit::File(_)) => return perform(state, Action::PreviousFile),
        (MouseEventKind::ScrollDown, _) => perform::scroll(state, 3),
        (MouseEventKind::ScrollUp, _) => perform::scroll(state, -3),
        _ => {}
    }
    None
}
