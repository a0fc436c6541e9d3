//! A lane's pull request, as the forge last described it.

use serde::{Deserialize, Serialize};

use crate::model::base::ids::{CommitId, TreeId};
use crate::model::base::text;

/// What was last pushed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pushed {
    /// The remote that has the base and the pull request.
    pub remote: String,
    /// The remote that has the branch, if that is another.
    #[serde(default)]
    pub fork: Option<String>,
    pub branch: String,
    pub commit: CommitId,
    /// The lane's content that the commit stands for, as in a landing.
    pub taken: CommitId,
    pub tree: TreeId,
}

impl Pushed {
    pub fn destination(&self) -> &str {
        self.fork.as_ref().unwrap_or(&self.remote)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub review: Option<ReviewState>,
    /// Absent while no CI has reported on `head`.
    pub ci: Option<CiState>,
    pub head: CommitId,
    pub merged_as: Option<CommitId>,
    /// It changes whenever someone comments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updated: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Draft,
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewState {
    Required,
    ChangesRequested,
    Approved,
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiState {
    Failed,
    Running,
    Passed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CiFailure {
    pub name: String,
    pub url: String,
    /// The part of its log that best explains the failure, if the forge has a log.
    pub log: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub id: u64,
    pub author: String,
    /// Such as `src/a.rs:12`.
    pub place: Option<String>,
    pub text: String,
    /// It is neither an approval nor a bot's notice, so it is worth a turn of its own.
    pub asks_for_work: bool,
}

const BEGIN: &str = "<!-- sluice ledger -->";
const END: &str = "<!-- end of sluice ledger -->";
/// GitHub refuses a body of more than 65,536 characters.
const MAX_LEDGER_LENGTH: usize = 40_000;

impl Pull {
    pub fn is_open(&self) -> bool {
        matches!(self.state, PullState::Draft | PullState::Open)
    }

    pub fn wants_work(&self) -> bool {
        self.is_open()
            && (self.ci == Some(CiState::Failed)
                || self.review == Some(ReviewState::ChangesRequested))
    }
}

/// The pull request's description with this ledger in it. What people wrote around the previous
/// ledger stays.
pub fn body(old: &str, ledger: &str) -> String {
    let ledger = &ledger[..ledger.floor_char_boundary(MAX_LEDGER_LENGTH)];
    let around = old
        .split_once(BEGIN)
        .and_then(|(before, rest)| Some((before, rest.rsplit_once(END)?.1)));
    let (before, after) = around.unwrap_or((old, ""));
    format!(
        "{}\n\n{BEGIN}\n{}\n\n{END}{after}",
        before.trim_end(),
        ledger.trim_end()
    )
    .trim_start()
    .to_owned()
}

/// The message that hands an agent what CI and the reviewers said.
pub fn feedback(pull: &Pull, failures: &[CiFailure], remarks: &[Remark]) -> String {
    let mut message = format!(
        "Your work is in pull request #{}. Please deal with the following, and do not push.\n",
        pull.number
    );
    for CiFailure { name, url, log } in failures {
        message += &format!("\n## CI failed: {name}\n{url}\n{log}");
    }
    for Remark {
        author,
        place,
        text,
        ..
    } in remarks
    {
        let place = place
            .as_ref()
            .map(|place| format!(" on {place}"))
            .unwrap_or_default();
        message += &format!("\n## {author}{place}\n{}\n", text::cut(text.trim(), 8_000));
    }
    text::clean(&message)
}
