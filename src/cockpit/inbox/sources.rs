//! The cards that come from how lanes stand, and where each card's answer goes.

use super::{Card, Origin};
use crate::api::commands::{AnswerRun, DismissQuestion, SendMessage};
use crate::cockpit::message::Effect;
use crate::cockpit::state::{Board, State};
use crate::model::agent::approval::{Answer, Decision};
use crate::model::attention::{self, Blocker};

/// Keeps a card for each question, dialog and hold that the lanes have, and for no other.
pub fn follow_lanes(state: &mut State) {
    let mut blockers = Vec::new();
    for row in state.boards().flat_map(Board::rows) {
        let project = row.board.number;
        let found = attention::blockers(row.view, row.board.group(row.view.lane().id), project.0);
        blockers.extend(found.into_iter().map(|blocker| (project, blocker)));
    }
    let asks = || blockers.iter().map(|(_, blocker)| &blocker.ask);
    let inbox = &mut state.inbox;
    inbox.remove_where(|card| card.origin != Origin::Request && asks().all(|ask| *ask != card.ask));
    (inbox.answered).retain(|digest| asks().any(|ask| ask.digest() == *digest));
    for (project, Blocker { origin, ask }) in blockers {
        let has_card = inbox.cards.iter().any(|card| card.ask == ask);
        if !has_card && !inbox.answered.contains(&ask.digest()) {
            inbox.add(project, origin, ask);
        }
    }
}

/// A request's answer goes back on its connection, and any other is a command.
pub fn carry_out(state: &mut State, card: Card, decision: Decision) {
    let lane = card.ask.lane.into();
    match (card.origin, decision.answer.clone()) {
        (Origin::Request, _) => return state.effects.push(Effect::Decide(decision)),
        (Origin::Run { run, node, ticket }, Answer::Text { text }) => {
            let answer = AnswerRun {
                run: run.into(),
                node,
                ticket: Some(ticket),
                answer: text,
            };
            state.send_to(card.project, answer);
        }
        (Origin::Question, Answer::Text { text }) => {
            let steer = false;
            state.send_to(card.project, SendMessage { lane, text, steer });
        }
        (Origin::Question, _) => state.send_to(card.project, DismissQuestion { lane }),
        _ => return,
    }
    state.inbox.answered.insert(card.digest);
}
