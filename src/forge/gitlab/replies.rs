//! What GitLab's API answers.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::forge::TrackerIssue;
use crate::model::base::ids::CommitId;
use crate::model::landing::pull::{self, CiState, Pull, PullState, Remark, ReviewState};

#[derive(Deserialize)]
pub struct Project {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct Commit {
    pub parent_ids: Vec<String>,
}

#[derive(Deserialize)]
pub struct Member {
    pub access_level: u32,
}

#[derive(Deserialize)]
pub struct MergeRequest {
    pub iid: u64,
    web_url: String,
    pub description: Option<String>,
    state: String,
    #[serde(default)]
    draft: bool,
    /// Absent if the fork has been deleted.
    source_project_id: Option<u64>,
    target_project_id: u64,
    pub sha: Option<String>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    detailed_merge_status: Option<String>,
    updated_at: Option<String>,
    pub head_pipeline: Option<Pipeline>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Approvals {
    approved_by: Vec<IgnoredAny>,
    approvals_left: u32,
}

#[derive(Deserialize)]
pub struct Pipeline {
    pub id: u64,
    pub project_id: u64,
    pub web_url: String,
    pub sha: String,
    #[serde(rename = "ref")]
    reference: String,
    status: String,
    yaml_errors: Option<String>,
}

#[derive(Deserialize)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub web_url: String,
    #[serde(default)]
    pub allow_failure: bool,
}

#[derive(Deserialize)]
pub struct Discussion {
    notes: Vec<Note>,
}

#[derive(Deserialize)]
pub struct Note {
    id: u64,
    body: String,
    pub author: Author,
    /// GitLab wrote it, to record a push or the like.
    system: bool,
    resolved: Option<bool>,
    position: Option<Position>,
}

#[derive(Deserialize)]
pub struct Author {
    pub id: u64,
    username: String,
}

#[derive(Deserialize)]
struct Position {
    new_path: String,
    new_line: Option<u64>,
    old_line: Option<u64>,
}

#[derive(Deserialize)]
pub struct Issue {
    pub iid: u64,
    title: String,
    description: Option<String>,
    web_url: String,
    state: String,
    pub labels: Vec<String>,
}

impl MergeRequest {
    /// Whether its branch is in that project, or with none in the one that it is for.
    pub fn is_from(&self, fork: Option<u64>) -> bool {
        self.source_project_id == Some(fork.unwrap_or(self.target_project_id))
    }

    pub fn pull(&self, approvals: &Approvals) -> Pull {
        let state = match self.state.as_str() {
            "merged" => PullState::Merged,
            "closed" => PullState::Closed,
            _ if self.draft => PullState::Draft,
            _ => PullState::Open,
        };
        // A fast-forward makes no commit of its own.
        let merged_as = (self.merge_commit_sha.as_ref())
            .or(self.squash_commit_sha.as_ref())
            .or(self.sha.as_ref());
        Pull {
            number: self.iid,
            url: self.web_url.clone(),
            state,
            review: match self.detailed_merge_status.as_deref() {
                Some("requested_changes") => Some(ReviewState::ChangesRequested),
                Some("not_approved") => Some(ReviewState::Required),
                _ if approvals.approvals_left > 0 => Some(ReviewState::Required),
                _ if !approvals.approved_by.is_empty() => Some(ReviewState::Approved),
                _ => None,
            },
            ci: self.head_pipeline.as_ref().and_then(Pipeline::state),
            is_ci_hidden: false,
            head: CommitId(self.sha.clone().unwrap_or_default()),
            merged_as: (merged_as.filter(|_| state == PullState::Merged).cloned()).map(CommitId),
            updated: self.updated_at.clone(),
        }
    }
}

impl Pipeline {
    /// It ran on a commit of GitLab's own, which merges the request into its target.
    pub fn is_for_the_merged_result(&self) -> bool {
        let rest = self.reference.strip_prefix("refs/merge-requests/");
        rest.is_some_and(|rest| !rest.ends_with("/head"))
    }

    /// `None` for one that was skipped.
    pub fn state(&self) -> Option<CiState> {
        match self.status.as_str() {
            "success" => Some(CiState::Passed),
            "failed" | "canceled" => Some(CiState::Failed),
            "skipped" => None,
            _ => Some(CiState::Running),
        }
    }

    /// What can be said of one that has no failed job.
    pub fn verdict(&self) -> String {
        let errors = self.yaml_errors.as_deref().unwrap_or_default();
        format!("Its status is {}. {errors}\n", self.status)
    }
}

impl Discussion {
    pub fn open_notes(self) -> impl Iterator<Item = Note> {
        self.notes.into_iter().filter(|note| {
            !note.system && note.resolved != Some(true) && !pull::is_only_assent(&note.body)
        })
    }
}

impl Note {
    pub fn remark(self) -> Remark {
        // GitLab gives the user of an access token a name such as `project_7_bot_3f2a`.
        let name = &self.author.username;
        let is_a_bot = name.contains("_bot") || name.ends_with("-bot");
        let place = (self.position).map(|at| match (at.new_line, at.old_line) {
            (Some(line), _) => format!("{}:{line}", at.new_path),
            (None, Some(line)) => format!("{}, on the removed line {line}", at.new_path),
            (None, None) => at.new_path,
        });
        Remark {
            id: Remark::id_of_version(self.id, &self.body),
            asks_for_work: !is_a_bot || place.is_some(),
            author: self.author.username,
            place,
            text: self.body,
        }
    }
}

impl From<Issue> for TrackerIssue {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.iid,
            title: issue.title,
            body: issue.description.unwrap_or_default(),
            url: issue.web_url,
            is_open: issue.state == "opened",
        }
    }
}
