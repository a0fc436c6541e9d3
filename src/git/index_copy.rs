//! Private copies of a worktree's index.
//!
//! git rereads every file that is as new as the index, until something writes that index again. In
//! a new worktree that is every file, and Sluice must not take the lock that a refresh needs. So it
//! refreshes a copy, and keeps that for as long as the worktree's own index is unchanged.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::snapshot::STRICT;
use super::{Checkout, Scratch};
use crate::model::base::error::{Context, Result};
use crate::process::logging::OrLog;

/// In the worktree's git dir.
const REFRESHED_FOLDER: &str = "sluice-refreshed";
/// A refresh within the second of the files' last change would settle nothing.
const MIN_INDEX_AGE: Duration = Duration::from_secs(2);

/// Tells one version of an index from another, since git replaces the file to change it.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexVersion(String);

impl Checkout {
    pub(super) fn index_version(&self) -> Option<IndexVersion> {
        let file = self.git_dir.join("index").metadata().ok()?;
        let parts = format!(
            "{}-{}-{}-{}",
            file.ino(),
            file.size(),
            file.ctime(),
            file.ctime_nsec()
        );
        Some(IndexVersion(parts))
    }

    /// The refreshed copy of the present index. It is made when an index is asked for a second
    /// time, since one that keeps changing would never repay the work.
    fn refreshed_index(&self) -> Option<PathBuf> {
        let version = self.index_version()?;
        let folder = self.git_dir.join(REFRESHED_FOLDER);
        let refreshed = folder.join(&version.0);
        let marker = refreshed.with_extension("seen");
        if refreshed.exists() {
            return Some(refreshed);
        }
        if !marker.exists() {
            // These are the files of older versions, if there are any.
            fs::remove_dir_all(&folder).ok();
            fs::create_dir(&folder)
                .and_then(|()| File::create(marker))
                .ok();
            return None;
        }
        let index = self.git_dir.join("index");
        if index.metadata().ok()?.modified().ok()?.elapsed().ok()? < MIN_INDEX_AGE {
            return None;
        }
        let draft = Scratch::new(&folder).ok()?;
        copy_with_time(&index, &draft.index()).ok()?;
        let refresh = self
            .git()
            .env("GIT_INDEX_FILE", draft.index())
            .config(STRICT)
            .args([
                "update-index",
                "-q",
                "--unmerged",
                "--refresh",
                "--force-write-index",
            ]);
        refresh.run().ok_or_log("refresh a copy of the index")?;
        if self.index_version()? != version {
            return None;
        }
        fs::rename(draft.index(), &refreshed).ok()?;
        Some(refreshed)
    }
}

impl Scratch {
    /// A private copy of the checkout's index. There is no file if the checkout has no index.
    pub(super) fn copy_index(&self, checkout: &Checkout) -> Result<PathBuf> {
        let copy = self.index();
        // An earlier copy may have a second name, which must keep its content.
        fs::remove_file(&copy).ok();
        let refreshed = checkout.refreshed_index();
        if refreshed.is_some_and(|index| copy_with_time(&index, &copy).is_ok()) {
            return Ok(copy);
        }
        let own = checkout.git_dir.join("index");
        if own.exists() {
            copy_with_time(&own, &copy).context("cannot copy the index")?;
        }
        Ok(copy)
    }
}

/// git distrusts entries that are as new as the index. A fresh time would hide a quick edit.
fn copy_with_time(index: &Path, copy: &Path) -> std::io::Result<()> {
    let mut source = File::open(index)?;
    let mut target = File::create(copy)?;
    std::io::copy(&mut source, &mut target)?;
    target.set_modified(source.metadata()?.modified()?)
}
