//! What `gh` prints.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::forge::TrackerIssue;
use crate::model::base::ids::CommitId;
use crate::model::landing::pull::{CiState, Pull, PullState, ReviewState};

const MAX_EVENT_LOOKUPS: usize = 10;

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
    /// What started its workflow, such as `push`. It is looked up only where it matters.
    #[serde(skip)]
    event: Option<String>,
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

    /// The number of the workflow's run, for a job of GitHub Actions.
    fn workflow_run(&self) -> Option<u64> {
        let (_, rest) = self.url.split_once("/actions/runs/")?;
        rest.split('/').next()?.parse().ok()
    }

    fn is_a_namesake_of(&self, other: &Self) -> bool {
        self.name == other.name && self.workflow_name == other.workflow_name
    }

    /// GitHub lists a run beside the one that repeated it. The runs for a push and for its pull
    /// request test different code, so both count, unless one was cancelled for the other.
    fn is_replaced_by(&self, other: &Self) -> bool {
        if !self.is_a_namesake_of(other) || other.state().is_none() {
            return false;
        }
        let is_later = other.started_at > self.started_at;
        if self.conclusion == "CANCELLED" {
            return is_later || other.state() == Some(CiState::Running);
        }
        let is_for_the_same_event = self.workflow_run() == other.workflow_run()
            || (self.event.is_some() && self.event == other.event);
        is_later && is_for_the_same_event && self.state() != Some(CiState::Running)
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

    /// Finds the events of the runs that could hide a failure, or be hidden as one. `event_of` is
    /// given the number of a workflow's run.
    pub fn look_up_events(&mut self, event_of: impl Fn(u64) -> Option<String>) {
        let runs = self.status_check_rollup.as_deref_mut().unwrap_or_default();
        let mut doubtful = BTreeSet::new();
        for failed in runs.iter().filter(|run| run.conclusion != "CANCELLED") {
            let is_a_rival = |other: &&Run| {
                failed.state() == Some(CiState::Failed)
                    && failed.is_a_namesake_of(other)
                    && other.started_at > failed.started_at
                    && other.workflow_run() != failed.workflow_run()
            };
            for rival in runs.iter().filter(is_a_rival) {
                doubtful.extend([failed, rival].map(Run::workflow_run).into_iter().flatten());
            }
        }
        for number in doubtful.into_iter().take(MAX_EVENT_LOOKUPS) {
            let event = event_of(number);
            for run in runs
                .iter_mut()
                .filter(|run| run.workflow_run() == Some(number))
            {
                run.event.clone_from(&event);
            }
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
