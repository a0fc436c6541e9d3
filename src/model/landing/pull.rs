//! A lane's pull request, as the forge last described it.

use serde::{Deserialize, Serialize};

use crate::model::base::ids::{CommitId, Digest, TreeId};
use crate::model::base::text;
use crate::model::is_default;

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
    /// The forge does not let the user's token read the results of CI.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_ci_hidden: bool,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CiFailure {
    pub name: String,
    pub url: String,
    /// The part of its log that best explains the failure, if the forge has a log.
    pub log: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

/// The words of which a comment such as "LGTM, thanks!" is made.
const ASSENT: &str = "lgtm looks good great nice to me thanks thank you ship it approved 1";

impl Remark {
    /// An id for one wording of a comment, so that an edited comment counts as a new one.
    pub fn id_of_version(id: u64, text: &str) -> u64 {
        let digest = Digest::of(format!("{id} {text}"));
        u64::from_str_radix(&digest.0[..15], 16).unwrap_or(id)
    }
}

/// Whether a comment is empty, or does no more than agree.
pub fn is_only_assent(comment: &str) -> bool {
    let comment = comment.to_lowercase();
    let mut words = comment.split(|c: char| !c.is_alphanumeric());
    !comment.contains(['?', '-', '`'])
        && words.all(|word| word.is_empty() || text::is_among(ASSENT, word))
}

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
    let (requests, notices): (Vec<_>, Vec<_>) =
        remarks.iter().partition(|remark| remark.asks_for_work);
    let mut message = format!("Your work is in pull request #{}.", pull.number);
    if !failures.is_empty() || !requests.is_empty() {
        message += " Please deal with the following, and do not push.\n";
    } else {
        message += " Do not push.\n";
    }
    for CiFailure { name, url, log } in failures {
        message += &format!("\n## CI failed: {name}\n{url}\n{log}");
    }
    let quote = |remark: &Remark| {
        let place = remark.place.as_ref().map(|place| format!(" on {place}"));
        let words = text::cut(remark.text.trim(), 8_000);
        format!(
            "\n## {}{}\n{words}\n",
            remark.author,
            place.unwrap_or_default()
        )
    };
    message.extend(requests.into_iter().map(quote));
    if !notices.is_empty() {
        message += "\nThe rest is for your information. Act on it only where it shows a fault.\n";
        message.extend(notices.into_iter().map(quote));
    }
    text::clean(&message)
}
