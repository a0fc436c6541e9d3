//! Copies ignored files from the operator's checkout into a worktree: those that `.worktreeinclude`
//! matches, and the ignored part of a hooks folder such as Husky's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use ignore::gitignore::Gitignore;

use super::{Checkout, fields, lossy, path_of, run};
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::process::disk;
use crate::process::logging::OrLog;

pub(super) const INCLUDE_FILE: &str = ".worktreeinclude";
/// In a worktree's git dir, the paths that were copied into it.
pub(super) const INCLUDED_RECORD: &str = "sluice-included";
const NAMES_SHOWN: usize = 20;

type Paths = BTreeSet<PathBuf>;

/// One worktree's copying. All paths are from the top of the worktree.
struct Inclusion<'a> {
    source: &'a Checkout,
    worktree: &'a Checkout,
    /// The paths that were not copied, by the reason.
    skipped: BTreeMap<String, Paths>,
}

impl Checkout {
    /// Returns a warning for each reason why files were left out.
    pub(super) fn copy_included(&self, source: &Checkout) -> Result<Vec<String>> {
        let mut inclusion = Inclusion {
            source,
            worktree: self,
            skipped: BTreeMap::new(),
        };
        let mut wanted = inclusion.matches()?;
        let mut present = self.recorded().unwrap_or_default();
        present.retain(|path| self.work_tree.join(path).symlink_metadata().is_ok());
        if !wanted.is_empty() || !present.is_empty() {
            let tracked = self.git().args(["ls-files", "-z"]).bytes()?;
            for path in fields(&tracked).map(path_of) {
                wanted.remove(path);
                present.remove(path);
            }
            inclusion.copy_all(wanted, &mut present)?;
        }
        self.record(present.iter())?;
        Ok(inclusion.warnings())
    }

    /// The files that were copied into this worktree from `source`, the operator's checkout.
    pub fn included(&self, source: &Checkout) -> Vec<PathBuf> {
        // An adopted worktree has no record, and may have got such files by hand.
        let presumed = || {
            let mut inclusion = Inclusion {
                source,
                worktree: self,
                skipped: BTreeMap::new(),
            };
            let mut paths = inclusion.matches().ok()?;
            paths.retain(|path| {
                self.work_tree.join(path).is_file() && inclusion.obstacle(path).is_none()
            });
            let tracked = self.git().args(["ls-files", "-z"]).bytes().ok()?;
            for path in fields(&tracked).map(path_of) {
                paths.remove(path);
            }
            // The worktree's own ignore rules may have been rewritten since.
            let paths = &self.ignored_among(&paths).ok()?
                | &source.ignored_among(&paths).unwrap_or_default();
            if self.git_dir != source.git_dir {
                self.record(paths.iter()).ok()?;
            }
            Some(paths)
        };
        self.recorded()
            .or_else(presumed)
            .into_iter()
            .flatten()
            .collect()
    }

    /// The files of this checkout that a new lane would get copies of.
    pub fn includable(&self) -> Vec<PathBuf> {
        if !self.work_tree.join(INCLUDE_FILE).is_file() {
            return Vec::new();
        }
        let mut inclusion = Inclusion {
            source: self,
            worktree: self,
            skipped: BTreeMap::new(),
        };
        inclusion.matches().into_iter().flatten().collect()
    }

    pub(super) fn recorded(&self) -> Option<Paths> {
        let record = fs::read(self.git_dir.join(INCLUDED_RECORD)).ok()?;
        Some(fields(&record).map(|path| path_of(path).into()).collect())
    }

    fn record<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let paths: Vec<_> = paths.map(|path| path.as_os_str().as_bytes()).collect();
        crate::process::write_file(&self.git_dir.join(INCLUDED_RECORD), paths.join(&0))
    }

    /// Those that the ignore rules cover, tracked or not. None may lead through a link.
    fn ignored_among(&self, paths: &Paths) -> Result<Paths> {
        if paths.is_empty() {
            return Ok(Paths::new());
        }
        // Without `./`, git takes a leading colon for an instruction.
        let asked: Vec<_> = paths
            .iter()
            .map(|path| [b"./", path.as_os_str().as_bytes()].concat())
            .collect();
        let git = self
            .git()
            .args(["check-ignore", "--no-index", "-z", "--stdin"]);
        let output = git.input(asked.join(&0)).output()?;
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(run::failure(&output));
        }
        Ok(fields(&output.stdout)
            .filter_map(|path| Some(path_of(path.strip_prefix(b"./")?).into()))
            .collect())
    }
}

impl Inclusion<'_> {
    fn skip(&mut self, path: &Path, reason: impl ToString) {
        self.skipped
            .entry(reason.to_string())
            .or_default()
            .insert(path.into());
    }

    fn warnings(&self) -> Vec<String> {
        let warning = |(reason, paths): (&String, &Paths)| {
            let mut names: Vec<_> = paths
                .iter()
                .take(NAMES_SHOWN)
                .map(|path| path.to_string_lossy())
                .collect();
            if paths.len() > NAMES_SHOWN {
                names.push(format!("and {} more", paths.len() - NAMES_SHOWN).into());
            }
            text::line(&format!(
                "not copied from your checkout: {} ({reason})",
                names.join(", ")
            ))
        };
        self.skipped.iter().map(warning).collect()
    }

    /// The files, links and empty folders of the source that are to be copied.
    fn matches(&mut self) -> Result<Paths> {
        let source = self.source;
        let mut found = Paths::new();
        let hooks = source
            .git()
            .args(["config", "--type=path", "core.hooksPath"])
            .maybe()?;
        let hooks = hooks.and_then(|folder| within_top(Path::new(&folder)));
        if let Some(hooks) =
            hooks.filter(|folder| *folder != Path::new("") && !folder.starts_with(".git"))
        {
            let ignored = [
                "--literal-pathspecs",
                "ls-files",
                "-z",
                "--others",
                "--ignored",
                "--exclude-standard",
            ];
            let listing = source.git().args(ignored).arg("--").arg(hooks).bytes()?;
            self.add_listed(&listing, &mut found);
        }
        let file = source.work_tree.join(INCLUDE_FILE);
        if !file.is_file() {
            return Ok(found);
        }
        let matching = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-from",
            INCLUDE_FILE,
        ];
        let listing = source.git().args(matching).output()?;
        if !listing.status.success() {
            self.skip(Path::new(INCLUDE_FILE), run::failure(&listing));
            return Ok(found);
        }
        self.add_listed(&listing.stdout, &mut found);
        let patterns = Gitignore::new(&file).0;
        for line in lossy(&listing.stderr).lines() {
            let unreadable = line.strip_prefix("warning: could not open directory '");
            if let Some((folder, reason)) = unreadable.and_then(|rest| rest.rsplit_once("/': "))
                && patterns
                    .matched_path_or_any_parents(folder, true)
                    .is_ignore()
            {
                self.skip(Path::new(folder), reason);
            }
        }
        self.add_from_submodules(source, Path::new(""), &patterns, &mut found)?;
        self.add_named(
            &lossy(&fs::read(&file).unwrap_or_default()),
            &patterns,
            &mut found,
        );
        Ok(found)
    }

    /// git lists a nested repository as a folder, and does not look inside.
    fn add_listed(&mut self, listing: &[u8], found: &mut Paths) {
        for entry in fields(listing) {
            match entry.strip_suffix(b"/").map(path_of) {
                None => {
                    found.insert(path_of(entry).into());
                }
                Some(folder) if self.source.work_tree.join(folder).join(".git").is_dir() => {
                    self.add_folder(folder, found);
                }
                Some(folder) => self.skip(folder, "a git worktree cannot be copied"),
            }
        }
    }

    fn add_folder(&mut self, folder: &Path, found: &mut Paths) {
        let top = &self.source.work_tree;
        for entry in walkdir::WalkDir::new(top.join(folder)) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() && !is_empty_folder(entry.path()) => {}
                Ok(entry) => found.extend(entry.path().strip_prefix(top).map(PathBuf::from)),
                Err(error) => {
                    let path = error
                        .path()
                        .and_then(|path| path.strip_prefix(top).ok())
                        .unwrap_or(folder);
                    self.skip(
                        path,
                        error
                            .io_error()
                            .map_or("a loop of links".into(), ToString::to_string),
                    );
                }
            }
        }
    }

    /// `outer` is at `prefix` in the source.
    fn add_from_submodules(
        &mut self,
        outer: &Checkout,
        prefix: &Path,
        patterns: &Gitignore,
        found: &mut Paths,
    ) -> Result<()> {
        for submodule in outer.submodules()? {
            let Some(inner) = Checkout::at(&outer.work_tree.join(&submodule.path)) else {
                continue;
            };
            let prefix = prefix.join(&submodule.path);
            let listing = inner.git().args(["ls-files", "-z", "--others"]).bytes()?;
            for entry in fields(&listing).filter(|entry| !entry.ends_with(b"/")) {
                let path = prefix.join(path_of(entry));
                if patterns
                    .matched_path_or_any_parents(&path, false)
                    .is_ignore()
                {
                    found.insert(path);
                }
            }
            self.add_from_submodules(&inner, &prefix, patterns, found)?;
        }
        Ok(())
    }

    /// What a line names outright and git does not list: an empty folder, a link to a folder, or
    /// what is behind one.
    fn add_named(&mut self, lines: &str, patterns: &Gitignore, found: &mut Paths) {
        let top = &self.source.work_tree;
        for line in lines
            .lines()
            .map(str::trim_end)
            .filter(|line| !line.starts_with(['#', '!']))
        {
            let name = line
                .trim_end_matches("/**")
                .trim_end_matches("/*")
                .trim_matches('/');
            let Some(path) = within_top(Path::new(name)).filter(|path| !path.starts_with(".git"))
            else {
                continue;
            };
            let place = top.join(&path);
            let Ok(kind) = place.symlink_metadata() else {
                continue;
            };
            if name.is_empty() || patterns.matched(&path, place.is_dir()).is_whitelist() {
                continue;
            }
            let is_behind_link = folders_above(&path).any(|folder| top.join(folder).is_symlink());
            if is_behind_link && kind.is_dir() {
                self.add_folder(&path, found);
            } else if is_behind_link
                || is_empty_folder(&place)
                || !(kind.is_dir() || kind.is_file())
            {
                found.insert(path);
            }
        }
    }

    /// Why nothing may be written at `path` in the worktree.
    fn obstacle(&self, path: &Path) -> Option<String> {
        let is_in_the_way = |folder: &&Path| {
            self.worktree
                .work_tree
                .join(folder)
                .symlink_metadata()
                .is_ok_and(|found| !found.is_dir())
        };
        let folder = folders_above(path).find(is_in_the_way)?;
        Some(format!(
            "{} is not a folder in the worktree",
            folder.display()
        ))
    }

    /// Adds what it copies to `present`. Only what git ignores is copied, so that none of it can
    /// slip into a commit.
    fn copy_all(&mut self, mut wanted: Paths, present: &mut Paths) -> Result<()> {
        // A folder such as `.venv` or `.husky/_` is ignored by a file in itself, which has to come
        // first.
        let folders: BTreeSet<_> = wanted.iter().flat_map(|path| folders_above(path)).collect();
        let mut rules: Paths = folders
            .into_iter()
            .map(|folder| folder.join(".gitignore"))
            .collect();
        rules.retain(|path| {
            self.source.work_tree.join(path).is_file()
                && self
                    .worktree
                    .work_tree
                    .join(path)
                    .symlink_metadata()
                    .is_err()
                && self.obstacle(path).is_none()
        });
        // The record must name a file from the moment that it is there.
        self.worktree
            .record(present.iter().chain(&wanted).chain(&rules))?;
        rules.retain(|path| self.copy_file(path).is_ok());
        let own_rules = self.ignored(&rules)?;
        for path in rules.difference(&own_rules) {
            disk::remove(&self.worktree.work_tree.join(path)).or_log("delete a copied ignore file");
        }
        present.extend(own_rules);

        for path in wanted.clone() {
            if let Some(reason) = self.obstacle(&path) {
                self.skip(&path, reason);
                wanted.remove(&path);
            }
        }
        let empty: Vec<_> = wanted
            .extract_if(.., |path| {
                is_empty_folder(&self.source.work_tree.join(path))
            })
            .collect();
        for folder in empty {
            if let Err(error) = self.make_folder(&folder) {
                self.skip(&folder, error);
            }
        }
        let ignored = self.ignored(&wanted)?;
        for path in wanted.difference(&ignored) {
            self.skip(path, "not ignored by git in the worktree");
        }
        // Links go last, since what becomes of one depends on whether its target has arrived.
        let (links, files): (Paths, Paths) = ignored
            .into_iter()
            .partition(|path| self.source.work_tree.join(path).is_symlink());
        for path in files.iter().chain(&links) {
            let copied = match fs::read_link(self.source.work_tree.join(path)) {
                Ok(target) => self.copy_link(path, &target, &links),
                Err(_) => self.copy_file(path),
            };
            match copied {
                Ok(()) => {
                    present.insert(path.clone());
                }
                Err(error) => self.skip(path, error),
            }
        }
        Ok(())
    }

    /// Each path is judged by the repository that it falls in: the worktree's own, or a
    /// submodule's.
    fn ignored(&self, paths: &Paths) -> Result<Paths> {
        self.ignored_in(self.worktree, paths.clone())
    }

    fn ignored_in(&self, checkout: &Checkout, mut paths: Paths) -> Result<Paths> {
        let mut ignored = Paths::new();
        if paths.is_empty() {
            return Ok(ignored);
        }
        for submodule in checkout.submodules()? {
            let top = Path::new(&submodule.path);
            let inside = paths.extract_if(.., |path| path.starts_with(top));
            let inside = inside
                .filter_map(|path| Some(path.strip_prefix(top).ok()?.into()))
                .collect();
            if let Some(inner) = Checkout::at(&checkout.work_tree.join(top)) {
                ignored.extend(
                    self.ignored_in(&inner, inside)?
                        .iter()
                        .map(|path| top.join(path)),
                );
            }
        }
        ignored.extend(checkout.ignored_among(&paths)?);
        Ok(ignored)
    }

    /// A folder is made no more open than the source's.
    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        let place = self.worktree.work_tree.join(folder);
        if place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return Ok(());
        }
        let Some(parent) = folder.parent() else {
            return Err(io::ErrorKind::NotFound.into());
        };
        self.make_folder(parent)?;
        let mode = self
            .source
            .work_tree
            .join(folder)
            .metadata()?
            .permissions()
            .mode();
        fs::DirBuilder::new().mode(mode | 0o700).create(place)
    }

    /// The place for a copy. What is there may be a link, and writing through it would change some
    /// other file.
    fn clear_place(&self, path: &Path) -> io::Result<PathBuf> {
        if let Some(reason) = self.obstacle(path) {
            return Err(io::Error::other(reason));
        }
        self.make_folder(path.parent().unwrap_or(path))?;
        let place = self.worktree.work_tree.join(path);
        if place.symlink_metadata().is_ok() {
            fs::remove_file(&place)?;
        }
        Ok(place)
    }

    fn copy_file(&self, path: &Path) -> io::Result<()> {
        let from = self.source.work_tree.join(path);
        if !from.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let to = self.clear_place(path)?;
        let copied = fs::copy(from, &to);
        if copied.is_err() {
            disk::remove(&to).or_log("delete an incomplete copy");
        }
        copied.map(drop)
    }

    /// A link within the checkout leads to the worktree's own file, if it has one. Any other link
    /// to a file becomes a copy of the file. A link to a program or a folder outside stays a link
    /// to it.
    fn copy_link(&self, path: &Path, target: &Path, links: &Paths) -> io::Result<()> {
        let link = self.source.work_tree.join(path);
        let inner = match target.strip_prefix(&self.source.work_tree) {
            Ok(inner) => within_top(inner),
            Err(_) => within_top(&path.with_file_name("").join(target)),
        };
        if let Some(inner) = &inner {
            let own = self.worktree.work_tree.join(inner);
            // A package's link may lead to what the worktree has yet to build.
            let is_a_package = path.iter().any(|part| part == "node_modules");
            if own.exists() || is_a_package || inner.ancestors().any(|part| links.contains(part)) {
                return symlink(
                    if target.is_absolute() { &own } else { target },
                    self.clear_place(path)?,
                );
            }
        }
        let found = link
            .metadata()
            .map_err(|_| io::Error::other("a link that leads nowhere"))?;
        let is_a_program = found.permissions().mode() & 0o111 != 0;
        match inner {
            Some(_) if found.is_dir() => Err(io::Error::other(
                "a link to a folder that the worktree lacks",
            )),
            None if !found.is_file() || is_a_program => {
                let whole = if target.is_absolute() {
                    target.into()
                } else {
                    link.canonicalize()?
                };
                symlink(whole, self.clear_place(path)?)
            }
            _ => self.copy_file(path),
        }
    }
}

fn folders_above(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors()
        .skip(1)
        .filter(|folder| *folder != Path::new(""))
}

fn is_empty_folder(place: &Path) -> bool {
    !place.is_symlink() && fs::read_dir(place).is_ok_and(|mut entries| entries.next().is_none())
}

/// The path without `.` and `..`, unless it is absolute or climbs above the top.
fn within_top(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::CurDir => {}
            Component::ParentDir if plain.pop() => {}
            _ => return None,
        }
    }
    Some(plain)
}
