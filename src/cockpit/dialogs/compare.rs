//! Shows the attempts at the selected lane's task side by side.

use std::collections::HashMap;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Dialog, Next, scroll_by};
use crate::api::commands::{DiffLanes, LandOptions, ProposeLanding, ReadEfforts};
use crate::cockpit::state::State;
use crate::cockpit::update::begin;
use crate::cockpit::widgets::{Canvas, Target, cursor, frame, prose, slide, step, window};
use crate::model::agent::timeline::Effort;
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::model::status::view::LaneView;
use crate::present::comparison;
use crate::present::tone::Tone;

const MIN_COLUMN_WIDTH: usize = 16;
const MAX_COLUMN_WIDTH: usize = 30;
const MAX_PATCH_LINES: usize = 3_000;

/// The selected column is the cockpit's selected lane.
#[derive(Default)]
pub struct Compare {
    pub efforts: HashMap<LaneId, Effort>,
    /// What `d` compares the selected attempt with, if not its neighbour.
    marked: Option<LaneId>,
    /// A title and a patch, which are shown in place of the table.
    diff: Option<(String, Vec<Line<'static>>)>,
    scroll: usize,
}

/// The table's lines, and the columns of each attempt that is in sight.
struct Table {
    lines: Vec<Line<'static>>,
    columns: Vec<(usize, std::ops::Range<usize>)>,
}

/// Oldest first, so that the columns stay where they are.
fn attempts(state: &State) -> Vec<&LaneView> {
    let Some(own) = state.lane().map(LaneView::lane) else {
        return Vec::new();
    };
    let is_an_attempt = |view: &&LaneView| {
        let lane = view.lane();
        lane.id == own.id
            || (lane.competes_with(own) && (state.selection.shows_all || !lane.is_closed()))
    };
    let mut all = Vec::from_iter(state.here.lanes.iter().filter(is_an_attempt));
    all.sort_by_key(|view| view.lane().id);
    all
}

fn neighbour(state: &State, by: isize) -> Option<LaneId> {
    let attempts = attempts(state);
    let at = (attempts.iter()).position(|view| Some(view.lane().id) == state.selection.lane)?;
    Some(attempts[step(at, by, attempts.len())].lane().id)
}

impl Compare {
    pub fn open(state: &mut State) {
        if attempts(state).len() < 2 {
            let words = "This task has no other attempt. The ritual best-of-n opens several.";
            return state.say(Tone::Faint, words);
        }
        state.dialogs.open(Self::default());
        Self::load(state);
    }

    pub fn load(state: &mut State) {
        let lanes = attempts(state).iter().map(|view| view.lane().id).collect();
        state.send(ReadEfforts { lanes });
    }

    pub fn take_patch(&mut self, names: &[String], patch: &[u8]) {
        let say = |tone: Tone, words: &str| Line::from(prose::span(&tone.say(format!(" {words}"))));
        let mut lines = Vec::new();
        for line in String::from_utf8_lossy(patch).lines() {
            if lines.len() == MAX_PATCH_LINES {
                lines.push(say(Tone::Doubt, "`sluice compare --diff` has the rest."));
                break;
            }
            lines.push(say(Tone::of_diff_line(line), &text::cut(line, 200)));
        }
        if lines.is_empty() {
            lines.push(say(Tone::Plain, "Their files are the same."));
        }
        self.diff = Some((format!("From {}", names.join(" to ")), lines));
        self.scroll = 0;
    }

    fn read_diff(&self, state: &mut State) -> Option<()> {
        let selected = state.selection.lane?;
        let other = self.marked.filter(|other| *other != selected);
        let name = |lane| Some(state.here.view(lane)?.lane().name().to_owned());
        let names = vec![name(other.or(neighbour(state, -1))?)?, name(selected)?];
        state.send(DiffLanes { names });
        Some(())
    }

    /// As many columns as fit, around the selected one.
    fn table(&self, state: &State) -> Table {
        let width = frame::dialog_width(state);
        let effort = |view: &LaneView| self.efforts.get(&view.lane().id).copied();
        let attempts = Vec::from_iter(
            (attempts(state).into_iter()).map(|view| (view, effort(view).unwrap_or_default())),
        );
        let place_of = |lane| {
            attempts
                .iter()
                .position(|(view, _)| Some(view.lane().id) == lane)
        };
        let mut rows = comparison::table(&attempts);
        let selected = place_of(state.selection.lane).unwrap_or(0);
        if let Some(marked) = place_of(self.marked) {
            rows[0].1[marked].text.insert_str(0, "* ");
        }
        let labels = rows.iter().map(|(label, _)| text::width(&label.text));
        let label_width = labels.max().unwrap_or(0).min(usize::from(width) / 3);
        let room = usize::from(width).saturating_sub(label_width + 3);
        let count = (room / MIN_COLUMN_WIDTH).clamp(1, attempts.len().max(1));
        let first = window(selected, attempts.len(), count as u16);
        let column_width = (room / count).min(MAX_COLUMN_WIDTH);
        if count < attempts.len() {
            rows[0].0 = Tone::Faint.say(format!("{} of {}", selected + 1, attempts.len()));
        }

        let mut lines = Vec::new();
        for (label, cells) in &rows {
            let words = format!(" {} ", text::fit(&label.text, label_width));
            let mut line = Line::from(Span::styled(words, prose::style(label.tone)));
            for (at, cell) in cells.iter().enumerate().skip(first).take(count) {
                let words = text::fit(&cell.text, column_width.saturating_sub(2)) + " ";
                line.push_span(cursor(at == selected));
                line.push_span(Span::styled(words, prose::style(cell.tone)));
            }
            lines.push(line);
        }
        let ledger = state.lane().and_then(LaneView::ledger);
        for notice in ledger.iter().flat_map(|ledger| &ledger.notices) {
            lines.extend(prose::paragraph(
                Tone::Doubt,
                &format!("! {}", notice.text),
                width,
            ));
        }
        let column = |place: usize| {
            let start = label_width + 2 + place * column_width;
            (first + place, start..start + column_width)
        };
        let columns = (0..count).map(column).collect();
        Table { lines, columns }
    }
}

impl Dialog for Compare {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        let Some(selected) = state.selection.lane else {
            return Next::Close;
        };
        let shows_table = self.diff.is_none();
        match key.code {
            KeyCode::Enter | KeyCode::Char('q') => return Next::Close,
            KeyCode::Left | KeyCode::Char('h') if shows_table => state.select(neighbour(state, -1)),
            KeyCode::Right | KeyCode::Char('l') | KeyCode::Tab if shows_table => {
                state.select(neighbour(state, 1));
            }
            KeyCode::Char(' ') => self.marked = (self.marked != Some(selected)).then_some(selected),
            KeyCode::Char('d') if shows_table => {
                self.read_diff(state);
            }
            KeyCode::Char('d') => {
                self.diff = None;
                self.scroll = 0;
            }
            KeyCode::Char('L') => {
                let options = LandOptions {
                    pick: true,
                    ..LandOptions::default()
                };
                let lanes = vec![selected.into()];
                begin(
                    state,
                    ProposeLanding {
                        lanes,
                        all_ready: false,
                        options,
                    },
                );
            }
            code => {
                let furthest = match &self.diff {
                    Some((_, lines)) => frame::overflow(state, lines),
                    None => frame::overflow(state, &self.table(state).lines),
                };
                self.scroll = slide(self.scroll, scroll_by(code), furthest + 1);
            }
        }
        Next::Stay
    }

    fn click(&mut self, state: &mut State, target: Target) -> Next {
        if let Target::Item(at) = target
            && let Some(lane) = attempts(state).get(at).map(|view| view.lane().id)
        {
            state.select(Some(lane));
        }
        Next::Stay
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        if let Some((title, lines)) = &self.diff {
            let hints = [("d", "back"), ("L", "pick"), ("Esc", "close")];
            frame::text_dialog(state, title, lines, self.scroll, &hints, canvas);
            return;
        }
        let task = state.lane().map_or("", |view| &view.lane().opening.title);
        let hints = [
            ("←→", "attempt"),
            ("d", "diff"),
            ("Space", "diff from here"),
            ("L", "land, and close the rest"),
        ];
        let Table { lines, columns } = self.table(state);
        let title = format!("Compare: {task}");
        let area = frame::text_dialog(state, &title, &lines, self.scroll, &hints, canvas);
        for (at, range) in columns {
            let column = Rect::new(
                area.x + range.start as u16,
                area.y,
                range.len() as u16,
                area.height,
            );
            canvas.add_target(column.intersection(area), Target::Item(at));
        }
    }
}
