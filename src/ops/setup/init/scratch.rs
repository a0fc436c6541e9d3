//! The worktree in which a trial runs. It is removed when it is dropped.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::breaking::GARBAGE;
use crate::git::Checkout;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::CommitId;
use crate::ops::checks::observe;
use crate::ops::project::configure::Config;
use crate::ops::worktrees::folders;
use crate::ops::{Project, Reporter};
use crate::process::lock::{Lock, Purpose};
use crate::process::logging::OrLog;

pub struct ScratchWorktree<'a> {
    project: &'a Project,
    pub checkout: Checkout,
    pub head: CommitId,
    pub tracked: Vec<String>,
    parent: Parent,
    _lock: Lock,
}

enum Parent {
    Existing(PathBuf),
    MadeForTheTrial(PathBuf),
    Temporary(TempDir),
}

impl Parent {
    /// Beside the lanes, unless that is within a checkout: tools look upwards, and would find its
    /// files. Sluice's cache folder will not do, since some tools skip all that is under a hidden
    /// folder.
    fn choose(project: &Project) -> Result<Self> {
        let lanes = folders::lanes_dir(project, Config::load(project, None)?.preferences())?;
        let is_ours = |checkout: Checkout| checkout.git_dir.starts_with(&project.repo.common_dir);
        let is_hidden = lanes
            .iter()
            .any(|part| part.as_encoded_bytes().starts_with(b"."));
        if is_hidden || lanes.ancestors().filter_map(Checkout::at).any(is_ours) {
            let folder = tempfile::Builder::new().prefix("sluice-").tempdir();
            return folder
                .map(Self::Temporary)
                .context("cannot make a temporary folder");
        }
        Ok(if lanes.exists() {
            Self::Existing(lanes)
        } else {
            Self::MadeForTheTrial(lanes)
        })
    }

    fn path(&self) -> &Path {
        match self {
            Self::Existing(path) | Self::MadeForTheTrial(path) => path,
            Self::Temporary(folder) => folder.path(),
        }
    }
}

impl<'a> ScratchWorktree<'a> {
    pub fn of_head(project: &'a Project, reporter: &mut Reporter) -> Result<Self> {
        let repo = &project.repo;
        let source = project.checkout();
        let Some((head, _)) = repo.resolve(source.as_ref(), "HEAD")? else {
            return Err(Error::refused("the project has no commit yet")
                .hint("commit, then run `sluice doctor --checks`"));
        };
        let lock = reporter.lock(
            &project.layout.trial_lock(),
            Purpose::Other,
            "another trial",
        )?;
        let tracked = repo
            .files(&repo.tree_of(&head)?, None)?
            .into_iter()
            .map(|(path, _)| path)
            .collect();
        let parent = Parent::choose(project)?;
        let name = format!("sluice-trial-{}", project.layout.key());
        let checkout = {
            let _turn = Lock::take(&project.layout.worktrees_lock())?;
            // A trial that was killed has left its worktree.
            let left = Checkout::of_git_dir(&repo.common_dir.join("worktrees").join(&name));
            if let Some(left) = left.filter(|left| left.work_tree.ends_with(&name)) {
                folders::discard(project, left, "trial")?;
            }
            repo.add_worktree(&parent.path().join(name), None, &head)?
        };
        let scratch = Self {
            project,
            checkout,
            head,
            tracked,
            parent,
            _lock: lock,
        };
        scratch.checkout.fill_if_sparse()?;
        scratch.restore()?;
        scratch.checkout.prepare(source.as_ref())?;
        Ok(scratch)
    }

    /// Back to the commit. Ignored files stay.
    pub fn restore(&self) -> Result<()> {
        self.checkout.force_to(&self.head)
    }

    /// Never writes through a link, soft or hard, since the set-up may have made one to the
    /// operator's files.
    pub fn break_files(&self, paths: &[String]) -> Result<()> {
        for path in paths {
            let Ok(place) = observe::inside(&self.checkout.work_tree, path) else {
                continue;
            };
            let Some(found) = place.symlink_metadata().ok().filter(fs::Metadata::is_file) else {
                continue;
            };
            fs::remove_file(&place)
                .and_then(|()| fs::write(&place, GARBAGE))
                .and_then(|()| fs::set_permissions(&place, found.permissions()))
                .context(format_args!("cannot write {}", place.display()))?;
        }
        Ok(())
    }
}

impl Drop for ScratchWorktree<'_> {
    /// If this fails, the next trial removes the worktree.
    fn drop(&mut self) {
        if let Ok(_turn) = Lock::take(&self.project.layout.worktrees_lock()) {
            folders::discard(self.project, self.checkout.clone(), "trial")
                .or_log("discard the trial's worktree");
            if let Parent::MadeForTheTrial(path) = &self.parent {
                let _ = fs::remove_dir(path);
            }
        }
    }
}
