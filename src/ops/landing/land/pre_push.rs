//! Keeps the operator's `pre-push` hook from running a sandboxed lane's code outside.

use std::time::Duration;

use crate::git::Repo;
use crate::model::base::error::Result;
use crate::model::base::ids::CommitId;
use crate::ops::checks::integration::Integration;
use crate::ops::project::configure::Config;
use crate::ops::worktrees::sandboxing::GitHooks;
use crate::ops::{Project, Reporter};
use crate::process::guarded::Limits;

const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// For a sandboxed lane, this runs the hook in the sandbox, and returns a repository that runs no
/// hook again.
pub fn repo_to_push_with(
    project: &Project,
    integration: &Integration,
    commit: &CommitId,
    remote: &str,
    there: Option<&CommitId>,
    reporter: &mut Reporter,
) -> Result<Repo> {
    let repo = &project.repo;
    let Some(hooks) = GitHooks::of(project, &integration.lane, &integration.checkout) else {
        return Ok(Repo::at(&repo.common_dir));
    };
    if hooks.has_pre_push()? {
        let config = Config::load(project, Some(&integration.lane.opening.base))?;
        integration.checkout.force_to(commit)?;
        integration.prepare(&repo.tree_of(commit)?, config.trusted()?, reporter)?;
        hooks.pre_push(
            remote,
            there,
            Limits {
                timeout: TIMEOUT,
                interrupt: &reporter.interrupt,
            },
        )?;
    }
    repo.push_lfs_objects(remote, commit)?;
    Ok(repo.without_hooks())
}
