//! Keeps a copy of this program for agents, supervisors and jobs, since an upgrade may remove the
//! installed one.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::OnceLock;

use super::local::LocalEnv;
use super::logging::OrLog;
use super::{env, privacy};
use crate::model::base::ids::Digest;

const NAME: &str = "sluice";
/// A copy is made only on a disk with this many times its size free.
const ROOM_FACTOR: u64 = 4;

/// The copy that this process uses. Its folder has a shared lock for as long as the process lives.
struct Kept {
    program: PathBuf,
    _lock: File,
}

/// The program to start Sluice's other processes from. Where no copy can be kept, it is the
/// installed one.
pub fn program(local: &LocalEnv) -> PathBuf {
    static KEPT: OnceLock<Option<Kept>> = OnceLock::new();
    KEPT.get_or_init(|| keep(local))
        .as_ref()
        .map_or(&local.exe, |kept| &kept.program)
        .clone()
}

fn keep(local: &LocalEnv) -> Option<Kept> {
    if local.env.get(env::SANDBOXED).is_some() {
        return None;
    }
    let asked = local
        .env
        .path("XDG_STATE_HOME")
        .filter(|dir| dir.is_absolute());
    let programs = asked
        .or_else(|| Some(local.home()?.join(".local/state")))?
        .join("sluice/programs");
    privacy::make_trusted_dir(&programs).ok()?;
    let programs = programs.canonicalize().ok()?;
    let folder = match local
        .exe
        .parent()
        .filter(|folder| folder.parent() == Some(&programs))
    {
        Some(own) => own.into(),
        None => {
            let file = local.exe.metadata().ok()?;
            let identity = format!(
                "{:?} {} {} {:?}",
                local.exe,
                file.ino(),
                file.len(),
                file.modified().ok()?
            );
            programs.join(Digest::of(identity).short())
        }
    };
    privacy::make_trusted_dir(&folder).ok()?;
    let lock = File::open(&folder).ok()?;
    lock.lock_shared().ok()?;
    let program = folder.join(NAME);
    if !program.exists() {
        remove_unused(&programs, &folder);
        copy(local, &folder)?;
    }
    Some(Kept {
        program: program.canonicalize().ok()?,
        _lock: lock,
    })
}

fn copy(local: &LocalEnv, folder: &Path) -> Option<()> {
    let scratch = tempfile::tempdir_in(folder).ok()?;
    let draft = scratch.path().join(NAME);
    if fs::hard_link(&local.exe, &draft).is_err() {
        if super::disk::free(folder)? < local.exe.metadata().ok()?.len().saturating_mul(ROOM_FACTOR)
        {
            return None;
        }
        fs::copy(&local.exe, &draft).ok()?;
    }
    let mut trial = local.env.command(&draft);
    trial
        .arg("--version")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // The folder may forbid programs, or this one may need libraries beside it. A link saves trying
    // again.
    if !trial.status().is_ok_and(|status| status.success()) {
        fs::remove_file(&draft).ok()?;
        std::os::unix::fs::symlink(&local.exe, &draft).ok()?;
    }
    fs::rename(&draft, folder.join(NAME)).ok()
}

fn remove_unused(programs: &Path, own: &Path) {
    for folder in fs::read_dir(programs)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        if folder != own
            && let Ok(lock) = File::open(&folder)
            && lock.try_lock().is_ok()
        {
            fs::remove_dir_all(&folder).or_log("remove an unused copy of Sluice");
        }
    }
}
