//! A branch for the time of one commit in the integration worktree, since many hooks refuse a
//! detached HEAD.

use std::fs;

use super::{Checkout, Repo};
use crate::model::base::error::Result;
use crate::process::disk;
use crate::process::logging::OrLog;

/// In the worktree's git dir, the branch that is to be deleted.
const RECORD: &str = "sluice-branch";

impl Repo {
    /// Puts HEAD on a new branch. Its name starts with the lane's, from which hooks often read a
    /// ticket's number.
    pub fn enter_landing_branch(&self, checkout: &Checkout, lane_branch: &str) -> Result<()> {
        let mut name = format!("{lane_branch}-landing");
        let mut number = 1;
        // A branch named like one of the folders in `name` is in the way of any number.
        while self
            .branch_in_the_way(&name)?
            .is_some_and(|other| other.starts_with(&name))
        {
            number += 1;
            name = format!("{lane_branch}-landing-{number}");
        }
        let reference = format!("refs/heads/{name}");
        let head = self.head(checkout)?;
        let record = checkout.git_dir.join(RECORD);
        crate::process::write_file(&record, &reference)?;
        if let Err(error) = checkout
            .unhooked()
            .args(["update-ref", &reference, &head.0, ""])
            .run()
        {
            disk::remove(&record).or_log("delete the record of a landing's branch");
            return Err(error);
        }
        checkout
            .unhooked()
            .args(["symbolic-ref", "HEAD", &reference])
            .run()
    }
}

impl Checkout {
    /// Detaches HEAD where it is, and deletes the branch. It also clears up after a landing that
    /// was killed.
    pub fn leave_landing_branch(&self) -> Result<()> {
        let Ok(reference) = fs::read_to_string(self.git_dir.join(RECORD)) else {
            return Ok(());
        };
        // Nobody else moves this branch, so a lock on it was left by a commit that was killed.
        let lock = self.git_dir.join(format!("../../{reference}.lock"));
        disk::remove(&lock).or_log("delete a stale git lock");
        let tip = self
            .git()
            .args(["rev-parse", "--quiet", "--verify", &reference])
            .maybe()?;
        let head = self
            .git()
            .args(["rev-parse", "--quiet", "--verify", "HEAD"])
            .maybe()?;
        if let Some(tip) = tip.filter(|tip| Some(tip) == head.as_ref()) {
            self.unhooked()
                .args(["update-ref", "--no-deref", "HEAD", &tip])
                .run()?;
            self.unhooked()
                .args(["update-ref", "-d", &reference, &tip])
                .run()?;
        }
        disk::remove(&self.git_dir.join(RECORD)).or_log("delete the record of a landing's branch");
        Ok(())
    }
}
