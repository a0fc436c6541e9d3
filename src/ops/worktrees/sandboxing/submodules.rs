//! Gives each submodule a private repository too, and fixes it in its place.
//!
//! git outside looks into a submodule with whatever config its `.git` leads to. So a sandbox must
//! not be able to replace that file, move the folders above it, or make one where a submodule is
//! not checked out.

use std::path::{Path, PathBuf};

use super::step::record_agreed_position;
use crate::git::{Checkout, Position, Repo};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::Digest;
use crate::ops::Project;
use crate::process;
use crate::sandbox::{Pin, SandboxSpec};

/// A submodule that is checked out.
pub struct Module {
    pub checkout: Checkout,
    /// Holds its private repository, as the sandbox's folder holds the worktree's.
    pub dir: PathBuf,
}

#[derive(Default)]
pub struct Submodules {
    /// Each comes before those that it contains.
    pub filled: Vec<Module>,
    /// The folders of the others, and the `.gitmodules` files, whose URLs git fetches from outside.
    read_only: Vec<PathBuf>,
}

impl Submodules {
    pub fn of(project: &Project, checkout: &Checkout, dir: &Path) -> Result<Self> {
        let mut found = Self::default();
        found.add_those_in(project, checkout, dir)?;
        Ok(found)
    }

    fn add_those_in(&mut self, project: &Project, checkout: &Checkout, dir: &Path) -> Result<()> {
        let paths = checkout.gitlinks()?;
        let list = checkout.work_tree.join(".gitmodules");
        if !paths.is_empty() && list.symlink_metadata().is_ok_and(|found| found.is_file()) {
            self.read_only.push(list);
        }
        for path in paths {
            if path
                .ancestors()
                .any(|folder| checkout.work_tree.join(folder).is_symlink())
            {
                return Err(Error::refused(format!(
                    "the submodule {} is behind a link",
                    path.display()
                ))
                .hint("put its folder back"));
            }
            let folder = checkout.work_tree.join(&path);
            process::make_dir(&folder)?;
            let is_ours = |inner: &Checkout| {
                inner.git_dir.starts_with(&project.repo.common_dir) && folder.join(".git").is_file()
            };
            let Some(inner) = Checkout::at(&folder).filter(is_ours) else {
                self.read_only.push(folder);
                continue;
            };
            let name = Digest::of(path.as_os_str().as_encoded_bytes());
            let dir = dir.join("modules").join(name.short());
            self.filled.push(Module {
                checkout: inner.clone(),
                dir: dir.clone(),
            });
            self.add_those_in(project, &inner, &dir)?;
        }
        Ok(())
    }

    pub fn have_private_repositories(&self) -> bool {
        self.filled
            .iter()
            .all(|module| module.dir.join("repository").exists())
    }

    /// Makes the private repositories that are missing.
    pub fn make_private_repositories(&self, is_sealed: bool) -> Result<()> {
        for Module { checkout, dir } in &self.filled {
            let private = dir.join("repository");
            if private.exists() {
                continue;
            }
            let repo = Repo::at(&checkout.git_dir);
            let head = repo.head(checkout)?;
            let branch = repo
                .head_branch(Some(checkout))?
                .unwrap_or_else(|| "sandbox".into());
            checkout.mark_sandboxed()?;
            process::write_file(
                &dir.join("link"),
                format!("gitdir: {}\n", private.display()),
            )?;
            record_agreed_position(
                dir,
                &Position {
                    head: head.clone(),
                    merging: None,
                },
            )?;
            repo.make_private(checkout, &private, &[(&branch, &head)], is_sealed)?;
        }
        Ok(())
    }

    pub fn add_to(self, spec: &mut SandboxSpec, is_sealed: bool) {
        spec.pins
            .extend(self.read_only.into_iter().map(Pin::ReadOnly));
        for Module { checkout, dir } in self.filled {
            if !is_sealed {
                spec.lent
                    .extend(Repo::at(&checkout.git_dir).object_folders());
            }
            spec.pins.push(Pin::Submodule {
                folder: checkout.work_tree,
                link: dir.join("link"),
                repository: dir.join("repository"),
            });
        }
    }
}
