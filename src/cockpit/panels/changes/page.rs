//! Draws the Changes tab: the part of the continuous diff that is around the cursor.

use std::collections::VecDeque;

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::{ChangesPanel, cursor, is_viewed, rows_of, summary};
use crate::cockpit::actions::Action;
use crate::cockpit::panels::{self, evidence, files};
use crate::cockpit::state::State;
use crate::cockpit::widgets::{Canvas, Target, frame, prose};
use crate::model::base::text;
use crate::model::status::view::LaneView;
use crate::present::tone::Tone;

/// Narrower than this, the diff needs all the room, and its headings say which file is which.
const MIN_WIDTH_FOR_LIST: u16 = 120;

/// A line of the page, and what a click on it means.
struct Placed {
    line: Line<'static>,
    target: Option<Target>,
}

fn split(panel: &ChangesPanel, area: Rect) -> (Option<Rect>, Rect) {
    if area.width < MIN_WIDTH_FOR_LIST || panel.changes.len() < 2 {
        return (None, area);
    }
    let (list, rest) = files::split(area);
    (Some(list), rest)
}

/// The width of the diff, without the cursor's column.
pub fn diff_width(panel: &ChangesPanel, area: Rect) -> u16 {
    split(panel, area).1.width.saturating_sub(1)
}

pub fn draw(state: &State, view: &LaneView, area: Rect, canvas: &mut Canvas) {
    let panel = &state.panels.changes;
    if panel.changes.is_empty() {
        return draw_empty(state, view, area, canvas);
    }
    let (list, area) = split(panel, area);
    if let Some(list) = list {
        let list = files::draw_border(list, canvas);
        let selected = panel.at();
        canvas.put_list(panel.changes.len(), selected, list, |at| {
            let change = &panel.changes[at];
            let mark = if is_viewed(view, change) {
                '✓'
            } else {
                change.kind.letter()
            };
            let size = format!(" {}", change.size());
            let path = prose::revealed(&change.path);
            files::entry(mark, &path, &size, list.width, at == selected)
        });
    }
    let page = Page { state, view, area };
    let (lines, has_more) = page.around_cursor();
    for (placed, row) in lines.iter().zip(area.rows()) {
        (&placed.line).render(row, canvas);
        if let Some(target) = placed.target {
            canvas.add_target(row, target);
        }
    }
    if has_more {
        frame::more(page.rows_below(&lines), area, canvas);
    }
}

fn draw_empty(state: &State, view: &LaneView, area: Rect, canvas: &mut Canvas) {
    let has_fork = (view.review.as_ref()).is_some_and(|review| review.fork.is_some());
    let words = if state.panels.changes.turn.is_some() {
        "The tree was the same at the checkpoint before. Esc goes back to the lane's changes."
            .into()
    } else if !view.changes().is_empty() {
        let key = state.preferences.keymap.hint(Action::OnlyUnread);
        format!("You have viewed every change. {key} shows them all again.")
    } else if has_fork && view.landed().is_none() {
        "Nothing has changed yet.".into()
    } else {
        return evidence::draw(state, view, area, canvas);
    };
    panels::say(&words, area, canvas);
}

struct Page<'a> {
    state: &'a State,
    view: &'a LaneView,
    area: Rect,
}

impl Page<'_> {
    /// The lines that fill the area, and whether there are more below them.
    fn around_cursor(&self) -> (VecDeque<Placed>, bool) {
        let height = usize::from(self.area.height);
        let (file, row) = cursor(self.state);
        let mut lines: VecDeque<_> = self.after(file, row).take(height + 1).collect();
        let summary = self.summary();
        // On the first row, the whole summary is in sight above the cursor.
        let above = (height / 2)
            .max(summary.len() + 1)
            .max(height.saturating_sub(lines.len()))
            .min(height.saturating_sub(1));
        let earlier = self.before(file, row).chain(summary.into_iter().rev());
        for placed in earlier.take(above) {
            lines.push_front(placed);
        }
        // The top line names the file that it is in, so that the cursor's file is never unnamed.
        if let Some(top) = lines.front_mut()
            && let Some(Target::DiffRow {
                file: top_file,
                row: top_row,
            }) = top.target
            && (top_file, top_row) != (file, row)
        {
            *top = self.heading(top_file);
        }
        let has_more = lines.len() > height;
        lines.truncate(height);
        (lines, has_more)
    }

    /// From this row to the end of the last file.
    fn after(&self, file: usize, row: usize) -> impl Iterator<Item = Placed> {
        let files = file..self.state.panels.changes.changes.len();
        files.flat_map(move |next| {
            let first = if next == file { row } else { 0 };
            let rows =
                (first..rows_of(self.state, next).len()).flat_map(move |at| self.row(next, at));
            let heading = (next != file).then(|| [Placed::blank(), self.heading(next)]);
            heading.into_iter().flatten().chain(rows)
        })
    }

    /// From the line above this row back to the first heading.
    fn before(&self, file: usize, row: usize) -> impl Iterator<Item = Placed> {
        (0..=file).rev().flat_map(move |next| {
            let end = if next == file {
                row
            } else {
                rows_of(self.state, next).len()
            };
            let rows = (0..end)
                .rev()
                .flat_map(move |at| self.row(next, at).into_iter().rev());
            rows.chain([self.heading(next)])
                .chain((next > 0).then(Placed::blank))
        })
    }

    /// It counts a file that is not drawn yet by its changed lines.
    fn rows_below(&self, lines: &VecDeque<Placed>) -> usize {
        let place = |placed: &Placed| match placed.target? {
            Target::DiffRow { file, row } => Some((file, row + 1)),
            Target::Item(file) => Some((file, 0)),
            _ => None,
        };
        let (last_file, shown) = lines.iter().rev().find_map(place).unwrap_or_default();
        let changes = self.state.panels.changes.changes.iter().enumerate();
        let mut count = 0;
        for (file, change) in changes.skip(last_file) {
            let changed = change.lines.map_or(1, |lines| lines.added + lines.removed);
            count += rows_of(self.state, file).len().max(changed);
        }
        count.saturating_sub(shown).max(1)
    }

    fn summary(&self) -> Vec<Placed> {
        let panel = &self.state.panels.changes;
        let mut lines = match &panel.turn {
            Some((number, _)) => {
                let words = format!("The changes up to checkpoint {number}. Esc goes back.");
                prose::paragraph(Tone::Doubt, &words, self.area.width)
            }
            None => summary::lines(self.state, self.view, self.area),
        };
        if self.area.height > 12 {
            lines.push(Line::default());
        }
        let placed = |line| Placed { line, target: None };
        lines.into_iter().map(placed).collect()
    }

    fn heading(&self, file: usize) -> Placed {
        let panel = &self.state.panels.changes;
        let change = &panel.changes[file];
        let mut facts = vec![
            change.size(),
            format!("file {} of {}", file + 1, panel.changes.len()),
        ];
        if is_viewed(self.view, change) {
            facts.push("viewed".into());
        }
        let comments = self.view.lane().comments.iter();
        if let count @ 1.. = comments
            .filter(|each| each.spot.path == change.path)
            .count()
        {
            facts.push(text::count(count, "comment"));
        }
        if panel.only_unread && panel.turn.is_none() {
            facts.push("since you looked".into());
        }
        let facts = format!("  {} ", facts.join(" · "));
        let room = usize::from(self.area.width).saturating_sub(text::width(&facts) + 4);
        let path = files::shorten(&prose::revealed(&change.title()), room);
        let rule = "─".repeat(room.saturating_sub(text::width(&path)));
        let title = format!(" {} {path}", change.kind.letter());
        Placed {
            line: Line::from(vec![title.blue().bold(), facts.dim(), rule.dim()]),
            target: Some(Target::Item(file)),
        }
    }

    /// A row of a file, and below it the comment on it.
    fn row(&self, file: usize, row: usize) -> Vec<Placed> {
        let rows = rows_of(self.state, file);
        let target = Some(Target::DiffRow { file, row });
        let lead = if cursor(self.state) == (file, row) {
            "▶".cyan()
        } else {
            " ".into()
        };
        let mut line = rows[row].line.clone();
        line.spans.insert(0, lead);
        let mut lines = vec![Placed { line, target }];

        let spot = &rows[row].spot;
        let ends_its_line = rows.get(row + 1).is_none_or(|next| next.spot != *spot);
        let mut comments = self.view.lane().comments.iter();
        if let Some(spot) = spot.as_ref().filter(|_| ends_its_line)
            && let Some(comment) = comments.find(|comment| comment.spot.is_at(spot))
        {
            let by = comment.reviewer.as_ref().map(|name| format!("{name}: "));
            let words = text::line(&format!("└ {}{}", by.unwrap_or_default(), comment.text));
            for line in prose::lines(&Tone::Doubt.lines(4, &words), self.area.width) {
                lines.push(Placed { line, target });
            }
        }
        lines
    }
}

impl Placed {
    fn blank() -> Self {
        Self {
            line: Line::default(),
            target: None,
        }
    }
}
