//! Paints a run's present state onto the drawing of its graph.

use serde::Serialize;

use super::layout::{Area, Density, Drawing, Item, Wire};
use crate::model::base::text;
use crate::model::workflow::Kind;
use crate::model::workflow::loops::{Evaluation, LoopPhase, LoopStop};
use crate::model::workflow::run::{NodeState, Run};
use crate::present::tone::{Sentence, Tone};

/// The glyph for a cell of the edges, indexed by its bits for up, down, left and right.
const JOINTS: [char; 16] = [
    ' ', '│', '│', '│', '─', '╯', '╮', '┤', '─', '╰', '╭', '├', '─', '┴', '┬', '┼',
];
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SPARKLINE_LENGTH: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dot {
    pub glyph: char,
    pub tone: Tone,
    pub selected: bool,
}

struct Canvas {
    window: Area,
    rows: Vec<Vec<Dot>>,
}

/// The part of the drawing in `window`, by rows. Every glyph is one column wide.
pub fn paint(run: &Run, drawing: &Drawing, window: Area, selected: Option<usize>) -> Vec<Vec<Dot>> {
    let blank = Dot {
        glyph: ' ',
        tone: Tone::Plain,
        selected: false,
    };
    let mut canvas = Canvas {
        window,
        rows: vec![vec![blank; window.width]; window.height],
    };
    let visible = || {
        drawing.areas.iter().filter(|(_, area)| {
            area.y < window.y + window.height && window.y < area.y + area.height
        })
    };
    for (item, area) in visible() {
        match *item {
            Item::Loop(_) => canvas.frame(*area, ['╌', '╎', '┌', '┐', '└', '┘'], Tone::Faint),
            Item::Node(at) => canvas.node(run, at, *area, drawing.density, selected == Some(at)),
        }
    }
    for y in window.y..window.y + window.height {
        for ((_, x), wire) in drawing
            .wires
            .range((y, window.x)..(y, window.x + window.width))
        {
            let (glyph, tone) = look(run, wire);
            canvas.write(*x, y, glyph.encode_utf8(&mut [0; 4]), tone, false);
        }
    }
    for (item, area) in visible() {
        if let Item::Loop(each) = *item {
            canvas.captions(run, each, *area);
        }
    }
    canvas.rows
}

/// The whole drawing, at the roomiest density that fits.
pub fn sentences(run: &Run, columns: usize) -> Vec<Sentence> {
    let fitting = Density::ALL
        .into_iter()
        .map(|density| Drawing::of(&run.graph, density))
        .find(|drawing| {
            drawing.width <= columns && (drawing.height <= 40 || drawing.density != Density::Boxes)
        });
    let Some(drawing) = fitting else {
        return Tone::Faint.lines(
            0,
            "The graph is too wide to draw here. Scroll through it in the cockpit's Graph tab.",
        );
    };
    let rows = paint(
        run,
        &drawing,
        Area {
            x: 0,
            y: 0,
            width: drawing.width,
            height: drawing.height,
        },
        None,
    );
    let phrases = |row: &Vec<Dot>| {
        row.chunk_by(|a, b| a.tone == b.tone)
            .map(|dots| {
                dots[0]
                    .tone
                    .say(dots.iter().map(|dot| dot.glyph).collect::<String>())
            })
            .collect::<Vec<_>>()
    };
    rows.iter()
        .map(|row| Sentence::new(0, phrases(row)))
        .collect()
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WireState {
    Taken,
    ToCome,
    Skipped,
}

pub fn state_of(run: &Run, wire: &Wire) -> WireState {
    let (skipped, reached) = match wire.shows {
        Item::Node(at) => (
            run.slots[at].state == NodeState::Skipped,
            !matches!(
                run.slots[at].state,
                NodeState::Pending | NodeState::Cancelled
            ),
        ),
        Item::Loop(each) => (
            run.rounds[each].phase == LoopPhase::Skipped,
            run.rounds[each].iterations > 0,
        ),
    };
    match (skipped, reached) {
        (true, _) => WireState::Skipped,
        (false, true) => WireState::Taken,
        (false, false) => WireState::ToCome,
    }
}

/// A route that was taken is solid, one that is still to come faint, and one that was skipped
/// broken.
fn look(run: &Run, wire: &Wire) -> (char, Tone) {
    let state = state_of(run, wire);
    let skipped = state == WireState::Skipped;
    let glyph = match (wire.mark.unwrap_or(JOINTS[usize::from(wire.ways)]), skipped) {
        ('─', true) => '╌',
        ('│', true) => '╎',
        ('▶', true) => '▷',
        (glyph, _) => glyph,
    };
    (
        glyph,
        if state == WireState::Taken {
            Tone::Plain
        } else {
            Tone::Faint
        },
    )
}

/// The last few values, scaled between their ends. An invalid evaluation is a cross.
fn sparkline(run: &Run, each: usize) -> String {
    let all = &run.rounds[each].evaluations;
    let shown = &all[all.len().saturating_sub(SPARKLINE_LENGTH)..];
    let values = || {
        shown
            .iter()
            .filter(|seen| seen.valid)
            .filter_map(|seen| seen.metric)
    };
    let low = values().fold(f64::INFINITY, f64::min);
    let high = values().fold(f64::NEG_INFINITY, f64::max);
    let bar = |seen: &Evaluation| match seen.metric {
        _ if !seen.valid => '×',
        Some(value) if high > low => {
            BARS[(((value - low) / (high - low) * 7.0).round() as usize).min(7)]
        }
        Some(_) => BARS[3],
        None => {
            if seen.passed {
                '✓'
            } else {
                '✗'
            }
        }
    };
    shown.iter().map(bar).collect()
}

impl Canvas {
    fn write(&mut self, x: usize, y: usize, words: &str, tone: Tone, selected: bool) {
        let Some(row) = y
            .checked_sub(self.window.y)
            .and_then(|y| self.rows.get_mut(y))
        else {
            return;
        };
        for (x, glyph) in (x..).zip(words.chars()) {
            if let Some(dot) = x.checked_sub(self.window.x).and_then(|x| row.get_mut(x)) {
                *dot = Dot {
                    glyph,
                    tone,
                    selected,
                };
            }
        }
    }

    fn frame(
        &mut self,
        Area {
            x,
            y,
            width,
            height,
        }: Area,
        [across, upright, a, b, c, d]: [char; 6],
        tone: Tone,
    ) {
        let between = across.to_string().repeat(width - 2);
        self.write(x, y, &format!("{a}{between}{b}"), tone, false);
        self.write(x, y + height - 1, &format!("{c}{between}{d}"), tone, false);
        for (x, y) in (y + 1..y + height - 1).flat_map(|y| [(x, y), (x + width - 1, y)]) {
            self.write(x, y, &upright.to_string(), tone, false);
        }
    }

    fn node(&mut self, run: &Run, at: usize, area: Area, density: Density, selected: bool) {
        let (mark, tone) = run.look(at);
        let node = run.graph.node(at);
        let added = if run.was_added(at) { "+" } else { " " };
        let name = format!("{mark}{added}{}", node.id);
        match density {
            Density::Dots => self.write(area.x, area.y, &mark.to_string(), tone, selected),
            Density::Lines => self.write(
                area.x,
                area.y,
                &text::fit(&name, area.width),
                tone,
                selected,
            ),
            Density::Boxes => {
                let border = match node.kind {
                    Kind::Check(_) => ['─', '│', '┌', '┐', '└', '┘'],
                    Kind::Gate(_) | Kind::Ask(_) => ['═', '║', '╔', '╗', '╚', '╝'],
                    Kind::Task(_) | Kind::Result => ['─', '│', '╭', '╮', '╰', '╯'],
                };
                self.frame(area, border, tone);
                if run.was_added(at) {
                    self.write(area.x + 1, area.y, "added task", Tone::Doubt, false);
                } else {
                    self.write(area.x + 1, area.y, node.kind.word(), Tone::Faint, false);
                }
                self.write(
                    area.x + 1,
                    area.y + 1,
                    &text::fit(&name, area.width - 2),
                    if tone == Tone::Faint {
                        tone
                    } else {
                        Tone::Strong
                    },
                    selected,
                );
                self.write(area.x + 1, area.y + 1, &mark.to_string(), tone, selected);
                self.write(
                    area.x + area.width - 1 - run.label(at).len(),
                    area.y + 2,
                    run.label(at),
                    tone,
                    false,
                );
            }
        }
    }

    /// A loop's name, count and ending above, and its metric on the edge back.
    fn captions(&mut self, run: &Run, each: usize, area: Area) {
        let rules = &run.graph.workflow.loops[each];
        let round = &run.rounds[each];
        let (ending, tone) = match round.stop() {
            Some(stop) => (
                format!(" {}", stop.word()),
                if stop == LoopStop::Success {
                    Tone::Good
                } else {
                    Tone::Bad
                },
            ),
            None => (
                String::new(),
                if round.phase == LoopPhase::Iterating {
                    Tone::Active
                } else {
                    Tone::Faint
                },
            ),
        };
        let count = format!(" {}/{}{ending} ", round.iterations, rules.max_iterations);
        let id = text::cut(&rules.id, area.width.saturating_sub(count.len() + 3).max(1));
        self.write(
            area.x + 1,
            area.y,
            &text::cut(&format!(" {id}{count}"), area.width - 2),
            tone,
            false,
        );
        if !round.evaluations.is_empty() {
            let best = round
                .best_metric()
                .map(|best| format!(" best {}", (best * 1e3).round() / 1e3))
                .unwrap_or_default();
            let caption = text::cut(
                &format!(" {}{best} ", sparkline(run, each)),
                area.width.saturating_sub(6),
            );
            self.write(
                area.x + 4,
                area.y + area.height - 1,
                &caption,
                Tone::Active,
                false,
            );
        }
    }
}
