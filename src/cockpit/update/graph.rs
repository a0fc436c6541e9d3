//! The Graph tab's actions, and a run's questions in the inbox.

use super::perform::begin;
use crate::api::Command;
use crate::api::commands::{AnswerRun, Attach, CancelRun, PauseRun, ResumeRun, Resumption};
use crate::cockpit::actions::Action;
use crate::cockpit::board::{Board, ProjectNo};
use crate::cockpit::dialog::{self, Confirm, Dialog, LogView};
use crate::cockpit::inbox::Card;
use crate::cockpit::message::Effect;
use crate::cockpit::state::State;
use crate::cockpit::view;
use crate::model::agent::approval::{Answer, Ask, Decision, Form, Subject};
use crate::model::base::ids::{RunId, Timestamp};
use crate::model::workflow::Question;
use crate::model::workflow::event::RunState;
use crate::model::workflow::summary::OpenQuestion;
use crate::present::tone::Tone;
use crate::present::workflow::layout::Density;
use crate::present::workflow::mermaid;

/// Returns `None` if the action has no special meaning in the Graph tab.
pub fn perform(state: &mut State, action: Action) -> Option<Option<Effect>> {
    let shown = state.shown_graph()?;
    let room = view::graph_room(state);
    let at = state.graph.selected()?;
    let id = shown.key.run;
    let run = &shown.run;
    let page = (room.1 / 2).max(1).cast_signed();
    let resume = |how| ResumeRun {
        run: id.into(),
        how,
        detach: true,
    };
    let mut command: Option<Command> = None;
    match action {
        Action::Down | Action::Up | Action::NextTab | Action::PreviousTab => {
            let direction = match action {
                Action::Down => (0, 1),
                Action::Up => (0, -1),
                Action::NextTab => (1, 0),
                _ => (-1, 0),
            };
            let next = state.graph.neighbour(direction, room).unwrap_or(at);
            state.graph.select(next, room);
        }
        Action::NextUrgent => {
            let active_nodes = shown.active_nodes();
            let next = active_nodes
                .iter()
                .position(|other| *other == at)
                .map_or(0, |place| dialog::step(place, 1, active_nodes.len()));
            state.graph.select(*active_nodes.get(next)?, room);
        }
        Action::ScrollDown | Action::PageDown => state.graph.pan((0, page), room),
        Action::ScrollUp | Action::PageUp => state.graph.pan((0, -page), room),
        Action::PanRight => state.graph.pan(((room.0 / 3).cast_signed(), 0), room),
        Action::PanLeft => state.graph.pan((-(room.0 / 3).cast_signed(), 0), room),
        Action::OtherForm => {
            state.graph.density = state.graph.drawing(room).map(|drawing| {
                Density::ALL[dialog::step(drawing.density as usize, 1, Density::ALL.len())]
            });
            state.graph.reveal(room);
        }
        Action::PreviousFile | Action::NextFile => {
            let length = shown.key.length;
            let by = if action == Action::NextFile { 1 } else { -1 };
            let current = state.graph.at.unwrap_or(length);
            let event = current.saturating_add_signed(by).max(1);
            state.graph.at = (event < length).then_some(event);
        }
        Action::Attach if state.graph.at.is_none() && run.asking().any(|other| other == at) => {
            let card = state.inbox.cards.iter().position(|card| {
                (card.project, card.ask.lane) == (state.here.number, shown.lane)
                    && card.ask.number == run.slots[at].ticket.0
            });
            state.inbox.turn_to(card?);
            state.dialog = Some(Dialog::Inbox);
        }
        Action::Attach => state.dialog = Some(Dialog::Node { scroll: 0 }),
        Action::Open => {
            let slot = &run.slots[at];
            let lane = slot.told.map(|(lane, _)| lane).or(slot.lane);
            match (lane, run.receipt(at)) {
                (_, Some(receipt)) => {
                    command = Some(super::read_log(shown.lane, receipt).into());
                    state.dialog = Some(Dialog::Log(LogView {
                        lane: shown.lane,
                        check: run.graph.node(at).id.clone(),
                        run: Some(receipt),
                        fixed: true,
                        ..LogView::default()
                    }));
                }
                (Some(lane), _) => command = Some(Attach { lane: lane.into() }.into()),
                _ => state.status_line = Some(Tone::Faint.say("This node has no lane and no log.")),
            }
        }
        Action::Copy => {
            return Some(super::review::copy(
                state,
                mermaid::mermaid(run, true),
                "the graph, as Mermaid,",
            ));
        }
        Action::Stop => command = Some(PauseRun { run: id.into() }.into()),
        Action::CancelChecks => {
            let words = "Its agents are stopped, and it cannot be resumed. Its lanes stay.";
            let body = Tone::Plain.lines(0, words);
            let cancel = CancelRun { run: id.into() };
            let confirm = Confirm::new(format!("Cancel run {id}"), body, "cancel it", cancel);
            state.dialog = Some(Dialog::Confirm(confirm));
        }
        Action::Sync if shown.key.state.has_ended() => return None,
        Action::Sync => {
            let how = Resumption {
                hand_over: true,
                ..Resumption::default()
            };
            command = Some(resume(how).into());
        }
        Action::Resume if state.lane()?.lane().is_closed() || shown.key.state.has_ended() => {
            return None;
        }
        // Resuming approves the current workflow, so first leave the history and show that.
        Action::Resume if state.graph.at.is_some() => state.graph.at = None,
        Action::Resume if shown.key.state == RunState::OutOfBudget => {
            let doubled = |most: Option<u32>, used: u64| {
                most.filter(|most| used >= u64::from(*most))
                    .map(|_| u32::try_from(used.saturating_mul(2)).unwrap_or(u32::MAX))
            };
            let raised = Resumption {
                turns: doubled(run.budget.turns, run.turns.into()),
                tokens: doubled(run.budget.tokens, run.tokens),
                hand_over: false,
            };
            let title = format!("Raise the budget of run {id}");
            let words = format!(
                "It has used {}. It would get as much again.",
                run.spending()
            );
            let body = Tone::Plain.lines(0, &words);
            let mut confirm = Confirm::new(title, body, "raise it", resume(raised));
            confirm.takes_enter = false;
            state.dialog = Some(Dialog::Confirm(confirm));
        }
        Action::Resume => command = Some(resume(Resumption::default()).into()),
        _ => return None,
    }
    let Some(command) = command else {
        return Some(None);
    };
    Some(Some(begin(state, command)))
}

/// An open question of a run, and the request that stands for it in the inbox.
struct RunQuestion {
    project: ProjectNo,
    run: RunId,
    open: OpenQuestion,
    ask: Ask,
}

fn questions(state: &State) -> Vec<RunQuestion> {
    let mut questions = Vec::new();
    for row in state.boards().flat_map(Board::rows) {
        let project = row.board.number;
        let lane = row.view.lane();
        let Some(run) = &row.view.lane_state.run else {
            continue;
        };
        if lane.is_closed() {
            continue;
        }
        for open in &run.questions {
            let Question { text, options, .. } = open.question.clone();
            let form = if options.is_empty() {
                Form::Input(String::new())
            } else {
                Form::Select(options)
            };
            let ask = Ask {
                lane: lane.id,
                lane_name: lane.name().into(),
                agent: format!("run {}", run.id),
                // A pane's generation is always positive, so this one marks a run's question. It
                // also differs between projects.
                generation: Timestamp(-(project.0 as i64)),
                number: open.ticket.0,
                subject: Subject::Dialog {
                    title: open.node.clone(),
                    message: text,
                    form,
                },
            };
            questions.push(RunQuestion {
                project,
                run: run.id,
                open: open.clone(),
                ask,
            });
        }
    }
    questions
}

/// Keeps a card in the inbox for each open question, and for no other.
pub fn take_runs(state: &mut State) {
    let questions = questions(state);
    let is_gone = |card: &&Card| {
        card.is_a_runs_question() && !questions.iter().any(|open| open.ask == card.ask)
    };
    let gone: Vec<_> = state
        .inbox
        .cards
        .iter()
        .filter(is_gone)
        .map(|card| card.digest.clone())
        .collect();
    for digest in &gone {
        state.inbox.remove(digest);
    }
    for RunQuestion { project, ask, .. } in questions {
        if !state.inbox.cards.iter().any(|card| card.ask == ask) {
            state.inbox.add(project, ask);
        }
    }
}

/// A question's answer goes to the journal, and any other decision back to whoever asked.
pub fn decide(state: &mut State, decision: Decision) -> Effect {
    let asked = questions(state)
        .into_iter()
        .find(|question| question.ask.digest() == decision.digest);
    match (asked, &decision.answer) {
        (Some(question), Answer::Text { text }) if !text.trim().is_empty() => {
            let answer = AnswerRun {
                run: question.run.into(),
                node: question.open.node,
                ticket: Some(question.open.ticket),
                answer: text.clone(),
            };
            Effect::SendTo(question.project, Box::new(answer.into()))
        }
        (Some(_), _) => {
            take_runs(state);
            state.status_line = Some(
                Tone::Doubt.say("The question stays open. X in its Graph tab cancels the run."),
            );
            Effect::Redraw
        }
        (None, _) => Effect::Decide(decision),
    }
}
