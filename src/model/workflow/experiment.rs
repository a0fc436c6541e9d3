//! An experiment: tasks × conditions × trials, and what became of each.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::agent::timeline::Effort;
use crate::model::base::ids::{CommitId, Digest, ReceiptId, TaskId, TreeId};
use crate::model::base::sandbox::Sandbox;
use crate::model::base::text;
use crate::model::evidence::plan::{Check, Plan};
use crate::model::evidence::receipt::{Exit, Receipt, Verdict};

pub const MAX_TRIALS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub seed: u32,
    /// For each task under each condition.
    pub trials: u32,
    pub timeout: Duration,
    pub base: Option<String>,
    #[serde(flatten, with = "crate::model::base::sandbox::stored")]
    pub sandbox: Option<Sandbox>,
    pub tasks: Vec<Problem>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub id: String,
    pub prompt: String,
    pub plan: Plan,
    pub judge: Option<Judge>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub id: String,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// Added after the task's prompt.
    pub instructions: Option<String>,
    /// Sent in turn, each once the agent has finished with the one before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<String>,
    /// Each prompt, the first too, waits for the operator.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approve_each: bool,
    /// A trial that was begun is never begun again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_never_retried: bool,
}

/// Paths are from the spec's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judge {
    pub checks: Vec<Check>,
    pub cases: Option<PathBuf>,
    /// Patches on the base. The judge must pass the first and fail the second.
    pub reference: PathBuf,
    pub bad: PathBuf,
    pub network: bool,
}

/// Marks a lane as opened for an experiment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Enrolment {
    pub experiment: String,
    /// The paths that the lane's sandbox must not see. If there are any, the sandbox also sees only
    /// the git objects of the lane's own history.
    pub hidden: Vec<PathBuf>,
    /// What a judge's sandbox may read.
    pub cases: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Trial {
    pub block: u32,
    pub task: usize,
    pub condition: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Passed,
    Failed,
    /// The set-up went wrong, so it says nothing of the agent.
    Fault,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Graded {
    pub grade: Grade,
    pub why: Option<String>,
    /// The grade by the checks that the agent was told of, if there were any.
    pub visible: Option<Grade>,
    pub lane: Option<String>,
    pub tree: Option<TreeId>,
    pub receipts: Vec<ReceiptId>,
    /// The notices in its ledger, such as that it changed how the checks run.
    pub notices: Vec<String>,
    pub effort: Effort,
}

/// What is fixed when an experiment is first run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Design {
    pub spec: Spec,
    /// A digest of the spec, the judges' files and the project's checks.
    pub digest: Digest,
    pub base: CommitId,
    pub tasks: Vec<TaskId>,
    pub schedule: Vec<Trial>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", content = "data", rename_all = "snake_case")]
pub enum ExperimentEvent {
    Designed(Box<Design>),

    Finished(Trial, Box<Graded>),
}

#[derive(Clone, Debug)]
pub struct Experiment {
    pub design: Design,
    pub results: BTreeMap<Trial, Graded>,
}

impl Spec {
    /// Each block has every task under every condition once, so that a drift over time falls on all
    /// alike.
    pub fn schedule(&self) -> Vec<Trial> {
        let mut random = fastrand::Rng::with_seed(self.seed.into());
        let block = |block| {
            let mut trials: Vec<_> = (0..self.tasks.len())
                .flat_map(|task| {
                    (0..self.conditions.len()).map(move |condition| Trial {
                        block,
                        task,
                        condition,
                    })
                })
                .collect();
            random.shuffle(&mut trials);
            trials
        };
        (1..=self.trials).flat_map(block).collect()
    }

    pub fn describe(&self, trial: Trial) -> String {
        format!(
            "{} under {}, trial {}",
            self.tasks[trial.task].id, self.conditions[trial.condition].id, trial.block
        )
    }
}

impl Experiment {
    pub fn replay(events: Vec<ExperimentEvent>) -> Option<Self> {
        let mut events = events.into_iter();
        let ExperimentEvent::Designed(design) = events.next()? else {
            return None;
        };
        let mut experiment = Self {
            design: *design,
            results: BTreeMap::new(),
        };
        for event in events {
            match event {
                ExperimentEvent::Designed(_) => {}

                ExperimentEvent::Finished(trial, graded) => {
                    experiment.results.insert(trial, *graded);
                }
            }
        }
        Some(experiment)
    }
}

impl Grade {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Fault => "fault",
        }
    }

    /// Grades a trial by the last run of each check. A check that hangs, or whose script is gone,
    /// counts as the agent's failure. Counting it as a fault would raise the agent's pass rate.
    pub fn of_runs(runs: &[Receipt]) -> (Self, Option<String>) {
        let is_last = |(at, run): &(usize, &Receipt)| {
            !runs[at + 1..].iter().any(|later| later.check == run.check)
        };
        let unpassed = runs
            .iter()
            .enumerate()
            .filter(is_last)
            .map(|(_, run)| run)
            .filter(|run| run.verdict() != Some(Verdict::Passed));
        let judge = |run: &Receipt| {
            let is_its_own = |cause: &String| {
                run.definition
                    .argv
                    .first()
                    .is_some_and(|program| program.contains('/') && !program.starts_with('/'))
                    && !cause.contains("sandbox")
            };
            let grade = match run.end.as_ref().map(|end| &end.exit) {
                Some(Exit::NotStarted(cause)) if !is_its_own(cause) => Self::Fault,
                None | Some(Exit::Interrupted | Exit::Cancelled | Exit::Lost(_)) => Self::Fault,
                _ => Self::Failed,
            };
            let reason = run.end.as_ref().and_then(|end| end.reason.as_deref());
            let reason = text::cut(reason.unwrap_or("it did not end"), 200);
            (grade, Some(format!("{}: {reason}", run.check)))
        };
        unpassed
            .map(judge)
            .min_by_key(|(grade, _)| *grade as u8)
            .unwrap_or((Self::Passed, None))
    }
}

impl Graded {
    pub fn fault(why: String) -> Self {
        Self {
            grade: Grade::Fault,
            why: Some(why),
            visible: None,
            lane: None,
            tree: None,
            receipts: Vec::new(),
            notices: Vec::new(),
            effort: Effort::default(),
        }
    }
}
