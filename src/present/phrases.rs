//! Short descriptions of the model's values, each with its tone.

use super::tone::{Phrase, Sentence, Tone};
use crate::model::agent::timeline::Step;
use crate::model::attention::Tally;
use crate::model::base::text;
use crate::model::landing::pull::{CiState, Pull, PullState, ReviewState};
use crate::model::landing::radar::ConflictForecast;
use crate::model::workflow::event::RunState;

impl Tally {
    /// A phrase for each count that is not zero.
    pub fn phrases(self) -> Vec<Phrase> {
        let counts = [
            (self.blocked, "blocked", Tone::Doubt),
            (self.failed, "failed", Tone::Bad),
            (self.to_review, "to review", Tone::Good),
            (self.landing, "landing", Tone::Plain),
            (self.working, "working", Tone::Plain),
        ];
        counts
            .into_iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, words, tone)| tone.say(format!("{count} {words}")))
            .collect()
    }
}

impl Pull {
    pub fn phrase(&self) -> Phrase {
        let state = match self.state {
            PullState::Draft => Some("draft"),
            PullState::Open => None,
            PullState::Merged => return Tone::Good.say(format!("#{} merged", self.number)),
            PullState::Closed => return Tone::Faint.say(format!("#{} closed", self.number)),
        };
        let ci = self.ci.map(|ci| match ci {
            CiState::Failed => "CI failed",
            CiState::Running => "CI running",
            CiState::Passed => "CI passed",
        });
        let ci = ci.or(self.is_ci_hidden.then_some("CI unknown"));
        let review = self.review.map(|review| match review {
            ReviewState::Required => "needs review",
            ReviewState::ChangesRequested => "changes asked",
            ReviewState::Approved => "approved",
        });
        let words: Vec<_> = [state, ci, review].into_iter().flatten().collect();
        let tone = if self.wants_work() {
            Tone::Bad
        } else {
            Tone::Plain
        };
        tone.say(format!(
            "#{} {}",
            self.number,
            if words.is_empty() {
                "open".into()
            } else {
                words.join(", ")
            }
        ))
    }
}

impl ConflictForecast {
    pub fn describe(&self, base: &str) -> Vec<Sentence> {
        let mut warnings = Vec::new();
        if !self.base.is_empty() {
            let paths = text::list(&self.base);
            warnings.push(format!("! This lane conflicts with {base} in {paths}"));
        }
        if self.base_is_gone {
            warnings.push(format!(
                "! Its base {base} is gone. Choose another with `sluice retarget LANE BRANCH`."
            ));
        }
        for clash in &self.lanes {
            let rival = if clash.rival {
                ", another attempt at its task,"
            } else {
                ""
            };
            let paths = text::list(&clash.paths);
            warnings.push(format!(
                "! This lane conflicts with {}{rival} in {paths}",
                clash.name
            ));
        }
        if let Some(cause) = &self.unknown {
            warnings.push(format!("? Could not check for conflicts: {cause}"));
        }
        warnings
            .iter()
            .flat_map(|line| Tone::Doubt.lines(0, line))
            .collect()
    }
}

impl Step {
    pub fn describe(&self) -> Phrase {
        match self {
            Self::Began { fresh, .. } => Tone::Faint.say(if *fresh {
                "the agent started"
            } else {
                "the agent resumed"
            }),
            Self::TurnBegan => Tone::Strong.say("a turn began"),
            Self::TurnEnded { failed: false } => Tone::Strong.say("the turn ended"),
            Self::TurnEnded { failed: true } => Tone::Bad.say("the turn failed"),
            Self::Called {
                tool, arguments, ..
            } => Tone::Plain.say(format!("  {tool} {}", arguments.describe())),
            Self::Returned {
                failed: Some(true),
                result,
                ..
            } => Tone::Bad.say(format!("    failed: {}", result.describe())),
            Self::Returned { result, .. } => {
                Tone::Faint.say(format!("    gave {}", result.describe()))
            }
            Self::Used { usage } => {
                Tone::Faint.say(format!("  {}", usage.describe().unwrap_or_default()))
            }
            Self::Exited { exit } => Tone::Plain.say(format!("the agent ended: {exit}")),
            Self::Gap => Tone::Doubt.say("the agent's events stopped arriving"),
        }
    }
}

impl RunState {
    pub fn tone(self) -> Tone {
        match self {
            Self::Running => Tone::Active,
            Self::Paused | Self::Blocked | Self::OutOfBudget => Tone::Doubt,
            Self::Succeeded => Tone::Good,
            Self::Failed => Tone::Bad,
            Self::Cancelled => Tone::Faint,
        }
    }
}
