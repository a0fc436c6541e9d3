//! Draws the two lists of commands: the palette and the help.

use ratatui::buffer::Buffer;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::frame::{self, inner_width};
use super::{prose, put, window};
use crate::cockpit::actions::{ACTIONS, Entry};
use crate::cockpit::dialog::Palette;
use crate::cockpit::state::State;
use crate::model::base::text;
use crate::present::tone::Tone;

const HELP_KEY_WIDTH: usize = 8;

pub fn palette(state: &State, palette: &Palette, buffer: &mut Buffer) {
    let area = frame::draw(
        state,
        state
            .lane()
            .filter(|_| palette.on_a_lane)
            .map_or("Commands", |view| view.lane().name()),
        if palette.on_a_lane { 18 } else { 13 },
        &[("Enter", "run"), ("Esc", "cancel")],
        buffer,
    );
    let room = usize::from(area.width);
    let matches = palette.matches();
    let mut lines =
        vec![Line::from_iter([" : ".cyan()].into_iter().chain(
            prose::field(&palette.query, room.saturating_sub(4), true),
        ))];
    let first = window(palette.at, matches.len(), area.height.saturating_sub(1));
    lines.extend(matches.iter().enumerate().skip(first).map(|(at, entry)| {
        let keys: Vec<_> = state
            .keymap
            .keys(entry.action)
            .map(|key| key.to_string())
            .collect();
        let keys = keys.join(" ");
        let about = text::fit(entry.about, room.saturating_sub(text::width(&keys) + 4));
        let lead = if at == palette.at {
            ["▌ ".cyan(), about.bold()]
        } else {
            ["  ".into(), about.into()]
        };
        Line::from_iter(lead.into_iter().chain([format!(" {keys}").cyan()]))
    }));
    if matches.is_empty() {
        lines.push(Line::from("  No command matches.").dim());
    }
    put(&lines, area, buffer);
}

pub fn help(state: &State) -> Vec<Line<'static>> {
    let width = usize::from(inner_width(state));
    let columns = (width / 38).clamp(1, 2);
    let cell = |entry: &Entry| -> Option<[Span<'static>; 2]> {
        let key = state.keymap.keys(entry.action).next()?;
        Some([
            text::fit(&format!(" {key}"), HELP_KEY_WIDTH + 2)
                .cyan()
                .bold(),
            text::fit(
                entry.about,
                (width / columns).saturating_sub(HELP_KEY_WIDTH + 2),
            )
            .into(),
        ])
    };
    let cells: Vec<_> = ACTIONS.iter().filter_map(cell).collect();
    let height = cells.len().div_ceil(columns);
    let row =
        |row: usize| Line::from_iter(cells.iter().skip(row).step_by(height).flatten().cloned());
    let legend = format!(
        "\n{} comes back from a lane. Arrows and the mouse work too.\n\
         ! waits for you  ✗ failed  ? in doubt  ◆ done, unseen  ✓ ready  ● working",
        state.back_key
    );
    (0..height)
        .map(row)
        .chain(prose::lines(
            &Tone::Plain.lines(0, &legend),
            inner_width(state),
        ))
        .collect()
}
