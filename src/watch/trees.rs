//! Watches worktrees with one watcher, and none of their ignored folders.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use notify::event::{CreateKind, ModifyKind, RemoveKind};
use notify::{EventKind, EventKindMask, RecursiveMode};

use super::Watch;
use crate::model::base::error::{Context, Error, Result};

/// inotify needs a watch for each folder. Elsewhere one watch covers a tree at no further cost.
const BY_FOLDER: bool = cfg!(target_os = "linux");

#[derive(Debug)]
pub enum Touch {
    /// `reshaped` says that the set of folders to watch may have changed.
    Path { path: PathBuf, reshaped: bool },
    /// Events were lost.
    Everything,
}

pub struct Trees {
    watch: Watch,
    folders: HashMap<PathBuf, BTreeSet<PathBuf>>,
}

impl Trees {
    pub fn new(hear: impl Fn(Touch) + Send + 'static) -> Result<Self> {
        let watch = Watch::new(EventKindMask::CORE, move |event| match event {
            Ok(event) if !event.need_rescan() => {
                let folders_changed = matches!(
                    event.kind,
                    EventKind::Create(CreateKind::Folder) | EventKind::Remove(RemoveKind::Folder)
                );
                let renamed = matches!(event.kind, EventKind::Modify(ModifyKind::Name(_)));
                for path in event.paths {
                    let reshaped = folders_changed
                        || path.ends_with(".gitignore")
                        || (renamed && path.is_dir());
                    hear(Touch::Path { path, reshaped });
                }
            }
            _ => hear(Touch::Everything),
        })?;
        Ok(Self {
            watch,
            folders: HashMap::new(),
        })
    }

    /// Watches the folders under `top` that git does not ignore. Call it again when the tree is
    /// reshaped.
    pub fn cover(&mut self, top: &Path) -> Result<()> {
        let mut walk = ignore::WalkBuilder::new(top);
        walk.hidden(false)
            .ignore(false)
            .parents(false)
            .max_depth((!BY_FOLDER).then_some(0));
        walk.filter_entry(|entry| {
            entry.file_name() != ".git" && entry.file_type().is_some_and(|kind| kind.is_dir())
        });
        // A folder may have been replaced by another of the same name, so each is added again.
        let known = self.folders.entry(top.into()).or_default();
        known.retain(|folder| folder.is_dir());
        for folder in known
            .clone()
            .into_iter()
            .chain(walk.build().flatten().map(ignore::DirEntry::into_path))
        {
            self.add(top, folder)?;
        }
        Ok(())
    }

    /// Adds folders that hold tracked files although git's rules ignore them. Says whether any was
    /// new.
    pub fn cover_also(&mut self, top: &Path, folders: &BTreeSet<PathBuf>) -> Result<bool> {
        let mut added = false;
        for folder in folders
            .iter()
            .filter(|_| BY_FOLDER)
            .map(|folder| top.join(folder))
        {
            if !self
                .folders
                .get(top)
                .is_some_and(|known| known.contains(&folder))
                && folder.is_dir()
            {
                added |= self.add(top, folder)?;
            }
        }
        Ok(added)
    }

    /// Watches one folder alone, as a part of `top`.
    pub fn add(&mut self, top: &Path, folder: PathBuf) -> Result<bool> {
        let mode = if BY_FOLDER || folder != top {
            RecursiveMode::NonRecursive
        } else {
            RecursiveMode::Recursive
        };
        match self.watch.add(&folder, mode) {
            Ok(()) => Ok(self.folders.entry(top.into()).or_default().insert(folder)),
            Err(_) if !folder.is_dir() => Ok(false),
            Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => Err(
                Error::refused("this system's limit on file watches has been reached")
                    .hint("Sluice polls instead; raise fs.inotify.max_user_watches with sysctl"),
            ),
            Err(error) => Err(error).context(format_args!("cannot watch {}", top.display())),
        }
    }

    /// Watches a small tree whole, if it exists.
    pub fn add_whole(&mut self, folder: &Path) {
        let _ = self.watch.add(folder, RecursiveMode::Recursive);
    }

    pub fn forget(&mut self, top: &Path) {
        self.watch
            .remove(self.folders.remove(top).unwrap_or_default());
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn ignored_folders_get_no_watch() {
        let dir = tempfile::tempdir().unwrap();
        for folder in [".git/objects", "src/deep", "target/debug", ".github"] {
            std::fs::create_dir_all(dir.path().join(folder)).unwrap();
        }
        std::fs::write(dir.path().join(".gitignore"), "target\n").unwrap();
        let mut trees = Trees::new(drop).unwrap();
        trees.cover(dir.path()).unwrap();
        let watched: Vec<_> = trees.folders[dir.path()]
            .iter()
            .map(|f| f.strip_prefix(dir.path()).unwrap())
            .collect();
        assert_eq!(watched, ["", ".github", "src", "src/deep"].map(Path::new));
    }
}
