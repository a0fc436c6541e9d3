//! A lane's own copy of its agent's state, which the sandbox sees in place of the real one.
//!
//! The sandbox may have left links anywhere in a copy, so nothing here writes through a path that
//! it has not checked.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::locator::Locator;
use super::settings_file::SettingsFile;
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::Digest;
use crate::model::base::sandbox::AgentNeeds;
use crate::process::{self, privacy};

/// A folder or file with more than this is shown read-only, and not copied.
const MAX_BYTES: u64 = 20 << 20;
const MAX_FILES: usize = 2_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct StateMount {
    pub source: PathBuf,
    pub at: PathBuf,
    pub is_writable: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AgentState {
    pub mounts: Vec<StateMount>,
    pub logins: Vec<SettingsFile>,
}

pub struct StateSource<'a> {
    /// The manifest's `state`.
    pub state: &'a [String],
    pub needs: &'a AgentNeeds,
    pub locator: &'a Locator<'a>,
    /// No link in the real state may bring these in.
    pub hidden: &'a [PathBuf],
    /// The lane's conversation, which is taken from the real history if the lane has no copy yet.
    pub session: Option<&'a str>,
}

/// The inode, size and change time that each real file had when it was copied.
type Stamps = BTreeMap<PathBuf, [i64; 4]>;

/// One folder of the state.
struct Folder<'a> {
    real: &'a Path,
    /// Holds the copy, and what the sandbox must not touch.
    store: PathBuf,
    copy: PathBuf,
    before: Stamps,
    now: Stamps,
}

impl StateSource<'_> {
    /// Brings the copy in `store` up to date with the real state. The pane's sandbox is not
    /// running.
    pub fn copy_to(&self, store: &Path) -> Result<AgentState> {
        let mut state = AgentState::default();
        let is_covered = |state: &AgentState, path: &Path| {
            state.mounts.iter().any(|mount| path.starts_with(&mount.at))
        };
        // A part of the history is a folder of its own if a variable has moved it out.
        let moved_history = self
            .needs
            .history
            .iter()
            .filter(|written| written.ends_with('/'));
        for written in self.state.iter().chain(moved_history) {
            let Some(real) = self
                .locator
                .locate(written)
                .filter(|real| !is_covered(&state, real))
            else {
                continue;
            };
            let store = store.join(Digest::of(written).short());
            privacy::make_trusted_dir(&store)?;
            let what = format!("cannot copy {} for the sandbox", real.display());
            let copy = store.join("copy");
            if !self.state.contains(written) {
                process::make_dir(&copy)?;
            } else if written.ends_with('/') || real.is_dir() {
                self.copy_folder(&real, store, &mut state).context(what)?;
            } else if real.exists() || written.ends_with(".json") {
                SettingsFile::new(&real, &copy, &store)
                    .refresh()
                    .context(&what)?;
                if !copy.exists() {
                    process::write_file(&copy, "{}")?;
                }
            } else {
                continue;
            }
            state.mounts.push(StateMount {
                source: copy,
                at: real,
                is_writable: true,
            });
        }
        Ok(state)
    }

    fn copy_folder(&self, real: &Path, store: PathBuf, state: &mut AgentState) -> io::Result<()> {
        let record = store.join("copied.json");
        let before = fs::read(&record)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let is_new = before.is_none();
        let mut folder = Folder {
            real,
            copy: store.join("copy"),
            store,
            before: before.unwrap_or_default(),
            now: Stamps::new(),
        };
        fs::create_dir_all(&folder.copy)?;
        for login in self
            .needs
            .logins
            .iter()
            .filter_map(|written| self.locator.locate(written))
        {
            if login.parent() == Some(real)
                && let Some(name) = login.file_name()
            {
                let file = folder.settings_file(name.as_ref());
                file.share_login()?;
                state.logins.push(file);
            }
        }
        for entry in fs::read_dir(real).into_iter().flatten() {
            let path = entry?.path();
            let name = folder.relative(&path);
            if self.is_history(&path) {
                if is_new && let Some(session) = self.session {
                    folder.copy_session(&path, session)?;
                }
            } else if self.leads_to_hidden(&path, real) || !path.exists() {
                continue;
            } else if let Some(files) = self.files_if_few(&path, real) {
                for file in files {
                    folder.copy_file(&file)?;
                }
            } else {
                // It is mounted here, and bubblewrap would follow a link.
                if folder.copy.join(&name).is_symlink() {
                    fs::remove_file(folder.copy.join(&name))?;
                }
                state.mounts.push(StateMount {
                    source: path.clone(),
                    at: path,
                    is_writable: false,
                });
            }
        }
        for gone in folder
            .before
            .keys()
            .filter(|path| !folder.now.contains_key(*path))
        {
            let _ = folder.prepare_path(gone).and_then(fs::remove_file);
        }
        fs::write(record, serde_json::to_vec(&folder.now)?)
    }

    fn is_history(&self, path: &Path) -> bool {
        let is_lock = path.extension().is_some_and(|ending| ending == "lock") && path.is_dir();
        let mut patterns = self
            .needs
            .history
            .iter()
            .filter_map(|written| self.locator.locate(written));
        is_lock
            || patterns.any(|pattern| {
                let glob =
                    globset::Glob::new(&pattern.file_name().unwrap_or_default().to_string_lossy());
                pattern.parent() == path.parent()
                    && glob.is_ok_and(|glob| {
                        glob.compile_matcher()
                            .is_match(path.file_name().unwrap_or_default())
                    })
            })
    }

    fn leads_to_hidden(&self, path: &Path, root: &Path) -> bool {
        let Ok(target) = path.canonicalize() else {
            return false;
        };
        let stays_inside = root
            .canonicalize()
            .is_ok_and(|root| target.starts_with(root));
        !stays_inside
            && self
                .hidden
                .iter()
                .any(|hidden| target.starts_with(hidden) || hidden.starts_with(&target))
    }

    /// Links are followed, as to a folder of dotfiles, but for those that work in the copy as they
    /// are.
    fn files_if_few(&self, top: &Path, root: &Path) -> Option<Vec<PathBuf>> {
        let mut files = Vec::new();
        let mut bytes = 0;
        let mut walk = WalkDir::new(top).follow_links(true).into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let is_link = entry.path_is_symlink();
            let is_hidden = is_link && self.leads_to_hidden(entry.path(), root);
            let is_kept_link = is_link && is_inner_link(entry.path(), root);
            if entry.file_type().is_dir() && (is_hidden || is_kept_link) {
                walk.skip_current_dir();
            }
            if !is_hidden && (is_kept_link || entry.file_type().is_file()) {
                bytes += entry.metadata().map_or(0, |found| found.len());
                files.push(entry.path().to_owned());
            }
            if bytes > MAX_BYTES || files.len() > MAX_FILES {
                return None;
            }
        }
        Some(files)
    }
}

fn is_inner_link(path: &Path, root: &Path) -> bool {
    let stays = |root: PathBuf| {
        path.canonicalize()
            .is_ok_and(|target| target.starts_with(root))
    };
    fs::read_link(path).is_ok_and(|target| target.is_relative())
        && root.canonicalize().is_ok_and(stays)
}

impl Folder<'_> {
    fn relative(&self, real: &Path) -> PathBuf {
        real.strip_prefix(self.real).unwrap_or(real).into()
    }

    fn settings_file(&self, name: &Path) -> SettingsFile {
        SettingsFile::new(&self.real.join(name), &self.copy.join(name), &self.store)
    }

    /// The file's place in the copy, with real folders all the way to it.
    fn prepare_path(&self, relative: &Path) -> io::Result<PathBuf> {
        let mut place = self.copy.clone();
        for name in relative.parent().into_iter().flatten() {
            place.push(name);
            if !place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                let _ = fs::remove_file(&place);
                fs::create_dir(&place)?;
            }
        }
        Ok(self.copy.join(relative))
    }

    /// Copies a file if the real one has changed. Until then the lane's own edits to it stay.
    fn copy_file(&mut self, real: &Path) -> io::Result<()> {
        let relative = self.relative(real);
        if relative.to_str().is_none() {
            return Ok(());
        }
        // The agent may be running outside, and have removed the file since it was listed.
        let Ok(found) = real.metadata() else {
            return Ok(());
        };
        let stamp = [
            found.ino().cast_signed(),
            found.size().cast_signed(),
            found.ctime(),
            found.ctime_nsec(),
        ];
        self.now.insert(relative.clone(), stamp);
        if self.before.get(&relative) == Some(&stamp) {
            return Ok(());
        }
        let is_link = is_inner_link(real, self.real);
        if !is_link
            && real.parent() == Some(self.real)
            && real.extension().is_some_and(|end| end == "json")
        {
            return self.settings_file(&relative).refresh();
        }
        let place = self.prepare_path(&relative)?;
        let _ = fs::remove_file(&place).or_else(|_| fs::remove_dir_all(&place));
        let copied = if is_link {
            symlink(fs::read_link(real)?, place)
        } else {
            fs::copy(real, place).map(drop)
        };
        match copied {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
                ) =>
            {
                Ok(())
            }
            other => other,
        }
    }

    fn copy_session(&self, history: &Path, session: &str) -> io::Result<()> {
        for entry in WalkDir::new(history).into_iter().flatten() {
            if entry.file_type().is_file() && entry.file_name().to_string_lossy().contains(session)
            {
                fs::copy(
                    entry.path(),
                    self.prepare_path(&self.relative(entry.path()))?,
                )?;
            }
        }
        Ok(())
    }
}
