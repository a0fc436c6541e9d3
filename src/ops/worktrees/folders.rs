//! Where worktrees are made, and where they go when they are removed.

use std::fs;
use std::path::Path;
use std::path::PathBuf;

use crate::config::Settings;
use crate::git::{Checkout, Parts};
use crate::model::base::error::{Context, Result};
use crate::ops::Project;
use crate::process::disk;
use crate::process::logging::OrLog;

pub fn lanes_dir(project: &Project, settings: &Settings) -> Result<PathBuf> {
    let pattern = settings
        .lanes_dir
        .as_deref()
        .unwrap_or("../{repo}.lanes")
        .replace("{repo}", &project.name());
    let mut dir = match (pattern.strip_prefix("~/"), project.local().home()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => project.top().join(pattern),
    };
    // The folder is made only when a lane is, so what is resolved here is the part that exists.
    let mut missing = Vec::new();
    while !dir.exists()
        && let Some(name) = dir.file_name()
    {
        missing.push(name.to_owned());
        dir.pop();
    }
    let mut dir = dir
        .canonicalize()
        .context(format_args!("cannot use {} for lanes", dir.display()))?;
    dir.extend(missing.iter().rev());
    Ok(dir)
}

/// Where a removed worktree is kept. That is beside the worktree, so that a rename can move it.
pub fn trash(work_tree: &Path, name: &str) -> PathBuf {
    work_tree.with_file_name(".trash").join(name)
}

/// Deletes a worktree that no person or agent has ever worked in. The caller holds the worktrees'
/// lock.
pub fn discard(project: &Project, checkout: Checkout, name: &str) -> Result<()> {
    let name = format!("{name}-{}", crate::process::now().0);
    let kept = Checkout {
        git_dir: project.layout.scratch().join(format!("discarded-{name}")),
        work_tree: trash(&checkout.work_tree, &name),
    };
    let parts = Parts { checkout, kept };
    project.repo.put_away(&parts)?;
    disk::remove(&parts.kept.git_dir).or_log("delete a discarded worktree's git dir");
    disk::remove(&parts.kept.work_tree).or_log("delete a discarded worktree");
    if let Some(trash) = parts.kept.work_tree.parent() {
        // This fails, as it should, while the trash holds anything else.
        let _ = fs::remove_dir(trash);
    }
    super::ports::release(project, &parts.checkout.work_tree);
    super::environment::state::sweep(project.local());
    Ok(())
}
