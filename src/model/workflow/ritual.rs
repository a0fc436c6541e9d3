//! A saved recipe that opens lanes and panes. Its serde form is the file that `ritual save` writes.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::base::sandbox::Sandbox;
use crate::model::base::tiling::Tiling;
use crate::model::evidence::plan::{Check, Plan};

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
    #[serde(skip_serializing_if = "crate::model::is_default")]
    pub isolation: IsolationChoice,
    #[serde(skip_serializing_if = "crate::model::is_default")]
    pub layout: Tiling,
    pub sandbox: Option<Sandbox>,
    /// The role whose agent reviews each change that passes the checks.
    pub review: Option<String>,
    #[serde(skip_serializing_if = "crate::model::is_default")]
    pub panes: Vec<PaneRecipe>,
    pub base: Option<String>,
    #[serde(
        skip_serializing_if = "crate::model::is_default",
        serialize_with = "crate::model::evidence::plan::written::serialize"
    )]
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
    #[serde(skip_serializing_if = "crate::model::is_default")]
    pub read_only: bool,
    pub prompt: Option<String>,
    pub command: Option<String>,
}

/// Whose files a new lane is to work in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum IsolationChoice {
    #[default]
    Worktree,
    /// Those of the lane before it.
    Shared,
    None,
}

impl IsolationChoice {
    pub const ALL: [(&str, Self); 3] = [
        ("worktree", Self::Worktree),
        ("shared", Self::Shared),
        ("none", Self::None),
    ];
}

impl PaneRecipe {
    pub fn agents(&self) -> Vec<String> {
        let named = self
            .agent
            .as_deref()
            .or(self.command.as_ref().map(|_| "shell"));
        named
            .iter()
            .flat_map(|names| names.split(','))
            .map(|name| name.trim().to_owned())
            .collect()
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
            let elsewhere = lane
                .project
                .iter()
                .map(|project| format!("opens a lane in {project}"));
            terminals
                .chain(lane.plan.checks.iter().map(Check::in_full))
                .chain(elsewhere)
                .collect::<Vec<_>>()
        };
        self.lanes.iter().flat_map(of).collect()
    }
}
