//! What a lane waits for from the operator, as cards for an inbox.

use super::Group;
use crate::model::agent::approval::{Ask, Form, Subject};
use crate::model::autopilot;
use crate::model::base::ids::{RunId, Timestamp};
use crate::model::status::view::LaneView;
use crate::model::workflow::Question;
use crate::model::workflow::event::Ticket;

/// Where a card came from, which decides where its answer goes.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// A request that waits on a connection.
    Request,
    Run {
        run: RunId,
        node: String,
        ticket: Ticket,
    },
    /// An agent ended its turn with a question. The answer is a message.
    Question,
    /// Only the agent's own terminal can say more, as with a start-up dialog.
    Terminal,
    Hold,
}

#[derive(Clone)]
pub struct Blocker {
    pub origin: Origin,
    pub ask: Ask,
}

fn dialog(title: &str, message: &str, form: Form) -> Subject {
    Subject::Dialog {
        title: title.into(),
        message: message.into(),
        form,
    }
}

/// Each question, dialog and hold of the lane, but for its requests. `project` is a number that
/// keeps the cards of two projects apart.
pub fn blockers(view: &LaneView, group: Group, project: usize) -> Vec<Blocker> {
    let lane = view.lane();
    if lane.is_closed() {
        return Vec::new();
    }
    // The number tells a card from an earlier one with the same words.
    let blocker = |origin, number, subject| Blocker {
        ask: Ask {
            lane: lane.id,
            lane_name: lane.name().into(),
            agent: match &origin {
                Origin::Run { run, .. } => format!("run {run}"),
                _ => lane.opening.agent.clone(),
            },
            // No pane has such a generation.
            generation: Timestamp(-(project as i64)),
            number,
            subject,
            is_from_a_device: false,
        },
        origin,
    };
    let mut found = Vec::new();
    if let Some(run) = &view.lane_state.run {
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
            found.push(blocker(
                origin,
                open.ticket.0,
                dialog(&open.node, text, form),
            ));
        }
    }
    if let Some((origin, subject)) = blocker_of_lane(view, group) {
        let since = view.lane_state.status().since.0.cast_unsigned();
        found.push(blocker(origin, since, subject));
    }
    found
}

/// What blocks the lane, unless a request or a further pane of the lane has a card for it.
fn blocker_of_lane(view: &LaneView, group: Group) -> Option<(Origin, Subject)> {
    let lane_state = &view.lane_state;
    let has_own_card = lane_state.waiting_pane.is_some()
        || (lane_state.pane.as_ref()).is_some_and(|pane| pane.approvals > 0)
        || (lane_state.run.as_ref()).is_some_and(|run| !run.questions.is_empty());
    match group {
        Group::Blocked if !has_own_card => Some(match autopilot::open_question(lane_state) {
            Some(question) => (
                Origin::Question,
                dialog(question, "", Form::Input(String::new())),
            ),
            None => (Origin::Terminal, dialog("blocked", "", Form::Confirm)),
        }),
        // The markers of an unfinished merge are there to be resolved, and cannot be accepted.
        Group::Review | Group::Failed
            if !view.holds().is_empty()
                && view.open_sync().is_none()
                && view.lane().parent_lane().is_none() =>
        {
            Some((Origin::Hold, dialog("held", "", Form::Confirm)))
        }
        _ => None,
    }
}
