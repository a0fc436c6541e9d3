//! How much room there is, and how much a folder takes.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// On the file system that `path` is on, or would be.
pub fn free(path: &Path) -> Option<u64> {
    let found = path.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok())?;
    Some(found.f_bavail.saturating_mul(found.f_frsize))
}

/// A file with several names counts once.
pub fn used(path: &Path) -> u64 {
    let mut seen = HashSet::new();
    let files = walkdir::WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter_map(|entry| std::fs::symlink_metadata(entry.path()).ok());
    files.filter(|file| file.nlink() == 1 || seen.insert(file.ino())).map(|file| file.blocks() * 512).sum()
}
