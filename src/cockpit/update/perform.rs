//! What each action does to the state.

use super::review::{self, turn_file};
use super::{graph, integrate};
use crate::api::commands::{
    ArrangePane, Attach, Close, EndLease, ListChoices, ListRituals, ListRules, ListTasks, MarkSeen,
    NewLane, OpenLanes, Relation, Replan, ReplanAll, Restore, Resume, ResumeAll, RunChecks, Start,
    StopAgent, Upon,
};
use crate::api::{Command, LaneRef, Request};
use crate::cockpit::actions::Action;
use crate::cockpit::board::{ProjectNo, Row};
use crate::cockpit::compare::{self, Compare};
use crate::cockpit::dialog::{self, Confirm, Dialog, MessageDraft, Palette, Waiting};
use crate::cockpit::form::Focus;
use crate::cockpit::message::Effect;
use crate::cockpit::rituals::RitualPicker;
use crate::cockpit::state::{State, Tab};
use crate::cockpit::view;
use crate::model::attention::Attention;
use crate::model::base::tiling::Tiling;
use crate::model::lane::Showing;
use crate::model::status::view::LaneView;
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
            return Some(open_form(state, None));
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
            return Some(Effect::send(ListRules));
        }
        Action::ResumeAll => return Some(begin(state, ResumeAll)),
        Action::Rituals => {
            state.dialog = Some(Dialog::Rituals(RitualPicker::default()));
            return Some(Effect::send(ListRituals));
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
            return Some(Effect::send(compare::load(state)));
        }
        Action::Wall => state.wall = state.wall.is_none().then(HashMap::new),
        Action::Down | Action::Up | Action::NextTab | Action::PreviousTab
            if state.wall.is_some() =>
        {
            let across = view::wall_grid(state).0.cast_signed();
            let by = match action {
                Action::Down => across,
                Action::Up => -across,
                Action::NextTab => 1,
                _ => -1,
            };
            move_by(state, by);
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
            if state.tab != Tab::Graph && state.lane().is_some_and(has_unfinished_run) =>
        {
            return show(state, Tab::Graph);
        }
        Action::Tasks => return Some(open_tasks(state)),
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
        | Action::Review
        | Action::Dismiss
        | Action::WithdrawApproval
        | Action::Rewind => return review::perform(state, action),
        Action::ScrollDown if state.tab == Tab::Files => turn_file(state, 1),
        Action::ScrollUp if state.tab == Tab::Files => turn_file(state, -1),
        Action::Filter if state.tab == Tab::Files => state.dialog = Some(Dialog::FindFile),
        Action::Filter => {
            state.dialog = Some(Dialog::Filter);
            state.zoomed = false;
        }
        Action::ShowClosed => state.show_closed = !state.show_closed,
        Action::Zoom => state.zoomed = !state.zoomed,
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
        Action::ReplanAll => return Some(begin(state, ReplanAll)),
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

fn has_unfinished_run(view: &LaneView) -> bool {
    let run = view.lane_state.run.as_ref();
    view.lane().saved().is_none() && run.is_some_and(|run| !run.state.has_ended())
}

/// Performs an action that needs a selected lane.
fn on_lane(state: &mut State, action: Action) -> Option<Effect> {
    let Some(view) = state.lane() else {
        state.status_line = Some(Tone::Doubt.say(format!(
            "There is no lane. {} opens one.",
            state.keymap.hint(Action::New)
        )));
        return None;
    };
    let id = view.lane().id;
    let lane = LaneRef::Id(id);
    let name = view.lane().name();
    let toggle = |wanted: Showing| ArrangePane {
        pane: id.into(),
        showing: if view.lane().showing == wanted {
            Showing::Usual
        } else {
            wanted
        },
    };
    let command: Command = match action {
        Action::Resume if view.lane().saved().is_some() => Restore { lane }.into(),
        Action::Resume => Resume {
            lane,
            start: Start::Conversation,
        }
        .into(),
        Action::Check
            if view.lane().parent_lane().is_some() || !view.lane().plan().checks.is_empty() =>
        {
            let lane = view.lane().parent_lane().unwrap_or(id).into();
            RunChecks {
                lane,
                ..RunChecks::default()
            }
            .into()
        }
        Action::Check | Action::Replan => Command::Replan(Replan {
            lane,
            plan: None,
            detects_checks: true,
        }),
        Action::Attach => Attach { lane }.into(),
        Action::Stop => StopAgent { lane }.into(),
        Action::EndLease => EndLease { holder: lane }.into(),
        Action::Hide => toggle(Showing::Hidden).into(),
        Action::Pin => toggle(Showing::Pinned).into(),
        Action::Close => Close {
            lanes: vec![lane],
            runs_hooks: true,
        }
        .into(),
        Action::AddTerminal => Command::OpenLanes(OpenLanes {
            request: NewLane {
                agents: vec!["shell".into()],
                ..NewLane::default()
            },
            relation: Some(Relation::PaneOf(lane, Tiling::Main)),
            ..OpenLanes::default()
        }),
        Action::AddAgent => {
            let upon = (
                Upon::Pane(id, Tiling::Main),
                format!("a further pane of {name}"),
            );
            return Some(open_form(state, Some(upon)));
        }
        Action::Message => {
            let text = state
                .draft
                .take()
                .map_or_else(|| dialog::editor(""), |draft| draft.text);
            state.draft = Some(MessageDraft {
                lane: id,
                text,
                error: None,
            });
            state.dialog = Some(Dialog::Message);
            return None;
        }
        _ => {
            let words = "The agent starts a new conversation, and is given its brief again.";
            let restart = Resume {
                lane,
                start: Start::Afresh,
            };
            let body = Tone::Plain.lines(0, words);
            let confirm = Confirm::new(format!("Restart {name}"), body, "restart", restart);
            state.dialog = Some(Dialog::Confirm(confirm));
            return None;
        }
    };
    Some(begin(state, command))
}

/// `upon` is what the new lane starts from instead of a base, with a description for the form.
pub fn open_form(state: &mut State, upon: Option<(Upon, String)>) -> Effect {
    state.dialog = Some(Dialog::NewLane);
    state.form.focus = Focus::Prompt;
    state.form.upon = upon;
    Effect::send(ListChoices)
}

pub fn open_tasks(state: &mut State) -> Effect {
    state.dialog = Some(Dialog::Tasks {
        tasks: Vec::new(),
        at: 0,
    });
    Effect::send(ListTasks)
}

/// Shows that a request is under way, and returns the effect that sends it.
pub fn begin(state: &mut State, request: impl Into<Request>) -> Effect {
    let request = request.into();
    let id = request.id;
    let mut wait = |words, once_started| {
        state.dialog = Some(Dialog::Preparing(Waiting {
            id,
            words,
            once_started,
        }));
    };
    let mut say = |words| state.status_line = Some(Tone::Active.say(words));
    match &request.command {
        Command::OpenLanes(open) if open.relation.is_some() => wait("Opening…", Some("")),
        Command::OpenLanes(_) | Command::SaveLaneAsTask(_) => {
            state.dialog = Some(Dialog::NewLane);
            state.form.sent = Some(id);
            state.form.error = None;
        }
        Command::Attach(_) => wait("Attaching…", None),
        Command::ProposeLanding(_) => wait("Taking the content…", None),
        Command::SyncLanes(_) => wait("Syncing…", None),
        Command::RunRitual(_) => wait("Opening…", None),
        Command::Replan(_) | Command::ReplanAll(_) => {
            wait("Looking for the project's checks…", None)
        }
        Command::Rewind(_) => wait("Looking…", None),
        Command::ResumeRun(_) => wait("Looking…", Some("")),
        Command::Close(_) => wait("Looking…", Some("Closing…")),
        Command::Undo(_) => wait("Looking…", Some("Undoing…")),
        Command::Collect(_) => wait("Looking…", Some("Deleting…")),
        Command::PlanGoal(_) => wait(
            "Starting an agent to plan…",
            Some("An agent is planning. The run will ask for your approval."),
        ),
        Command::Land(_) | Command::RunChecks(_) => {
            if matches!(request.command, Command::Land(_)) {
                state.here.marked.clear();
            }
            state.tab = Tab::Evidence;
            state.scroll = 0;
        }
        Command::CheckBase(_) => {
            say("Checking the base…");
            state.tab = Tab::Evidence;
        }
        Command::LandWhenReady(_) => state.here.marked.clear(),
        Command::ReviewLane(_) => say("A second agent is reviewing…"),
        Command::RefreshPulls(_) => say("Asking GitHub…"),
        Command::SendMessage(_)
        | Command::SendFailure(_)
        | Command::SendComments(_)
        | Command::SendFeedback(_) => say("Sending…"),
        Command::StopAgent(_) => say("Stopping…"),
        Command::Resume(_) | Command::ResumeAll(_) => wait("Starting…", Some("Starting…")),
        Command::Restore(_) => say("Starting…"),
        _ => {}
    }
    Effect::send(request)
}

/// Opens a tab. This marks the lane as seen, which only selecting its row does not.
pub fn show(state: &mut State, tab: Tab) -> Option<Effect> {
    state.wall = None;
    // The files and the evidence are the lane's, whichever of its panes wrote them.
    if !matches!(tab, Tab::Terminal | Tab::History)
        && let Some(parent_lane) = state.lane().and_then(|view| view.lane().parent_lane())
    {
        state.select(Some(parent_lane));
    }
    if tab != state.tab {
        state.tab = tab;
        state.scroll = 0;
    }
    let unseen = state
        .lane()
        .filter(|view| Attention::of(view) == Attention::Unseen)?;
    Some(Effect::send(MarkSeen {
        lane: unseen.lane().id,
    }))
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
