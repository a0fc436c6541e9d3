//! Workflows for tests, and a driver that is told how each node ends.

mod blocked;
mod cases;
mod random;

use super::condition::Fact;
use super::event::{Checked, Ending, RunEvent};
use super::run::Run;
use super::{CheckNode, Gate, Kind, Loop, Node, TaskNode, Workflow};
use crate::model::base::ids::{CommitId, Timestamp};
use crate::model::evidence::report::Scalar;

fn words(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}

fn node(id: &str, needs: &str, kind: Kind) -> Node {
    Node {
        id: id.into(),
        needs: words(needs),
        kind,
    }
}

pub fn task(id: &str, needs: &str) -> Node {
    node(
        id,
        needs,
        Kind::Task(TaskNode {
            prompt: id.into(),
            attempts: 2,
            ..TaskNode::default()
        }),
    )
}

pub fn check(id: &str, needs: &str) -> Node {
    node(
        id,
        needs,
        Kind::Check(Box::new(CheckNode {
            allow_failure: true,
            ..CheckNode::default()
        })),
    )
}

pub fn gate(id: &str, needs: &str, when: &str, then: &str, otherwise: &str) -> Node {
    node(
        id,
        needs,
        Kind::Gate(Gate {
            when: when.to_owned().try_into().unwrap(),
            then: words(then),
            otherwise: words(otherwise),
        }),
    )
}

/// It maximises `score`, until `done`.
pub fn repeat(id: &str, nodes: &str, max_iterations: u32) -> Loop {
    let evaluator = nodes.rsplit(' ').next().unwrap();
    let nodes = words(nodes);
    let aim = super::Aim {
        metric: Fact::parse(&format!("{evaluator}.score")).unwrap(),
        maximize: true,
        min_delta: 0.0,
        patience: None,
    };
    Loop {
        id: id.into(),
        nodes,
        until: format!("{evaluator}.done").try_into().ok(),
        progress: Some(aim),
        max_iterations,
        ..Loop::default()
    }
}

pub fn made(commit: &str) -> Ending {
    Ending::Made {
        commit: CommitId(commit.into()),
        verified: true,
    }
}

pub fn measured(commit: &str, score: Option<f64>, done: bool) -> Checked {
    let facts = score
        .map(|score| ("score".into(), Scalar::Number(score)))
        .into_iter()
        .chain(
            ["done", "passed"].map(|name| (name.into(), Scalar::Flag(done || name == "passed"))),
        );
    Checked {
        commit: CommitId(commit.into()),
        passed: true,
        facts: facts.collect(),
        ..Checked::default()
    }
}

pub struct Rehearsal {
    pub run: Run,
    pub events: Vec<(Timestamp, RunEvent)>,
    revises_itself: bool,
}

impl Rehearsal {
    pub fn of(nodes: Vec<Node>, loops: Vec<Loop>) -> Self {
        let mut rehearsal = Self::unstarted(Workflow {
            nodes,
            loops,
            ..Workflow::default()
        });
        rehearsal.advance();
        rehearsal
    }

    fn unstarted(workflow: Workflow) -> Self {
        let events = vec![(
            Timestamp(0),
            RunEvent::Created {
                workflow: Box::new(workflow),
                base: CommitId("base".into()),
                proposed: false,
            },
        )];
        Self {
            run: Run::replay(&events).unwrap(),
            events,
            revises_itself: false,
        }
    }

    fn next(&self) -> Option<RunEvent> {
        (self.run).next_or_revision(Timestamp(0), || self.revises_itself)
    }

    fn record(&mut self, event: RunEvent) {
        let now = Timestamp(self.events.len() as i64);
        self.run.apply(&event, now);
        self.events.push((now, event));
    }

    fn advance(&mut self) {
        while let Some(event) = self.next() {
            self.record(event);
        }
    }

    #[track_caller]
    pub fn end(&mut self, id: &str, ending: Ending) -> &mut Self {
        let ticket = self.run.slots[self.run.graph.find(id).unwrap()].ticket;
        assert!(
            self.run.holder(id, ticket).is_some(),
            "{id} is not running: {}",
            self.states()
        );
        self.record(RunEvent::Finished {
            node: id.into(),
            ticket,
            ending,
            tokens: None,
        });
        self.advance();
        self
    }

    fn revise(&mut self, change: impl FnOnce(&mut Workflow)) -> &mut Self {
        let mut workflow = self.run.graph.workflow.clone();
        change(&mut workflow);
        self.record(RunEvent::Revised {
            workflow: Box::new(workflow),
            by_agent: false,
        });
        self.record(RunEvent::Resumed);
        self.advance();
        self
    }

    fn states(&self) -> String {
        (0..self.run.graph.result())
            .map(|at| self.run.slots[at].state.word())
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn inputs(&self, id: &str) -> String {
        self.run
            .inputs(self.run.graph.find(id).unwrap())
            .iter()
            .map(|commit| commit.0.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }
}
