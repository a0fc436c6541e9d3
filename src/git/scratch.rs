//! Folders for the indexes and objects that never enter the repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::Repo;
use super::run::Git;
use crate::model::base::error::{Context, Result};
use crate::process;
use crate::process::logging::OrLog;

/// The folder is removed when the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Scratch {
    path: PathBuf,
    /// Absent where the folder is another process's.
    _owned: Option<Arc<TempDir>>,
}

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self> {
        process::make_dir(parent)?;
        let dir = tempfile::Builder::new()
            .prefix(&format!("{}-", std::process::id()))
            .tempdir_in(parent)
            .context(format_args!("cannot write to {}", parent.display()))?;
        Ok(Self {
            path: dir.path().into(),
            _owned: Some(Arc::new(dir)),
        })
    }

    /// Another process's folder, to read objects from. Dropping this leaves it alone.
    pub fn existing(path: &Path) -> Option<Self> {
        Some(Self {
            path: path.canonicalize().ok()?,
            _owned: None,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn index(&self) -> PathBuf {
        self.path.join("index")
    }
}

/// Removes the scratch folders of processes that died.
pub fn sweep_scratch(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let owner = name
            .to_str()
            .and_then(|name| name.split('-').next()?.parse().ok());
        if owner.is_some_and(|owner| !process::exists(owner)) {
            fs::remove_dir_all(entry.path()).or_log("remove an abandoned snapshot");
        }
    }
}

impl Repo {
    pub(super) fn seeing(&self, scratch: Option<&Scratch>) -> Git {
        self.with_objects(self.git(), scratch.as_slice())
    }

    /// git then writes to the first, and reads all of them and the repository.
    pub(super) fn with_objects(&self, git: Git, scratches: &[&Scratch]) -> Git {
        let Some((own, others)) = scratches.split_first() else {
            return git;
        };
        // Each path is quoted, since a colon would otherwise split it.
        let quoted = |path: &Path| {
            let escaped = path
                .to_string_lossy()
                .replace('\\', "\\\\")
                .replace('"', "\\\"");
            format!("\"{escaped}\"")
        };
        let readable: Vec<_> = others
            .iter()
            .map(|other| quoted(other.path()))
            .chain([quoted(&self.common_dir.join("objects"))])
            .collect();
        git.env("GIT_OBJECT_DIRECTORY", own.path())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", readable.join(":"))
    }
}
