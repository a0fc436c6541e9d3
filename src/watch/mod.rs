//! Hears of changes on disk, so that nothing has to poll.

mod trees;

use std::path::{Path, PathBuf};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

pub use self::trees::{Touch, Trees};
use crate::model::base::error::{Context, Result};

/// Calls back while it lives.
pub struct Watch(RecommendedWatcher);

impl Watch {
    /// Hears a lock, or every lock in a folder, being taken, freed or dropped by a death. The
    /// journal's signal is among them.
    pub fn locks(folder: &Path, wake: impl Fn() + Send + 'static) -> Result<Self> {
        let kinds =
            EventKindMask::MODIFY_DATA | EventKindMask::ACCESS_CLOSE | EventKindMask::CREATE;
        let mut watch = Self::new(kinds, move |_| wake())?;
        watch
            .0
            .watch(folder, RecursiveMode::NonRecursive)
            .context("cannot watch the journal")?;
        Ok(watch)
    }

    fn new(
        kinds: EventKindMask,
        hear: impl Fn(notify::Result<notify::Event>) + Send + 'static,
    ) -> Result<Self> {
        let config = Config::default()
            .with_event_kinds(kinds)
            .with_follow_symlinks(false);
        RecommendedWatcher::new(hear, config)
            .map(Self)
            .context("cannot watch for changes")
    }

    fn add(&mut self, folder: &Path, mode: RecursiveMode) -> notify::Result<()> {
        self.0.watch(folder, mode)
    }

    fn remove(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        for folder in folders {
            // The system has dropped the watch itself if the folder is gone.
            let _ = self.0.unwatch(&folder);
        }
    }
}
