//! The one-line bars at the top and the bottom.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{key_bar, prose};

use crate::cockpit::dialog::Dialog;
use crate::cockpit::state::{State, Tab};

use crate::model::base::text;

use crate::present::tone::Tone;

pub fn header(state: &State, area: Rect, buffer: &mut Buffer) {
    let closed = state.views().filter(|view| view.lane().is_closed()).count();
    let mut phrases = Vec::from_iter(state.tally().phrases());
    if closed > 0 {
        phrases.push(Tone::Faint.say(format!("{closed} closed")));
    }
    let mut right = Line::default();
    for phrase in &phrases {
        if !right.spans.is_empty() {
            right.push_span(" · ".dim());
        }
        right.push_span(prose::span(phrase));
    }
    right.push_span(" ");

    let base = state
        .here
        .base
        .as_ref()
        .map(|(branch, tip)| format!(" · {branch} {}", tip.short()))
        .unwrap_or_default();
    let edited = state
        .here
        .checkout
        .as_ref()
        .filter(|paths| !paths.is_empty())
        .map(|paths| format!(", {} edited", text::count(paths.len(), "file")));
    let base = base + &edited.unwrap_or_default();
    let filter = if state.filter.is_empty() {
        String::new()
    } else {
        format!("  /{}", state.filter)
    };
    let place = text::cut(
        &text::line(&format!(" {}{base}{filter}", state.here.name)),
        usize::from(area.width).saturating_sub(right.width() + 9),
    );
    Line::from(vec![" sluice ".cyan().reversed().bold(), place.into()]).render(area, buffer);
    right.right_aligned().render(area, buffer);
}

/// The banner's label and text, if there is anything to announce.
pub fn announcement(state: &State) -> Option<(Span<'static>, String)> {
    let fault = state
        .faults
        .last()
        .map(|fault| (" fault  ".red(), fault.cause.clone()));
    let strays = || {
        state
            .boards()
            .find(|board| !board.strays.is_empty())
            .map(|board| {
                (
                    " notice ".yellow(),
                    format!(
                        "{}Your checkout changed while an agent worked: {} (Esc hides this)",
                        state.prefix(board.number),
                        text::list(&board.strays)
                    ),
                )
            })
    };
    let disk = || {
        state
            .boards()
            .find_map(|board| board.low_disk.clone())
            .map(|warning| ("  disk  ".yellow(), warning))
    };
    let guide = || {
        state.guide.map(|guide| {
            (
                "  demo  ".magenta(),
                guide(&state.here.lanes, state.lane(), state.tab == Tab::Evidence).into(),
            )
        })
    };
    fault.or_else(guide).or_else(strays).or_else(disk)
}

pub fn banner(state: &State, area: Rect, buffer: &mut Buffer) {
    let Some((label, words)) = announcement(state) else {
        return;
    };
    let words = text::cut(
        &text::line(&words),
        usize::from(area.width).saturating_sub(9),
    );
    Line::from(vec![label.reversed().bold(), " ".into(), words.into()]).render(area, buffer);
}

pub fn footer(state: &State, area: Rect, buffer: &mut Buffer) {
    let room = usize::from(area.width);
    let spans = match (&state.dialog, &state.status_line) {
        (Some(Dialog::Filter), _) => [" /".cyan()]
            .into_iter()
            .chain(prose::field(&state.filter, room.saturating_sub(3), true))
            .collect(),
        (Some(Dialog::FindFile), _) => [" find: ".cyan()]
            .into_iter()
            .chain(prose::field(
                &state.browse.query,
                room.saturating_sub(8),
                true,
            ))
            .collect(),
        (Some(Dialog::Preparing(waiting)), _) => vec![format!(" {}", waiting.words).cyan()],
        (_, Some(status_line)) => {
            vec![Span::styled(
                text::cut(&format!(" {}", status_line.text), room),
                prose::style(status_line.tone),
            )]
        }
        (Some(_), None) => Vec::new(),
        (None, None) => key_bar::spans(state, room),
    };
    Line::from(spans).render(area, buffer);
}
