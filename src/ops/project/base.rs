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
    project
        .repo
        .fetch(remote, base, &reporter.interrupt)?
        .ok_or_else(missing)
}
