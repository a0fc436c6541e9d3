//! GitHub and GitLab, through the user's own `gh` and `glab`.

mod address;
mod github;
mod gitlab;
mod hosts;
mod logs;
mod program;

use std::collections::BTreeSet;

pub use self::address::{Address, Kinship, kinship};
use self::github::GitHub;
use self::gitlab::GitLab;
pub use self::program::Site;
use crate::model::base::error::Result;
use crate::model::landing::pull::{CiFailure, Pull, Remark};

const MAX_LOGS: usize = 3;

/// One repository on a forge. GitLab's merge requests are called pull requests here too.
pub trait Forge {
    /// The program that it is reached with.
    fn program(&self) -> &'static str;
    fn pull(&self, number: u64) -> Result<Pull>;
    /// The open pull request from that branch. Anyone's fork may have a branch of the same name.
    fn find(&self, head: Head) -> Result<Option<u64>>;
    fn create(&self, new: &NewPull) -> Result<u64>;
    fn rewrite_body(&self, number: u64, rewrite: &dyn Fn(&str) -> String) -> Result<()>;
    fn feedback(&self, number: u64) -> Result<Feedback>;
    fn issue(&self, number: u64) -> Result<TrackerIssue>;
    fn issues_with_label(&self, label: &str) -> Result<Vec<TrackerIssue>>;
    fn open_issue_numbers(&self) -> Result<BTreeSet<u64>>;
}

/// The branch that a pull request is from.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    /// The fork that has it.
    pub fork: Option<&'a Address>,
    pub branch: &'a str,
}

pub struct NewPull<'a> {
    pub head: Head<'a>,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

/// What CI and people have said.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Feedback {
    pub failures: Vec<CiFailure>,
    pub remarks: Vec<Remark>,
    /// How many remarks were left out because their authors are not members of the repository.
    pub strangers: usize,
    /// What could not be read, and why.
    pub warnings: Vec<String>,
}

pub struct TrackerIssue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub url: String,
    pub is_open: bool,
}

/// The forge of the remote with this address.
pub fn open(site: Site, url: Option<&str>) -> Box<dyn Forge> {
    match url.and_then(|url| site.locate(url)) {
        Some(address) if site.is_gitlab(&address.host) => Box::new(GitLab::new(site, address)),
        address => Box::new(GitHub::new(site, address)),
    }
}

impl Feedback {
    fn add_failure(&mut self, name: String, url: String, log: impl FnOnce() -> Result<String>) {
        let is_wanted = self.failures.len() < MAX_LOGS;
        let log = match is_wanted.then(log) {
            Some(Ok(log)) => log,
            Some(Err(error)) => {
                (self.warnings).push(format!("the log of {name} cannot be read: {error}"));
                "Its log cannot be read.\n".into()
            }
            None => String::new(),
        };
        self.failures.push(CiFailure { name, url, log });
    }
}
