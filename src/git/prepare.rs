//! Gives a new worktree what a checkout does not: submodules, and the files named in `.worktreeinclude`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Checkout, fields, path_of};
use crate::model::error::{Context, Result};

pub(super) const INCLUDE_FILE: &str = ".worktreeinclude";
/// In a worktree's git dir, the paths that were copied into it.
pub(super) const INCLUDED_RECORD: &str = "sluice-included";

pub(super) struct Submodule {
    pub name: String,
    pub path: String,
}

impl Checkout {
    /// `source` is the operator's checkout.
    pub fn prepare(&self, source: Option<&Checkout>) -> Result<()> {
        self.fill_submodules(source).map_err(|error| error.during("cannot check out the submodules"))?;
        source.map_or(Ok(()), |source| self.copy_included(source))
    }

    pub(super) fn submodules(&self) -> Result<Vec<Submodule>> {
        if !self.work_tree.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let asked = ["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"];
        let listing = self.git().args(asked).maybe()?.unwrap_or_default();
        let submodule = |entry: &str| {
            let (key, path) = entry.split_once('\n')?;
            Some(Submodule {
                name: key.strip_prefix("submodule.")?.strip_suffix(".path")?.into(),
                path: path.into(),
            })
        };
        let stays = |path: &str| {
            Path::new(path).components().all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        Ok(listing
            .split('\0')
            .filter_map(submodule)
            .filter(|found| stays(&found.name) && stays(&found.path))
            .collect())
    }

    pub fn fill_submodules(&self, source: Option<&Checkout>) -> Result<()> {
        for Submodule { name, path } in self.submodules()? {
            let git = || self.git().shielded().arg("--literal-pathspecs");
            if !git().args(["ls-files", "--stage", "--", &path]).line()?.starts_with("160000") {
                continue;
            }
            let update = ["submodule", "--quiet", "update", "--checkout", "--force"];
            let inner = || Checkout::at(&self.work_tree.join(&path));
            // The operator's copy is near, needs no credentials, and has the commits that were never pushed.
            let near = source.and_then(|source| Checkout::at(&source.work_tree.join(&path)));
            let mut filled = false;
            if let Some(near) = &near {
                let url = format!("submodule.{name}.url={}", near.work_tree.display());
                let local =
                    [url.as_str(), &format!("submodule.{name}.active=true"), "protocol.file.allow=always"];
                if let Some(inner) = inner() {
                    let _ = inner
                        .git()
                        .args(["fetch", "--quiet", "--no-recurse-submodules"])
                        .arg(&near.work_tree)
                        .arg("HEAD")
                        .run();
                }
                filled = git().config(&local).args(update).args(["--no-fetch", "--", &path]).run().is_ok();
                let origin = near.git().args(["config", "remote.origin.url"]).maybe()?;
                if let (Some(inner), Some(origin)) = (inner(), origin) {
                    inner.git().args(["config", "remote.origin.url", &origin]).run()?;
                }
            }
            if !filled {
                git().args(update).args(["--init", "--", &path]).run().map_err(|error| {
                    error.during(&path).hint(
                        "a commit that was made in a submodule must be pushed, or be in your checkout's copy",
                    )
                })?;
            }
            inner().map(|inner| inner.fill_submodules(near.as_ref())).transpose()?;
        }
        Ok(())
    }

    fn copy_included(&self, source: &Checkout) -> Result<()> {
        for path in self.list_included(source)? {
            copy(&source.work_tree.join(&path), &self.work_tree.join(&path))
                .context(format_args!("cannot copy {} for {INCLUDE_FILE}", path.display()))?;
        }
        Ok(())
    }

    /// The files that were copied into this worktree from `source`, the operator's checkout.
    pub fn included(&self, source: &Checkout) -> Vec<PathBuf> {
        match fs::read(self.git_dir.join(INCLUDED_RECORD)) {
            Ok(record) => fields(&record).map(|path| path_of(path).into()).collect(),
            Err(_) => self.list_included(source).unwrap_or_default(),
        }
    }

    /// Only files that git ignores here count, so that none can slip into a landing. The list is kept on record.
    fn list_included(&self, source: &Checkout) -> Result<Vec<PathBuf>> {
        if !source.work_tree.join(INCLUDE_FILE).is_file() || !self.git_dir.is_dir() {
            return Ok(Vec::new());
        }
        let named =
            source.git().args(["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE_FILE]);
        let ignored = self.git().args(["check-ignore", "-z", "--stdin"]).input(named.bytes()?).output()?;
        let paths: Vec<&[u8]> = fields(&ignored.stdout).filter(|path| !path.ends_with(b"/")).collect();
        crate::process::write_file(&self.git_dir.join(INCLUDED_RECORD), paths.join(&0))?;
        Ok(paths.into_iter().map(|path| path_of(path).into()).collect())
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.git().args(["check-ignore", "--quiet", "--", path]).run().is_ok()
    }

    pub fn ignores_folder(&self, path: &str) -> bool {
        self.ignores(&format!("{path}/"))
    }

    /// The blobs of the tracked files with one of these names, in any folder.
    pub fn blobs_named(&self, names: &[&str]) -> Result<BTreeMap<String, String>> {
        let patterns = names.iter().map(|name| format!(":(glob)**/{name}"));
        let listing = self.git().args(["ls-files", "-z", "--stage", "--"]).args(patterns).line()?;
        let entries = listing.split('\0').filter_map(|entry| entry.split_once('\t'));
        Ok(entries.map(|(blob, path)| (path.into(), blob.into())).collect())
    }
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    to.parent().map(fs::create_dir_all).transpose()?;
    // What is there may be a link, and writing through it would change some other file.
    if to.symlink_metadata().is_ok() {
        fs::remove_file(to)?;
    }
    match fs::read_link(from) {
        Ok(target) => std::os::unix::fs::symlink(target, to),
        Err(_) => fs::copy(from, to).map(drop),
    }
}
