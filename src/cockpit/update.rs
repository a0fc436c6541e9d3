//! Takes a message into the state, and says what is to be done about it.

mod graph;
mod input;
mod integrate;
mod perform;
mod projects;
mod review;

use super::actions::Action;
use super::board::ProjectNo;
use super::dialog::{self, Dialog, MessageDraft};
use super::form::NewLaneForm;
use super::landing::LandingDialog;
use super::message::{Effect, Message, Roster, Verb};
use super::state::{Preview, State, Tab};
use super::view;
use crate::model::base::error::Error;
use crate::model::base::text;
use crate::model::status::attention;
use crate::present::tone::Tone;

pub fn update(state: &mut State, from: ProjectNo, message: Message) -> Vec<Effect> {
    let row = state.row_index();
    let mut effects = Vec::new();
    let (place, status_line) = (
        (state.here.number, state.selected, state.tab),
        matches!(message, Message::Reviewed(lane, _)
            if from == state.here.number && Some(lane) == state.selected),
    );
    let rereads_log = status_line || matches!(message, Message::Tick);
    match projects::sift(state, from, message) {
        Message::Input(event) => effects.extend(input::input(state, event)),
        Message::Tick => {}
        Message::Lanes(roster) => {
            take_roster(state, from, roster);
            graph::take_runs(state);
            effects.extend(
                matches!(state.dialog, Some(Dialog::Compare(_)))
                    .then(|| Effect::Verb(super::compare::load(state))),
            );
        }
        Message::Graph(shown) => {
            state.graph.shown = Some(shown);
            if state.graph.node.is_none() {
                state.graph.reveal(view::graph_room(state));
            }
        }
        Message::Rituals(offers) => {
            if let Some(Dialog::Rituals(picker)) = &mut state.dialog
                && let Some(verb) = picker.loaded(offers)
            {
                effects.push(perform::begin(state, verb));
            }
        }
        Message::Efforts(efforts) => {
            if let Some(Dialog::Compare(compare)) = &mut state.dialog {
                compare.efforts = efforts;
            }
        }
        Message::LaneDiff(title, lines) => {
            if let Some(Dialog::Compare(compare)) = &mut state.dialog {
                (compare.diff, compare.scroll) = (Some((title, lines)), 0);
            }
        }
        Message::Tile(lane, lines) => state
            .wall
            .iter_mut()
            .for_each(|wall| drop(wall.insert((from, lane), lines.clone()))),
        Message::Select(lane) => {
            state.filter.clear();
            state.tab = Tab::Terminal;
            state.select(Some(lane));
        }
        Message::Unplanned(goal, error) => {
            if state.goal.is_empty() {
                state.goal = dialog::editor(&goal);
            }
            fail(state, error);
        }
        Message::Reviewed(lane, review) => {
            let board = state.board_mut(from);
            board.outdated.remove(&lane);
            board.change(lane, |view| view.review = Some(review));
        }
        Message::Outdated(lane) => drop(state.board_mut(from).outdated.insert(lane)),
        Message::Base(base) => state.board_mut(from).base = base,
        Message::Preview(lane, lines) => {
            state.preview = Some(Preview {
                lane,
                lines,
                stalled: false,
            })
        }
        Message::PreviewStalled => state
            .preview
            .iter_mut()
            .for_each(|preview| preview.stalled = true),
        Message::Diff(key, lines) => state.diff = Some((key, lines)),
        Message::Asked(ask) => state.inbox.add(from, *ask),
        Message::Withdrawn(digest) => state.inbox.remove(&digest),
        Message::Quiet(epoch) => effects.extend(
            state
                .inbox
                .quiet(epoch)
                .map(|decision| graph::decide(state, decision)),
        ),
        Message::Rules(listed) => {
            if let Some(Dialog::Rules { rules, at }) = &mut state.dialog {
                (*at, *rules) = ((*at).min(listed.len().saturating_sub(1)), listed);
            }
        }
        Message::Unsent { lane, text, error } => {
            state.status_line = Some(Tone::Bad.say(&error.cause));
            let since = state
                .draft
                .take()
                .map(|draft| draft.text.into_lines().join("\n"))
                .unwrap_or_default();
            state.draft = Some(MessageDraft {
                lane,
                text: dialog::editor(&(text + &since)),
                error: Some(error),
            });
            state.dialog.get_or_insert(Dialog::Message);
        }
        Message::Files(lane, ..) | Message::History(lane, _) | Message::Turn(lane, ..)
            if Some(lane) != state.selected => {}
        Message::Files(_, rows, matches) => {
            (
                state.browse.file_at,
                state.browse.files,
                state.browse.matches,
            ) = (
                state.browse.file_at.min(rows.len().saturating_sub(1)),
                rows,
                matches,
            )
        }
        Message::History(_, history) => state.browse.history = history,
        Message::Turn(_, number, changes) => {
            (state.browse.turn, state.tab, state.scroll) =
                (Some((number, changes)), Tab::Changes, 0)
        }
        Message::Log(run, lines) => {
            if let Some(Dialog::Log(log)) = &mut state.dialog
                && log.run == Some(run)
            {
                log.lines = lines;
            }
        }
        Message::Tasks(listed) => {
            if std::mem::take(&mut state.form.busy) {
                (state.form, state.dialog) = (
                    NewLaneForm::default(),
                    Some(Dialog::Tasks {
                        tasks: Vec::new(),
                        at: 0,
                    }),
                );
            }
            if let Some(Dialog::Tasks { tasks, .. }) = &mut state.dialog {
                *tasks = listed;
            }
        }
        Message::Brief(brief) => effects.extend(review::copy(state, brief, "the brief")),
        Message::Choices(choices) => state.form.choices = Some(choices),
        Message::Fault(fault) if state.faults.contains(&fault) => {}
        Message::Fault(fault) => state.faults.push(fault),
        Message::Ask(confirm) => {
            // A question that the operator has stopped waiting for is not asked.
            if matches!(state.dialog, Some(Dialog::Preparing(_)))
                || std::mem::take(&mut state.form.busy)
            {
                state.dialog = Some(Dialog::Confirm(confirm));
            }
        }
        Message::Proposed(proposals) => {
            if matches!(state.dialog, Some(Dialog::Preparing(_))) {
                state.dialog = Some(Dialog::Landing(LandingDialog::new(proposals)));
            }
        }
        Message::Drafted(lane, draft) => {
            if let Some(Dialog::Landing(landing)) = &mut state.dialog {
                landing.drafted(lane, draft);
            }
        }
        Message::Forecasts(mut forecasts) => {
            let lanes = &mut state.board_mut(from).lanes;
            lanes.iter_mut().for_each(|view| {
                view.forecast = forecasts.remove(&view.lane().id).unwrap_or_default()
            });
            attention::sort(lanes);
        }
        Message::Forge(lane, fault) => state
            .board_mut(from)
            .change(lane, |view| view.forge_fault = fault),
        Message::Checkout(edited) => {
            let now = state.now;
            state.board_mut(from).take_checkout(edited, now);
        }
        Message::LowDisk(warning) => state.board_mut(from).low_disk = warning,
        Message::Opened(Ok(lane)) => {
            state.form = NewLaneForm {
                agent: state.form.agent.take().filter(|_| state.form.role == 0),
                ..NewLaneForm::default()
            };
            state
                .dialog
                .take_if(|dialog| matches!(dialog, Dialog::NewLane));
            state.filter.clear();
            state.tab = Tab::Terminal;
            state.select(Some(lane));
        }
        Message::Opened(Err(error)) => {
            (state.form.busy, state.form.error) = (false, Some(error.clone()));
            if !matches!(state.dialog, Some(Dialog::NewLane)) {
                fail(state, error);
            }
        }
        Message::Attach(command) => {
            if state
                .dialog
                .take_if(|dialog| matches!(dialog, Dialog::Preparing(_)))
                .is_some()
            {
                effects.push(Effect::HandOver(command));
            }
        }
        Message::Returned { size, error } => {
            state.size = size;
            error.into_iter().for_each(|error| fail(state, error));
        }
        Message::Done(Ok(status_line)) => {
            state.status_line = Some(status_line).filter(|status_line| !status_line.text.is_empty())
        }
        Message::Finished(status_line) => {
            state
                .dialog
                .take_if(|dialog| matches!(dialog, Dialog::Preparing(_)));
            state.status_line = Some(status_line);
        }
        Message::Done(Err(error)) => fail(state, error),
    }
    // The last decision closes the inbox. A withdrawal does not, or the key meant for it would be a
    // command.
    if state.inbox.cards.is_empty()
        && effects.iter().any(|effect| {
            matches!(
                effect,
                Effect::Decide(_) | Effect::VerbIn(_, Verb::Answer { .. })
            )
        })
    {
        state.dialog = None;
    }
    // A lane that was just chosen has left no row, though it may not have one yet.
    keep_a_selection(
        state,
        row.filter(|_| state.selected.is_none() || state.selected == place.1),
    );
    effects.extend(
        keep_up(
            state,
            status_line || place != (state.here.number, state.selected, state.tab),
            rereads_log,
        )
        .map(Effect::Verb),
    );
    effects
}

/// Brings what is derived up with the rest of the state, and says what has to be read for it.
fn keep_up(state: &mut State, moved: bool, rereads_log: bool) -> Option<Verb> {
    let view = state
        .here
        .lanes
        .iter()
        .find(|view| Some(view.lane().id) == state.selected)?;
    state.browse.turn.take_if(|_| state.tab != Tab::Changes);
    if state.tab == Tab::Changes {
        state.browse.refresh(view, state.only_unread);
    }
    if let Some(Dialog::Log(log)) = &mut state.dialog
        && !log.fixed
    {
        let check = view.ledger()?.check(&log.check)?;
        let run = check.shown_run()?;
        let growing = rereads_log && (moved || check.running.is_some());
        return (log.run.replace(run) != Some(run) || growing)
            .then_some(Verb::ReadLog(log.lane, run));
    }
    (moved && state.tab == Tab::History).then_some(Verb::ReadHistory(view.lane().id))
}

fn take_roster(state: &mut State, from: ProjectNo, roster: Roster) {
    let cut_off = roster
        .changed
        .iter()
        .filter(|lane_state| lane_state.was_cut_off())
        .count();
    if from == state.here.number && state.here.lanes.is_empty() && cut_off > 0 {
        let key = state.keymap.hint(Action::ResumeAll);
        state.status_line = Some(Tone::Doubt.say(format!(
            "{} lost the agent. {key} resumes all.",
            text::count(cut_off, "lane")
        )));
    }
    state.board_mut(from).take_roster(roster);
}

/// The selection follows its lane. If that has left the table, the row in its place takes over.
///
/// Only a filter moves it to another project, or the next lane would open where the operator does
/// not expect.
fn keep_a_selection(state: &mut State, row_before: Option<usize>) {
    let rows = state.rows();
    let awaited = state.selected.is_some() && state.lane().is_none() && row_before.is_none();
    let wanted = match state.row_index() {
        _ if !state.touched => 0,
        None if !awaited => row_before.unwrap_or(0),
        _ => return,
    };
    let may_leave = matches!(state.dialog, Some(Dialog::Filter));
    let candidates = rows
        .iter()
        .enumerate()
        .filter(|(_, row)| may_leave || row.board.number == state.here.number);
    match candidates
        .min_by_key(|(at, _)| at.abs_diff(wanted))
        .map(|(_, row)| row.spot())
    {
        Some(spot) => state.go_to(spot),
        None => state.select(None),
    }
}

/// Shows an error in full, unless that would take the screen from something that the operator is
/// typing.
fn fail(state: &mut State, error: Error) {
    state.status_line = None;
    match state.dialog {
        None | Some(Dialog::Preparing(_)) => {
            state.dialog = Some(Dialog::Failure { error, scroll: 0 })
        }
        Some(_) => state.status_line = Some(Tone::Bad.say(&error.cause)),
    }
}
