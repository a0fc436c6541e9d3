//! Carries a sandboxed lane's LFS files, which git's own objects only point to.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::{Checkout, Repo};
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::CommitId;
use crate::process;

const OBJECTS: &str = "lfs/objects";

impl Repo {
    /// Copies in what git-lfs has stored in a private repository, if its content is what its name
    /// says.
    pub fn take_lfs_objects(&self, private: &Path) -> Result<()> {
        for entry in WalkDir::new(private.join(OBJECTS))
            .min_depth(3)
            .max_depth(3)
            .into_iter()
            .flatten()
        {
            let name = entry.file_name().to_string_lossy();
            if name.len() != 64 || !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                continue;
            }
            let folder = self
                .common_dir
                .join(OBJECTS)
                .join(&name[..2])
                .join(&name[2..4]);
            if folder.join(&*name).exists() {
                continue;
            }
            if let Ok(file) = process::open_beneath(private, entry.path()) {
                store(file, &folder, &name)
                    .context("cannot copy an LFS file out of the sandbox")?;
            }
        }
        Ok(())
    }

    /// Does the work of git-lfs's own `pre-push` hook, for a push that runs none.
    pub fn push_lfs_objects(&self, remote: &str, commit: &CommitId) -> Result<()> {
        if !fs::read_dir(self.common_dir.join(OBJECTS))
            .is_ok_and(|mut objects| objects.next().is_some())
        {
            return Ok(());
        }
        let git = self
            .primary()
            .as_ref()
            .map_or_else(|| self.git(), Checkout::git);
        let pushed = git
            .shielded()
            .args(["lfs", "push", remote, &commit.0])
            .run();
        pushed.map_err(|error| error.during(format_args!("cannot push LFS files to {remote}")))
    }
}

fn store(mut file: fs::File, folder: &Path, name: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    let mut hash = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..length]);
        draft.write_all(&buffer[..length])?;
    }
    if hash
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect::<String>()
        == name
    {
        draft.persist(folder.join(name))?;
    }
    Ok(())
}
