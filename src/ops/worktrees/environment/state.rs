//! What Sluice keeps for a worktree outside it: Python's redirect, a thin virtual environment and
//! builds.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::git::Checkout;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::Digest;
use crate::process::disk;
use crate::process::local::LocalEnv;
use crate::process::lock::Lock;
use crate::process::logging::OrLog;
use crate::process::privacy;

/// The file in a worktree's git dir that names its state. A later worktree at the same path gets a
/// new one.
const ID_FILE: &str = "sluice-environment";
/// Links from a state folder to that git dir, and to where it is kept while its lane is closed.
const GIT_DIR: &str = "git-dir";
const CLOSED_GIT_DIR: &str = "closed-git-dir";

/// A worktree's state folder, which is locked for as long as this lives.
pub(super) struct State {
    dir: PathBuf,
    _lock: Lock,
}

impl State {
    pub fn of(local: &LocalEnv, top: &Path) -> Result<Self> {
        let checkout = Checkout::at(top)
            .ok_or_else(|| Error::refused(format!("{} is not a worktree", top.display())))?;
        let dir = folder(local, &checkout)?;
        if !dir.exists() {
            sweep(local);
            privacy::make_trusted_dir(&dir)?;
        }
        let lock = Lock::take(&dir.join("lock"))?;
        point(&dir.join(GIT_DIR), &checkout.git_dir)?;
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

fn root(local: &LocalEnv) -> Result<PathBuf> {
    Ok(local
        .cache_dir()
        .or_else(|_| local.run_dir())?
        .join("environments"))
}

fn point(link: &Path, target: &Path) -> Result<()> {
    if fs::read_link(link).is_ok_and(|present| present == target) {
        return Ok(());
    }
    let _ = fs::remove_file(link);
    symlink(target, link).context(format_args!("cannot write {}", link.display()))
}

fn id(git_dir: &Path) -> Result<String> {
    let file = git_dir.join(ID_FILE);
    let read_or_make = || {
        if !file.exists() {
            let mut draft = tempfile::NamedTempFile::new_in(git_dir)?;
            write!(
                draft,
                "{}",
                Digest::of(uuid::Uuid::new_v4().as_bytes()).short()
            )?;
            // If another process was quicker, its id counts.
            let _ = draft.persist_noclobber(&file);
        }
        fs::read_to_string(&file)
    };
    read_or_make().context(format_args!("cannot use {}", file.display()))
}

/// The worktree's state folder, which may not exist yet. A copy of the repository gets another.
pub fn folder(local: &LocalEnv, checkout: &Checkout) -> Result<PathBuf> {
    let id = Digest::of(id(&checkout.git_dir)?);
    let place = Digest::of(checkout.work_tree.as_os_str().as_encoded_bytes());
    Ok(root(local)?.join(format!("{}-{}", id.short(), place.short())))
}

/// Keeps the state of a lane that is about to be closed, since restoring it may not run its set-up
/// again.
pub fn keep_while_closed(local: &LocalEnv, checkout: &Checkout, saved_git_dir: &Path) {
    if let Ok(dir) = folder(local, checkout)
        && dir.is_dir()
    {
        point(&dir.join(CLOSED_GIT_DIR), saved_git_dir).or_log("keep a closed lane's environment");
    }
}

/// Removes what was installed into the worktree's thin virtual environments.
pub fn remove_installed(local: &LocalEnv, top: &Path) -> Result<()> {
    let state = State::of(local, top)?;
    disk::remove(&state.venvs())
}

/// Removes the state of the worktrees that are gone.
pub fn sweep(local: &LocalEnv) {
    let Ok(root) = root(local) else { return };
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let is_named_by = |link: &str| {
            let id = fs::read(entry.path().join(link).join(ID_FILE));
            id.is_ok_and(|id| {
                entry
                    .file_name()
                    .to_string_lossy()
                    .starts_with(Digest::of(id).short())
            })
        };
        // A folder with no link yet is just being made.
        if entry.path().join(GIT_DIR).is_symlink()
            && !is_named_by(GIT_DIR)
            && !is_named_by(CLOSED_GIT_DIR)
        {
            disk::remove(&entry.path()).or_log("remove an unused environment");
        }
    }
}
