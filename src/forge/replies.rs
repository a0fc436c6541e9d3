//! What `gh` prints.

use serde::Deserialize;

use crate::model::base::ids::CommitId;
use crate::model::landing::pull::{CiFailure, CiState, Pull, PullState, Remark, ReviewState};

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
}

#[derive(Deserialize)]
struct Commit {
    oid: String,
}

/// A check run, or a commit status, which has other names for the same things.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    #[serde(alias = "context")]
    name: String,
    #[serde(alias = "state")]
    conclusion: String,
    #[serde(rename = "detailsUrl", alias = "targetUrl")]
    url: String,
}

/// A review, a comment on a line, or one on the whole.
#[derive(Deserialize)]
pub struct Comment {
    id: u64,
    body: Option<String>,
    user: Option<User>,
    author_association: String,
    path: Option<String>,
    line: Option<u64>,
    state: Option<String>,
}

#[derive(Deserialize)]
struct User {
    login: String,
    #[serde(rename = "type")]
    kind: String,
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
}

impl PullDetails {
    pub const FIELDS: &str = "number,url,body,state,isDraft,reviewDecision,headRefOid,\
        mergeCommit,statusCheckRollup,updatedAt";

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
            ci: self
                .status_check_rollup
                .iter()
                .flatten()
                .filter_map(Run::state)
                .min(),
            head: CommitId(self.head_ref_oid.clone()),
            updated: self.updated_at.clone(),
            merged_as: self
                .merge_commit
                .as_ref()
                .map(|commit| CommitId(commit.oid.clone())),
        }
    }

    pub fn failures(self) -> Vec<CiFailure> {
        let failed = self
            .status_check_rollup
            .into_iter()
            .flatten()
            .filter(|run| run.state() == Some(CiState::Failed));
        failed
            .map(|run| CiFailure {
                name: run.name,
                url: run.url,
                log: String::new(),
            })
            .collect()
    }
}

impl Comment {
    pub fn says_something(&self) -> bool {
        self.body
            .as_ref()
            .is_some_and(|body| !body.trim().is_empty())
            && !matches!(self.state.as_deref(), Some("PENDING" | "DISMISSED"))
    }

    /// On a public repository anyone can write a comment, and an agent would take it for an order.
    pub fn is_from_member_or_bot(&self) -> bool {
        ["OWNER", "MEMBER", "COLLABORATOR"].contains(&self.author_association.as_str())
            || self.user.as_ref().is_some_and(|user| user.kind == "Bot")
    }

    pub fn remark(self) -> Remark {
        let is_a_bot = self.user.as_ref().is_some_and(|user| user.kind == "Bot");
        let is_a_notice = is_a_bot && self.path.is_none();
        let asks_for_work = !is_a_notice && self.state.as_deref() != Some("APPROVED");
        let place = self.path.map(|path| match self.line {
            Some(line) => format!("{path}:{line}"),
            None => path,
        });
        Remark {
            id: self.id,
            author: self.user.map(|user| user.login).unwrap_or_default(),
            place,
            asks_for_work,
            text: self.body.unwrap_or_default(),
        }
    }
}
