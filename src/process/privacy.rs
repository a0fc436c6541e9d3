//! Keeps other users of the machine out of Sluice's folders.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use super::local;
use crate::model::base::error::{Context, Error, Result};

const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;
const WRITE: u32 = 0o222;
const READ_AND_ENTER: u32 = 0o555;

/// Makes a folder that only its owner can enter, or closes the one that is there.
pub fn make_private_dir(dir: &Path) -> Result<()> {
    create(dir)
        .and_then(|()| deny(dir, GROUP | OTHERS))
        .context(format_args!("cannot create {}", dir.display()))
}

/// Makes a folder that only its owner can enter, for sockets or programs that Sluice will trust.
/// An existing folder keeps its mode. It is refused if another user owns it or can write to it,
/// since that user may already have put something there.
pub fn make_trusted_dir(dir: &Path) -> Result<()> {
    let what = format!("cannot use {}", dir.display());
    create(dir).context(&what)?;
    let found = fs::symlink_metadata(dir).context(&what)?;
    if found.uid() != local::uid() || found.mode() & (GROUP | OTHERS) & WRITE != 0 {
        return Err(Error::refused(format!("{what}: others can write to it"))
            .hint("remove it, or point TMUX_TMPDIR at a folder of your own"));
    }
    Ok(())
}

fn create(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Closes the folder `copy` to whoever cannot read the folder `original`, or a folder on the way to
/// it.
pub fn restrict_like(copy: &Path, original: &Path) -> Result<()> {
    let restrict = || {
        let copy = copy.canonicalize()?;
        let original = original.canonicalize()?;
        let group = copy.metadata()?.gid();
        let mut denied = 0;
        // A folder that is above both keeps people out of both.
        for folder in original
            .ancestors()
            .filter(|folder| !copy.starts_with(folder))
        {
            let found = folder.metadata()?;
            let admits =
                |class: u32| found.mode() & class & READ_AND_ENTER == class & READ_AND_ENTER;
            if !admits(OTHERS) {
                denied |= OTHERS;
            }
            if !admits(if found.gid() == group { GROUP } else { OTHERS }) {
                denied |= GROUP;
            }
        }
        deny(&copy, denied)
    };
    restrict().context(format_args!("cannot set who may read {}", copy.display()))
}

fn deny(dir: &Path, bits: u32) -> io::Result<()> {
    let mode = dir.metadata()?.mode();
    if mode & bits == 0 {
        return Ok(());
    }
    match fs::set_permissions(dir, Permissions::from_mode(mode & !bits)) {
        // The folder is another user's, or its file system has no modes.
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        result => result,
    }
}
