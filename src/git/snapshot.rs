//! Takes a worktree's content as a tree, and leaves its index, HEAD and stash alone.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::index_copy::IndexVersion;
use super::run::both;
use super::{Checkout, Repo, Scratch, fields, lossy, path_of};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::model::base::snapshot::{Gap, Snapshot};
use crate::model::evidence::report;
const UNTRACKED_LIMIT: u64 = 256 << 20;
const FRESH_PERIOD: Duration = Duration::from_millis(100);

/// Overrides the settings with which git would take a changed file for unchanged, or write beside
/// our index. A private index also needs no checksum.
pub(super) const STRICT: &[&str] = &[
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    "core.hooksPath=/dev/null",
    "index.skipHash=true",
];

pub struct Taken {
    pub snapshot: Snapshot,
    /// The folders that hold its files, from the worktree's top.
    pub folders: BTreeSet<PathBuf>,
    /// Its index has a conflict, or a rebase is under way.
    pub unresolved: bool,
    /// The worktree's index at the time. Absent where a submodule or a sparse checkout hides
    /// changes from an index.
    own_index: Option<IndexVersion>,
    /// Its files that the worktree's index lacks.
    pub(super) untracked: BTreeSet<PathBuf>,
}

/// The last snapshot of one worktree, with the index that it was written from.
#[derive(Default)]
pub struct Memory(Option<Remembered>);

struct Remembered {
    scratch: Scratch,
    taken: Taken,
    at: Instant,
}

impl Taken {
    /// Whether the worktree's index is the one that this was taken with, and hides nothing.
    pub(super) fn is_of_plain_index(&self, checkout: &Checkout) -> bool {
        self.own_index.is_some() && self.own_index == checkout.index_version()
    }
}

impl Memory {
    /// The last snapshot, if it was finished only a moment ago.
    pub fn fresh(&self) -> Option<&Snapshot> {
        let last = self.0.as_ref()?;
        (last.at.elapsed() < FRESH_PERIOD).then_some(&last.taken.snapshot)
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
        let position = self.heads(checkout)?;
        let own_index = checkout.index_version();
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
        fs::remove_file(&listed).ok();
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
            own_index: if is_plain { own_index } else { None },
            untracked: survey
                .untracked
                .iter()
                .map(|path| path_of(path).into())
                .collect(),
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
        if let Some(last) = &memory.0
            && last.taken.is_of_plain_index(checkout)
        {
            let position = self.heads(checkout)?;
            let git = checkout
                .git()
                .env("GIT_INDEX_FILE", last.scratch.index())
                .config(STRICT);
            let differing = git
                .args([
                    "ls-files",
                    "-z",
                    "-t",
                    "--modified",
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
                    tree: last.taken.snapshot.tree.clone(),
                    ..position
                });
            }
        }
        let scratch = Scratch::new(scratch_parent)?;
        let taken = self.take(checkout, reports, &scratch, None)?;
        let snapshot = taken.snapshot.clone();
        memory.0 = Some(Remembered {
            scratch,
            taken,
            at: Instant::now(),
        });
        Ok(snapshot)
    }
}
pub(super) fn is_report(reports: &[String], path: &[u8]) -> bool {
    reports
        .iter()
        .any(|declared| report::includes(declared, &lossy(path)))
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
pub(super) fn refuse_if_huge(work_tree: &Path, path: &[u8]) -> Result<()> {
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
                .env("GIT_INDEX_FILE", scratch.index())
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
