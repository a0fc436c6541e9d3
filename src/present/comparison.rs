//! Attempts side by side, and two runs layer by layer.

use serde::{Deserialize, Serialize};

use super::tone::{Phrase, Tone};
use super::wording;
use crate::model::agent::manifest::Bridge;
use crate::model::agent::timeline::{Effort, Step, Timeline, ToolUse};
use crate::model::base::change::{FileChange, LineCount, Side};
use crate::model::base::text;
use crate::model::evidence::ledger::{Ledger, Reading};
use crate::model::status::view::LaneView;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Likeness {
    Exact,
    /// The first difference, and what each side has there. `at` counts from one, and is set only if
    /// the layer is a sequence.
    Diverged {
        at: Option<usize>,
        place: String,
        a: String,
        b: String,
    },
    Unavailable {
        why: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layers {
    pub lifecycle: Likeness,
    pub tool_calls: Likeness,
    pub tool_results: Likeness,
    pub outcome: Likeness,
}

fn unavailable(why: &str) -> Likeness {
    Likeness::Unavailable { why: why.into() }
}

/// Compares two sequences item by item. `same` returns `None` for a pair that cannot be compared. A
/// later pair that is known to differ still counts as a divergence.
fn compare_sequences<T>(
    noun: &str,
    [a, b]: [&[T]; 2],
    same: impl Fn(&T, &T) -> Option<bool>,
    describe: impl Fn(&T) -> String,
) -> Likeness {
    let judged = |at: usize| {
        a.get(at)
            .zip(b.get(at))
            .map_or(Some(false), |(a, b)| same(a, b))
    };
    let first = |wanted| (0..a.len().max(b.len())).find(|at| judged(*at) == wanted);
    match (first(Some(false)), first(None)) {
        (Some(at), _) => {
            let [a, b] = [a, b].map(|side| side.get(at).map_or("nothing more".into(), &describe));
            Likeness::Diverged {
                at: Some(at + 1),
                place: format!("{noun} {}", at + 1),
                a,
                b,
            }
        }
        (_, Some(at)) => unavailable(&format!("{noun} {} was not reported", at + 1)),
        _ => Likeness::Exact,
    }
}

impl Layers {
    pub fn of(both @ [a, b]: [&Timeline; 2], outcome: Likeness) -> Self {
        if a.has_gap() || b.has_gap() {
            let gap = unavailable("an agent's events stopped arriving");
            return Self {
                lifecycle: gap.clone(),
                tool_calls: gap.clone(),
                tool_results: gap,
                outcome,
            };
        }
        let has_import = a.lost.is_some() || b.lost.is_some();
        let lifecycle = a.lifecycle().zip(b.lifecycle()).map_or(
            unavailable("an agent reports no turns"),
            |(mut a, mut b)| {
                // A saved session does not say how its process ended.
                if has_import {
                    for steps in [&mut a, &mut b] {
                        steps.retain(|step| !matches!(step, Step::Exited { .. }));
                    }
                }
                compare_sequences(
                    "event",
                    [&a, &b],
                    |a, b| Some(a == b),
                    |step| step.describe().text,
                )
            },
        );
        let Some((uses_a, uses_b)) = a.tool_uses().zip(b.tool_uses()) else {
            let silent = unavailable("an agent reports no tool calls");
            return Self {
                lifecycle,
                tool_calls: silent.clone(),
                tool_results: silent,
                outcome,
            };
        };
        // These agents save tool calls in one form and report them in another, so a saved session
        // cannot be compared with a live one.
        let incomparable = |bridges: &[Bridge]| {
            (a.lost.is_some() != b.lost.is_some()
                && both.iter().all(|side| bridges.contains(&side.bridge())))
            .then(|| unavailable("a saved session records these differently from a live one"))
        };
        let call = |each: &ToolUse| format!("{} {}", each.tool, each.arguments.describe());
        let result = |each: &ToolUse| match each.returned {
            Some((failed, result)) => format!(
                "{} {} {}",
                each.tool,
                if failed == Some(true) {
                    "failed with"
                } else {
                    "gave"
                },
                result.describe()
            ),
            None => format!("{}, with no result", each.tool),
        };
        let same_result = |a: &ToolUse, b: &ToolUse| {
            a.returned
                .zip(b.returned)
                .map(|(a, b)| a.1.digest == b.1.digest && a.0.zip(b.0).is_none_or(|(a, b)| a == b))
        };
        let uses = [uses_a.as_slice(), &uses_b];
        Self {
            lifecycle,
            tool_calls: incomparable(&[Bridge::Codex]).unwrap_or_else(|| {
                compare_sequences(
                    "call",
                    uses,
                    |a, b| Some(a.tool == b.tool && a.arguments.digest == b.arguments.digest),
                    call,
                )
            }),
            tool_results: incomparable(&[Bridge::Codex, Bridge::Claude])
                .unwrap_or_else(|| compare_sequences("result", uses, same_result, result)),
            outcome,
        }
    }

    pub fn all(&self) -> [(&'static str, &Likeness); 4] {
        [
            ("lifecycle", &self.lifecycle),
            ("tool calls", &self.tool_calls),
            ("tool results", &self.tool_results),
            ("outcome", &self.outcome),
        ]
    }
}

impl Likeness {
    /// Compares the code, and then the results of the checks. `differing` is the first file in
    /// which the two runs differ.
    pub fn of_outcomes(
        [a, b]: [&Ledger; 2],
        differing: Option<&FileChange>,
        has_one_plan: bool,
    ) -> Self {
        if let Some(change) = differing {
            let [a, b] = [&change.old, &change.new].map(|side| match side {
                Side::Absent => "no such file".into(),
                Side::File { blob, mode } => format!("blob {:.7} ({mode})", blob.0),
                Side::Submodule(commit) => format!("a submodule at {commit:.7}"),
            });
            return Self::Diverged {
                at: None,
                place: change.title(),
                a,
                b,
            };
        }
        if !has_one_plan {
            return unavailable("the code is the same, but the checks differ");
        }
        let pairs = || {
            a.checks
                .iter()
                .filter_map(|check| Some((check, b.check(&check.name)?)))
        };
        let is_known = |reading| {
            !matches!(
                reading,
                Reading::NotRun | Reading::Stale | Reading::Unavailable
            )
        };
        let (known, unknown): (Vec<_>, Vec<_>) = pairs()
            .filter(|(a, b)| a.reading != b.reading)
            .partition(|(a, b)| is_known(a.reading) && is_known(b.reading));
        match (known.first(), unknown.first()) {
            (Some((a, b)), _) => Self::Diverged {
                at: None,
                place: format!("check {}", a.name),
                a: a.reading.word().into(),
                b: b.reading.word().into(),
            },
            (_, Some((check, _))) => unavailable(&format!(
                "the code is the same, but {} has not run on both",
                check.name
            )),
            _ => Self::Exact,
        }
    }

    pub fn describe(&self) -> [Phrase; 2] {
        match self {
            Self::Exact => [Tone::Good.say("exact"), Phrase::default()],
            Self::Diverged { place, a, b, .. } => [
                Tone::Bad.say("diverged"),
                Tone::Plain.say(format!("at {place}: {a}, against {b}")),
            ],
            Self::Unavailable { why } => [Tone::Doubt.say("unavailable"), Tone::Faint.say(why)],
        }
    }
}

/// The rows of the comparison, each with a label and one cell for each attempt. Criteria and checks
/// are matched by their text.
pub fn table(attempts: &[(&LaneView, Effort)]) -> Vec<(Phrase, Vec<Phrase>)> {
    let row = |label: Phrase, cell: &dyn Fn(&LaneView) -> Option<Phrase>| {
        (
            label,
            attempts
                .iter()
                .map(|(view, _)| cell(view).unwrap_or(Tone::Faint.say("–")))
                .collect(),
        )
    };
    let names = |of: fn(&Ledger) -> Vec<&String>| {
        let mut seen = std::collections::HashSet::new();
        attempts
            .iter()
            .filter_map(|(view, _)| view.ledger())
            .flat_map(of)
            .filter(|name| seen.insert(*name))
            .collect::<Vec<_>>()
    };
    let marked = |reading: Reading, word: &str| {
        let (glyph, _, tone) = reading.look();
        tone.say(format!("{glyph} {word}"))
    };
    let mut rows = vec![
        row(Phrase::default(), &|view| {
            Some(Tone::Strong.say(view.lane().name()))
        }),
        row(Tone::Faint.say("agent"), &|view| {
            Some(Tone::Plain.say(wording::agent(view.lane())))
        }),
        row(Tone::Faint.say("state"), &|view| Some(wording::state(view))),
    ];
    for text in names(|ledger| {
        ledger
            .criteria
            .iter()
            .map(|criterion| &criterion.text)
            .collect()
    }) {
        rows.push(row(Tone::Strong.say(text), &|view| {
            view.ledger()?
                .criteria
                .iter()
                .find(|criterion| criterion.text == *text)
                .map(|found| marked(found.reading, found.word()))
        }));
    }
    for name in names(|ledger| ledger.checks.iter().map(|check| &check.name).collect()) {
        rows.push(row(Tone::Plain.say(format!("check {name}")), &|view| {
            view.ledger()?
                .check(name)
                .map(|found| marked(found.reading, found.reading.word()))
        }));
    }
    rows.push(row(Tone::Faint.say("changes"), &|view| {
        if view.landed().is_some() {
            return Some(Tone::Good.say("landed"));
        }
        view.review.as_ref().map(|review| {
            Tone::Plain.say(format!(
                "{} in {}",
                LineCount::total(&review.changes),
                text::count(review.changes.len(), "file")
            ))
        })
    }));
    rows.push(row(Tone::Faint.say("notices"), &|view| {
        view.ledger().map(|ledger| match ledger.notices.len() {
            0 => Tone::Faint.say("none"),
            count => Tone::Doubt.say(format!("! {count}")),
        })
    }));
    for (at, label) in Effort::LABELS.iter().enumerate() {
        let cell = |(_, effort): &(_, Effort)| {
            effort.words()[at]
                .as_ref()
                .map_or(Tone::Faint.say("unknown"), |words| Tone::Plain.say(words))
        };
        rows.push((Tone::Faint.say(label), attempts.iter().map(cell).collect()));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::agent::timeline::{Content, Entry};

    /// `(` and `)` are a turn, a letter is a call, a digit is the last call's result, and `~` is a gap.
    fn timeline(story: &str) -> Timeline {
        let content = |word: char| Content::of(word.to_string().into(), "", |_| None);
        let step = |word| match word {
            '(' => Step::TurnBegan,
            ')' => Step::TurnEnded { failed: false },
            '~' => Step::Gap,
            '0'..='9' => Step::Returned {
                id: String::new(),
                failed: None,
                result: content(word),
            },
            _ => Step::Called {
                id: String::new(),
                tool: "tool".into(),
                arguments: content(word),
            },
        };
        let steps = [Step::Began {
            bridge: Bridge::Pi,
            fresh: true,
        }]
        .into_iter()
        .chain(story.chars().map(step));
        Timeline {
            steps: steps.map(|step| Entry { at: None, step }).collect(),
            lost: None,
        }
    }

    #[test]
    fn each_layer_names_its_first_difference_and_what_is_unknown_is_not_exact() {
        for (a, b, expected) in [
            ("(a1b2)", "(a1b2)", "= = ="),
            ("(a1b2)", "(a1b3)", "= = 2"),
            ("(a1b2)", "(a1c2d3)", "= 2 3"),
            ("(a1)", "(a1)()", "3 = ="),
            ("(ab2)", "(ab2)", "= = ?"),
            ("(ab2)", "(a1b3)", "= = 2"),
            ("(a1~", "(a1~", "? ? ?"),
            ("", "", "? ? ?"),
        ] {
            let word = |(_, layer): (_, &Likeness)| match layer {
                Likeness::Exact => "=".into(),
                Likeness::Diverged { at, .. } => at.unwrap().to_string(),
                Likeness::Unavailable { .. } => "?".into(),
            };
            assert_eq!(
                Layers::of([&timeline(a), &timeline(b)], Likeness::Exact)
                    .all()
                    .map(word)[..3]
                    .join(" "),
                expected,
                "{a} {b}"
            );
        }
    }
}
