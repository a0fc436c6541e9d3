//! GitLab, through `glab api`. Its other commands ask questions, open editors and push.

mod replies;

use std::collections::{BTreeSet, HashMap};

use percent_encoding::{NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::replies::{Approvals, Commit, Discussion, Issue, Job, Member, MergeRequest, Project};
use super::program::GLAB;
use super::{Address, Feedback, Forge, Head, NewPull, Site, TrackerIssue, logs};
use crate::model::base::error::{Kind, Result};
use crate::model::landing::pull::{CiState, Pull};

/// The level of a Reporter. Anyone can be given the levels below it to file an issue.
const TRUSTED_ACCESS_LEVEL: u32 = 20;

pub struct GitLab {
    site: Site,
    host_flag: String,
    /// The project's path in the API.
    project: String,
}

fn encoded(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

fn project_path(address: &Address) -> String {
    format!("projects/{}", encoded(&address.path()))
}

/// GitLab carries out a line such as `/merge` in a description. Lines of `old` are known to be
/// text, since it removes those that it has carried out.
fn without_quick_actions(description: &str, old: &str) -> String {
    let mut text = String::new();
    for line in description.split_inclusive(['\n', '\r']) {
        if line.starts_with('/') && !old.lines().any(|kept| kept == line.trim_end()) {
            text.push('\\');
        }
        text += line;
    }
    text
}

impl GitLab {
    pub fn new(site: Site, address: Address) -> Self {
        Self {
            site,
            host_flag: format!("--hostname={}", address.host),
            project: project_path(&address),
        }
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        (self.site).read_one(GLAB, &["api", &self.host_flag, path], None)
    }

    fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        (self.site).read_list(GLAB, &["api", &self.host_flag, "--paginate", path])
    }

    fn write(&self, method: &str, path: &str, body: &Value) -> Result<MergeRequest> {
        let args = [
            "api",
            &self.host_flag,
            &format!("--method={method}"),
            "--header=Content-Type: application/json",
            "--input=-",
            path,
        ];
        self.site.read_one(GLAB, &args, Some(&body.to_string()))
    }

    fn request_path(&self, number: u64) -> String {
        format!("{}/merge_requests/{number}", self.project)
    }

    /// Until a push has started a pipeline, GitLab still names that of the commit before. Such a
    /// pipeline is left out.
    fn request(&self, number: u64) -> Result<MergeRequest> {
        let mut request: MergeRequest = self.get(&self.request_path(number))?;
        let Some(pipeline) = request.head_pipeline.take() else {
            return Ok(request);
        };
        let mut tested = vec![pipeline.sha.clone()];
        if pipeline.is_for_the_merged_result() {
            let project = pipeline.project_id;
            let path = format!(
                "projects/{project}/repository/commits/{}",
                encoded(&pipeline.sha)
            );
            match self.get::<Commit>(&path) {
                Ok(merge) => tested = merge.parent_ids,
                Err(error) if matches!(error.kind, Kind::Missing | Kind::Forbidden) => {}
                Err(error) => return Err(error),
            }
        }
        let is_current = request.sha.as_ref().is_some_and(|sha| tested.contains(sha));
        request.head_pipeline = is_current.then_some(pipeline);
        Ok(request)
    }

    fn add_failed_jobs(&self, request: &MergeRequest, feedback: &mut Feedback) -> Result<()> {
        let pipeline = request.head_pipeline.as_ref();
        let Some(pipeline) = pipeline.filter(|run| run.state() == Some(CiState::Failed)) else {
            return Ok(());
        };
        // The pipeline of a fork's merge request may belong to either project.
        let project = format!("projects/{}", pipeline.project_id);
        let path = format!("{project}/pipelines/{}/jobs?scope=failed", pipeline.id);
        let mut jobs: Vec<Job> = self.list(&path)?;
        jobs.retain(|job| !job.allow_failure);
        if jobs.is_empty() {
            let name = "the pipeline".into();
            feedback.add_failure(name, pipeline.web_url.clone(), || Ok(pipeline.verdict()));
        }
        for job in jobs {
            let path = format!("{project}/jobs/{}/trace", job.id);
            feedback.add_failure(job.name, job.web_url, || {
                let log = self
                    .site
                    .run(GLAB, &["api", &self.host_flag, &path], None)?;
                Ok(logs::of_gitlab(&log))
            });
        }
        Ok(())
    }

    /// On a public project anyone can write a comment, and an agent would take it for an order.
    fn is_trusted(&self, user: u64) -> Result<bool> {
        match self.get::<Member>(&format!("{}/members/all/{user}", self.project)) {
            Ok(member) => Ok(member.access_level >= TRUSTED_ACCESS_LEVEL),
            Err(error) if matches!(error.kind, Kind::Missing | Kind::Forbidden) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn open_issues(&self, filter: &str) -> Result<Vec<Issue>> {
        self.list(&format!("{}/issues?state=opened{filter}", self.project))
    }
}

impl Forge for GitLab {
    fn program(&self) -> &'static str {
        GLAB.name
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        let path = self.request_path(number);
        let request = self.request(number)?;
        let approvals = match self.get(&format!("{path}/approvals")) {
            Err(error) if matches!(error.kind, Kind::Missing | Kind::Forbidden) => {
                Approvals::default()
            }
            approvals => approvals?,
        };
        Ok(request.pull(&approvals))
    }

    fn find(&self, Head { fork, branch }: Head) -> Result<Option<u64>> {
        let listed: Vec<MergeRequest> = self.list(&format!(
            "{}/merge_requests?state=opened&source_branch={}",
            self.project,
            encoded(branch)
        ))?;
        let fork = fork.map(|fork| self.get::<Project>(&project_path(fork)));
        let fork = fork.transpose()?.map(|fork| fork.id);
        let found = listed.iter().find(|request| request.is_from(fork));
        Ok(found.map(|request| request.iid))
    }

    fn create(&self, new: &NewPull) -> Result<u64> {
        let mut body = json!({
            "source_branch": new.head.branch,
            "target_branch": new.base,
            "title": format!("{}{}", if new.draft { "Draft: " } else { "" }, new.title),
            "description": without_quick_actions(new.body, ""),
        });
        let mut source = self.project.clone();
        if let Some(fork) = new.head.fork {
            body["target_project_id"] = self.get::<Project>(&self.project)?.id.into();
            source = project_path(fork);
        }
        let created = self.write("POST", &format!("{source}/merge_requests"), &body)?;
        Ok(created.iid)
    }

    fn rewrite_body(&self, number: u64, rewrite: &dyn Fn(&str) -> String) -> Result<()> {
        let path = self.request_path(number);
        let old = self.get::<MergeRequest>(&path)?.description;
        let old = old.unwrap_or_default();
        let change = json!({"description": without_quick_actions(&rewrite(&old), &old)});
        self.write("PUT", &path, &change).map(drop)
    }

    fn feedback(&self, number: u64) -> Result<Feedback> {
        let path = self.request_path(number);
        let mut feedback = Feedback::default();
        self.add_failed_jobs(&self.request(number)?, &mut feedback)?;
        let discussions: Vec<Discussion> = self.list(&format!("{path}/discussions"))?;
        let mut trusted = HashMap::new();
        for note in discussions.into_iter().flat_map(Discussion::open_notes) {
            let is_trusted = match trusted.get(&note.author.id) {
                Some(known) => *known,
                None => self.is_trusted(note.author.id)?,
            };
            trusted.insert(note.author.id, is_trusted);
            if is_trusted {
                feedback.remarks.push(note.remark());
            } else {
                feedback.strangers += 1;
            }
        }
        Ok(feedback)
    }

    fn issue(&self, number: u64) -> Result<TrackerIssue> {
        let path = format!("{}/issues/{number}", self.project);
        self.get::<Issue>(&path).map(Into::into)
    }

    fn issues_with_label(&self, label: &str) -> Result<Vec<TrackerIssue>> {
        let mut listed = self.open_issues(&format!("&labels={}", encoded(label)))?;
        // To the filter, `Any` and `None` are not names.
        listed.retain(|issue| (issue.labels.iter()).any(|own| own.eq_ignore_ascii_case(label)));
        Ok(listed.into_iter().map(Into::into).collect())
    }

    fn open_issue_numbers(&self) -> Result<BTreeSet<u64>> {
        Ok(self.open_issues("")?.iter().map(|row| row.iid).collect())
    }
}
