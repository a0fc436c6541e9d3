//! What each action does to the state.

use super::review::{self, turn_file};
use super::{graph, integrate};
use crate::cockpit::actions::Action;
use crate::cockpit::board::{ProjectNo, Row};
use crate::cockpit::compare::{self, Compare};
use crate::cockpit::dialog::{self, Confirm, Dialog, MessageDraft, Palette};
use crate::cockpit::form::Focus;
use crate::cockpit::message::{Effect, Verb};
use crate::cockpit::rituals::RitualPicker;
use crate::cockpit::state::{State, Tab};
use crate::cockpit::view;
use crate::model::base::tiling::Tiling;
use crate::model::lane::Showing;
use crate::model::status::attention::Attention;
use crate::ops::agents::resume::Start;
use crate::ops::lanes::close;
use crate::ops::lanes::new_lane::Upon;
use crate::present::tone::Tone;
use std::collections::HashMap;

pub fn perform(state: &mut State, action: Action) -> Option<Effect> {
    graph::perform(state, action).unwrap_or_else(|| anywhere(state, action))
}

/// What the action means outside the Graph tab.
pub fn anywhere(state: &mut State, action: Action) -> Option<Effect> {
    let page = view::page(state);
    let tab = Tab::ALL
        .iter()
        .position(|tab| *tab == state.tab)
        .unwrap_or(0);
    match action {
        Action::Quit => return Some(Effect::Quit),
        Action::Redraw => return Some(Effect::Redraw),
        Action::New => {
            if state.form.task.is_some() {
                state.form = Default::default();
            }
            (state.dialog, state.form.focus, state.form.upon) =
                (Some(Dialog::NewLane), Focus::Prompt, None);
            return Some(Effect::Verb(Verb::LoadChoices));
        }
        Action::Approvals => {
            let own = state.inbox.cards.iter().position(|card| {
                card.project == state.here.number && Some(card.ask.lane) == state.selected
            });
            state.inbox.turn_to(own.unwrap_or(0));
            state.dialog = Some(Dialog::Inbox);
        }
        Action::Rules => {
            state.dialog = Some(Dialog::Rules {
                rules: Vec::new(),
                at: 0,
            });
            return Some(Effect::Verb(Verb::Rules(None)));
        }
        Action::ResumeAll => return Some(begin(state, Verb::ResumeAll)),
        Action::Rituals => {
            state.dialog = Some(Dialog::Rituals(RitualPicker::default()));
            return Some(Effect::Verb(Verb::LoadRituals));
        }
        Action::NextProject if state.others.is_empty() => {
            state.status_line =
                Some(Tone::Faint.say("There is one project. `sluice project add` adds others."))
        }
        Action::NextProject => state.enter(ProjectNo(dialog::step(
            state.here.number.0,
            1,
            state.others.len() + 1,
        ))),
        Action::Compare if compare::attempts(state).len() < 2 => {
            state.status_line = Some(
                Tone::Faint
                    .say("This task has no other attempt. The ritual best-of-n opens several."),
            )
        }
        Action::Compare => {
            state.dialog = Some(Dialog::Compare(Compare::default()));
            return Some(Effect::Verb(compare::load(state)));
        }
        Action::Wall => state.wall = state.wall.is_none().then(HashMap::new),
        Action::Down | Action::Up | Action::NextTab | Action::PreviousTab
            if state.wall.is_some() =>
        {
            let across = view::wall_grid(state).0.cast_signed();
            move_by(
                state,
                [
                    (Action::Down, across),
                    (Action::Up, -across),
                    (Action::NextTab, 1),
                ]
                .iter()
                .find(|(other, _)| *other == action)
                .map_or(-1, |(_, by)| *by),
            );
        }
        Action::AddAgent | Action::AddTerminal | Action::Hide | Action::Pin | Action::EndLease => {
            return on_lane(state, action);
        }
        Action::Palette => state.dialog = Some(Dialog::Palette(Palette::default())),
        Action::Help => state.dialog = Some(Dialog::Help { scroll: 0 }),
        Action::Files => return show(state, Tab::Files),
        Action::History => return show(state, Tab::History),
        Action::Graph | Action::PanLeft | Action::PanRight => return show(state, Tab::Graph),
        Action::Goal => state.dialog = Some(Dialog::Goal),
        Action::Resume | Action::Attach
            if state.tab != Tab::Graph
                && state.lane().is_some_and(|view| {
                    view.lane().saved().is_none()
                        && view
                            .lane_state
                            .run
                            .as_ref()
                            .is_some_and(|run| !run.state.has_ended())
                }) =>
        {
            return show(state, Tab::Graph);
        }
        Action::Tasks => {
            state.dialog = Some(Dialog::Tasks {
                tasks: Vec::new(),
                at: 0,
            });
            return Some(Effect::Verb(Verb::Tasks(None)));
        }
        Action::SendBack
        | Action::Open
        | Action::Comment
        | Action::Viewed
        | Action::OnlyUnread
        | Action::OtherForm
        | Action::Copy
        | Action::Control
        | Action::CancelChecks
        | Action::Checkpoint
        | Action::Rewind => return review::perform(state, action),
        Action::ScrollDown if state.tab == Tab::Files => turn_file(state, 1),
        Action::ScrollUp if state.tab == Tab::Files => turn_file(state, -1),
        Action::Filter if state.tab == Tab::Files => state.dialog = Some(Dialog::FindFile),
        Action::Filter => (state.dialog, state.zoomed) = (Some(Dialog::Filter), false),
        Action::ShowClosed => state.show_closed ^= true,
        Action::Zoom => state.zoomed ^= true,
        Action::Down => move_by(state, 1),
        Action::Up => move_by(state, -1),
        Action::NextUrgent => next_urgent(state),
        Action::Terminal => return show(state, Tab::Terminal),
        Action::Changes => return show(state, Tab::Changes),
        Action::Evidence => return show(state, Tab::Evidence),
        Action::NextTab => return show(state, Tab::ALL[dialog::step(tab, 1, Tab::ALL.len())]),
        Action::PreviousTab => return show(state, Tab::ALL[dialog::step(tab, -1, Tab::ALL.len())]),
        Action::ScrollDown => scroll(state, 1),
        Action::ScrollUp => scroll(state, -1),
        Action::PageDown if state.tab == Tab::Changes && state.scroll >= view::overflow(state) => {
            turn_file(state, 1)
        }
        Action::PageUp if state.tab == Tab::Changes && state.scroll == 0 => turn_file(state, -1),
        Action::PageDown => scroll(state, page),
        Action::PageUp => scroll(state, -page),
        Action::NextFile => turn_file(state, 1),
        Action::PreviousFile => turn_file(state, -1),
        Action::ReplanAll => return Some(begin(state, Verb::ProposeAllPlans)),
        Action::Menu => {
            state.dialog = Some(Dialog::Palette(Palette {
                on_a_lane: true,
                ..Palette::default()
            }))
        }
        Action::Land
        | Action::LandAnyway
        | Action::Mark
        | Action::MarkReady
        | Action::Sync
        | Action::Undo
        | Action::Pull
        | Action::Feedback
        | Action::Stack
        | Action::Rename
        | Action::Collect => return integrate::perform(state, action),
        Action::Attach
        | Action::Message
        | Action::Stop
        | Action::Check
        | Action::Close
        | Action::Resume
        | Action::Restart
        | Action::Replan => return on_lane(state, action),
    }
    None
}

fn on_lane(state: &mut State, action: Action) -> Option<Effect> {
    let Some(view) = state.lane() else {
        state.status_line = Some(Tone::Doubt.say(format!(
            "There is no lane. {} opens one.",
            state.keymap.hint(Action::New)
        )));
        return None;
    };
    let (lane, name) = (view.lane().id, view.lane().name());
    let ask = |title: String, body: &str, label, verb| {
        Dialog::Confirm(Confirm::new(title, Tone::Plain.lines(0, body), label, verb))
    };
    let verb = match action {
        Action::Resume if view.lane().saved().is_some() => Verb::Restore(lane),
        Action::Resume => Verb::Resume(lane, Start::Conversation),
        Action::Check if view.lane().parent_lane().is_some() => {
            Verb::Check(view.lane().parent_lane()?)
        }
        Action::Check if !view.lane().plan().checks.is_empty() => Verb::Check(lane),
        Action::Check | Action::Replan => Verb::ProposePlan(lane),

        Action::Attach => Verb::Attach(lane),
        Action::Stop => Verb::Stop(lane),
        Action::EndLease => Verb::EndLease(lane),
        Action::AddTerminal => Verb::AddTerminal(lane),
        Action::AddAgent => {
            state.form.upon = Some((
                Upon::Pane(lane, Tiling::Main),
                format!("a further pane of {name}"),
            ));
            (state.dialog, state.form.focus) = (Some(Dialog::NewLane), Focus::Prompt);
            Verb::LoadChoices
        }
        Action::Hide | Action::Pin => {
            let wanted = if action == Action::Hide {
                Showing::Hidden
            } else {
                Showing::Pinned
            };
            Verb::Arrange(
                lane,
                if view.lane().showing == wanted {
                    Showing::Usual
                } else {
                    wanted
                },
            )
        }

        Action::Message => {
            let text = state
                .draft
                .take()
                .map_or_else(|| dialog::editor(""), |draft| draft.text);
            (state.draft, state.dialog) = (
                Some(MessageDraft {
                    lane,
                    text,
                    error: None,
                }),
                Some(Dialog::Message),
            );
            return None;
        }
        _ => {
            state.dialog = Some(match action {
                Action::Close => ask(
                    format!("Close {name}"),
                    close::EXPLANATION,
                    "close",
                    Verb::Close(lane),
                ),
                _ => {
                    let body = "The agent starts a new conversation, and is given its brief again.";
                    ask(
                        format!("Restart {name}"),
                        body,
                        "restart",
                        Verb::Resume(lane, Start::Afresh),
                    )
                }
            });
            return None;
        }
    };
    Some(begin(state, verb))
}

/// Shows that a verb is under way, and has it run.
pub fn begin(state: &mut State, verb: Verb) -> Effect {
    let shown = if let Verb::Trust(_, then) = &verb {
        then
    } else {
        &verb
    };
    let mut wait = |words| state.dialog = Some(Dialog::Preparing(words));
    match shown {
        Verb::Attach(_) => wait("Attaching…"),
        Verb::Edit(_) => wait("Opening the editor…"),
        Verb::ProposeLanding(..) => wait("Taking the content…"),
        Verb::Sync(..) => wait("Syncing…"),
        Verb::ProposeUndo | Verb::ProposeCollection => wait("Looking…"),
        Verb::RefreshPull(_) => state.status_line = Some(Tone::Active.say("Asking GitHub…")),
        Verb::Ritual(..) => wait("Opening…"),
        Verb::Goal(_) => wait("Starting an agent to plan…"),
        Verb::Undo(_) => state.status_line = Some(Tone::Active.say("Undoing…")),
        Verb::Land(_) => {
            (state.tab, state.scroll, state.here.marked) = (Tab::Evidence, 0, Vec::new())
        }
        Verb::ProposePlan(_) | Verb::ProposeAllPlans => wait("Looking for the project's checks…"),
        Verb::New(_) | Verb::SaveTask(_) => {
            (state.dialog, state.form.busy, state.form.error) = (Some(Dialog::NewLane), true, None)
        }
        Verb::Check(_) | Verb::Replan(..) => (state.tab, state.scroll) = (Tab::Evidence, 0),
        Verb::Close(_) => state.status_line = Some(Tone::Active.say("Closing…")),
        Verb::Control(_) => {
            (state.tab, state.status_line) =
                (Tab::Evidence, Some(Tone::Active.say("Checking the base…")))
        }
        Verb::Send { .. }
        | Verb::SendFailure(_)
        | Verb::SendComments(_)
        | Verb::SendFeedback(_) => state.status_line = Some(Tone::Active.say("Sending…")),
        Verb::Stop(_) => state.status_line = Some(Tone::Active.say("Stopping…")),
        Verb::Restore(_) | Verb::Resume(..) | Verb::ResumeAll => {
            state.status_line = Some(Tone::Active.say("Starting…"))
        }
        _ => {}
    }
    Effect::Verb(verb)
}

/// Looking at a lane's work counts as having seen it. Merely passing over its row does not.
pub fn show(state: &mut State, tab: Tab) -> Option<Effect> {
    state.wall = None;
    // The files and the evidence are the lane's, whichever of its panes wrote them.
    if let Some(parent_lane) = state
        .lane()
        .and_then(|view| view.lane().parent_lane())
        .filter(|_| !matches!(tab, Tab::Terminal | Tab::History))
    {
        state.select(Some(parent_lane));
    }
    if tab != state.tab {
        (state.tab, state.scroll) = (tab, 0);
    }
    let unseen = state
        .lane()
        .filter(|view| Attention::of(view) == Attention::Unseen)?;
    Some(Effect::Verb(Verb::MarkSeen(unseen.lane().id)))
}

pub fn scroll(state: &mut State, by: isize) {
    // The terminal is anchored at its bottom, and scrolls up from there.
    let by = if state.tab == Tab::Terminal { -by } else { by };
    let furthest = view::overflow(state);
    let at = if state.tab == Tab::History {
        &mut state.browse.entry_at
    } else {
        &mut state.scroll
    };
    *at = (*at).min(furthest).saturating_add_signed(by).min(furthest);
}

fn move_by(state: &mut State, by: isize) {
    let row = state
        .row_index()
        .map_or(0, |row| row.saturating_add_signed(by));
    if let Some(spot) = state.rows().get(row).map(Row::spot) {
        state.go_to(spot);
    }
}

fn next_urgent(state: &mut State) {
    let mut rows = state.rows();
    rows.rotate_left(state.row_index().map_or(0, |row| row + 1));
    match rows
        .iter()
        .find(|row| Attention::of(row.view).needs_operator())
        .map(Row::spot)
    {
        Some(spot) => state.go_to(spot),
        None => state.status_line = Some(Tone::Faint.say("No lane needs you.")),
    }
}
