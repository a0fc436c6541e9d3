//! A workflow as it is written: a graph of tasks, checks, gates, questions and bounded loops.

pub mod additions;
pub mod auto_revision;
pub mod briefing;
pub mod condition;
pub mod engine;
pub mod event;
pub mod experiment;
pub mod graph;
mod iterating;
pub mod loops;
pub mod revision;
pub mod ritual;
pub mod run;
pub mod summary;
pub mod validate;
pub mod weakening;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::condition::{Condition, Fact};
use super::evidence::plan::{Check, Criterion, Globs};

pub const MAX_NODES: usize = 2_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workflow {
    pub objective: String,
    pub budget: Budget,
    /// The checks that a task's `verify` can name: the file's own, and the project's as they were
    /// when the file was read.
    pub checks: Vec<Check>,
    pub nodes: Vec<Node>,
    pub loops: Vec<Loop>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub turns: Option<u32>,
    pub tokens: Option<u32>,
    /// How many tasks and checks may run at once.
    pub parallel: u32,
    pub evaluations: BTreeMap<Purpose, u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub id: String,
    pub needs: Vec<String>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Task(TaskNode),
    Check(Box<CheckNode>),
    Gate(Gate),
    Ask(Question),
    /// Puts the run's result in its lane. No file has one.
    Result,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskNode {
    pub prompt: String,
    pub agent: Option<String>,
    pub role: Option<String>,
    pub model: Option<String>,
    pub paths: Globs,
    pub verify: Vec<String>,
    pub criteria: Vec<Criterion>,
    pub attempts: u32,
    /// Work that deletes, skips or loosens a test is sent back.
    #[serde(default)]
    pub keep_tests: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckNode {
    pub check: Check,
    pub protect: Globs,
    pub allow_failure: bool,
    pub retry: Retry,
    pub purpose: Purpose,
    pub feedback: Disclosure,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    pub failed: bool,
    pub inconclusive: bool,
    pub count: u32,
    pub delay: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    #[default]
    Development,
    Probe,
    Holdout,
}

/// How much of a check's result an agent is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disclosure {
    #[default]
    Full,
    /// Its facts and the names of what failed, but no output.
    Diagnostics,
    /// Whether it passed, and the loop's metric.
    Aggregate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub when: Condition,
    pub then: Vec<String>,
    pub otherwise: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// With none, the answer is free text.
    pub options: Vec<String>,
    pub deadline: Option<Duration>,
    /// The answer at the deadline. With none, the node then fails.
    pub default: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    pub id: String,
    /// The first is its entry, and the last its evaluator.
    pub nodes: Vec<String>,
    /// With none, it is enough that the evaluator passes.
    pub until: Option<Condition>,
    pub valid_when: Option<Condition>,
    pub progress: Option<Aim>,
    pub max_iterations: u32,
    pub max_invalid: Option<u32>,
    pub max_evaluations: Option<u32>,
    pub on_failure: OnFailure,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aim {
    pub metric: Fact,
    pub maximize: bool,
    pub min_delta: f64,
    pub patience: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    #[default]
    FailWorkflow,
    BlockDependants,
    RecordAndContinue,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            turns: None,
            tokens: None,
            parallel: 4,
            evaluations: BTreeMap::new(),
        }
    }
}

impl Gate {
    /// The side that the node is on, unless it is on both or neither.
    pub fn side_of(&self, id: &str) -> Option<bool> {
        let [then, otherwise] =
            [&self.then, &self.otherwise].map(|targets| targets.iter().any(|target| target == id));
        (then != otherwise).then_some(then)
    }
}

impl Kind {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Task(_) => "task",
            Self::Check(_) => "check",
            Self::Gate(_) => "gate",
            Self::Ask(_) => "ask",
            Self::Result => "result",
        }
    }
}

impl Workflow {
    pub fn tasks(&self) -> impl Iterator<Item = &TaskNode> {
        self.nodes.iter().filter_map(|node| match &node.kind {
            Kind::Task(task) => Some(task),
            _ => None,
        })
    }

    pub fn verifying<'a>(&'a self, task: &'a TaskNode) -> impl Iterator<Item = &'a Check> {
        self.checks
            .iter()
            .filter(|check| task.verify.contains(&check.name))
    }

    /// Every command that it would run, in full.
    pub fn commands(&self) -> Vec<String> {
        let of_nodes = self.nodes.iter().filter_map(|node| {
            if let Kind::Check(node) = &node.kind {
                Some(&node.check)
            } else {
                None
            }
        });
        self.checks
            .iter()
            .chain(of_nodes)
            .map(Check::in_full)
            .collect()
    }
}

#[cfg(test)]
pub mod tests;
