//! Chooses the folder for the worktrees in which landings and workflows are checked.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::config::Settings;
use crate::git::Checkout;
use crate::model::base::error::{Error, Result};
use crate::model::lane::{Lane, Provenance};
use crate::ops::Project;
use crate::ops::project::configure::Config;
use crate::ops::worktrees::folders;
use crate::process::{local, privacy};

/// Beside the lanes, or else beside the repository, or else among the temporary files.
pub fn choose(project: &Project, lane: &Lane) -> Result<PathBuf> {
    let lanes = match lane.opening.path.parent() {
        Some(folder) if lane.opening.provenance != Provenance::Adopted => folder.into(),
        _ => folders::lanes_dir(
            project,
            Config::load(project, Some(&lane.opening.base))?.preferences(),
        )?,
    };
    let is_usable = |folder: &Path| {
        is_neutral(project, folder)
            && DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)
                .is_ok()
    };
    if is_usable(&lanes) {
        return Ok(lanes);
    }
    if let Ok(beside) = folders::lanes_dir(project, &Settings::default())
        && is_usable(&beside)
    {
        return Ok(beside);
    }
    // `/var/tmp` is on disk where `/tmp` is in memory, and build caches are large.
    let temporary = project
        .local()
        .env
        .path("TMPDIR")
        .into_iter()
        .chain(["/var/tmp".into(), "/tmp".into()]);
    temporary
        .filter_map(|folder| {
            Some(
                folder
                    .canonicalize()
                    .ok()?
                    .join(format!("sluice-checks-{}", local::uid())),
            )
        })
        .find(|folder| is_neutral(project, folder) && privacy::make_trusted_dir(folder).is_ok())
        .ok_or_else(|| {
            Error::refused("there is no suitable folder for the worktree").hint(
                "set `lanes_dir` to a folder outside your checkout, with no dot folder in its path",
            )
        })
}

/// Some tools skip all that is under a dot folder. Others look upwards, and would find a checkout's
/// ignored files.
fn is_neutral(project: &Project, folder: &Path) -> bool {
    let is_hidden = folder
        .iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."));
    let is_ours = |checkout: Checkout| checkout.git_dir.starts_with(&project.repo.common_dir);
    !is_hidden && !folder.ancestors().filter_map(Checkout::at).any(is_ours)
}
