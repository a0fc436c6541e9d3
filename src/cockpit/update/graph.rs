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

/// `None` if the action means here what it does anywhere.
pub fn perform(state: &mut State, action: Action) -> Option<Option<Effect>> {
    let (shown, room, at) = (
        state.shown_graph()?,
        view::graph_room(state),
        state.graph.selected()?,
    );
    let (id, run, page) = (shown.key.run, &shown.run, (room.1 / 2).max(1).cast_signed());
    let resume = |how| ResumeRun {
        run: id.into(),
        how,
        detach: true,
    };
    let mut command: Option<Command> = None;
    match action {
        Action::Down | Action::Up | Action::NextTab | Action::PreviousTab => {
            let way = [
                (Action::Down, (0, 1)),
                (Action::Up, (0, -1)),
                (Action::NextTab, (1, 0)),
            ]
            .iter()
            .find(|(other, _)| *other == action)
            .map_or((-1, 0), |(_, way)| *way);
            state
                .graph
                .select(state.graph.neighbour(way, room).unwrap_or(at), room);
        }
        Action::NextUrgent => {
            let lively = shown.lively();
            let next = lively
                .iter()
                .position(|other| *other == at)
                .map_or(0, |place| dialog::step(place, 1, lively.len()));
            state.graph.select(*lively.get(next)?, room);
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
            let (length, by) = (
                shown.key.length,
                if action == Action::NextFile { 1 } else { -1 },
            );
            state.graph.at = Some(
                state
                    .graph
                    .at
                    .unwrap_or(length)
                    .saturating_add_signed(by)
                    .max(1),
            )
            .filter(|at| *at < length);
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
            match (
                run.slots[at]
                    .told
                    .map(|(lane, _)| lane)
                    .or(run.slots[at].lane),
                run.receipt(at),
            ) {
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
        // What is approved is the workflow as it is now.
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
    Some(command.map(|command| begin(state, command)))
}

fn questions(state: &State) -> impl Iterator<Item = (ProjectNo, RunId, &OpenQuestion, Ask)> {
    let open = state
        .boards()
        .flat_map(Board::rows)
        .filter(|row| !row.view.lane().is_closed());
    let runs = open.filter_map(|row| {
        Some((
            row.board.number,
            row.view.lane(),
            row.view.lane_state.run.as_ref()?,
        ))
    });
    runs.flat_map(|(project, lane, run)| {
        run.questions.iter().map(move |open| {
            let Question { text, options, .. } = open.question.clone();
            let form = if options.is_empty() {
                Form::Input(String::new())
            } else {
                Form::Select(options)
            };
            let subject = Subject::Dialog {
                title: open.node.clone(),
                message: text,
                form,
            };
            (
                project,
                run.id,
                open,
                Ask {
                    lane: lane.id,
                    lane_name: lane.name().into(),
                    agent: format!("run {}", run.id),
                    // No pane has such a generation, and it tells the projects' questions apart.
                    generation: Timestamp(-(project.0 as i64)),
                    number: open.ticket.0,
                    subject,
                },
            )
        })
    })
}

/// Keeps a card in the inbox for each open question, and for no other.
pub fn take_runs(state: &mut State) {
    let asks: Vec<_> = questions(state)
        .map(|(project, .., ask)| (project, ask))
        .collect();
    let is_gone =
        |card: &&Card| card.is_a_runs_question() && !asks.iter().any(|(_, ask)| *ask == card.ask);
    let gone: Vec<_> = state
        .inbox
        .cards
        .iter()
        .filter(is_gone)
        .map(|card| card.digest.clone())
        .collect();
    gone.iter().for_each(|digest| state.inbox.remove(digest));
    for (project, ask) in asks {
        if !state.inbox.cards.iter().any(|card| card.ask == ask) {
            state.inbox.add(project, ask);
        }
    }
}

/// A question's answer goes to the journal, and any other decision back to whoever asked.
pub fn decide(state: &mut State, decision: Decision) -> Effect {
    let asked = questions(state)
        .find(|(.., ask)| ask.digest() == decision.digest)
        .map(|(project, run, open, _)| (project, run, open.clone()));
    match (asked, &decision.answer) {
        (Some((project, run, OpenQuestion { node, ticket, .. })), Answer::Text { text })
            if !text.trim().is_empty() =>
        {
            let answer = AnswerRun {
                run: run.into(),
                node,
                ticket: Some(ticket),
                answer: text.clone(),
            };
            Effect::SendTo(project, Box::new(answer.into()))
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
