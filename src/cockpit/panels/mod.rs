//! The parts of the screen. Each tab of the panel owns its state, its actions and its drawing.

pub mod agent;
pub mod bars;
pub mod changes;
mod diff_rows;
pub mod evidence;
pub mod files;
pub mod graph;
pub mod history;
mod key_bar;
pub mod list;
pub mod wall;

use std::collections::HashMap;

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

pub use self::diff_rows::{Diff, DiffKey, DiffRow, Form};
use super::actions::Action;
use super::layout;
use super::state::{Focus, Spot, State, Tab};
use super::widgets::frame::{self, Frame};
use super::widgets::{Canvas, Target, prose};
use crate::api::commands::MarkSeen;
use crate::model::attention::Attention;
use crate::model::base::change::LineCount;
use crate::model::base::text;
use crate::model::status::view::LaneView;
use crate::present::tone::{Phrase, Tone};
use crate::present::wording;

/// The list shows this much of a lane's activity at any size.
const SHORT_HEADLINE_WIDTH: usize = 28;

#[derive(Default)]
pub struct Panels {
    pub agent: agent::AgentPanel,
    pub changes: changes::ChangesPanel,
    pub evidence: evidence::EvidencePanel,
    pub files: files::FilesPanel,
    pub graph: graph::GraphView,
    pub history: history::HistoryPanel,
    /// The drawn files of the Changes or the Files tab.
    pub diffs: Vec<Diff>,
    pub shows_wall: bool,
    /// The screens of the panes on the wall, or of the one whose card is open.
    pub screens: HashMap<Spot, Vec<Line<'static>>>,
}

impl Panels {
    /// Forgets all that was about the selected lane. Lanes of one run share their graph.
    pub fn leave_lane(&mut self, keeps_graph: bool) {
        self.agent = Default::default();
        self.changes.leave_lane();
        self.evidence = Default::default();
        self.files = Default::default();
        self.history = Default::default();
        self.diffs.clear();
        if !keeps_graph {
            self.graph = Default::default();
        }
    }
}

/// Opens a tab. This marks the lane as seen, which only selecting its row does not.
pub fn show(state: &mut State, tab: Tab) {
    state.panels.shows_wall = false;
    // The files and the evidence are the lane's, whichever of its panes wrote them.
    if !matches!(tab, Tab::Agent | Tab::History)
        && let Some(parent_lane) = state.lane().and_then(|view| view.lane().parent_lane())
    {
        state.select(Some(parent_lane));
    }
    state.selection.tab = tab;
    mark_seen(state);
}

/// Opens a tab, and gives it the keys.
pub fn focus(state: &mut State, tab: Tab) {
    show(state, tab);
    if state.lane().is_some() {
        state.selection.focus = Focus::Panel;
    }
}

pub fn mark_seen(state: &mut State) {
    let is_unseen = |view: &&LaneView| Attention::of(view) == Attention::Unseen;
    if let Some(lane) = state.lane().filter(is_unseen).map(|view| view.lane().id) {
        state.send(MarkSeen { lane });
    }
}

/// Lets the open tab carry an action out, and says whether it did.
pub fn perform(state: &mut State, action: Action) -> bool {
    if state.panels.shows_wall {
        return wall::perform(state, action);
    }
    match state.selection.tab {
        Tab::Changes => changes::perform(state, action),
        Tab::Files => files::perform(state, action),
        Tab::Graph => graph::perform(state, action),
        Tab::History => history::perform(state, action),
        Tab::Agent | Tab::Evidence => false,
    }
}

/// Scrolls the open tab, or moves its cursor.
pub fn scroll(state: &mut State, by: isize) {
    match state.selection.tab {
        Tab::Agent => agent::scroll(state, by),
        Tab::Changes => changes::scroll(state, by),
        Tab::Evidence => evidence::scroll(state, by),
        Tab::Files => files::scroll(state, by),
        Tab::Graph => graph::pan(state, (0, by)),
        Tab::History => history::scroll(state, by),
    }
}

pub fn click_item(state: &mut State, at: usize) {
    match state.selection.tab {
        Tab::Changes => changes::select(state, at, 0),
        Tab::Files => files::click(state, at),
        Tab::Graph => graph::click(state, at),
        Tab::History => history::click(state, at),
        Tab::Agent | Tab::Evidence => {}
    }
}

pub fn is_visible(state: &State) -> bool {
    !state.panels.shows_wall && !layout::panel(state).is_empty()
}

pub fn page(state: &State) -> isize {
    usize::from(layout::panel(state).height.saturating_sub(3).max(1)).cast_signed()
}

pub fn draw(state: &State, area: Rect, canvas: &mut Canvas) {
    if area.is_empty() {
        return;
    }
    let has_focus = state.selection.focus != Focus::List;
    let mut frame = Frame::draw(area, has_focus, canvas);
    let Some(view) = state.lane() else {
        return say(&welcome(state), frame.inner, canvas);
    };
    canvas.add_target(area, Target::Panel);
    draw_tabs(state, view, frame.top, canvas);
    let room = usize::from(frame.bottom.width).saturating_sub(2);
    let mut facts = prose::joined_to_fit(&facts(state, view), room);
    facts.insert(0, " ".into());
    facts.push(" ".into());
    canvas.put_next(&mut frame.bottom, facts);

    let area = frame.inner;
    match state.selection.tab {
        Tab::Agent => agent::draw(state, view, area, canvas),
        Tab::Graph => graph::draw(state, area, canvas),
        Tab::History => history::draw(state, area, canvas),
        _ if view.lane().parent_lane().is_some() => {
            let words = "This is a further pane. The files and the evidence are its lane's.";
            say(words, area, canvas);
        }
        _ if view.review.is_none() => say("Reading the lane's files…", area, canvas),
        Tab::Changes => changes::draw(state, view, area, canvas),
        Tab::Evidence => evidence::draw(state, view, area, canvas),
        Tab::Files => files::draw(state, view, area, canvas),
    }
}

fn draw_tabs(state: &State, view: &LaneView, mut edge: Rect, canvas: &mut Canvas) {
    for tab in Tab::ALL.into_iter().rev() {
        let label = if tab == state.selection.tab {
            format!("[{}]", tab.title()).bold()
        } else {
            format!(" {} ", tab.title()).dim()
        };
        let place = canvas.put_last(&mut edge, label);
        canvas.add_target(place, Target::Tab(tab));
    }
    let opening = &view.lane().opening;
    let words = Some(opening.title.as_str()).filter(|title| !title.is_empty());
    let words = text::line(words.unwrap_or(view.lane().name()));
    let words = text::cut(&words, usize::from(edge.width).saturating_sub(3));
    let has_focus = state.selection.focus != Focus::List;
    canvas.put_next(&mut edge, frame::title(&words, has_focus));
}

/// What the panel's lower edge says of the lane, most important first.
fn facts(state: &State, view: &LaneView) -> Vec<Phrase> {
    let mut evidence = list::evidence(view);
    // That mark would look like one more separator.
    evidence.text = evidence.text.trim_start_matches("· ").into();
    let status = view.lane_state.status();
    let mut facts = vec![
        Tone::Plain.say(view.lane().name()),
        Tone::Faint.say(wording::worker(view)),
        Tone::Faint.say(if view.lane().is_closed() {
            "closed"
        } else {
            status.state.word()
        }),
        evidence,
        wording::pull(view),
    ];
    let row = state.here.rows().find(|row| state.is_selected(row));
    if let Some(headline) = row.and_then(|row| list::headline(state, &row)) {
        let may_be_cut = text::width(&headline.text) > SHORT_HEADLINE_WIDTH;
        if may_be_cut || layout::areas(state).list.is_empty() {
            // The agent and its state make way.
            let room =
                usize::from(layout::panel(state).width).saturating_sub(facts[0].text.len() + 5);
            facts.splice(1..3, [headline.tone.say(text::cut(&headline.text, room))]);
        }
    }
    if !view.changes().is_empty() && view.lane().parent_lane().is_none() {
        let files = text::count(view.changes().len(), "file");
        let lines = LineCount::total(view.changes());
        facts.push(Tone::Faint.say(format!("{files} {lines}")));
    }
    let pane = view.lane_state.pane.as_ref();
    let usage = pane.and_then(|pane| pane.usage.describe());
    facts.extend(usage.map(|usage| Tone::Faint.say(usage)));
    facts
}

fn welcome(state: &State) -> String {
    let key = |action| state.preferences.keymap.hint(action);
    if !state.selection.filter.is_empty() {
        return "No lane matches. Esc clears the filter.".into();
    }
    let mut words = String::new();
    if state.here.needs_init {
        words += &format!(
            "This project is not set up yet. Press {} to have Sluice find its checks and try \
             them, as `sluice init` does.\n\n",
            key(Action::Init)
        );
    }
    words
        + &format!(
            "No lanes are open. Press {} to give an agent a task.\n\nIt gets a branch, a worktree \
             and a terminal of its own. Sluice runs the checks when it is done, and again on the \
             merged result before anything lands.",
            key(Action::New)
        )
}

/// Fills a tab that has nothing to show with a few words.
fn say(words: &str, area: Rect, canvas: &mut Canvas) {
    let lead = if area.height > 6 { "\n" } else { "" };
    let lines = prose::paragraph(Tone::Plain, &format!("{lead}{words}"), area.width);
    canvas.put(&lines, area);
}
