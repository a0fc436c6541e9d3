//! What `gh` prints.

use serde::Deserialize;

use crate::forge::TrackerIssue;
use crate::model::base::ids::CommitId;
use crate::model::landing::pull::{CiState, Pull, PullState, ReviewState};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRow {
    pub number: u64,
    is_cross_repository: bool,
    head_repository_owner: Option<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    login: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullDetails {
    number: u64,
    url: String,
    pub body: String,
    state: String,
    is_draft: bool,
    review_decision: Option<String>,
    head_ref_oid: String,
    merge_commit: Option<Commit>,
    updated_at: Option<String>,
    status_check_rollup: Option<Vec<Run>>,
    #[serde(skip)]
    pub is_ci_hidden: bool,
}

#[derive(Deserialize)]
struct Commit {
    oid: String,
}

/// A check run, or a commit status, which has other names for the same things.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Run {
    #[serde(alias = "context")]
    pub name: String,
    workflow_name: String,
    #[serde(alias = "state")]
    conclusion: String,
    #[serde(rename = "detailsUrl", alias = "targetUrl")]
    pub url: String,
    /// All times are in one form and zone, so they sort as text.
    started_at: String,
    completed_at: String,
}

#[derive(Deserialize)]
pub struct IssueRow {
    pub number: u64,
}

#[derive(Deserialize)]
pub struct IssueDetails {
    number: u64,
    title: String,
    body: String,
    url: String,
    state: String,
}

impl IssueDetails {
    pub const FIELDS: &str = "--json=number,title,body,url,state";
}

impl From<IssueDetails> for TrackerIssue {
    fn from(issue: IssueDetails) -> Self {
        Self {
            number: issue.number,
            title: issue.title,
            body: issue.body,
            url: issue.url,
            is_open: issue.state == "OPEN",
        }
    }
}

impl PullRow {
    pub const FIELDS: &str = "number,isCrossRepository,headRepositoryOwner";

    /// Whether its branch is in that account's fork, or with none in the repository itself.
    pub fn is_from(&self, fork: Option<&str>) -> bool {
        fork.map_or(!self.is_cross_repository, |fork| {
            self.head_repository_owner
                .as_ref()
                .is_some_and(|owner| owner.login.eq_ignore_ascii_case(fork))
        })
    }
}

impl Run {
    /// `None` for a run that was skipped. An unknown conclusion counts as a failure.
    fn state(&self) -> Option<CiState> {
        match self.conclusion.as_str() {
            "SUCCESS" => Some(CiState::Passed),
            "NEUTRAL" | "SKIPPED" => None,
            "" | "PENDING" | "EXPECTED" => Some(CiState::Running),
            _ => Some(CiState::Failed),
        }
    }

    /// GitHub lists a run beside the one that repeated it. Two runs that overlap in time are for
    /// different events, such as the push and the pull request, and both count.
    fn is_replaced_by(&self, other: &Self) -> bool {
        let is_same_job = self.name == other.name && self.workflow_name == other.workflow_name;
        let is_later = other.started_at > self.started_at;
        match other.state() {
            _ if !is_same_job => false,
            Some(CiState::Running) if self.conclusion == "CANCELLED" => true,
            _ if self.conclusion == "CANCELLED" => is_later,
            Some(_) if self.state() != Some(CiState::Running) => {
                is_later && other.started_at >= self.completed_at
            }
            _ => false,
        }
    }
}

impl PullDetails {
    pub const FIELDS: &str = "number,url,body,state,isDraft,reviewDecision,headRefOid,\
        mergeCommit,updatedAt";

    pub fn with_hidden_ci(self) -> Self {
        Self {
            is_ci_hidden: true,
            ..self
        }
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        let all = self.status_check_rollup.as_deref().unwrap_or_default();
        (all.iter()).filter(|run| !all.iter().any(|other| run.is_replaced_by(other)))
    }

    pub fn pull(&self) -> Pull {
        Pull {
            number: self.number,
            url: self.url.clone(),
            state: match self.state.as_str() {
                "MERGED" => PullState::Merged,
                "CLOSED" => PullState::Closed,
                _ if self.is_draft => PullState::Draft,
                _ => PullState::Open,
            },
            review: match self.review_decision.as_deref() {
                Some("APPROVED") => Some(ReviewState::Approved),
                Some("CHANGES_REQUESTED") => Some(ReviewState::ChangesRequested),
                Some("REVIEW_REQUIRED") => Some(ReviewState::Required),
                _ => None,
            },
            ci: self.runs().filter_map(Run::state).min(),
            is_ci_hidden: self.is_ci_hidden,
            head: CommitId(self.head_ref_oid.clone()),
            updated: self.updated_at.clone(),
            merged_as: self
                .merge_commit
                .as_ref()
                .map(|commit| CommitId(commit.oid.clone())),
        }
    }

    pub fn failed_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs()
            .filter(|run| run.state() == Some(CiState::Failed))
    }
}
