//! Links that lead out of a worktree: a check must not read code through one, nor a set-up write
//! through one.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::worktrees::{self, Content, Worktrees};
use crate::git::Checkout;
use crate::model::base::error::{Context, Error, Result};
use crate::model::lane::Lane;
use crate::ops::Project;
use crate::process;
use crate::process::logging::OrLog;

/// Deep enough for `node_modules/@scope/package` and `vendor/owner/package`.
const SCAN_DEPTH: usize = 2;
/// A folder of data may be huge, so only this many entries of an ignored folder are looked at.
const MAX_SCANNED: usize = 5_000;
/// The file in a lane's git dir that lists the links that the lane was made with.
const ORIGINAL_LINKS: &str = "sluice-links";

/// A link, and the source or build folder of another worktree that it leads to.
pub(super) struct LinkToCode {
    link: PathBuf,
    target: PathBuf,
}

fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let limit = if folder.ends_with("node_modules") {
        usize::MAX
    } else {
        MAX_SCANNED
    };
    let entries = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .max_depth(SCAN_DEPTH)
        .into_iter()
        .flatten();
    entries
        .take(limit)
        .filter(|entry| entry.path_is_symlink())
        .map(|entry| entry.into_path())
}

fn link_to_code(link: PathBuf, worktrees: &Worktrees) -> Option<LinkToCode> {
    let target = link.canonicalize().ok()?;
    let foreign = worktrees.locate(&target)?;
    let is_dependency = foreign.relative.iter().any(|name| name == "node_modules");
    (!is_dependency && worktrees.content(&foreign) != Content::Local)
        .then_some(LinkToCode { link, target })
}

pub(super) fn links_to_code(
    folder: &Path,
    worktrees: &Worktrees,
) -> impl Iterator<Item = LinkToCode> {
    links_in(folder).filter_map(|link| link_to_code(link, worktrees))
}

/// Fails if a check in this worktree could run another worktree's code or build through a link.
pub fn require_own_code(project: &Project, checkout: &Checkout) -> Result<()> {
    let worktrees = Worktrees::around(project, &checkout.work_tree);
    let top = &worktrees.own;
    let listing = checkout.links_and_ignored_folders()?;
    let nested = listing
        .ignored_folders
        .iter()
        .map(|folder| top.join(folder));
    // Lanes that are inside this worktree have links of their own.
    let nested = nested.filter(|folder| {
        !worktrees
            .others
            .iter()
            .any(|other| other.starts_with(folder))
    });
    let links = listing
        .links
        .iter()
        .map(|link| top.join(link))
        .chain(nested.flat_map(|folder| links_in(&folder)));
    for link in links {
        let Ok(target) = link.canonicalize() else {
            continue;
        };
        if target.starts_with(top) && worktrees.locate(&target).is_none() {
            continue;
        }
        let relative = link.strip_prefix(top).unwrap_or(&link);
        let name = relative.display();
        let mut found = link_to_code(link.clone(), &worktrees);
        if found.is_none() && link.ends_with("node_modules") {
            found = links_to_code(&target, &worktrees).next();
        }
        if let Some(LinkToCode { target, .. }) = found {
            return Err(Error::inconclusive(format!(
                "the link {name} leads to {}, in another worktree; remove the link, and install \
                 or build here",
                target.display()
            )));
        }
        let is_build = link
            .file_name()
            .is_some_and(|name| worktrees::is_build_folder(&name.to_string_lossy()));
        let shares = |other: &&PathBuf| {
            other
                .join(relative)
                .canonicalize()
                .is_ok_and(|real| real == target)
        };
        if is_build
            && target.is_dir()
            && let Some(other) = worktrees.others.iter().find(shares)
        {
            return Err(Error::inconclusive(format!(
                "the link {name} leads to a build folder that {} uses too; remove the link",
                other.display()
            )));
        }
    }
    require_own_packages(&worktrees)
}

/// Node looks for packages upwards, so a lane inside a checkout finds that checkout's workspace.
fn require_own_packages(worktrees: &Worktrees) -> Result<()> {
    let top = &worktrees.own;
    if !top.join("package.json").exists() {
        return Ok(());
    }
    for packages in top
        .ancestors()
        .skip(1)
        .map(|folder| folder.join("node_modules"))
    {
        for LinkToCode { link, target } in links_to_code(&packages, worktrees) {
            let package = link.strip_prefix(&packages).unwrap_or(&link);
            if !top.join("node_modules").join(package).exists() {
                return Err(Error::inconclusive(format!(
                    "Node would load {} through {}; install the packages here with a `setup` hook",
                    target.display(),
                    link.display()
                )));
            }
        }
    }
    Ok(())
}

/// The links that a lane added and that lead out of the worktree, taken away while a set-up runs.
///
/// Each is put back when this is dropped, unless the set-up has made something in its place.
pub struct SetAside {
    top: PathBuf,
    /// Each link's target, by the link's path in the worktree.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl SetAside {
    /// `is_new` says that no agent has had the files, so the ignored links come from the operator's
    /// hooks.
    pub fn take(project: &Project, lane: &Lane, checkout: &Checkout, is_new: bool) -> Result<Self> {
        let top = worktrees::resolve(&checkout.work_tree);
        let mut outward = BTreeMap::new();
        for link in checkout.links_and_ignored_folders()?.links {
            let path = top.join(&link);
            let Ok(target) = fs::read_link(&path) else {
                continue;
            };
            if !worktrees::resolve(&path.with_file_name("").join(&target)).starts_with(&top) {
                outward.insert(link, target);
            }
        }
        let record = checkout.git_dir.join(ORIGINAL_LINKS);
        if is_new && !record.exists() {
            let mut original = outward.clone();
            original.retain(|link, _| checkout.ignores(&link.to_string_lossy()));
            process::write_file(&record, serde_json::to_vec(&original).unwrap_or_default())?;
        }
        let original: BTreeMap<PathBuf, PathBuf> =
            serde_json::from_slice(&fs::read(&record).unwrap_or_default()).unwrap_or_default();
        let base = project
            .repo
            .base_tip(lane)?
            .unwrap_or_else(|| lane.opening.start.clone());
        let mut aside = Self {
            top,
            links: BTreeMap::new(),
        };
        for (link, target) in outward {
            let in_base = project.repo.link_target(&base, &link);
            if original.get(&link) != Some(&target) && in_base.as_ref() != Some(&target) {
                let path = aside.top.join(&link);
                fs::remove_file(&path)
                    .context(format_args!("cannot set {} aside", path.display()))?;
                aside.links.insert(link, target);
            }
        }
        Ok(aside)
    }

    /// One line for each link, for whoever watches the set-up.
    pub fn notes(&self) -> Vec<String> {
        let note = |(link, target): (&PathBuf, &PathBuf)| {
            format!(
                "setup runs without the link {}, which leads to {}",
                link.display(),
                target.display()
            )
        };
        self.links
            .iter()
            .map(note)
            .map(|note| crate::model::base::text::line(&note))
            .collect()
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        for (link, target) in &self.links {
            let path = self.top.join(link);
            if path.symlink_metadata().is_err() {
                symlink(target, path).or_log("put a link back after the set-up");
            }
        }
    }
}
