//! Draws the rituals dialog.

use ratatui::buffer::Buffer;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{frame, prose, put, window};
use crate::api::commands::Offer;
use crate::cockpit::rituals::RitualPicker;
use crate::cockpit::state::State;
use crate::config::Param;
use crate::model::base::text;

const MAX_LISTED: u16 = 7;

pub fn draw(state: &State, picker: &RitualPicker, buffer: &mut Buffer) {
    let width = frame::inner_width(state);
    let matches = picker.matches();
    let room = usize::from(width).saturating_sub(4);
    let field = |lead: Span<'static>, value: &str, focused| {
        Line::from_iter([lead].into_iter().chain(prose::field(value, room, focused)))
    };
    let (title, mut lines) = match picker.values.as_ref().zip(picker.chosen()) {
        Some(((values, focus), offer)) => {
            let param = |(at, (param, value)): (usize, (&Param, &String))| {
                let label = text::line(&format!(" {}: {}", param.name, param.about));
                [
                    Line::from(if at == *focus {
                        label.cyan().bold()
                    } else {
                        label.dim()
                    }),
                    field("   ".into(), value, at == *focus),
                ]
            };
            (
                offer.found.name.as_str(),
                offer
                    .params
                    .iter()
                    .zip(values)
                    .enumerate()
                    .flat_map(param)
                    .collect::<Vec<_>>(),
            )
        }
        None => {
            let mut lines = vec![field(" : ".cyan(), &picker.query, true)];
            let row =
                |(at, offer): (usize, &&Offer)| {
                    let name = text::fit(&text::line(&offer.found.name), 20);
                    let lead = if at == picker.at {
                        ["▌ ".cyan(), name.bold()]
                    } else {
                        ["  ".into(), name.into()]
                    };
                    Line::from_iter(lead.into_iter().chain([
                        text::cut(&text::line(&offer.about), room.saturating_sub(20)).dim(),
                    ]))
                };
            lines.extend(
                matches
                    .iter()
                    .enumerate()
                    .skip(window(picker.at, matches.len(), MAX_LISTED))
                    .take(MAX_LISTED.into())
                    .map(row),
            );
            if matches.is_empty() && picker.offers.is_some() {
                lines.push(Line::from("  No ritual matches.").dim());
            }
            lines.resize(usize::from(MAX_LISTED) + 1, Line::default());
            ("Rituals", lines)
        }
    };
    lines.push(Line::from("─".repeat(width.into())).dim());
    lines.extend(
        picker
            .chosen()
            .iter()
            .flat_map(|offer| prose::lines(&offer.preview, width)),
    );
    let hints = [("Enter", "open"), ("Tab", "next"), ("Esc", "cancel")];
    put(
        &lines,
        frame::draw(state, title, lines.len().max(19), &hints, buffer),
        buffer,
    );
}
