//! The one-line bars at the top and the bottom.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Span;

use super::key_bar;
use crate::cockpit::actions::Action;
use crate::cockpit::state::State;
use crate::cockpit::widgets::{Canvas, Target, prose};
use crate::model::agent::pane::Spent;
use crate::model::base::text;
use crate::present::tone::{Phrase, Tone};

const MIN_PLACE_WIDTH: usize = 12;

pub fn header(state: &State, mut area: Rect, canvas: &mut Canvas) {
    canvas.put_next(&mut area, " sluice ".cyan().bold());
    area.width = area.width.saturating_sub(1);
    let room = usize::from(area.width).saturating_sub(MIN_PLACE_WIDTH);
    let counts = prose::joined_to_fit(&state.tally().phrases(), room);
    let room = room.saturating_sub(counts.iter().map(Span::width).sum::<usize>() + 3);
    let autopilot = prose::joined_to_fit(&autopilot(state), room);
    if !autopilot.is_empty() {
        let place = canvas.put_last(&mut area, autopilot);
        canvas.add_target(place, Target::Action(Action::Autopilot));
        canvas.put_last(&mut area, "   ");
    }
    let place = canvas.put_last(&mut area, counts);
    canvas.add_target(place, Target::Action(Action::NextUrgent));

    let room = usize::from(area.width).saturating_sub(3);
    canvas.put_next(&mut area, " ");
    let mut place = place_in_project(state);
    place[0].text = text::cut(&place[0].text, room);
    canvas.put_next(&mut area, prose::joined_to_fit(&place, room));
}

fn place_in_project(state: &State) -> Vec<Phrase> {
    let board = &state.here;
    let mut phrases = vec![Tone::Strong.say(&board.name)];
    if let Some(filter) = state.selection.filter.given() {
        phrases.push(Tone::Active.say(format!("/{filter}")));
    }
    if let Some((branch, tip)) = &board.base {
        phrases.push(Tone::Faint.say(format!("{branch} {}", tip.short())));
    }
    if let Some(count @ 1..) = board.checkout.as_ref().map(Vec::len) {
        phrases.push(Tone::Faint.say(format!("{} edited", text::count(count, "file"))));
    }
    phrases
}

fn autopilot(state: &State) -> Vec<Phrase> {
    let mut phrases = Vec::new();
    if state.here.autopilot.is_paused {
        phrases.push(Tone::Doubt.say("autopilot paused"));
    }
    let spending = state.boards().map(|board| board.autopilot.spent_today);
    let Spent { tokens, usd } = spending.fold(Spent::default(), Spent::plus);
    if usd > 0.0 {
        phrases.push(Tone::Faint.say(format!("${usd:.2} today")));
    } else if tokens > 0 {
        phrases.push(Tone::Faint.say(format!("{} tokens today", text::tokens(tokens))));
    }
    phrases
}

pub fn has_banner(state: &State) -> bool {
    !state.faults.is_empty()
        || state.preferences.guide.is_some()
        || (state.boards()).any(|board| !board.strays.is_empty() || board.low_disk.is_some())
}

/// The banner's label and text.
fn announcement(state: &State) -> Option<(Span<'static>, String)> {
    if let Some(fault) = state.faults.last() {
        return Some((" fault  ".red(), fault.cause.clone()));
    }
    if let Some(guide) = state.preferences.guide {
        return Some((
            "  demo  ".magenta(),
            guide(&state.here.lanes, state.lane()).into(),
        ));
    }
    if let Some(board) = state.boards().find(|board| !board.strays.is_empty()) {
        let words = format!(
            "{}Your checkout changed while an agent worked: {} (Esc hides this)",
            state.prefix(board.number),
            text::list(&board.strays)
        );
        return Some((" notice ".yellow(), words));
    }
    let warning = state.boards().find_map(|board| board.low_disk.clone())?;
    Some(("  disk  ".yellow(), warning))
}

pub fn banner(state: &State, mut area: Rect, canvas: &mut Canvas) {
    if let Some((label, words)) = announcement(state) {
        canvas.put_next(&mut area, label.reversed().bold());
        let words = text::cut(&format!(" {}", text::line(&words)), area.width.into());
        canvas.put_next(&mut area, words);
    }
}

pub fn footer(state: &State, mut area: Rect, canvas: &mut Canvas) {
    if let Some(status) = &state.status_line {
        let words = text::cut(&format!(" {}", status.text), area.width.into());
        canvas.put_next(&mut area, prose::span(&status.tone.say(words)));
    } else if state.dialogs.is_empty() {
        key_bar::draw(state, area, canvas);
    }
}
