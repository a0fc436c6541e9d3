//! A worktree's content at one moment.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::ids::{CommitId, TreeId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: TreeId,
    pub head: CommitId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The other side of a merge that is not yet committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merging: Option<CommitId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
}

/// Content on disk that a tree cannot hold. While there is a gap, the tree does not say what code
/// ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    NestedRepository(String),
    DirtySubmodule(String),
}

impl Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NestedRepository(path) => {
                write!(f, "{path} is a nested repository, not a submodule")
            }
            Self::DirtySubmodule(path) => write!(f, "the submodule {path} holds uncommitted work"),
        }
    }
}
