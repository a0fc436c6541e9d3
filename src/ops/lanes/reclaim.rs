//! The last step of `gc`: gives back the room that deleted lanes and dead processes still take in
//! the git dir.

use std::fs;
use std::time::SystemTime;

use super::checkpoints::Released;
use super::upkeep;
use crate::git;
use crate::model::base::error::Result;
use crate::ops::{Project, Reporter};
use crate::process::disk;
use crate::process::lock::{Lock, Purpose};
use crate::process::logging::OrLog;

/// Returns the bytes that it freed. It deletes nothing that anyone can still ask for.
pub fn run(project: &Project, reporter: &mut Reporter) -> Result<u64> {
    let layout = &project.layout;
    let _lock = reporter.lock(&layout.upkeep_lock(), Purpose::Other, "another clean-up")?;
    let before = bytes_held(project);

    delete_scratch_folders(project)?;
    delete_locks_of_deleted_lanes(project)?;
    upkeep::expire_checkpoints(project)?;
    let now = SystemTime::now();
    let released = Released::before(project, now);
    if !released.objects.trees.is_empty() {
        // This needs room for a second copy of the packs, and the loose objects can go without it.
        project
            .repo
            .unpack(&released.objects)
            .or_log("repack the repository");
    }
    released.delete(project, now)?;
    project.repo.pack_refs_if_many().or_log("pack the refs");
    project.journal.purge_deleted_lanes()?;
    project.journal.shrink().or_log("shrink the journal");

    Ok(before.saturating_sub(bytes_held(project)))
}

fn bytes_held(project: &Project) -> u64 {
    let folders = [
        project.repo.common_dir.join("objects"),
        project.layout.scratch(),
        project.layout.locks(),
    ];
    journal_bytes(project) + folders.iter().map(|folder| disk::used(folder)).sum::<u64>()
}

pub(super) fn journal_bytes(project: &Project) -> u64 {
    let journal = project.layout.journal();
    disk::used(&journal) + disk::used(&journal.with_extension("db-wal"))
}

fn delete_scratch_folders(project: &Project) -> Result<()> {
    let scratch = project.layout.scratch();
    git::sweep_scratch(&scratch);
    // Whoever discards a worktree holds this lock, so what is found now was left by a crash.
    let _lock = Lock::take(&project.layout.worktrees_lock())?;
    for entry in fs::read_dir(scratch).into_iter().flatten().flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with("discarded-")
        {
            disk::remove(&entry.path())?;
        }
    }
    Ok(())
}

/// A deleted lane never comes back and its id is never used again, so these guard nothing. The
/// lane's own lock stays, since `doctor --rebuild` learns the used ids from those.
fn delete_locks_of_deleted_lanes(project: &Project) -> Result<()> {
    let layout = &project.layout;
    for lane in project.journal.deleted_lanes()? {
        let locks = [
            layout.pane_lock(lane),
            layout.setup_lock(lane),
            layout.order_lock(lane),
            layout.autopilot_lock(lane),
            layout.sandbox_lock(lane),
        ];
        for path in locks {
            if path.exists()
                && let Some(_held) = Lock::try_take(&path, Purpose::Other)?
            {
                disk::remove(&path)?;
            }
        }
    }
    Ok(())
}
