//! Short descriptions of the model's values, each with its tone.

use super::tone::{Phrase, Sentence, Tone};
use crate::model::agent::timeline::Step;
use crate::model::base::text;
use crate::model::landing::pull::{Pull, PullState};
use crate::model::landing::radar::ConflictForecast;
use crate::model::status::attention::Tally;
use crate::model::workflow::event::RunState;

impl Tally {
    /// Those that are not zero.
    pub fn phrases(self) -> Vec<Phrase> {
        let plural = |count: usize, one, many| if count == 1 { one } else { many };
        let counts = [
            (
                self.need_you,
                plural(self.need_you, "needs you", "need you"),
                Tone::Doubt,
            ),
            (
                self.approvals,
                plural(self.approvals, "approval", "approvals"),
                Tone::Doubt,
            ),
            (self.landing, "landing", Tone::Active),
            (self.working, "working", Tone::Active),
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
        let ci = self
            .ci
            .map(|ci| ["CI failed", "CI running", "CI passed"][ci as usize]);
        let review = self
            .review
            .map(|review| ["needs review", "changes asked", "approved"][review as usize]);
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
        let with_base = (!self.base.is_empty())
            .then(|| format!("! It conflicts with {base} in {}", text::list(&self.base)));
        let with_lanes = self.lanes.iter().map(|clash| {
            let rival = if clash.rival {
                ", another attempt at its task,"
            } else {
                ""
            };
            format!(
                "! It conflicts with {}{rival} in {}",
                clash.name,
                text::list(&clash.paths)
            )
        });
        let unknown = self
            .unknown
            .iter()
            .map(|cause| format!("? Whether it conflicts is unknown: {cause}"));
        let gone =
            format!("! Its base {base} is gone. `sluice retarget LANE BRANCH` gives it another.");
        with_base
            .into_iter()
            .chain(self.base_is_gone.then_some(gone))
            .chain(with_lanes)
            .chain(unknown)
            .flat_map(|line| Tone::Doubt.lines(0, &line))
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
            Self::Gap => Tone::Doubt.say("its events stopped arriving"),
        }
    }
}

impl RunState {
    pub fn tone(self) -> Tone {
        [
            Tone::Active,
            Tone::Doubt,
            Tone::Doubt,
            Tone::Good,
            Tone::Bad,
            Tone::Faint,
            Tone::Doubt,
        ][self as usize]
    }
}
