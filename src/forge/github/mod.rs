//! GitHub and GitHub Enterprise, through `gh`.

mod comments;
mod replies;

use std::collections::BTreeSet;

use self::replies::{IssueDetails, IssueRow, PullDetails, PullRow};
use super::program::GH;
use super::{Address, Feedback, Forge, Head, NewPull, Site, TrackerIssue, logs};
use crate::model::base::error::{Error, Kind, Result};
use crate::model::landing::pull::Pull;

/// Left to itself, `gh` lists 30.
const ISSUE_LIMIT: &str = "--limit=1000";
/// `gh` fills these in.
const REPOSITORY: &str = "repos/{owner}/{repo}";

pub struct GitHub(Site);

impl GitHub {
    /// Left to itself, `gh` prefers a remote called `upstream`.
    pub fn new(mut site: Site, address: Option<Address>) -> Self {
        if site.env.get("GH_REPO").is_none()
            && let Some(address) = address.filter(Address::has_real_host)
        {
            let repository = format!("{}/{}", address.host, address.path());
            site.env = (site.env.with("GH_HOST", address.host)).with("GH_REPO", repository);
        }
        Self(site)
    }

    fn view_fields(&self, number: u64, fields: &str) -> Result<PullDetails> {
        let args = ["pr", "view", &number.to_string(), "--json", fields];
        self.0.read_one(GH, &args, None)
    }

    /// A fine-grained token may be refused the check runs, which fails the whole query.
    fn view(&self, number: u64) -> Result<PullDetails> {
        match self.view_fields(
            number,
            &format!("{},statusCheckRollup", PullDetails::FIELDS),
        ) {
            Err(error) if error.kind == Kind::Forbidden => self
                .view_fields(number, PullDetails::FIELDS)
                .map(PullDetails::with_hidden_ci),
            Err(error) => Err(error),
            Ok(mut details) => {
                details.look_up_events(|run| self.event_of(run));
                Ok(details)
            }
        }
    }

    fn event_of(&self, run: u64) -> Option<String> {
        let path = format!("{REPOSITORY}/actions/runs/{run}");
        let run: serde_json::Value = self.0.read_one(GH, &["api", &path], None).ok()?;
        run["event"].as_str().map(String::from)
    }

    /// Only a job of GitHub Actions has a log that GitHub serves.
    fn job_log(&self, url: &str) -> Result<String> {
        let run = url.split_once("/actions/runs/");
        let Some(job) = run.and_then(|(_, run)| run.rsplit_once('/')?.1.parse::<u64>().ok()) else {
            return Ok(String::new());
        };
        let path = format!("{REPOSITORY}/actions/jobs/{job}/logs");
        // Since 2.97 `gh` prints no colours without this flag, which earlier versions lack.
        let log = match (self.0).run(GH, &["api", "--allow-escape-sequences", &path], None) {
            Err(error) if error.kind == Kind::Unsupported => self.0.run(GH, &["api", &path], None),
            log => log,
        };
        Ok(logs::of_actions(&log?))
    }
}

impl Forge for GitHub {
    fn program(&self) -> &'static str {
        GH.name
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        self.view(number).map(|details| details.pull())
    }

    fn find(&self, Head { fork, branch }: Head) -> Result<Option<u64>> {
        let head = format!("--head={branch}");
        let args = [
            "pr",
            "list",
            "--state=open",
            &head,
            "--json",
            PullRow::FIELDS,
        ];
        let listed: Vec<PullRow> = self.0.read_list(GH, &args)?;
        let owner = fork.map(|fork| fork.owner.as_str());
        let found = listed.iter().find(|pull| pull.is_from(owner));
        Ok(found.map(|pull| pull.number))
    }

    fn create(&self, new: &NewPull) -> Result<u64> {
        let head = match new.head.fork {
            Some(fork) => format!("--head={}:{}", fork.owner, new.head.branch),
            None => format!("--head={}", new.head.branch),
        };
        let base = format!("--base={}", new.base);
        let title = format!("--title={}", new.title);
        let mut args = vec!["pr", "create", "--body-file=-", &head, &base, &title];
        if new.draft {
            args.push("--draft");
        }
        let output = self.0.run(GH, &args, Some(new.body))?;
        let url = String::from_utf8_lossy(&output);
        let number = url.trim().rsplit('/').next().unwrap_or_default();
        (number.parse()).map_err(|_| Error::inconclusive("gh did not name the pull request"))
    }

    /// Not `gh pr edit`, which also asks for things that a token may not be allowed to see.
    fn rewrite_body(&self, number: u64, rewrite: &dyn Fn(&str) -> String) -> Result<()> {
        let old = self.view_fields(number, PullDetails::FIELDS)?.body;
        let change = serde_json::json!({"body": rewrite(&old)}).to_string();
        let path = format!("{REPOSITORY}/pulls/{number}");
        let args = ["api", "--method=PATCH", &path, "--input=-"];
        self.0.run(GH, &args, Some(&change)).map(drop)
    }

    fn feedback(&self, number: u64) -> Result<Feedback> {
        let mut feedback = Feedback::default();
        let details = self.view(number)?;
        if details.is_ci_hidden {
            (feedback.warnings).push("gh's token is not allowed to read the results of CI".into());
        }
        for run in details.failed_runs() {
            feedback.add_failure(run.name.clone(), run.url.clone(), || self.job_log(&run.url));
        }
        self.add_comments(number, &mut feedback)?;
        Ok(feedback)
    }

    fn issue(&self, number: u64) -> Result<TrackerIssue> {
        let args = ["issue", "view", &number.to_string(), IssueDetails::FIELDS];
        (self.0.read_one::<IssueDetails>(GH, &args, None)).map(Into::into)
    }

    fn issues_with_label(&self, label: &str) -> Result<Vec<TrackerIssue>> {
        // `gh` reads the value as a row of CSV.
        let label = format!("--label=\"{}\"", label.replace('"', "\"\""));
        let fields = IssueDetails::FIELDS;
        let args = ["issue", "list", "--state=open", &label, ISSUE_LIMIT, fields];
        let listed: Vec<IssueDetails> = self.0.read_list(GH, &args)?;
        Ok(listed.into_iter().map(Into::into).collect())
    }

    fn open_issue_numbers(&self) -> Result<BTreeSet<u64>> {
        let args = [
            "issue",
            "list",
            "--state=open",
            ISSUE_LIMIT,
            "--json=number",
        ];
        let listed: Vec<IssueRow> = self.0.read_list(GH, &args)?;
        Ok(listed.into_iter().map(|row| row.number).collect())
    }
}
