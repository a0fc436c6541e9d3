//! Lets git-crypt work in a linked worktree, where it looks for its keys in that worktree's own git
//! dir.

use std::fs;
use std::path::Path;

use super::{Checkout, Repo};
use crate::model::base::error::{Context, Result};

const KEYS: &str = "git-crypt/keys";
/// From `worktrees/NAME/git-crypt/keys` to the common dir. The link is relative, so the repository
/// can be moved.
const TO_COMMON_DIR: &str = "../../../..";

impl Repo {
    /// Each key gets a link of its own, so `git-crypt lock` in the worktree cannot delete the
    /// operator's key.
    pub fn share_crypt_keys(&self, checkout: &Checkout) -> Result<()> {
        let worktrees = self.common_dir.join("worktrees");
        if checkout.git_dir.parent() != Some(&worktrees) {
            return Ok(());
        }
        // In a bare repository, the operator has unlocked a linked worktree.
        let others = fs::read_dir(&worktrees)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        for git_dir in [self.common_dir.clone()].into_iter().chain(others) {
            for key in fs::read_dir(git_dir.join(KEYS))
                .into_iter()
                .flatten()
                .flatten()
            {
                let link = checkout.git_dir.join(KEYS).join(key.file_name());
                let path = key.path();
                let Ok(within) = path.strip_prefix(&self.common_dir) else {
                    continue;
                };
                if path.is_symlink() || link.exists() {
                    continue;
                }
                crate::process::make_dir(&checkout.git_dir.join(KEYS))?;
                let _ = fs::remove_file(&link);
                std::os::unix::fs::symlink(Path::new(TO_COMMON_DIR).join(within), &link)
                    .context("cannot give the worktree your git-crypt key")?;
            }
        }
        Ok(())
    }
}
