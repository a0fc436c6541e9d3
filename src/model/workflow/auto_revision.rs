//! The one revision that a blocked run gets with no person: when it is asked for, and how it ends.
//! `additions` says what it may change.

use serde::Serialize;

use super::event::{Ending, RunEvent, RunState, Ticket};
use super::graph::Graph;
use super::loops::LoopStop;
use super::run::{NodeState, Run};
use super::{Kind, Workflow};
use crate::model::agent::control::BlockerKind;
use crate::model::base::ids::{LaneId, Timestamp};

/// Stands for a node's id in what is recorded of the agent that writes the revision.
pub const REVISION: &str = "(revision)";

#[derive(Clone, Debug, PartialEq)]
pub struct AutoRevision {
    pub ticket: Ticket,
    /// The nodes that it has to unblock.
    pub blocked: Vec<String>,
    /// The lane of the agent that writes it.
    pub lane: Option<LaneId>,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Asked,
    Applied(Added),
    /// Why nothing was changed.
    Failed(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Added {
    pub tasks: Vec<String>,
    pub edges: Vec<Edge>,
}

/// `to` needs `from`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Edge {
    pub from: String,
    pub to: String,
}

impl Added {
    fn between(old: &Graph, new: &Graph) -> Self {
        let mut added = Self::default();
        for (at, node) in new.workflow.nodes.iter().enumerate() {
            let was = old.find(&node.id);
            if was.is_none() {
                added.tasks.push(node.id.clone());
            }
            for need in &new.needs[at] {
                let from = &new.node(*need).id;
                let existed = was
                    .zip(old.find(from))
                    .is_some_and(|(was, need)| old.needs[was].contains(&need));
                if !existed {
                    added.edges.push(Edge {
                        from: from.clone(),
                        to: node.id.clone(),
                    });
                }
            }
        }
        added
    }
}

impl Run {
    /// Like `next`, but a run that more work could unblock asks for its revision before it halts.
    /// `is_allowed` is called only then.
    pub fn next_or_revision(
        &self,
        now: Timestamp,
        is_allowed: impl FnOnce() -> bool,
    ) -> Option<RunEvent> {
        match self.nodes_to_unblock() {
            Some(blocked) if is_allowed() => Some(RunEvent::RevisionAsked { blocked }),
            _ => self.next(now),
        }
    }

    /// The obstacles, if nothing can run and a revision could remove every one of them.
    fn nodes_to_unblock(&self) -> Option<Vec<String>> {
        let may_ask = self.state == RunState::Running
            && self.revision.is_none()
            && self.failure.is_none()
            && self.agenda.is_empty()
            && self.can_afford_a_turn();
        if !may_ask {
            return None;
        }
        let blocked: Vec<_> = self
            .obstacles()
            .filter(|at| *at != self.graph.result())
            .collect();
        let has_an_agent = self.graph.workflow.tasks().next().is_some();
        let is_eligible = has_an_agent
            && !blocked.is_empty()
            && blocked.iter().all(|at| self.more_work_could_unblock(*at));
        is_eligible.then(|| {
            let ids = blocked.iter().map(|at| self.graph.node(*at).id.clone());
            ids.collect()
        })
    }

    fn more_work_could_unblock(&self, at: usize) -> bool {
        let slot = &self.slots[at];
        let each = self.graph.loop_of[at];
        let lacks_work = match (slot.state, &slot.ending) {
            (NodeState::Blocked, Some(Ending::Blocked(blocker))) => {
                blocker.kind == BlockerKind::Repository
            }
            (NodeState::Blocked, Some(Ending::Inconclusive { .. })) => each.is_some(),
            (NodeState::Failed, _) => {
                each.is_some_and(|each| self.rounds[each].stop() == Some(LoopStop::EvaluationError))
            }
            _ => false,
        };
        lacks_work && each.is_none_or(|each| self.can_run_again(each, at))
    }

    /// Work before a loop's entry makes the loop start from other code. That would drop the
    /// iterations so far, and could change the files that the loop protects.
    fn can_run_again(&self, each: usize, blocked: usize) -> bool {
        let protects = |at: &usize| match &self.graph.node(*at).kind {
            Kind::Check(node) => !node.protect.is_empty(),
            _ => false,
        };
        let has_a_fixed_start =
            self.rounds[each].latest.is_some() || self.graph.members[each].iter().any(protects);
        self.limit(each, None).is_none()
            && !(has_a_fixed_start && self.graph.entered_by(blocked).is_some())
    }

    /// The revision that has been asked for and has not ended. Until it ends, no node starts.
    pub fn pending_revision(&self) -> Option<&AutoRevision> {
        self.revision
            .as_ref()
            .filter(|revision| revision.stage == Stage::Asked)
    }

    /// Whether a revision would be taken now. A paused run takes it once it is resumed.
    pub fn awaits_revision(&self) -> bool {
        self.state == RunState::Running && self.pending_revision().is_some()
    }

    pub fn added(&self) -> Option<&Added> {
        match &self.revision.as_ref()?.stage {
            Stage::Applied(added) => Some(added),
            Stage::Asked | Stage::Failed(_) => None,
        }
    }

    pub fn was_added(&self, at: usize) -> bool {
        self.added()
            .is_some_and(|added| added.tasks.contains(&self.graph.node(at).id))
    }

    /// Each node's needs, without the edges that the revision added below the operator's nodes.
    /// The result is held to the checks at the end of each branch, and such an edge must not make
    /// a branch end elsewhere.
    pub(super) fn needs_as_written(&self) -> Vec<Vec<usize>> {
        let mut needs = self.graph.needs.clone();
        for edge in self.added().iter().flat_map(|added| &added.edges) {
            if let Some((from, to)) = self.graph.find(&edge.from).zip(self.graph.find(&edge.to))
                && !self.was_added(from)
            {
                needs[to].retain(|need| *need != from);
            }
        }
        needs
    }

    pub(super) fn ask_for_revision(&mut self, blocked: &[String]) {
        self.turns += 1;
        self.revision = Some(AutoRevision {
            ticket: self.agenda.new_ticket(),
            blocked: blocked.into(),
            lane: None,
            stage: Stage::Asked,
        });
    }

    pub(super) fn apply_revision(&mut self, workflow: &Workflow, tokens: Option<u64>) {
        if self.pending_revision().is_none() {
            return;
        }
        let old = self.graph.clone();
        let tries: Vec<_> = self.slots.iter().map(|slot| slot.tries).collect();
        self.revise(workflow.clone());
        // A task does not win its attempts back by declaring itself blocked.
        for (node, tries) in old.workflow.nodes.iter().zip(tries) {
            if let Some(at) = self.graph.find(&node.id) {
                self.slots[at].tries = tries;
            }
        }
        self.end_revision(Stage::Applied(Added::between(&old, &self.graph)), tokens);
    }

    /// A revision answers the run as it was when it was asked for, and no other.
    pub(super) fn drop_revision(&mut self) {
        let why = "the run was changed while the revision was being written";
        self.end_revision(Stage::Failed(why.into()), None);
    }

    pub(super) fn end_revision(&mut self, stage: Stage, tokens: Option<u64>) {
        let Some(revision) = &mut self.revision else {
            return;
        };
        if revision.stage == Stage::Asked {
            revision.stage = stage;
            self.tokens = self.tokens.saturating_add(tokens.unwrap_or(0));
            self.tokens_unknown |= tokens.is_none() && revision.lane.is_some();
        }
    }
}
