//! What Sluice keeps for a worktree outside it: Python's redirect, a thin virtual environment and builds.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use crate::model::error::{Context, Result};
use crate::model::ids::Digest;
use crate::process::host::{self, Host};
use crate::process::lock::Lock;

/// The link from a state folder to its worktree.
const OWNER: &str = "worktree";

/// A worktree's state folder, which is locked for as long as this lives.
pub(super) struct State {
    dir: PathBuf,
    _lock: Lock,
}

impl State {
    pub fn of(host: &Host, top: &Path) -> Result<Self> {
        let dir = folder(host, top)?;
        if !dir.exists() {
            sweep(host);
            host::make_private(&dir)?;
        }
        let lock = Lock::take(&dir.join("lock"))?;
        if !dir.join(OWNER).is_symlink() {
            symlink(top, dir.join(OWNER)).context(format_args!("cannot write in {}", dir.display()))?;
        }
        Ok(Self { dir, _lock: lock })
    }

    /// Whether the path is in any worktree's state folder, as when Sluice is called from a pane.
    pub fn is_any(&self, path: &Path) -> bool {
        self.dir.parent().is_some_and(|root| path.starts_with(root))
    }

    pub fn python(&self) -> PathBuf {
        self.dir.join("python")
    }

    pub fn venvs(&self) -> PathBuf {
        self.dir.join("venvs")
    }

    pub fn builds(&self) -> PathBuf {
        self.dir.join("builds")
    }
}

fn root(host: &Host) -> Result<PathBuf> {
    Ok(host.cache_dir().or_else(|_| host.run_dir())?.join("environments"))
}

/// A later worktree at the same path has another `.git` file, and so another key.
fn key(top: &Path) -> Option<String> {
    let git = top.join(".git").metadata().ok()?;
    let written = if git.is_file() { git.modified().ok() } else { None };
    Some(Digest::of(format!("{top:?} {} {written:?}", git.ino())).0[..16].to_owned())
}

/// The worktree's state folder, which may not exist yet.
pub fn folder(host: &Host, top: &Path) -> Result<PathBuf> {
    Ok(root(host)?.join(key(top).unwrap_or_else(|| Digest::of(format!("{top:?}")).short().to_owned())))
}

/// Removes what was installed into the worktree's thin virtual environments.
pub fn remove_installed(host: &Host, top: &Path) -> Result<()> {
    let state = State::of(host, top)?;
    let venvs = state.venvs();
    if venvs.exists() {
        fs::remove_dir_all(&venvs).context(format_args!("cannot remove {}", venvs.display()))?;
    }
    Ok(())
}

/// Removes the state of the worktrees that are gone.
pub fn sweep(host: &Host) {
    let Ok(root) = root(host) else { return };
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let Ok(top) = fs::read_link(entry.path().join(OWNER)) else { continue };
        if key(&top).is_none_or(|key| entry.file_name() != *key) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
