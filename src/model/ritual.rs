//! A saved recipe that opens lanes and panes. Its serde form is the file that `ritual save` writes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::lane::Tiling;
use super::plan::{Check, Plan};
use super::sandbox::Sandbox;
use super::wording::{Sentence, Tone};
use super::{is_default, text};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Ritual {
    pub lanes: Vec<LaneRecipe>,
    /// A workflow's name or file, and the values of its parameters.
    #[serde(skip)]
    pub workflow: Option<(String, BTreeMap<String, String>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct LaneRecipe {
    #[serde(flatten)]
    pub first: PaneRecipe,
    #[serde(skip_serializing_if = "is_default")]
    pub isolation: Seat,
    #[serde(skip_serializing_if = "is_default")]
    pub layout: Tiling,
    pub sandbox: Option<Sandbox>,
    #[serde(skip_serializing_if = "is_default")]
    pub panes: Vec<PaneRecipe>,
    #[serde(skip)]
    pub base: Option<String>,
    #[serde(skip_serializing_if = "is_default", serialize_with = "super::plan::written::serialize")]
    pub plan: Plan,
    /// More attempts at the same task, by each of its agents.
    #[serde(skip)]
    pub more_copies: u32,
    /// Another repository to open it in, from the checkout.
    #[serde(skip)]
    pub project: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PaneRecipe {
    pub name: Option<String>,
    /// For a lane, several with commas between.
    pub agent: Option<String>,
    pub role: Option<String>,
    pub model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: bool,
    pub prompt: Option<String>,
    pub command: Option<String>,
}

/// Whose files a new lane is to work in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Seat {
    #[default]
    Worktree,
    /// Those of the lane before it.
    Shared,
    None,
}

impl Seat {
    pub const ALL: [(&str, Self); 3] =
        [("worktree", Self::Worktree), ("shared", Self::Shared), ("none", Self::None)];
}

impl PaneRecipe {
    pub fn agents(&self) -> Vec<String> {
        let named = self.agent.as_deref().or(self.command.as_ref().map(|_| "shell"));
        named.iter().flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()).collect()
    }

    fn describe(&self, indent: usize, place: &str) -> Vec<Sentence> {
        let role = self.role.as_ref().map_or("the usual agent".into(), |role| format!("the {role} agent"));
        let what = self
            .command
            .as_ref()
            .map(|command| format!("$ {command}"))
            .or(self.agent.clone())
            .unwrap_or(role);
        let name = self.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let mut lines = Tone::Plain.lines(indent, &text::reveal(&format!("{name}{what}{place}")));
        lines.extend(
            self.prompt
                .iter()
                .flat_map(|prompt| Tone::Faint.lines(indent + 2, &text::cut(&text::line(prompt), 200))),
        );
        lines
    }
}

impl Ritual {
    /// Everything in it that runs something, in full.
    pub fn commands(&self) -> Vec<String> {
        let of = |lane: &LaneRecipe| {
            let terminals = [&lane.first]
                .into_iter()
                .chain(&lane.panes)
                .filter_map(|pane| Some(format!("terminal: {}", pane.command.as_ref()?)));
            let elsewhere = lane.project.iter().map(|project| format!("opens a lane in {project}"));
            terminals.chain(lane.plan.checks.iter().map(Check::in_full)).chain(elsewhere).collect::<Vec<_>>()
        };
        self.lanes.iter().flat_map(of).collect()
    }

    pub fn describe(&self) -> Vec<Sentence> {
        let mut lines = Vec::new();
        for lane in &self.lanes {
            let place = ["in a worktree of its own", "in the worktree above", "in your checkout"]
                [lane.isolation as usize];
            let copies = if lane.more_copies > 0 {
                format!(", {} times", lane.more_copies + 1)
            } else {
                String::new()
            };
            let project = lane
                .project
                .as_ref()
                .map(|project| format!(", in the project {project}"))
                .unwrap_or_default();
            lines.extend(lane.first.describe(
                0,
                &format!(
                    ", {place}{}{copies}{project}",
                    lane.sandbox.map(|kind| format!(", {}", kind.word())).unwrap_or_default()
                ),
            ));
            lines.extend(lane.panes.iter().flat_map(|pane| pane.describe(2, ", beside it")));
            lines.extend(
                lane.plan
                    .checks
                    .iter()
                    .flat_map(|check| Tone::Faint.lines(2, &text::reveal(&check.in_full()))),
            );
        }
        lines.extend(
            self.workflow
                .iter()
                .flat_map(|(name, _)| Tone::Plain.lines(0, &format!("A run of the workflow {name}"))),
        );
        lines
    }
}
