//! How much room there is, how much a folder takes, and deleting one.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::model::base::error::{Context, Result};

/// On the file system that `path` is on, or would be.
pub fn free(path: &Path) -> Option<u64> {
    let found = path
        .ancestors()
        .find_map(|folder| rustix::fs::statvfs(folder).ok())?;
    Some(found.f_bavail.saturating_mul(found.f_frsize))
}

/// A file with several names counts once.
pub fn used(path: &Path) -> u64 {
    let mut seen = HashSet::new();
    let files = walkdir::WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter_map(|entry| fs::symlink_metadata(entry.path()).ok());
    files
        .filter(|file| file.nlink() == 1 || seen.insert(file.ino()))
        .map(|file| file.blocks() * 512)
        .sum()
}

/// Deletes a file, a link or a whole folder, if it is there. Read-only folders in it are no
/// obstacle.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_folders_writable(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(error) => Err(error),
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.context(format_args!("cannot delete {}", path.display())),
    }
}

/// Gives the owner every right to `top` and the folders in it. It follows no link, and says whether
/// it changed any.
pub fn make_folders_writable(top: &Path) -> bool {
    let mut changed = false;
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        let Some(found) = folder.symlink_metadata().ok().filter(fs::Metadata::is_dir) else {
            continue;
        };
        if found.mode() & 0o700 != 0o700 {
            changed |=
                fs::set_permissions(&folder, fs::Permissions::from_mode(found.mode() | 0o700))
                    .is_ok();
        }
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.extend(inner.map(|entry| entry.path()));
    }
    changed
}

/// Whether this process may add and delete files in the folder.
pub fn is_writable(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
}

/// NFS, SMB in its three forms, AFS in two, Ceph, 9P, Lustre and GPFS.
#[cfg(target_os = "linux")]
const NETWORK_FILE_SYSTEMS: [u32; 10] = [
    0x6969,
    0x517b,
    0xff53_4d42,
    0xfe53_4d42,
    0x5346_414f,
    0x6b41_4653,
    0x00c3_6400,
    0x0102_1997,
    0x0bd0_0bd0,
    0x4750_4653,
];

/// Whether other machines may have the same files open.
#[cfg(target_os = "linux")]
pub fn is_on_network(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|disk| NETWORK_FILE_SYSTEMS.contains(&(disk.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn is_on_network(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|disk| disk.f_flags & libc::MNT_LOCAL as u32 == 0)
}
