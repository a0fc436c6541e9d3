//! Fetching and pushing, each of one branch by its full name.

use std::time::Duration;

use super::run::{self, Git};
use super::{Checkout, Repo};
use crate::model::base::error::{Error, Kind, Result};
use crate::model::base::ids::CommitId;
use crate::model::evidence::receipt::Exit;
use crate::process::guarded::{self, Limits};
use crate::process::interrupt::Interrupt;

const FETCH_TIMEOUT: Duration = Duration::from_secs(60);
/// A `pre-push` hook may run a test suite.
const PUSH_TIMEOUT: Duration = Duration::from_secs(30 * 60);

impl Repo {
    fn setting(&self, key: &str) -> Option<String> {
        self.git().args(["config", "--", key]).maybe().ok()?
    }

    /// As it is written in the config.
    pub fn remote_url(&self, remote: &str) -> Option<String> {
        self.setting(&format!("remote.{remote}.url"))
    }

    pub fn ssh_command(&self) -> Option<String> {
        self.setting("core.sshCommand")
    }

    /// The remote that was asked for, or else the one that `base` tracks, or else `origin`.
    pub fn remote_for(&self, base: &str, asked: Option<&str>) -> Result<String> {
        let tracked = || {
            self.setting(&format!("branch.{base}.remote"))
                .filter(|remote| remote != ".")
        };
        let remote = asked
            .map(String::from)
            .or_else(tracked)
            .unwrap_or_else(|| "origin".into());
        if self.is_branch_name(&remote) && self.remote_url(&remote).is_some() {
            return Ok(remote);
        }
        Err(
            Error::refused(format!("there is no remote `{remote}` for pull requests"))
                .hint("add it with `git remote add`, or name another with `remote` in the config"),
        )
    }

    /// Where `git push` would send the branch, if that is not `remote`.
    pub fn fork_for(&self, branch: &str, remote: &str) -> Result<Option<String>> {
        let keys = [
            format!("branch.{branch}.pushRemote"),
            "remote.pushDefault".into(),
        ];
        match keys
            .into_iter()
            .find_map(|key| Some((self.setting(&key)?, key)))
        {
            Some((fork, key))
                if !self.is_branch_name(&fork) || self.remote_url(&fork).is_none() =>
            {
                Err(Error::refused(format!(
                    "git's {key} is `{fork}`, and there is no such remote"
                ))
                .hint("add it with `git remote add`, or change that setting"))
            }
            found => Ok(found.map(|(fork, _)| fork).filter(|fork| fork != remote)),
        }
    }

    /// A remote's branch as it was last fetched.
    pub fn remote_branch(&self, remote: &str, branch: &str) -> Result<Option<CommitId>> {
        self.reference(&format!("refs/remotes/{remote}/{branch}"))
    }

    /// The branch's tip, or `None` if the remote has no such branch.
    pub fn fetch(
        &self,
        remote: &str,
        branch: &str,
        interrupt: &Interrupt,
    ) -> Result<Option<CommitId>> {
        let fetch = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-prune",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--",
        ];
        let git = self.git().args(fetch).args([
            remote,
            &format!("+refs/heads/{branch}:refs/remotes/{remote}/{branch}"),
        ]);
        // A remote's path may be relative to the checkout.
        let git = self
            .primary()
            .into_iter()
            .fold(git, |git, primary| git.within(&primary.work_tree));
        match over_network(
            git,
            Limits {
                timeout: FETCH_TIMEOUT,
                interrupt,
            },
        ) {
            Ok(()) => self.remote_branch(remote, branch),
            Err(error) if error.kind == Kind::Missing => Ok(None),
            Err(error) => Err(error.during(format_args!("cannot fetch {branch} from {remote}"))),
        }
    }

    /// Pushes a commit to a branch, if that is still at `expected`. Nothing else is pushed,
    /// whatever the config says.
    pub fn push(
        &self,
        remote: &str,
        commit: &CommitId,
        branch: &str,
        expected: Option<&CommitId>,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let lease = format!(
            "--force-with-lease=refs/heads/{branch}:{}",
            expected.map_or("", |commit| &commit.0)
        );
        let git = self
            .primary()
            .as_ref()
            .map_or_else(|| self.git(), Checkout::git)
            .config(&[&format!("remote.{remote}.mirror=false")]);
        let git = git.args([
            "push",
            "--quiet",
            if self.runs_no_hooks {
                "--no-verify"
            } else {
                "--verify"
            },
            "--no-follow-tags",
            &lease,
            "--",
            remote,
            &format!("{commit}:refs/heads/{branch}"),
        ]);
        over_network(
            git,
            Limits {
                timeout: PUSH_TIMEOUT,
                interrupt,
            },
        )
        .map_err(|error| error.during(format_args!("cannot push to {remote}")))
    }
}

fn over_network(git: Git, limits: Limits) -> Result<()> {
    let mut said = Vec::new();
    let finished = guarded::run(git.into_command(), None, limits, &mut |_, bytes| {
        said.extend(bytes);
        said.drain(..said.len().saturating_sub(1 << 16));
    });
    let cause = match &finished.exit {
        Exit::Code(0) => return Ok(()),
        Exit::Code(_) => run::complaint(&said),
        other => other.to_string(),
    };
    let mut error = super::failure::explain(Error::inconclusive(cause), &finished.exit, &said);
    if finished.exit == Exit::TimedOut {
        error = error.of_kind(Kind::Network);
    }
    Err(error.hint(
        "git gets no terminal to ask on here, so it needs a credential helper or an ssh agent",
    ))
}
