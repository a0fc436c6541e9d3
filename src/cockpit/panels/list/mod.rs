//! The list of lanes, in groups. Blocked lanes stay in sight while the rest scrolls.

mod row;

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;

pub use self::row::{activity, calm, evidence, headline, label};
use crate::cockpit::actions::Action;
use crate::cockpit::state::{Focus, Row, State};
use crate::cockpit::widgets::frame::{self, Frame};
use crate::cockpit::widgets::{Canvas, Target, prose, slide, window};
use crate::model::attention::Group;
use crate::model::base::text;
use crate::present::tone::Tone;
use crate::present::wording;

/// From this width on, a row is one line with columns.
const MIN_WIDTH_FOR_COLUMNS: u16 = 74;
/// The lanes that are not blocked keep this many lines, however many are blocked.
const MIN_SCROLLING_HEIGHT: usize = 4;

#[derive(Clone, Copy)]
enum ListLine<'a> {
    Heading(Group),
    /// A lane's only line.
    Whole(Row<'a>),
    /// The first of a lane's two lines.
    Title(Row<'a>),
    Activity(Row<'a>),
    /// Where there is room, a long activity takes two lines.
    ActivityPart(Row<'a>, usize),
}

impl ListLine<'_> {
    fn row(&self) -> Option<&Row<'_>> {
        match self {
            Self::Heading(_) => None,
            Self::Whole(row)
            | Self::Title(row)
            | Self::Activity(row)
            | Self::ActivityPart(row, _) => Some(row),
        }
    }
}

/// The lines of the list. Lanes up to the group `detailed` get two.
fn lines<'a>(rows: &[Row<'a>], detailed: Option<Group>) -> Vec<ListLine<'a>> {
    let mut lines = Vec::new();
    for group in rows.chunk_by(|one, next| one.group == next.group) {
        lines.push(ListLine::Heading(group[0].group));
        for row in group {
            if Some(row.group) <= detailed {
                lines.extend([ListLine::Title(*row), ListLine::Activity(*row)]);
            } else {
                lines.push(ListLine::Whole(*row));
            }
        }
    }
    lines
}

/// The same lines, with each activity that would be cut in two parts.
fn unfold<'a>(state: &State, lines: &[ListLine<'a>], width: u16) -> Vec<ListLine<'a>> {
    let mut unfolded = Vec::new();
    for line in lines {
        match line {
            ListLine::Activity(row) if row::is_activity_cut(state, row, width.into()) => {
                unfolded.extend([0, 1].map(|part| ListLine::ActivityPart(*row, part)));
            }
            line => unfolded.push(*line),
        }
    }
    unfolded
}

fn usual_detail(width: u16) -> Group {
    if width >= MIN_WIDTH_FOR_COLUMNS {
        Group::Blocked
    } else {
        Group::Failed
    }
}

/// The height, with its border, at which the list would not have to scroll.
pub fn wanted_height(state: &State, width: u16) -> u16 {
    let rows = state.rows();
    if rows.is_empty() && state.folded() == 0 {
        return 0;
    }
    let length = lines(&rows, Some(usual_detail(width.saturating_sub(2)))).len();
    u16::try_from(length + 2).unwrap_or(u16::MAX)
}

/// The lines for an area, and how many of the first stay in place.
fn arrange<'a>(rows: &[Row<'a>], area: Rect) -> (Vec<ListLine<'a>>, usize) {
    let height = usize::from(area.height);
    let usual = usual_detail(area.width);
    if area.width < MIN_WIDTH_FOR_COLUMNS {
        for detailed in [Group::Done, Group::Review] {
            let lines = lines(rows, Some(detailed));
            if lines.len() <= height {
                return (lines, 0);
            }
        }
    }
    let blocked = rows.partition_point(|row| row.group == Group::Blocked);
    for detailed in [Some(usual), None] {
        let pinned = lines(&rows[..blocked], detailed).len();
        let lines = lines(rows, detailed);
        if lines.len() <= height || pinned + MIN_SCROLLING_HEIGHT <= height {
            return (lines, pinned);
        }
    }
    // Not even one line each fits, so only the oldest can stay.
    (
        lines(rows, None),
        height.saturating_sub(MIN_SCROLLING_HEIGHT * 2),
    )
}

pub fn move_by(state: &mut State, by: isize) {
    let rows = state.rows();
    let at = state.row_index().map_or(0, |at| slide(at, by, rows.len()));
    if let Some(spot) = rows.get(at).map(Row::spot) {
        state.go_to(spot);
    }
}

pub fn draw(state: &State, area: Rect, canvas: &mut Canvas) {
    if area.is_empty() {
        return;
    }
    let has_focus = state.selection.focus == Focus::List;
    let mut frame = Frame::draw(area, has_focus, canvas);
    canvas.add_target(area, Target::List);
    canvas.put_next(&mut frame.top, frame::title("Lanes", has_focus));

    let rows = state.rows();
    let (mut lines, mut pinned) = arrange(&rows, frame.inner);
    let height = usize::from(frame.inner.height);
    if lines.len() <= height
        && let unfolded = unfold(state, &lines, frame.inner.width)
        && unfolded.len() <= height
    {
        (lines, pinned) = (unfolded, 0);
    }
    let (fixed, scrolling) = lines.split_at(pinned.min(lines.len()));
    let heights = [Constraint::Length(pinned as u16), Constraint::Fill(1)];
    let [above, below] = frame.inner.layout(&Layout::vertical(heights));
    let is_selected = |line: &ListLine| line.row().is_some_and(|row| state.is_selected(row));
    let at = scrolling.iter().position(is_selected).unwrap_or(0);
    let first = window(at, scrolling.len(), below.height);
    let end = (first + usize::from(below.height)).min(scrolling.len());

    let mut shown = Vec::from_iter(fixed.iter().copied().zip(above.rows()));
    shown.extend(scrolling[first..end].iter().copied().zip(below.rows()));
    let mut hidden_above = count_lanes(&scrolling[..first]);
    // The top line says which group it is in, and how many lanes are above it.
    if first > 0
        && first != at
        && let Some((line, _)) = shown.get_mut(fixed.len())
        && let Some(group) = line.row().map(|row| row.group)
    {
        hidden_above += count_lanes(&[*line]);
        *line = ListLine::Heading(group);
    }
    let columns = row::Columns::fit(
        state,
        shown.iter().filter_map(|(line, _)| line.row()),
        frame.inner.width,
    );
    for (line, place) in &shown {
        draw_line(state, line, &rows, &columns, *place, canvas);
    }
    if hidden_above > 0
        && let Some(mut top) = below.rows().next()
    {
        canvas.put_last(&mut top, format!(" ↑ {hidden_above} more ").dim());
    }
    if let hidden_below @ 1.. = count_lanes(&scrolling[end..]) {
        canvas.put_last(&mut frame.bottom, format!(" ↓ {hidden_below} more "));
    }
    draw_folds(state, frame.bottom, canvas);
}

fn count_lanes(lines: &[ListLine]) -> usize {
    let starts_a_lane = |line: &&ListLine| matches!(line, ListLine::Whole(_) | ListLine::Title(_));
    lines.iter().filter(starts_a_lane).count()
}

fn draw_line(
    state: &State,
    line: &ListLine,
    rows: &[Row],
    columns: &row::Columns,
    place: Rect,
    canvas: &mut Canvas,
) {
    let width = place.width.into();
    let drawn = match line {
        ListLine::Heading(group) => heading(*group, rows),
        ListLine::Whole(row) if place.width >= MIN_WIDTH_FOR_COLUMNS => columns.line(state, row),
        ListLine::Whole(row) => row::compact_line(state, row, width),
        ListLine::Title(row) => row::title_line(state, row, width),
        ListLine::Activity(row) => row::activity_line(state, row, width),
        ListLine::ActivityPart(row, part) => row::activity_part(state, row, width, *part),
    };
    canvas.put([&drawn], place);
    if let Some(row) = line.row() {
        canvas.add_target(place, Target::Lane(row.spot()));
        if row.view.lane_state.lost_link().is_some() {
            canvas.set_style(place, Style::new().dim());
        }
        if let Some(tints) = state
            .preferences
            .theme
            .tints
            .filter(|_| state.is_selected(row))
        {
            canvas.set_style(place, Style::new().bg(tints.selection));
        }
    }
}

fn heading(group: Group, rows: &[Row]) -> Line<'static> {
    let is_counted = |row: &&Row| row.group == group && row.view.lane().parent_lane().is_none();
    let count = rows.iter().filter(is_counted).count();
    let tone = match group {
        Group::Blocked => Tone::Doubt,
        Group::Failed => Tone::Bad,
        Group::Review => Tone::Good,
        Group::Working | Group::Done => Tone::Faint,
    };
    let name = prose::span(&tone.say(format!(" {}", group.heading().to_uppercase())));
    Line::from(vec![name.bold(), format!(" {count}").dim()])
}

/// Counts what the list leaves out. A click on a count shows it.
fn draw_folds(state: &State, mut edge: Rect, canvas: &mut Canvas) {
    let queued: usize = state
        .boards()
        .map(|board| board.autopilot.queued_tasks)
        .sum();
    for (count, words, action) in [
        (state.folded(), "landed", Action::ShowClosed),
        (queued, "queued", Action::Autopilot),
    ] {
        if count > 0 {
            let place = canvas.put_next(&mut edge, format!(" ▸ {count} {words} ").dim());
            canvas.add_target(place, Target::Action(action));
        }
    }
}

/// Names the other lanes that need the operator, in one line.
pub fn draw_strip(state: &State, mut area: Rect, canvas: &mut Canvas) {
    if area.is_empty() {
        return;
    }
    canvas.add_target(area, Target::List);
    canvas.put_next(&mut area, " ◂ Lanes ".dim());
    let mut rows = state.rows();
    rows.retain(|row| row.group.needs_operator() && !state.is_selected(row));
    let room = (usize::from(area.width).saturating_sub(5) / rows.len().max(1)).clamp(22, 40);
    for (at, row) in rows.iter().enumerate() {
        if usize::from(area.width) < room {
            canvas.put_next(&mut area, format!(" +{}", rows.len() - at).dim());
            return;
        }
        let label = format!(" {} ", text::cut(&label(state, row), room - 4));
        let mark = prose::span(&calm(wording::mark(row.view)));
        let place = canvas.put_next(&mut area, vec![" ".into(), mark, label.into()]);
        canvas.add_target(place, Target::Lane(row.spot()));
    }
}
