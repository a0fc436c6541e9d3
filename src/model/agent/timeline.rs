//! What an agent did, by its own events. What it does not report is absent, and never guessed.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::manifest::Bridge;
use super::pane::Usage;
use crate::model::base::ids::{Digest, Timestamp};
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;

const MAX_KEPT_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    /// The agent was started. In a fresh conversation its usage counts from nothing.
    Began {
        bridge: Bridge,
        fresh: bool,
    },
    TurnBegan,
    TurnEnded {
        failed: bool,
    },
    Called {
        id: String,
        tool: String,
        arguments: Content,
    },
    Returned {
        id: String,
        failed: Option<bool>,
        result: Content,
    },
    /// The conversation's totals.
    Used {
        usage: Usage,
    },
    Exited {
        exit: Exit,
    },
    /// Its events stopped arriving in the middle of a turn.
    Gap,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub digest: Digest,
    /// Only if the operator has opted in, or it was imported.
    pub text: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub steps: Vec<Entry>,
    /// Set if the timeline was read from a saved session. It lists what such a session does not
    /// record.
    pub lost: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Option<Timestamp>,
    #[serde(flatten)]
    pub step: Step,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Effort {
    pub turns: Option<usize>,
    pub tool_calls: Option<usize>,
    pub milliseconds: Option<u64>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

pub struct ToolUse<'a> {
    pub tool: &'a str,
    pub arguments: &'a Content,
    pub returned: Option<(Option<bool>, &'a Content)>,
}

impl Content {
    /// The same call has the same digest in any worktree.
    pub fn of(
        mut value: Value,
        worktree: &str,
        keep: impl FnOnce(String) -> Option<String>,
    ) -> Self {
        value.sort_all_objects();
        let text = value.to_string();
        let escaped = Value::from(worktree).to_string();
        let text = if worktree.len() > 1 {
            text.replace(escaped.trim_matches('"'), "{worktree}")
        } else {
            text
        };
        let digest = Digest::of(&text);
        Self {
            digest,
            text: keep(text)
                .map(|text| text[..text.floor_char_boundary(MAX_KEPT_BYTES)].to_owned()),
        }
    }

    pub fn describe(&self) -> String {
        self.text.as_deref().map_or_else(
            || format!("#{}", self.digest.short()),
            |text| text::cut(text, 100),
        )
    }
}

impl Timeline {
    fn all(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().map(|entry| &entry.step)
    }

    pub fn bridge(&self) -> Bridge {
        self.all()
            .find_map(|step| {
                if let Step::Began { bridge, .. } = step {
                    Some(*bridge)
                } else {
                    None
                }
            })
            .unwrap_or(Bridge::None)
    }

    pub fn has_gap(&self) -> bool {
        self.all().any(|step| *step == Step::Gap)
    }

    /// Absent unless the agent reports its turns.
    pub fn lifecycle(&self) -> Option<Vec<&Step>> {
        let steps: Vec<_> = self
            .all()
            .filter(|step| {
                matches!(
                    step,
                    Step::TurnBegan | Step::TurnEnded { .. } | Step::Exited { .. }
                )
            })
            .collect();
        steps.contains(&&Step::TurnBegan).then_some(steps)
    }

    /// In the order of the calls. Absent unless the agent reports them.
    pub fn tool_uses(&self) -> Option<Vec<ToolUse<'_>>> {
        let mut uses: Vec<ToolUse> = Vec::new();
        let mut open = std::collections::HashMap::new();
        for step in self.all() {
            match step {
                Step::Called {
                    id,
                    tool,
                    arguments,
                } => {
                    open.insert(id, uses.len());
                    uses.push(ToolUse {
                        tool,
                        arguments,
                        returned: None,
                    });
                }
                Step::Returned { id, failed, result } => {
                    if let Some(at) = open.remove(id) {
                        uses[at].returned = Some((*failed, result));
                    }
                }
                _ => {}
            }
        }
        (self.bridge() != Bridge::None && self.lifecycle().is_some()).then_some(uses)
    }

    pub fn effort(&self) -> Effort {
        let turns = self.lifecycle().map(|steps| {
            steps
                .into_iter()
                .filter(|step| **step == Step::TurnBegan)
                .count()
        });
        let mut conversations = vec![None];
        let mut began = None;
        let mut spent: Option<Duration> = None;
        for Entry { at, step } in &self.steps {
            match step {
                Step::Began { fresh, .. } => {
                    if *fresh {
                        conversations.push(None);
                    }
                    // With no turns to go by, the time is that of its process.
                    began = if turns.is_none() { *at } else { None };
                }
                Step::TurnBegan => began = *at,
                Step::TurnEnded { .. } | Step::Exited { .. } => {
                    if let (Some(began), Some(at)) = (began.take(), at) {
                        spent = Some(spent.unwrap_or_default() + at.since(began));
                    }
                }
                Step::Used { usage } => {
                    if let Some(last) = conversations.last_mut() {
                        *last = Some(*usage);
                    }
                }
                Step::Called { .. } | Step::Returned { .. } | Step::Gap => {}
            }
        }
        let used = || conversations.iter().flatten();
        Effort {
            turns,
            tool_calls: self.tool_uses().map(|uses| uses.len()),
            milliseconds: spent.map(|spent| spent.as_millis() as u64),
            tokens: used()
                .filter_map(|usage| Some(usage.input_tokens?.saturating_add(usage.output_tokens?)))
                .reduce(u64::saturating_add),
            // An agent that does not know a model's price says zero.
            cost_usd: used()
                .filter_map(|usage| usage.cost_usd)
                .reduce(|a, b| a + b)
                .filter(|cost| *cost > 0.0),
        }
    }
}

impl Effort {
    pub const LABELS: [&str; 5] = ["time", "turns", "tool calls", "tokens", "cost"];

    pub fn words(&self) -> [Option<String>; 5] {
        let count = |count: Option<usize>| count.map(|count| count.to_string());
        [
            self.milliseconds
                .map(|time| text::took(Duration::from_millis(time))),
            count(self.turns),
            count(self.tool_calls),
            self.tokens.map(|tokens| tokens.to_string()),
            self.cost_usd.map(|cost| format!("${cost:.2}")),
        ]
    }
}
