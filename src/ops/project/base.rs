//! Finds the commit that a base branch is at, here or on a remote.

use crate::model::base::error::{Error, Result};
use crate::model::base::ids::CommitId;
use crate::ops::{Project, Reporter};

pub fn tip(project: &Project, base: &str) -> Result<CommitId> {
    let gone = || {
        Error::refused(format!("the base branch {base} no longer exists"))
            .hint("`sluice retarget LANE BRANCH` gives a lane another base")
    };
    project.repo.branch(base)?.ok_or_else(gone)
}

pub fn fetch_base(
    project: &Project,
    remote: &str,
    base: &str,
    reporter: &mut Reporter,
) -> Result<CommitId> {
    let missing = || {
        Error::refused(format!("{remote} has no branch {base}"))
            .hint("push it, or choose another base")
    };
    fetch(project, remote, base, reporter)?.ok_or_else(missing)
}

/// A host has no access to the remote, and takes the branch as home last sent it.
pub fn fetch(
    project: &Project,
    remote: &str,
    branch: &str,
    reporter: &Reporter,
) -> Result<Option<CommitId>> {
    if project.is_hosted() {
        return project.repo.remote_branch(remote, branch);
    }
    project.repo.fetch(remote, branch, &reporter.interrupt)
}
