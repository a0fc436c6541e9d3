//! What a trial found. This is also its JSON form.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::base::error::Error;
use crate::model::evidence::plan::Definition;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub checks: Vec<CheckResult>,
    pub setup_error: Option<String>,
    /// Why the trial did not start or did not finish.
    pub stopped: Option<String>,
    /// The patterns that were added to git's `info/exclude`.
    pub excluded: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    #[serde(rename = "result")]
    pub finding: Finding,
    pub detail: String,
    /// Of the run on the project as it is.
    pub took_ms: u64,
    pub log: PathBuf,
    /// Whether `init` turned it into a comment.
    pub left_out: bool,
    #[serde(skip)]
    pub definition: Definition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// It passes, and fails once the source is broken.
    Proven,
    /// It passes, and was not tried on broken source.
    Passed,
    /// It passes even when the source is broken.
    Blind,
    Failed,
    Inconclusive,
}

impl Finding {
    pub fn is_good(self) -> bool {
        matches!(self, Self::Proven | Self::Passed)
    }
}

impl Results {
    pub(super) fn stopped_by(error: &Error) -> Self {
        Self {
            stopped: Some(with_hint(error)),
            ..Self::default()
        }
    }

    pub fn is_complete(&self) -> bool {
        self.setup_error.is_none() && self.stopped.is_none()
    }
}

pub(super) fn with_hint(error: &Error) -> String {
    match &error.hint {
        Some(hint) => format!("{}\n{hint}", error.cause),
        None => error.cause.clone(),
    }
}
