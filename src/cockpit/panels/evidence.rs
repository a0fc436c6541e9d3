//! The Evidence tab: what the checks found, and the output of one that is running.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::api::commands::{ReadReceiptLog, Tick};
use crate::cockpit::actions::Action;
use crate::cockpit::layout;
use crate::cockpit::state::State;
use crate::cockpit::widgets::{Canvas, frame, prose, slide};
use crate::model::base::ids::ReceiptId;
use crate::model::base::text;
use crate::model::evidence::ledger::CheckReading;
use crate::model::status::view::LaneView;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;

const MAX_OUTPUT_BYTES: u64 = 16 << 10;
const MIN_OUTPUT_LINES: usize = 3;

#[derive(Default)]
pub struct EvidencePanel {
    scroll: usize,
    /// The end of a running check's log.
    pub output: Option<(ReceiptId, Vec<String>)>,
}

pub fn running_check(view: &LaneView) -> Option<(&CheckReading, ReceiptId)> {
    let mut checks = view.ledger()?.checks.iter();
    checks.find_map(|check| Some((check, check.running?)))
}

pub fn read_output(state: &mut State) {
    if let Some(view) = state.lane()
        && let Some((_, receipt)) = running_check(view)
    {
        state.send(ReadReceiptLog {
            lane: view.lane().id,
            receipt,
            max_bytes: MAX_OUTPUT_BYTES,
        });
    }
}

pub fn scroll(state: &mut State, by: isize) {
    let area = layout::panel(state);
    let length = state
        .lane()
        .map_or(0, |view| lines(state, view, area).len());
    let positions = length.saturating_sub(area.height.into()) + 1;
    let scroll = &mut state.panels.evidence.scroll;
    *scroll = slide(slide(*scroll, 0, positions), by, positions);
}

/// Ticks the criterion with this number, or takes its tick away.
pub fn tick(state: &mut State, number: usize) -> Option<()> {
    let view = state.lane()?;
    let ledger = view.ledger()?;
    // Bound to the code that is on the screen, whatever has become of the worktree.
    state.send(Tick {
        lane: view.lane().id.into(),
        criterion: number,
        tree: Some(ledger.tree.clone()?),
        is_met: !ledger.criteria.get(number.checked_sub(1)?)?.ticked,
    });
    Some(())
}

pub fn draw(state: &State, view: &LaneView, area: Rect, canvas: &mut Canvas) {
    let lines = lines(state, view, area);
    let overflow = lines.len().saturating_sub(area.height.into());
    let first = state.panels.evidence.scroll.min(overflow);
    canvas.put(&lines[first..], area);
    frame::more(overflow - first, area, canvas);
}

fn lines(state: &State, view: &LaneView, area: Rect) -> Vec<Line<'static>> {
    let mut lines = prose::lines(&sentences(state, view), area.width);
    let claim = prose::lines(&wording::claim(view.lane()), area.width);
    if let Some((check, receipt)) = running_check(view)
        && let Some((shown, output)) = &state.panels.evidence.output
        && *shown == receipt
        && !output.is_empty()
    {
        let room = usize::from(area.height).saturating_sub(lines.len() + claim.len() + 2);
        let first = output.len().saturating_sub(room.max(MIN_OUTPUT_LINES));
        let mut sentences = Tone::Strong.lines(0, &format!("\nThe output of {}:", check.name));
        for line in &output[first..] {
            let line = text::cut(line, usize::from(area.width).saturating_sub(6));
            sentences.extend(Tone::Faint.lines(2, &format!("│ {line}")));
        }
        lines.extend(prose::lines(&sentences, area.width));
    }
    lines.extend(claim);
    lines
}

fn sentences(state: &State, view: &LaneView) -> Vec<Sentence> {
    let Some(ledger) = view.ledger() else {
        return Vec::new();
    };
    let mut lines = wording::integration(view, state.now);
    if !lines.is_empty() {
        lines.push(Sentence::default());
    }
    if view.is_outdated {
        lines.extend(Tone::Doubt.lines(0, "The files have changed since this was read."));
    }
    lines.extend(wording::ledger(ledger, state.now));
    if ledger.checks.is_empty() {
        let hint = format!(
            "No checks, so nothing is established. {} looks for the project's.",
            state.preferences.keymap.hint(Action::Check)
        );
        lines.extend(Tone::Plain.lines(0, &hint));
    }
    lines
}
