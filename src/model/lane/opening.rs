//! What a lane is opened with.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::autopilot::LaneOptions;
use crate::model::base::ids::{CommitId, LaneId, TaskId};
use crate::model::base::name::LaneName;
use crate::model::base::sandbox::Sandbox;
use crate::model::base::tiling::Tiling;
use crate::model::evidence::plan::Plan;
use crate::model::is_default;
use crate::model::workflow::experiment::Enrolment;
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
    /// If this is set, the base is that remote's branch as it was last fetched.
    #[serde(default)]
    pub remote: Option<String>,
    #[serde(default)]
    pub part: Option<Part>,
    #[serde(default)]
    pub isolation: Isolation,
    /// What its terminal ran at the start, in place of a shell.
    #[serde(default)]
    pub command: Option<String>,
    #[serde(flatten, with = "crate::model::base::sandbox::stored")]
    pub sandbox: Option<Sandbox>,
    #[serde(default)]
    pub trial: Option<Box<Enrolment>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub autopilot_options: LaneOptions,
    /// Set in the record of a lane that lives on this host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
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

/// How much of a lane Sluice created. Sluice removes nothing that it did not create.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    #[default]
    Made,
    /// The branch was there before.
    Branch,
    /// The branch and the worktree were both there before.
    Adopted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plans {
    /// What was given for this lane alone.
    pub own: Plan,
    /// The lane's own plan with the project's checks added. The lane must pass all of it.
    pub whole: Plan,
}
