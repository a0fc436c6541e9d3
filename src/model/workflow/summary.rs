//! As much of a run as a list needs.

use serde::{Deserialize, Serialize};

use super::event::{RunState, Ticket};
use super::run::{NodeState, Run};
use super::{Kind, Question};
use crate::model::agent::pane::State;
use crate::model::base::ids::RunId;

/// Marks a lane as opened for one node of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub run: RunId,
    pub node: String,
    pub ticket: Ticket,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub id: RunId,
    pub state: RunState,
    pub proposed: bool,
    pub done: usize,
    pub nodes: usize,
    /// How many events it has.
    pub length: usize,
    pub questions: Vec<OpenQuestion>,
    /// It waits for its automatic revision.
    #[serde(default)]
    pub is_revising: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenQuestion {
    pub node: String,
    pub ticket: Ticket,
    pub question: Question,
}

impl Summary {
    pub fn of(id: RunId, run: &Run, length: usize) -> Self {
        let nodes = run.graph.result();
        let open = |at: usize| {
            let Kind::Ask(question) = &run.graph.node(at).kind else {
                return None;
            };
            Some(OpenQuestion {
                node: run.graph.node(at).id.clone(),
                ticket: run.slots[at].ticket,
                question: question.clone(),
            })
        };
        let done = run.slots[..nodes]
            .iter()
            .filter(|slot| matches!(slot.state, NodeState::Succeeded | NodeState::Skipped))
            .count();
        Self {
            id,
            state: run.state,
            proposed: run.proposed,
            done,
            nodes,
            length,
            questions: run.asking().filter_map(open).collect(),
            is_revising: run.awaits_revision(),
        }
    }

    /// The state of the run's own lane, and its detail.
    pub fn status(&self) -> (State, String) {
        match self.state {
            _ if self.proposed && self.state == RunState::Paused => {
                (State::Waiting, "approve the workflow".into())
            }
            _ if !self.questions.is_empty() => (State::Waiting, "a question".into()),
            RunState::Running if self.is_revising => {
                (State::Working, "revising the workflow".into())
            }
            RunState::Running => (
                State::Working,
                format!("{} of {} nodes", self.done, self.nodes),
            ),
            RunState::Blocked | RunState::OutOfBudget => (State::Waiting, self.state.word().into()),
            RunState::Succeeded => (State::Settled, "the run succeeded".into()),
            RunState::Failed => (State::Error, "the run failed".into()),
            RunState::Paused | RunState::Cancelled => (State::Stopped, self.state.word().into()),
        }
    }
}
