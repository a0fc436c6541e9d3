//! File locks. They are close-on-exec, and the system frees them when a holder dies. None is
//! unlinked while what it guards exists.

use std::fs::{File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::base::error::{Context, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub struct Lock(File);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub pid: u32,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Running checks, which may be cancelled.
    Checks,
    Supervising,
    Other,
}

impl Lock {
    /// Waits for the lock. `keep_waiting` is called before each further try, and gives up by
    /// returning an error.
    pub fn wait(
        path: &Path,
        purpose: Purpose,
        mut keep_waiting: impl FnMut() -> Result<()>,
    ) -> Result<Self> {
        let file = open(path)?;
        while !try_lock(&file, path)? {
            keep_waiting()?;
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(Self::record_holder(file, purpose))
    }

    /// Like `wait`, for a lock that many may want for long: they sleep in the system's own queue.
    pub fn queue(path: &Path, mut keep_waiting: impl FnMut() -> Result<()>) -> Result<Self> {
        let (taken, turn) = mpsc::channel();
        let path = path.to_owned();
        std::thread::spawn(move || taken.send(Self::take(&path)).is_ok());
        loop {
            match turn.recv_timeout(POLL_INTERVAL * 20) {
                Ok(lock) => return lock,
                Err(_) => keep_waiting()?,
            }
        }
    }

    /// For a lock that is only ever held briefly.
    pub fn take(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock()
            .context(format_args!("cannot lock {}", path.display()))?;
        Ok(Self::record_holder(file, Purpose::Other))
    }

    pub fn try_take(path: &Path, purpose: Purpose) -> Result<Option<Self>> {
        let file = open(path)?;
        Ok(try_lock(&file, path)?.then(|| Self::record_holder(file, purpose)))
    }

    /// A handle for a child. If this process dies, the lock stays held until the child has ended
    /// too.
    pub fn share(&self) -> Result<File> {
        self.0.try_clone().context("cannot share a lock")
    }

    fn record_holder(file: File, purpose: Purpose) -> Self {
        let holder = serde_json::to_vec(&Holder {
            pid: std::process::id(),
            purpose,
        })
        .unwrap_or_default();
        // The note only helps others to reach the holder. On a full disk the lock still has to
        // work.
        let _ = file.set_len(0).and_then(|()| file.write_all_at(&holder, 0));
        Self(file)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.set_len(0);
        // Closing would not be enough while another thread's fork still shares the descriptor.
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> Result<File> {
    let file = File::options()
        .create(true)
        .truncate(false)
        .write(true)
        .open(path);
    file.context(format_args!("cannot open the lock {}", path.display()))
}

fn try_lock(file: &File, path: &Path) -> Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => {
            Err(error).context(format_args!("cannot lock {}", path.display()))
        }
    }
}

/// Opens the file for reading only, so that whoever watches for a holder's exit is not woken.
pub fn is_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| {
        let held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        let _ = file.unlock();
        held
    })
}

pub fn holder(path: &Path) -> Option<Holder> {
    if is_held(path) {
        recorded_holder(path)
    } else {
        None
    }
}

/// Whether it is held, and not by another process than `pid`. A holder that left no note may be
/// anyone.
pub fn is_held_by(path: &Path, pid: Option<u32>) -> bool {
    is_held(path)
        && pid.is_none_or(|pid| recorded_holder(path).is_none_or(|holder| holder.pid == pid))
}

/// Waits for the lock to be released, without taking it. With `by`, it waits only for that holder.
/// `keep_waiting` is as for `Lock::wait`.
pub fn await_release(
    path: &Path,
    by: Option<Holder>,
    mut keep_waiting: impl FnMut() -> Result<()>,
) -> Result<()> {
    let is_still_held = || match by {
        Some(_) => holder(path) == by,
        None => is_held(path),
    };
    while is_still_held() {
        keep_waiting()?;
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

fn recorded_holder(path: &Path) -> Option<Holder> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_names_its_holder_until_it_is_dropped() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("lock");
        let lock = Lock::try_take(&path, Purpose::Checks).unwrap();
        assert_eq!(
            holder(&path),
            Some(Holder {
                pid: std::process::id(),
                purpose: Purpose::Checks
            })
        );
        assert!(Lock::try_take(&path, Purpose::Other).unwrap().is_none());
        drop(lock);
        assert!(!is_held(&path) && path.exists());
    }
}
