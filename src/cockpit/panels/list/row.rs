//! What a lane's row says.

use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::cockpit::state::{Row, State};
use crate::cockpit::widgets::{cursor, prose};
use crate::model::attention::Group;
use crate::model::base::change::LineCount;
use crate::model::base::text;
use crate::model::status::view::LaneView;
use crate::present::tone::{Phrase, Tone};
use crate::present::wording;

/// The cursor, the mark and a space.
const LEAD_WIDTH: usize = 3;
const MAX_AGENT_WIDTH: usize = 16;

/// Colour is kept for what needs a person, so work under way has none.
pub fn calm(phrase: Phrase) -> Phrase {
    match phrase.tone {
        Tone::Active => Phrase {
            tone: Tone::Faint,
            ..phrase
        },
        _ => phrase,
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

/// The task's title. Before it goes as much of the lane's name as the title does not say, which
/// tells several attempts at one task apart.
pub fn label(state: &State, Row { board, view, .. }: &Row) -> String {
    let lane = view.lane();
    let name = lane.name();
    let title = text::cut(&text::line(&lane.opening.title), 200);
    let lowercase = title.to_lowercase();
    let is_in_title = |word: &&str| words(&lowercase).any(|other| other == word.to_lowercase());
    let has_twin = board.lanes.iter().map(LaneView::lane).any(|other| {
        other.id != lane.id && other.opening.title == lane.opening.title && !other.is_closed()
    });
    let rest = Vec::from_iter(words(name).skip_while(is_in_title)).join("-");
    let label = if lane.parent_lane().is_some() {
        format!("└ {name}")
    } else if let Some(part) = &lane.opening.part {
        format!("{}: {title}", part.node)
    } else if title.is_empty() || title == name {
        name.to_owned()
    } else if rest.is_empty() {
        title
    } else if has_twin {
        format!("{rest}: {title}")
    } else {
        format!("{name}: {title}")
    };
    let place = board.marked.iter().position(|marked| *marked == lane.id);
    let place = place.map(|place| format!("{}. ", place + 1));
    place.unwrap_or_default() + &state.prefix(board.number) + &label
}

/// A lane whose files have changed never reads as passed.
pub fn evidence(view: &LaneView) -> Phrase {
    match wording::evidence(view) {
        passed if view.is_outdated && passed.tone == Tone::Good => Tone::Faint.say("… rereading"),
        other => calm(other),
    }
}

/// What the lane asks or is doing, if there is more to say than its state.
pub fn headline(state: &State, row: &Row) -> Option<Phrase> {
    if let Some(request) = state.inbox.request_of(row.spot()) {
        return Some(Tone::Doubt.say(request));
    }
    let edit = row.board.last_edit(row.view.lane().id);
    let edit = edit.map(|name| Tone::Faint.say(format!("editing {name}")));
    let headline = match wording::headline(row.view, state.now) {
        Some(headline) if headline.tone != Tone::Faint => headline,
        lesser => edit.or(lesser)?,
    };
    (!row.view.is_outdated || headline.tone != Tone::Good).then(|| calm(headline))
}

fn plain_state(row: &Row) -> Phrase {
    match wording::state(row.view) {
        state if state.tone == Tone::Plain => Tone::Faint.say(state.text),
        state => calm(state),
    }
}

/// One phrase on the lane, for where there is no room for columns.
pub fn activity(state: &State, row: &Row) -> Phrase {
    let pull = Some(wording::pull(row.view)).filter(|pull| !pull.text.is_empty());
    headline(state, row)
        .or(pull)
        .unwrap_or_else(|| match row.group {
            Group::Failed | Group::Review if row.view.lane().parent_lane().is_none() => {
                evidence(row.view)
            }
            _ => plain_state(row),
        })
}

fn size(view: &LaneView) -> String {
    if view.changes().is_empty() || view.lane().parent_lane().is_some() {
        return String::new();
    }
    LineCount::total(view.changes()).to_string()
}

fn age(state: &State, view: &LaneView) -> String {
    let pane = view
        .lane_state
        .pane
        .as_ref()
        .filter(|_| view.lane_state.run.is_none());
    let since = pane.map(|_| view.lane_state.status().since);
    since.map_or_else(String::new, |since| text::age(state.now.since(since)))
}

fn cell(phrase: &Phrase, width: usize) -> Span<'static> {
    Span::styled(text::fit(&phrase.text, width), prose::style(phrase.tone))
}

/// The cursor, the mark, and the label in `width` columns.
fn start(state: &State, row: &Row, width: usize) -> Vec<Span<'static>> {
    let is_selected = state.is_selected(row);
    let mut label = Span::raw(text::cut(&label(state, row), width));
    let padding = " ".repeat(width.saturating_sub(label.width()));
    if is_selected {
        label = label.bold();
    }
    if row.board.marked.contains(&row.view.lane().id) {
        label = label.cyan();
    } else if is_selected && state.preferences.theme.tints.is_none() {
        label = label.reversed();
    }
    let mark = prose::span(&calm(wording::mark(row.view)));
    vec![cursor(is_selected), mark, " ".into(), label, padding.into()]
}

/// The label, and at the right edge as much of `note` as leaves the label most of the line.
fn with_note(state: &State, row: &Row, note: &Phrase, width: usize) -> Line<'static> {
    let room = width.saturating_sub(LEAD_WIDTH + 3);
    let kept = text::width(&label(state, row)).min(room * 3 / 5);
    let note_width = text::width(&note.text).min(room - kept);
    let mut spans = start(state, row, room - note_width);
    spans.extend(["  ".into(), cell(note, note_width)]);
    Line::from(spans)
}

pub fn title_line(state: &State, row: &Row, width: usize) -> Line<'static> {
    let note = if row.group == Group::Review && !size(row.view).is_empty() {
        size(row.view)
    } else {
        let agent = text::cut(&wording::worker(row.view), MAX_AGENT_WIDTH);
        format!("{agent} {}", age(state, row.view))
    };
    with_note(state, row, &Tone::Faint.say(note.trim_end()), width)
}

pub fn activity_line(state: &State, row: &Row, width: usize) -> Line<'static> {
    let activity = cell(&activity(state, row), width.saturating_sub(LEAD_WIDTH + 1));
    Line::from(vec![cursor(state.is_selected(row)), "  ".into(), activity])
}

pub fn is_activity_cut(state: &State, row: &Row, width: usize) -> bool {
    text::width(&activity(state, row).text) + LEAD_WIDTH + 1 > width
}

/// The first line of the activity, or else the rest of it.
pub fn activity_part(state: &State, row: &Row, width: usize, part: usize) -> Line<'static> {
    let room = width.saturating_sub(LEAD_WIDTH + 1);
    let Phrase { text: whole, tone } = activity(state, row);
    let first = text::wrap(&whole, room.max(1))
        .first()
        .copied()
        .unwrap_or_default();
    let rest = whole.strip_prefix(first).unwrap_or_default().trim_start();
    let words = cell(&tone.say(if part == 0 { first } else { rest }), room);
    Line::from(vec![cursor(state.is_selected(row)), "  ".into(), words])
}

pub fn compact_line(state: &State, row: &Row, width: usize) -> Line<'static> {
    let activity = activity(state, row);
    // Its mark says that it is ready.
    let note = if row.group == Group::Review && activity.tone == Tone::Good {
        Tone::Faint.say(size(row.view))
    } else {
        activity
    };
    with_note(state, row, &note, width)
}

/// The widths of the columns of a wide list. One that does not fit has none.
pub struct Columns {
    label: usize,
    activity: usize,
    pull: usize,
    evidence: usize,
    size: usize,
    agent: usize,
    age: usize,
}

impl Columns {
    pub fn fit<'a>(state: &State, rows: impl Iterator<Item = &'a Row<'a>>, width: u16) -> Self {
        let mut columns = Self {
            label: 0,
            activity: 0,
            pull: 0,
            // Room for the usual words, so that the columns do not shift as those change.
            evidence: 15,
            size: 0,
            agent: 0,
            age: 3,
        };
        if width < super::MIN_WIDTH_FOR_COLUMNS {
            return columns;
        }
        let widen = |column: &mut usize, words: &str, most: usize| {
            *column = text::width(words).min(most).max(*column);
        };
        for row in rows {
            widen(&mut columns.label, &label(state, row), 60);
            widen(&mut columns.activity, &Self::activity(state, row).text, 80);
            widen(&mut columns.pull, &wording::pull(row.view).text, 30);
            widen(&mut columns.evidence, &evidence(row.view).text, 20);
            widen(&mut columns.size, &size(row.view), 14);
            widen(
                &mut columns.agent,
                &wording::worker(row.view),
                MAX_AGENT_WIDTH,
            );
        }
        columns.share(width.into());
        columns
    }

    /// Gives up the lesser columns until the label and the activity have enough, and then shares
    /// the rest between those two.
    fn share(&mut self, width: usize) {
        let needed = self.label.min(30) + self.activity.min(28);
        let rest = |columns: &Self| {
            let Self {
                pull,
                evidence,
                size,
                agent,
                age,
                ..
            } = *columns;
            let others = [pull, evidence, size, agent, age]
                .into_iter()
                .filter(|width| *width > 0);
            width.saturating_sub(LEAD_WIDTH + 3 + others.map(|width| width + 2).sum::<usize>())
        };
        if rest(self) < needed {
            self.age = 0;
        }
        if rest(self) < needed {
            self.agent = 0;
        }
        if rest(self) < needed && self.pull > 0 {
            self.size = 0;
        }
        if rest(self) < needed {
            self.evidence = 0;
        }
        let room = rest(self);
        self.label = self
            .label
            .min((room / 2).max(room.saturating_sub(self.activity)));
        self.activity = room - self.label;
    }

    fn activity(state: &State, row: &Row) -> Phrase {
        headline(state, row).unwrap_or_else(|| plain_state(row))
    }

    pub fn line(&self, state: &State, row: &Row) -> Line<'static> {
        let view = row.view;
        let activity = if self.evidence == 0 && self.pull == 0 {
            activity(state, row)
        } else {
            Self::activity(state, row)
        };
        let mut spans = start(state, row, self.label);
        for (phrase, width) in [
            (activity, self.activity),
            (wording::pull(view), self.pull),
            (evidence(view), self.evidence),
            (Tone::Faint.say(size(view)), self.size),
            (Tone::Faint.say(wording::worker(view)), self.agent),
            (Tone::Faint.say(age(state, view)), self.age),
        ] {
            if width > 0 {
                spans.extend(["  ".into(), cell(&phrase, width)]);
            }
        }
        Line::from(spans)
    }
}
