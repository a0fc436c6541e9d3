//! Reads a state from a title or a screen, by a manifest's patterns.

use regex_lite::Regex;

use crate::model::agent::manifest::Sign;
use crate::model::agent::tracker::StateReport;
use crate::model::evidence::verdict::pattern_of;

#[derive(Default)]
pub struct Signs(Vec<(Regex, StateReport)>);

impl Signs {
    pub fn new(signs: &[Sign]) -> Self {
        Self(
            signs
                .iter()
                .filter_map(|sign| Some((pattern_of(&sign.pattern).ok()?, sign.report.clone())))
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first pattern that matches decides. What none matches is not guessed at.
    pub fn read(&self, text: &str) -> StateReport {
        self.0
            .iter()
            .find(|(pattern, _)| pattern.is_match(text))
            .map_or(StateReport::Clear, |(_, report)| report.clone())
    }
}
