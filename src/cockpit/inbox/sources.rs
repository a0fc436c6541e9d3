//! The cards that come from how lanes stand, and where each card's answer goes.

use super::{Card, Origin};
use crate::api::commands::{AnswerRun, DismissQuestion, SendMessage};
use crate::cockpit::message::Effect;
use crate::cockpit::state::{Board, ProjectNo, Row, State};
use crate::model::agent::approval::{Answer, Ask, Decision, Form, Subject};
use crate::model::attention::Group;
use crate::model::autopilot;
use crate::model::base::ids::Timestamp;
use crate::model::status::view::LaneView;
use crate::model::workflow::Question;
use crate::model::workflow::summary::Summary;

struct Blocker {
    project: ProjectNo,
    origin: Origin,
    ask: Ask,
}

impl Blocker {
    /// `number` tells it from an earlier one with the same words.
    fn new(row: &Row, origin: Origin, number: u64, subject: Subject) -> Self {
        let lane = row.view.lane();
        let agent = match &origin {
            Origin::Run { run, .. } => format!("run {run}"),
            _ => lane.opening.agent.clone(),
        };
        let ask = Ask {
            lane: lane.id,
            lane_name: lane.name().into(),
            agent,
            // No pane has such a generation, and it keeps the cards of two projects apart.
            generation: Timestamp(-(row.board.number.0 as i64)),
            number,
            subject,
        };
        Self {
            project: row.board.number,
            origin,
            ask,
        }
    }
}

fn dialog(title: &str, message: &str, form: Form) -> Subject {
    Subject::Dialog {
        title: title.into(),
        message: message.into(),
        form,
    }
}

fn questions_of_run(row: &Row, run: &Summary) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    for open in &run.questions {
        let Question { text, options, .. } = &open.question;
        let form = if options.is_empty() {
            Form::Input(String::new())
        } else {
            Form::Select(options.clone())
        };
        let origin = Origin::Run {
            run: run.id,
            node: open.node.clone(),
            ticket: open.ticket,
        };
        let subject = dialog(&open.node, text, form);
        blockers.push(Blocker::new(row, origin, open.ticket.0, subject));
    }
    blockers
}

/// What blocks the lane, unless a request or a further pane of the lane has a card for it.
fn blocker_of_lane(row: &Row) -> Option<Blocker> {
    let LaneView { lane_state, .. } = row.view;
    let has_own_card = lane_state.waiting_pane.is_some()
        || (lane_state.pane.as_ref()).is_some_and(|pane| pane.approvals > 0)
        || (lane_state.run.as_ref()).is_some_and(|run| !run.questions.is_empty());
    let (origin, subject) = match row.board.group(row.view.lane().id) {
        Group::Blocked if !has_own_card => match autopilot::open_question(lane_state) {
            Some(question) => (
                Origin::Question,
                dialog(question, "", Form::Input(String::new())),
            ),
            None => (Origin::Terminal, dialog("blocked", "", Form::Confirm)),
        },
        // The markers of an unfinished merge are there to be resolved, and cannot be accepted.
        Group::Review | Group::Failed
            if !row.view.holds().is_empty()
                && row.view.open_sync().is_none()
                && row.view.lane().parent_lane().is_none() =>
        {
            (Origin::Hold, dialog("held", "", Form::Confirm))
        }
        _ => return None,
    };
    let since = lane_state.status().since.0.cast_unsigned();
    Some(Blocker::new(row, origin, since, subject))
}

/// Keeps a card for each question, dialog and hold that the lanes have, and for no other.
pub fn follow_lanes(state: &mut State) {
    let mut blockers = Vec::new();
    for row in state.boards().flat_map(Board::rows) {
        if row.view.lane().is_closed() {
            continue;
        }
        if let Some(run) = &row.view.lane_state.run {
            blockers.extend(questions_of_run(&row, run));
        }
        blockers.extend(blocker_of_lane(&row));
    }
    let inbox = &mut state.inbox;
    inbox.remove_where(|card| {
        card.origin != Origin::Request && !blockers.iter().any(|blocker| blocker.ask == card.ask)
    });
    (inbox.answered).retain(|digest| blockers.iter().any(|each| each.ask.digest() == *digest));
    for Blocker {
        project,
        origin,
        ask,
    } in blockers
    {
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
