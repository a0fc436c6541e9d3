//! The bottom bar, with the keys that apply now and the likeliest first.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::graph::{self, Shown};
use crate::cockpit::actions::{self, Action};
use crate::cockpit::keymap::Key;
use crate::cockpit::state::{Focus, State, Tab};
use crate::cockpit::widgets::{Canvas, Target, hint_width};
use crate::model::attention::Group;
use crate::model::autopilot;
use crate::model::evidence::ledger::Reading;
use crate::model::status::view::LaneView;
use crate::model::workflow::event::RunState;

/// More than this is no longer read at a glance.
const MAX_KEYS: usize = 8;

struct Offer {
    key: String,
    label: String,
    target: Target,
}

impl Offer {
    fn of(state: &State, action: Action) -> Option<Self> {
        Some(Self {
            key: state.preferences.keymap.keys(action).next()?.to_string(),
            label: actions::label(state, action),
            target: Target::Action(action),
        })
    }

    fn width(&self) -> usize {
        hint_width(&self.key, &self.label)
    }
}

pub fn draw(state: &State, mut area: Rect, canvas: &mut Canvas) {
    if state.selection.focus == Focus::Terminal {
        canvas.put_hint(
            &mut area,
            &state.preferences.back_key,
            "back",
            Some(Target::List),
        );
        canvas.put_next(&mut area, "  Every other key goes to this terminal.".dim());
        return;
    }
    let always = [Action::Palette, Action::Help].into_iter();
    let mut last = Vec::from_iter(always.filter_map(|action| Offer::of(state, action)));
    if state.selection.focus == Focus::Panel {
        let back = Offer {
            key: "Esc".into(),
            label: "list".into(),
            target: Target::Key(Key::ESCAPE),
        };
        last.insert(0, back);
    }
    let mut room = usize::from(area.width).saturating_sub(last.iter().map(Offer::width).sum());
    let mut offered = Vec::new();
    let mut offers = Vec::new();
    for action in candidates(state) {
        if offered.contains(&action) || !actions::applies(state, action) {
            continue;
        }
        offered.push(action);
        let Some(offer) = Offer::of(state, action) else {
            continue;
        };
        if offer.width() > room || offers.len() == MAX_KEYS {
            break;
        }
        room -= offer.width();
        offers.push(offer);
    }
    for offer in offers.iter().chain(&last) {
        canvas.put_hint(&mut area, &offer.key, &offer.label, Some(offer.target));
    }
}

/// The actions that may be wanted now, most likely first.
fn candidates(state: &State) -> Vec<Action> {
    use Action::*;
    let mut actions = vec![Approvals];
    match (state.lane(), graph::shown(state)) {
        (None, _) => actions.extend([Init, New, Rituals, NextProject, ShowClosed, Quit]),
        _ if state.panels.shows_wall => actions.extend([Attach, Message, Pin, Hide, Wall, Close]),
        (Some(view), _) if view.lane().is_closed() => {
            actions.extend([Resume, Changes, Evidence, ShowClosed, New]);
        }
        (_, Some(shown)) => actions.extend(in_the_graph(shown)),
        (Some(view), None) => {
            actions.extend(pressing(state, view));
            actions.extend(in_the_tab(state, view));
            actions.extend([NextUrgent, New, Attach, Changes, Message, NextProject]);
            actions.extend([Init, Evidence, Land, Close, Filter]);
        }
    }
    actions
}

fn in_the_graph(shown: &Shown) -> Vec<Action> {
    use Action::*;
    let run = &shown.run;
    let has_ended = shown.key.state.has_ended();
    let is_idle = !has_ended && shown.key.state != RunState::Running;
    let mut actions = Vec::new();
    if run.conflicted().next().is_some() {
        actions.push(Sync);
    }
    if is_idle && run.asking().next().is_none() {
        actions.push(Resume);
    }
    if shown.key.state == RunState::Succeeded {
        actions.push(Land);
    }
    if shown.key.at.is_some() {
        actions.push(NextFile);
    }
    actions.extend([Attach, Open, NextUrgent, OtherForm, PreviousFile]);
    if !has_ended {
        actions.extend([Stop, CancelChecks]);
    }
    actions.extend([PanRight, Zoom, Copy]);
    actions
}

/// What the lane's state asks for, in any tab.
fn pressing(state: &State, view: &LaneView) -> Vec<Action> {
    use Action::*;
    let mut actions = Vec::new();
    if !state.here.marked.is_empty() {
        actions.extend([Land, Mark, Close]);
    }
    if autopilot::open_question(&view.lane_state).is_some() {
        actions.extend([Message, Dismiss]);
    }
    if state.here.group(view.lane().id).needs_operator() {
        if !view.forecast.base.is_empty() || view.open_sync().is_some() {
            actions.push(Sync);
        }
        actions.extend([Feedback, Compare]);
    }
    if view.lane_state.was_cut_off() {
        actions.push(Resume);
    }
    actions
}

fn in_the_tab(state: &State, view: &LaneView) -> &'static [Action] {
    use Action::*;
    let has_failed = (view.evidence()).is_some_and(|reading| reading <= Reading::Inconclusive);
    match (state.selection.tab, state.here.group(view.lane().id)) {
        (Tab::Agent, _) if view.lane_state.run_id().is_some() => &[Graph],
        (Tab::Agent, Group::Failed) => &[NextUrgent, SendBack, Evidence, Attach],
        (Tab::Agent, Group::Review) => &[NextUrgent, Changes, Land, New, Attach, MarkReady],
        (Tab::Agent, _) => &[Attach],
        (Tab::Graph, _) => &[Goal],
        (Tab::Changes, _) if view.lane().comments.is_empty() => &[
            Approve, Comment, NextUrgent, Viewed, NextFile, Land, OtherForm,
        ],
        (Tab::Changes, _) => &[SendBack, Comment, Approve, NextUrgent, Viewed, NextFile],
        (Tab::Evidence, _) if view.is_checking() => &[Open, CancelChecks],
        (Tab::Evidence, _) if has_failed => &[SendBack, Open, NextUrgent, Check, Control],
        (Tab::Evidence, _) => &[Land, Check, Changes, Open],
        (Tab::Files, _) => &[Open, Filter, Copy, OtherForm],
        (Tab::History, _) => &[Open, Rewind],
    }
}
