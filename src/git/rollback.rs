//! Puts a checkout back as it was when git fails or dies while moving its branch.
//!
//! git changes a checkout one file at a time, and does not clean up after a failure. So the files
//! are copied first. Putting the copies back needs no filter and no free space.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::run::{self, Git};
use super::{Checkout, Repo, fields, lossy, path_of};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::CommitId;
use crate::model::base::text;
use crate::process::lock::{self, Lock};
use crate::process::logging::OrLog;
use crate::process::{self, disk};

/// A lock file of git's that appeared later than this after the move began is someone else's.
const LOCKING_TIME: Duration = Duration::from_secs(30);
/// A lock file that goes within this time belonged to a git that is alive.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

/// Where the copies are kept during a move. Whoever uses it holds the landing lock.
pub struct Rollback {
    pub folder: PathBuf,
    /// Held for as long as the git that moves the branch lives, even if Sluice dies first.
    pub lock: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Move {
    pub branch: String,
    pub from: CommitId,
    pub to: CommitId,
    /// The checkout that has the branch, if one does.
    pub work_tree: Option<PathBuf>,
}

struct Change {
    path: PathBuf,
    /// What the move puts there, unless it deletes the file.
    blob: Option<String>,
}

impl Rollback {
    fn record(&self) -> PathBuf {
        self.folder.join("move.json")
    }

    fn copies(&self) -> PathBuf {
        self.folder.join("files")
    }

    pub fn git_is_running(&self) -> bool {
        lock::is_held(&self.lock)
    }

    /// Runs `git`, which makes the move. If git fails, the checkout is put back and the error says
    /// so.
    pub(super) fn run(&self, repo: &Repo, planned: &Move, git: Git) -> Result<()> {
        let lock = Lock::take(&self.lock)?;
        self.recover(repo)?;
        let output = self.prepare(repo, planned).and_then(|()| {
            // Even a quiet git shows progress after two seconds, and dies of that if Sluice is
            // gone.
            let mut command = git
                .shielded()
                .env("GIT_PROGRESS_DELAY", "86400")
                .into_command();
            command
                .stdin(lock.share()?)
                .output()
                .context("cannot run git")
        });
        let output = match output {
            Ok(output) if !output.status.success() => output,
            other => {
                self.discard().or_log("discard the backup of a move");
                return other
                    .map(drop)
                    .map_err(|error| error.hint("nothing was changed"));
            }
        };
        if output.status.code().is_none() {
            self.remove_dead_locks(repo, planned);
        }
        let error = run::failure(&output);
        Err(match self.put_back(repo, planned) {
            Ok(edited) if edited.is_empty() => error.hint("nothing was changed"),
            Ok(edited) => error.hint(format!(
                "nothing was changed, except by someone else in {}; those edits are still there",
                text::list(&edited)
            )),
            Err(failure) => Error {
                cause: format!("{error}\n{failure}"),
                ..failure
            },
        })
    }

    /// Takes back what is left of a move that was cut short. The git that made it must have ended.
    pub fn recover(&self, repo: &Repo) -> Result<()> {
        let record = fs::read(self.record()).ok();
        let Some(planned) = record.and_then(|bytes| serde_json::from_slice::<Move>(&bytes).ok())
        else {
            return self.discard();
        };
        self.remove_dead_locks(repo, &planned);
        self.put_back(repo, &planned).map(drop)
    }

    /// Deletes the record first, so that a partly deleted set of copies is never used.
    fn discard(&self) -> Result<()> {
        disk::remove(&self.record()).and_then(|()| disk::remove(&self.folder))
    }

    fn prepare(&self, repo: &Repo, planned: &Move) -> Result<()> {
        process::make_dir(&self.copies())?;
        if let Some(top) = &planned.work_tree {
            let mut copied = Vec::new();
            for change in changes(repo, &planned.from, &planned.to)? {
                let is_file = save(top, &self.copies(), &change.path).context(format_args!(
                    "cannot keep a copy of {}",
                    change.path.display()
                ))?;
                if is_file {
                    copied.push(self.copies().join(&change.path));
                }
            }
            for copy in copied {
                File::open(&copy)
                    .and_then(|file| file.sync_all())
                    .context("cannot keep a copy of a file")?;
            }
        }
        process::write_file(
            &self.record(),
            serde_json::to_vec(planned).context("cannot record the move")?,
        )?;
        File::open(self.record())
            .and_then(|file| file.sync_all())
            .context("cannot record the move")
    }

    /// Returns the files that it left alone because someone has edited them since. It can be run
    /// again.
    fn put_back(&self, repo: &Repo, planned: &Move) -> Result<Vec<String>> {
        let Some(checkout) = planned.work_tree.as_deref().and_then(Checkout::at) else {
            return self.discard().map(|()| Vec::new());
        };
        let put_back = || {
            // Where HEAD has moved on, as when git did finish, the copy is out of date.
            let committed = changes(repo, &planned.from, &repo.head(&checkout)?)?;
            let committed: HashSet<_> = committed.into_iter().map(|change| change.path).collect();
            let mut pending = changes(repo, &planned.from, &planned.to)?;
            pending.retain(|change| !committed.contains(&change.path));
            if pending.is_empty() {
                return Ok(Vec::new());
            }
            let edited = checkout.put_files_back(&self.copies(), &pending)?;
            checkout.put_index_back(planned, &pending)?;
            Ok(edited)
        };
        let edited = put_back().map_err(|error: Error| {
            let top = checkout.work_tree.display();
            error
                .during(format_args!(
                    "{top} is half changed, and could not be put back"
                ))
                .hint("fix that, and the next sluice command puts it back")
        })?;
        self.discard().map(|()| edited)
    }

    /// A git that was killed leaves its lock files, and they would stop every later git command.
    fn remove_dead_locks(&self, repo: &Repo, planned: &Move) {
        let Ok(began) = self
            .record()
            .metadata()
            .and_then(|record| record.modified())
        else {
            return;
        };
        let mut locks = vec![
            repo.common_dir
                .join(format!("refs/heads/{}.lock", planned.branch)),
        ];
        if let Some(checkout) = planned.work_tree.as_deref().and_then(Checkout::at) {
            locks.extend(
                ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"]
                    .map(|name| checkout.git_dir.join(name)),
            );
        }
        let is_of_the_move = |lock: &PathBuf| {
            let is_timely = |made: SystemTime| {
                made.duration_since(began)
                    .is_ok_and(|age| age < LOCKING_TIME)
            };
            let is_ours = |text: String| {
                ["", planned.from.0.as_str(), planned.to.0.as_str()].contains(&text.trim())
            };
            lock.metadata()
                .and_then(|found| found.modified())
                .is_ok_and(is_timely)
                && fs::read_to_string(lock).is_ok_and(is_ours)
        };
        locks.retain(is_of_the_move);
        let started = Instant::now();
        while !locks.is_empty() && started.elapsed() < LOCK_TIMEOUT {
            std::thread::sleep(LOCK_TIMEOUT / 50);
            locks.retain(is_of_the_move);
        }
        for lock in locks {
            disk::remove(&lock).or_log("delete a stale git lock");
        }
    }
}

impl Checkout {
    fn put_files_back(&self, copies: &Path, changes: &[Change]) -> Result<Vec<String>> {
        let top = &self.work_tree;
        let mut written = Vec::new();
        let mut edited = Vec::new();
        // All are judged before any is touched, since one of them may be `.gitattributes`.
        for change in changes {
            let is_file = entry(top, &change.path).is_some_and(|found| !found.is_dir());
            if !is_file || is_unchanged(top, copies, &change.path) {
                continue;
            }
            if self.was_written_by_git(change) {
                written.push(top.join(&change.path));
            } else {
                edited.push(change.path.to_string_lossy().into_owned());
            }
        }
        for file in written {
            fs::remove_file(&file).context(format_args!("cannot remove {}", file.display()))?;
        }
        let is_folder =
            |top: &Path, path: &Path| entry(top, path).is_some_and(|found| found.is_dir());
        for folder in changes.iter().flat_map(|change| change.path.ancestors()) {
            if is_folder(top, folder) && !is_folder(copies, folder) {
                // This fails for a folder that holds anything.
                let _ = fs::remove_dir(top.join(folder));
            }
        }
        for change in changes {
            restore(copies, top, &change.path)
                .context(format_args!("cannot restore {}", change.path.display()))?;
        }
        Ok(edited)
    }

    /// Whether the file holds the move's version, or as much of it as git had written when it
    /// stopped.
    fn was_written_by_git(&self, change: &Change) -> bool {
        let (Some(blob), Ok(present)) = (&change.blob, content(&self.work_tree.join(&change.path)))
        else {
            return false;
        };
        let begins = |git: Git| {
            git.arg(blob)
                .bytes()
                .is_ok_and(|whole| whole.starts_with(&present))
        };
        let filtered = self
            .git()
            .args(["cat-file", "--filters", "--path"])
            .arg(&change.path);
        let cleaned = self.git().args(["hash-object", "--"]).arg(&change.path);
        begins(self.git().args(["cat-file", "blob"]))
            || cleaned.line().is_ok_and(|id| id == *blob)
            || begins(filtered)
    }

    /// git writes the index after the files and before the branch, so it may be the new one
    /// already.
    fn put_index_back(&self, planned: &Move, changes: &[Change]) -> Result<()> {
        let differing = |commit: &CommitId| {
            let diff = [
                "diff-index",
                "--cached",
                "-z",
                "--name-only",
                "--ignore-submodules=none",
                &commit.0,
                "--",
            ];
            let listing = self.git().args(diff).bytes()?;
            Ok::<HashSet<PathBuf>, Error>(
                fields(&listing).map(|path| path_of(path).into()).collect(),
            )
        };
        let not_new = differing(&planned.to)?;
        let staged = changes
            .iter()
            .filter(|change| !not_new.contains(&change.path));
        let staged: Vec<_> = staged
            .map(|change| change.path.as_os_str().as_encoded_bytes())
            .collect();
        if !staged.is_empty() {
            let reset = [
                "reset",
                "--quiet",
                "--no-refresh",
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ];
            let git = self
                .unhooked()
                .arg("--literal-pathspecs")
                .args(reset)
                .arg(&planned.from.0);
            git.input(staged.join(&0)).run()?;
        }
        self.unhooked()
            .args(["update-index", "-q", "--refresh"])
            .run()
            .or_log("refresh the index");
        Ok(())
    }
}

fn changes(repo: &Repo, from: &CommitId, to: &CommitId) -> Result<Vec<Change>> {
    let diff = [
        "diff-tree",
        "-r",
        "-z",
        "--no-renames",
        "--ignore-submodules=none",
        &from.0,
        &to.0,
    ];
    let listing = repo.git().args(diff).bytes()?;
    let fields: Vec<_> = fields(&listing).collect();
    // Each change is `:<old mode> <new mode> <old blob> <new blob> <status>`, and then its path.
    let change = |pair: &[&[u8]]| {
        let blob = pair[0]
            .split(|byte| *byte == b' ')
            .nth(3)
            .filter(|_| !pair[0].ends_with(b"D"));
        Change {
            path: path_of(pair[1]).into(),
            blob: blob.map(lossy),
        }
    };
    Ok(fields.chunks_exact(2).map(change).collect())
}

/// `path` and the folders above it, outermost first.
fn steps(path: &Path) -> Vec<&Path> {
    let mut steps: Vec<_> = path.ancestors().filter(|step| *step != "").collect();
    steps.reverse();
    steps
}

/// What is at `path`. As in git, nothing is behind a link.
fn entry(top: &Path, path: &Path) -> Option<Metadata> {
    let mut found: Option<Metadata> = None;
    for step in steps(path) {
        if found.is_some_and(|above| !above.is_dir()) {
            return None;
        }
        found = Some(top.join(step).symlink_metadata().ok()?);
    }
    found
}

/// A file's bytes, or a link's target.
fn content(path: &Path) -> io::Result<Vec<u8>> {
    match fs::read_link(path) {
        Ok(target) => Ok(target.into_os_string().into_encoded_bytes()),
        Err(_) if path.is_file() => fs::read(path),
        Err(error) => Err(error),
    }
}

fn is_unchanged(top: &Path, copies: &Path, path: &Path) -> bool {
    let (Some(present), Some(copy)) = (entry(top, path), entry(copies, path)) else {
        return false;
    };
    let shape = |found: &Metadata| (found.file_type(), found.len(), found.mode() & 0o100);
    shape(&present) == shape(&copy)
        && content(&top.join(path)).ok() == content(&copies.join(path)).ok()
}

fn make_folder_like(original: &Metadata, path: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(original.mode() | 0o700)
        .create(path)
}

/// Copies what is at `path`, and the folders that lead there. Says whether that was a regular file.
fn save(top: &Path, copies: &Path, path: &Path) -> io::Result<bool> {
    for step in steps(path) {
        let original = top.join(step);
        let copy = copies.join(step);
        let Ok(found) = original.symlink_metadata() else {
            break;
        };
        if found.is_dir() {
            make_folder_like(&found, &copy)?;
        } else if step != path {
            break;
        } else if found.is_symlink() {
            symlink(fs::read_link(original)?, copy)?;
        } else if found.is_file() {
            reflink_copy::reflink_or_copy(original, &copy)?;
            fs::set_permissions(&copy, found.permissions())?;
            File::open(copy)?.set_modified(found.modified()?)?;
            return Ok(true);
        }
    }
    Ok(false)
}

/// Brings back whatever `save` copied for `path` and is missing now. It replaces nothing.
fn restore(copies: &Path, top: &Path, path: &Path) -> io::Result<()> {
    for step in steps(path) {
        let copy = copies.join(step);
        let place = top.join(step);
        let Ok(saved) = copy.symlink_metadata() else {
            break;
        };
        match place.symlink_metadata() {
            Ok(present) if present.is_dir() => {}
            Ok(_) => break,
            Err(_) if saved.is_dir() => make_folder_like(&saved, &place)?,
            Err(_) if saved.is_symlink() => symlink(fs::read_link(&copy)?, &place)?,
            // A second name takes no space, and leaves the copy for another try.
            Err(_) if fs::hard_link(&copy, &place).is_ok() => {}
            Err(_) => {
                if let Err(error) = fs::copy(&copy, &place) {
                    disk::remove(&place).or_log("delete an incomplete copy");
                    return Err(error);
                }
            }
        }
        if !saved.is_dir() {
            break;
        }
    }
    Ok(())
}
