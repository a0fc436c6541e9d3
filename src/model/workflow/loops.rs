//! A loop's evaluations, and the rule that says whether it goes on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::condition::Condition;
use super::event::{Checked, RunEvent};
use super::run::{Code, NodeState, Run, Slot};
use super::{Aim, Kind, OnFailure};
use crate::model::evidence::report::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoopStop {
    EvaluationError,
    Success,
    InvalidEvaluations,
    EvaluationBudget,
    MaxIterations,
    NoProgress,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    pub iteration: u32,
    pub valid: bool,
    pub passed: bool,
    pub metric: Option<f64>,
    pub improved: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoopPhase {
    /// It waits for what its entry needs, or to begin another iteration.
    #[default]
    Between,
    Iterating,
    Skipped,
    Stopped(LoopStop),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Round {
    pub phase: LoopPhase,
    pub iterations: u32,
    /// How many times its evaluator has started, retries included.
    pub charged: u32,
    pub evaluations: Vec<Evaluation>,
    /// The code that it began with.
    pub start: Code,
    pub latest: Option<Box<Checked>>,
    pub best: Option<(Evaluation, Box<Checked>)>,
    /// Its nodes as they stood at the best evaluation.
    pub(super) at_best: BTreeMap<String, Slot>,
    pub why: Option<String>,
}

impl LoopStop {
    pub fn word(self) -> &'static str {
        match self {
            Self::EvaluationError => "evaluation error",
            Self::Success => "success",
            Self::InvalidEvaluations => "invalid evaluations",
            Self::EvaluationBudget => "evaluation budget",
            Self::MaxIterations => "max iterations",
            Self::NoProgress => "no progress",
        }
    }
}

impl Aim {
    /// Whether `new` beats `best` by more than `min_delta`. The tolerance keeps a rounding error
    /// from making 0.8 beat 0.7 by more than 0.1.
    fn beats(&self, new: f64, best: f64) -> bool {
        let gain = if self.maximize {
            new - best
        } else {
            best - new
        };
        gain - self.min_delta > new.abs().max(best.abs()) * 1e-12
    }
}

impl Round {
    pub fn stop(&self) -> Option<LoopStop> {
        if let LoopPhase::Stopped(stop) = self.phase {
            Some(stop)
        } else {
            None
        }
    }

    pub fn best_metric(&self) -> Option<f64> {
        self.best.as_ref()?.0.metric
    }

    /// The evaluation whose code the loop passes on: the one that succeeded, or else the best, or
    /// else the last valid.
    pub fn offer(&self) -> Option<&Checked> {
        let best = self.best.as_ref().map(|(_, checked)| checked);
        if self.stop() == Some(LoopStop::Success) {
            self.latest.as_deref()
        } else {
            best.map(|checked| &**checked)
        }
    }
}

impl Run {
    /// Whether those that need the loop can go on.
    pub(super) fn is_through(&self, at: usize) -> bool {
        match self.rounds[at].phase {
            LoopPhase::Skipped | LoopPhase::Stopped(LoopStop::Success) => true,
            LoopPhase::Stopped(_) => {
                self.graph.workflow.loops[at].on_failure == OnFailure::RecordAndContinue
            }
            LoopPhase::Between | LoopPhase::Iterating => false,
        }
    }

    pub(super) fn can_evaluate(&self, at: usize) -> bool {
        let evaluator = self.graph.members[at]
            .last()
            .map(|last| &self.graph.node(*last).kind);
        let purpose = if let Some(Kind::Check(node)) = evaluator {
            node.purpose
        } else {
            Default::default()
        };
        let spent = self.evaluations.get(&purpose).copied().unwrap_or(0);
        self.graph.workflow.loops[at]
            .max_evaluations
            .is_none_or(|most| self.rounds[at].charged < most)
            && self
                .budget
                .evaluations
                .get(&purpose)
                .is_none_or(|most| spent < *most)
    }

    /// What comes next for a loop that is between iterations, or whose evaluator is done.
    pub(super) fn decide(&self, at: usize) -> RunEvent {
        let id = self.graph.workflow.loops[at].id.clone();
        let round = &self.rounds[at];
        if round.phase == LoopPhase::Between {
            return match self.limit(at, None) {
                None => RunEvent::Iterating { id },
                stop => RunEvent::Evaluated {
                    id,
                    evaluation: None,
                    stop,
                    why: None,
                },
            };
        }
        match self.evaluate(at) {
            Ok((evaluation, true)) => RunEvent::Evaluated {
                id,
                evaluation: Some(evaluation),
                stop: Some(LoopStop::Success),
                why: None,
            },
            Ok((evaluation, false)) => RunEvent::Evaluated {
                id,
                evaluation: Some(evaluation),
                stop: self.limit(at, Some(evaluation)),
                why: None,
            },
            Err(why) => RunEvent::Evaluated {
                id,
                evaluation: None,
                stop: Some(LoopStop::EvaluationError),
                why: Some(why),
            },
        }
    }

    /// Evaluates the iteration that has just ended, and says whether the loop has succeeded.
    fn evaluate(&self, at: usize) -> Result<(Evaluation, bool), String> {
        let rules = &self.graph.workflow.loops[at];
        let round = &self.rounds[at];
        let slot = self.graph.members[at]
            .last()
            .map(|last| &self.slots[*last])
            .filter(|slot| slot.state == NodeState::Succeeded);
        let checked = slot
            .and_then(|slot| slot.checked.as_ref())
            .ok_or("its evaluator was skipped")?;
        let holds = |condition: &Option<Condition>| {
            condition.as_ref().map_or(Ok(true), |condition| {
                condition.holds(&|fact| self.fact(fact))
            })
        };
        let valid = checked.tampered.is_empty() && holds(&rules.valid_when)?;
        let metric = rules.progress.as_ref().and_then(|aim| {
            if let Some(Scalar::Number(value)) = self.fact(&aim.metric) {
                Some(*value)
            } else {
                None
            }
        });
        let improved = match (&rules.progress, metric) {
            _ if !valid => false,
            (Some(aim), Some(metric)) => round
                .best_metric()
                .is_none_or(|best| aim.beats(metric, best)),
            (Some(aim), None) => {
                return Err(format!(
                    "the metric {} is missing or not a number",
                    aim.metric
                ));
            }
            (None, _) => true,
        };
        let evaluation = Evaluation {
            iteration: round.iterations,
            valid,
            passed: checked.passed,
            metric,
            improved,
        };
        Ok((evaluation, valid && checked.passed && holds(&rules.until)?))
    }

    /// The first limit that is reached, with `newest` counted in.
    pub(super) fn limit(&self, at: usize, newest: Option<Evaluation>) -> Option<LoopStop> {
        let rules = &self.graph.workflow.loops[at];
        let round = &self.rounds[at];
        let all = || round.evaluations.iter().chain(&newest);
        let reaches =
            |count: usize, limit: Option<u32>| limit.is_some_and(|limit| count >= limit as usize);
        let idle = all()
            .rev()
            .filter(|each| each.valid)
            .take_while(|each| !each.improved)
            .count();
        let limits = [
            (
                reaches(all().filter(|each| !each.valid).count(), rules.max_invalid),
                LoopStop::InvalidEvaluations,
            ),
            (!self.can_evaluate(at), LoopStop::EvaluationBudget),
            (
                round.iterations >= rules.max_iterations,
                LoopStop::MaxIterations,
            ),
            (
                reaches(idle, rules.progress.as_ref().and_then(|aim| aim.patience)),
                LoopStop::NoProgress,
            ),
        ];
        limits
            .into_iter()
            .find(|(reached, _)| *reached)
            .map(|(_, stop)| stop)
    }
}
