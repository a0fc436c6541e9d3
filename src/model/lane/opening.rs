//! What a lane is opened with.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::experiment::Enrolment;
use crate::model::ids::{CommitId, LaneId, TaskId};
use crate::model::name::LaneName;
use crate::model::plan::Plan;
use crate::model::sandbox::Sandbox;
use crate::model::workflow::summary::Part;

/// What is fixed when a lane opens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub name: LaneName,
    pub task: TaskId,
    pub title: String,
    pub agent: String,
    pub model: Option<String>,
    pub read_only: bool,
    pub path: PathBuf,
    pub branch: String,
    /// The local branch that it lands on.
    pub base: String,
    /// The commit that it started from.
    pub start: CommitId,
    pub plans: Plans,
    #[serde(default)]
    pub provenance: Provenance,
    /// The lane that it is stacked on.
    #[serde(default)]
    pub parent: Option<LaneId>,
    /// With one, the base is that remote's branch as it was last fetched.
    #[serde(default)]
    pub remote: Option<String>,
    #[serde(default)]
    pub part: Option<Part>,
    #[serde(default)]
    pub isolation: Isolation,
    /// What its terminal ran at the start, in place of a shell.
    #[serde(default)]
    pub command: Option<String>,
    #[serde(flatten, with = "crate::model::sandbox::stored")]
    pub sandbox: Option<Sandbox>,
    #[serde(default)]
    pub trial: Option<Box<Enrolment>>,
}

/// Whose files a lane works in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    #[default]
    Worktree,
    /// It is a further pane of that lane.
    Shared(LaneId, Tiling),
    /// The operator's checkout.
    None,
}

/// How the panes of a lane share its window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tiling {
    /// The first on the left, and the others one above another beside it.
    #[default]
    Main,
    Columns,
    Rows,
    Tiled,
}

impl Tiling {
    pub const ALL: [(&str, Self); 4] =
        [("main", Self::Main), ("columns", Self::Columns), ("rows", Self::Rows), ("tiled", Self::Tiled)];
}

/// How much of a lane Sluice made. It takes away nothing else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    #[default]
    Made,
    /// The branch was there before.
    Branch,
    /// So was the worktree.
    Adopted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plans {
    /// What was given for this lane alone.
    pub own: Plan,
    /// That, with the project's checks. This is what the lane is held to.
    pub whole: Plan,
}

/// What an agent is told at its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub text: String,
    /// Without a prompt an agent is started with no first message.
    pub prompted: bool,
}
