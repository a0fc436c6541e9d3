//! Takes a worktree's content as a tree, and leaves its index, HEAD and stash alone.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::run::{Git, both};
use super::{Checkout, Repo, fields, lossy, path_of};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::model::base::snapshot::{Gap, Snapshot};
use crate::model::evidence::report;
use crate::process;

const UNTRACKED_LIMIT: u64 = 256 << 20;

/// Overrides the settings with which git would take a changed file for unchanged, or write beside
/// our index.
const STRICT: &[&str] = &[
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    "core.hooksPath=/dev/null",
];

/// A folder of the files that one snapshot needs. It goes when this is dropped.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    /// Absent where the folder is another process's.
    _owned: Option<TempDir>,
}

pub struct Taken {
    pub snapshot: Snapshot,
    /// The folders that hold its files, from the worktree's top.
    pub folders: BTreeSet<PathBuf>,
    /// Its index has a conflict, or a rebase is under way.
    pub unresolved: bool,
    /// The worktree's index at the time. Absent where a submodule or a sparse checkout hides
    /// changes from an index.
    own_index: Option<[i64; 4]>,
}

/// The last snapshot of one worktree, with the index that it was written from.
#[derive(Default)]
pub struct Memory(Option<(Scratch, Taken)>);

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self> {
        process::make_dir(parent)?;
        let dir = tempfile::Builder::new()
            .prefix(&format!("{}-", std::process::id()))
            .tempdir_in(parent);
        let dir = dir.context(format_args!("cannot write to {}", parent.display()))?;
        Ok(Self {
            path: dir.path().into(),
            _owned: Some(dir),
        })
    }

    /// Another process's folder, to read objects from. Dropping this leaves it alone.
    pub fn existing(path: &Path) -> Option<Self> {
        Some(Self {
            path: path.canonicalize().ok()?,
            _owned: None,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A private copy of the checkout's index.
    pub(super) fn copy_index(&self, checkout: &Checkout) -> Result<PathBuf> {
        let copy = self.path().join("index");
        let Ok(mut index) = File::open(checkout.git_dir.join("index")) else {
            return Ok(copy);
        };
        let mut write = || {
            let mut file = File::create(&copy)?;
            std::io::copy(&mut index, &mut file)?;
            // git distrusts entries that are as new as the index. A fresh time would hide a quick
            // edit.
            file.set_modified(index.metadata()?.modified()?)
        };
        write().context("cannot copy the index").map(|()| copy)
    }
}

/// Removes the scratch folders of processes that died.
pub fn sweep_scratch(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let owner = entry
            .file_name()
            .to_str()
            .and_then(|name| name.split('-').next()?.parse().ok());
        if owner.is_some_and(|owner| !process::exists(owner)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// What the index and the disk hold that needs more than `git add`.
#[derive(Default)]
struct Survey<'a> {
    tracked: Vec<&'a [u8]>,
    untracked: Vec<&'a [u8]>,
    /// Entries with `assume-unchanged`, as `<mode> <object> <stage>\t<path>`.
    assumed: Vec<&'a [u8]>,
    /// Paths with `skip-worktree`, each with its entry.
    skipped: Vec<(&'a [u8], &'a [u8])>,
    links: BTreeSet<&'a [u8]>,
    nested: Vec<&'a [u8]>,
    folders: BTreeSet<&'a [u8]>,
    unmerged: bool,
}

impl Repo {
    /// A snapshot whose objects are in the repository, for a record to name.
    ///
    /// It leaves out the untracked `reports`, and the files that `.worktreeinclude` copied in.
    pub fn snapshot(
        &self,
        checkout: &Checkout,
        reports: &[String],
        scratch_parent: &Path,
    ) -> Result<Snapshot> {
        Ok(self
            .take(checkout, reports, &Scratch::new(scratch_parent)?, None)?
            .snapshot)
    }

    /// A snapshot that is only looked at. Its new objects go with `scratch`.
    pub fn scratch_snapshot(
        &self,
        checkout: &Checkout,
        reports: &[String],
        scratch: &Scratch,
    ) -> Result<Taken> {
        self.take(checkout, reports, scratch, Some(scratch))
    }

    pub(super) fn seeing(&self, scratch: Option<&Scratch>) -> Git {
        self.with_objects(self.git(), scratch.as_slice())
    }

    /// git then writes to the first, and reads all of them and the repository.
    pub(super) fn with_objects(&self, git: Git, scratches: &[&Scratch]) -> Git {
        let Some((own, others)) = scratches.split_first() else {
            return git;
        };
        // Quoted, since a colon would otherwise split the path.
        let quoted = |path: &Path| {
            format!(
                "\"{}\"",
                path.to_string_lossy()
                    .replace('\\', "\\\\")
                    .replace('"', "\\\"")
            )
        };
        let read: Vec<_> = others
            .iter()
            .map(|other| quoted(other.path()))
            .chain([quoted(&self.common_dir.join("objects"))])
            .collect();
        git.env("GIT_OBJECT_DIRECTORY", own.path())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", read.join(":"))
    }

    fn take(
        &self,
        checkout: &Checkout,
        reports: &[String],
        scratch: &Scratch,
        objects: Option<&Scratch>,
    ) -> Result<Taken> {
        if !checkout.work_tree.is_dir() || !checkout.git_dir.is_dir() {
            return Err(Error::refused(format!(
                "the worktree {} is gone",
                checkout.work_tree.display()
            )));
        }
        let (position, own_index) = (self.heads(checkout)?, stamp(checkout));
        let index = scratch.copy_index(checkout)?;
        let git = || {
            self.with_objects(checkout.git(), objects.as_slice())
                .env("GIT_INDEX_FILE", &index)
                .config(STRICT)
        };
        let update = |args: &[&str], records: &[&[u8]]| match records {
            [] => Ok(()),
            _ => git()
                .args(["update-index", "-z"])
                .args(args)
                .input(records.join(&0))
                .run(),
        };

        // The listing is of the index as it was, under a second name, while git writes a new one.
        let listed = index.with_extension("listed");
        let _ = fs::remove_file(&listed);
        if index.exists() {
            fs::hard_link(&index, &listed)
                .or_else(|_| fs::copy(&index, &listed).map(drop))
                .context("cannot copy the index")?;
        }
        let (list, add) = (git().env("GIT_INDEX_FILE", &listed), || {
            git()
                .args(["add", "--update", "--sparse", "--verbose"])
                .bytes()
        });
        let (listing, added) = both(
            || {
                list.args([
                    "ls-files",
                    "-z",
                    "-v",
                    "--stage",
                    "--others",
                    "--exclude-standard",
                ])
                .bytes()
            },
            add,
        );
        let listing = listing?;
        let mut survey = Survey::of(&listing);
        let copies = self.copies_in(checkout);
        survey
            .untracked
            .retain(|path| !is_report(reports, path) && !copies.contains(path));
        survey.tracked.retain(|path| copies.contains(path));
        for path in &survey.untracked {
            refuse_if_huge(&checkout.work_tree, path)?;
        }
        if !survey.skipped.is_empty() && is_sparse(checkout)? {
            survey.skipped.retain(|(path, _)| {
                checkout
                    .work_tree
                    .join(path_of(path))
                    .symlink_metadata()
                    .is_ok()
            });
        }
        // Entering them anew drops their flags, and also their file times, which git has not kept
        // honest.
        let overlooked: Vec<_> = survey
            .assumed
            .iter()
            .chain(survey.skipped.iter().map(|(_, entry)| entry))
            .copied()
            .collect();
        let added = if overlooked.is_empty() {
            added?
        } else {
            update(&["--index-info"], &overlooked)?;
            [added.unwrap_or_default(), add()?].concat()
        };
        update(
            &["--index-info"],
            &checkout.untouched_entries(&listing, &added),
        )?;
        update(
            &["--add", "--remove", "--replace", "--stdin"],
            &survey.untracked,
        )?;
        update(
            &["--force-remove", "--stdin"],
            &self.tracked_only_by_lanes(&survey.tracked)?,
        )?;
        let tree = TreeId(git().arg("write-tree").line()?);

        let mut folders: BTreeSet<_> = survey
            .folders
            .iter()
            .map(|folder| path_of(folder).to_owned())
            .collect();
        folders.extend(survey.links.iter().map(|link| path_of(link).to_owned()));
        let is_plain = survey.skipped.is_empty()
            && survey.links.is_empty()
            && survey.nested.is_empty()
            && !checkout.git_dir.join("info/sparse-checkout").exists();
        Ok(Taken {
            snapshot: Snapshot {
                tree,
                gaps: gaps(checkout, &survey)?,
                ..position
            },
            folders,
            unresolved: survey.unmerged || checkout.is_rebasing(),
            own_index: own_index.filter(|_| is_plain),
        })
    }

    /// A snapshot with no tree yet.
    fn heads(&self, checkout: &Checkout) -> Result<Snapshot> {
        let merging = fs::read_to_string(checkout.git_dir.join("MERGE_HEAD"))
            .ok()
            .and_then(|ids| Some(CommitId(ids.lines().next()?.into())));
        Ok(Snapshot {
            head: self.head(checkout)?,
            branch: self.head_branch(Some(checkout))?,
            merging: merging.filter(|commit| self.tree_of(commit).is_ok()),
            ..Snapshot::default()
        })
    }

    /// Like `snapshot`. It takes one call of git if nothing has changed since the one that `memory`
    /// is of.
    pub fn snapshot_again(
        &self,
        checkout: &Checkout,
        reports: &[String],
        scratch_parent: &Path,
        memory: &mut Memory,
    ) -> Result<Snapshot> {
        if let Some((scratch, last)) = memory
            .0
            .as_ref()
            .filter(|(_, last)| last.own_index.is_some() && last.own_index == stamp(checkout))
        {
            let (position, git) = (
                self.heads(checkout)?,
                checkout
                    .git()
                    .env("GIT_INDEX_FILE", scratch.path().join("index"))
                    .config(STRICT),
            );
            let differing = git
                .args([
                    "ls-files",
                    "-z",
                    "-t",
                    "--modified",
                    "--deleted",
                    "--others",
                    "--exclude-standard",
                ])
                .bytes();
            let copies = self.copies_in(checkout);
            let is_left_out = |entry: &[u8]| {
                entry
                    .strip_prefix(b"? ")
                    .is_some_and(|path| is_report(reports, path) || copies.contains(path))
            };
            if differing.is_ok_and(|differing| fields(&differing).all(is_left_out)) {
                return Ok(Snapshot {
                    tree: last.snapshot.tree.clone(),
                    ..position
                });
            }
        }
        let scratch = Scratch::new(scratch_parent)?;
        let taken = self.take(checkout, reports, &scratch, None)?;
        Ok(memory.0.insert((scratch, taken)).1.snapshot.clone())
    }
}

fn is_report(reports: &[String], path: &[u8]) -> bool {
    reports
        .iter()
        .any(|declared| report::includes(declared, &lossy(path)))
}

/// git replaces an index to change it.
fn stamp(checkout: &Checkout) -> Option<[i64; 4]> {
    let found = checkout.git_dir.join("index").metadata().ok()?;
    Some([
        found.ino().cast_signed(),
        found.size().cast_signed(),
        found.ctime(),
        found.ctime_nsec(),
    ])
}

impl<'a> Survey<'a> {
    /// Entries are `? path`, or `<tag> <mode> <object> <stage>\t<path>`.
    fn of(listing: &'a [u8]) -> Self {
        let mut survey = Self::default();
        for entry in fields(listing) {
            let path = match entry {
                [b'?', b' ', folder @ .., b'/'] => {
                    survey.nested.push(folder);
                    continue;
                }
                [b'?', b' ', path @ ..] => {
                    survey.untracked.push(path);
                    path
                }
                [tag, b' ', rest @ ..] => {
                    let path = rest
                        .splitn(2, |byte| *byte == b'\t')
                        .nth(1)
                        .unwrap_or_default();
                    survey.tracked.push(path);
                    survey.unmerged |= tag.eq_ignore_ascii_case(&b'M');
                    if tag.eq_ignore_ascii_case(&b'S') {
                        survey.skipped.push((path, rest));
                    } else if tag.is_ascii_lowercase() {
                        survey.assumed.push(rest);
                    }
                    if rest.starts_with(b"160000") {
                        survey.links.insert(path);
                    }
                    path
                }
                _ => continue,
            };
            survey.folders.extend(
                path.iter()
                    .rposition(|byte| *byte == b'/')
                    .map(|end| &path[..end]),
            );
        }
        survey
    }
}

fn refuse_if_huge(work_tree: &Path, path: &[u8]) -> Result<()> {
    if work_tree
        .join(path_of(path))
        .symlink_metadata()
        .is_ok_and(|file| file.len() > UNTRACKED_LIMIT)
    {
        return Err(Error::refused(format!(
            "the untracked file {} is over the limit of 256 MiB",
            lossy(path)
        ))
        .hint("have git ignore it, or remove it"));
    }
    Ok(())
}

/// In a sparse checkout an absent file is not a deleted one. Anywhere else it is, whatever its bits
/// say.
pub(super) fn is_sparse(checkout: &Checkout) -> Result<bool> {
    Ok(checkout
        .git()
        .args(["config", "--bool", "core.sparseCheckout"])
        .maybe()?
        .as_deref()
        == Some("true"))
}

fn gaps(checkout: &Checkout, survey: &Survey) -> Result<Vec<Gap>> {
    let mut gaps: Vec<_> = survey
        .nested
        .iter()
        .map(|path| Gap::NestedRepository(lossy(path)))
        .collect();
    if survey.links.is_empty() {
        return Ok(gaps);
    }
    let declared = checkout.submodules()?;
    for link in &survey.links {
        let (name, folder) = (lossy(link), checkout.work_tree.join(path_of(link)));
        match Checkout::at(&folder) {
            Some(_) if !declared.iter().any(|submodule| submodule.path == name) => {
                gaps.push(Gap::NestedRepository(name));
            }
            Some(inner) if !inner.dirty_paths()?.is_empty() => gaps.push(Gap::DirtySubmodule(name)),
            // git looks at nothing inside a submodule that was never checked out.
            None if fs::read_dir(&folder).is_ok_and(|mut files| files.next().is_some()) => {
                gaps.push(Gap::DirtySubmodule(name));
            }
            _ => {}
        }
    }
    Ok(gaps)
}

impl Checkout {
    /// Changes the files from one tree to the other, and leaves HEAD and the index alone. Fails if
    /// they are not `from`.
    pub fn switch_files(&self, from: &TreeId, to: &TreeId, scratch: &Scratch) -> Result<()> {
        let git = || {
            self.git()
                .shielded()
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
                .config(STRICT)
                .config(&["submodule.recurse=false"])
        };
        git().args(["read-tree", &from.0]).run()?;
        git().args(["update-index", "-q", "--refresh"]).output()?;
        let switch = |from: &TreeId| git().args(["read-tree", "-m", "-u", &from.0, &to.0]).run();
        switch(from).or_else(|error| {
            self.renormalize(git)
                .ok()
                .flatten()
                .map_or(Err(error), |from| switch(&from))
        })
    }

    pub fn first_tracked(&self, paths: &[String]) -> Result<Option<String>> {
        for some in paths.chunks(500) {
            let listed = self
                .git()
                .args(["--literal-pathspecs", "ls-files", "-z", "--"])
                .args(some)
                .bytes()?;
            if let Some(path) = fields(&listed).next() {
                return Ok(Some(lossy(path)));
            }
        }
        Ok(None)
    }

    /// Every path that is staged, edited or untracked.
    pub fn dirty_paths(&self) -> Result<Vec<String>> {
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=none",
        ];
        let output = self
            .git()
            .config(&["core.fsmonitor=false"])
            .args(status)
            .bytes()?;
        Ok(fields(&output)
            .filter_map(|entry| entry.get(3..))
            .map(lossy)
            .collect())
    }
}
