//! Checks a worktree's submodules out.

use std::fs;
use std::path::{Component, Path};

use super::Checkout;
use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::process::logging::OrLog;

const UPDATE: [&str; 5] = ["submodule", "--quiet", "update", "--checkout", "--force"];

pub(super) struct Submodule {
    pub name: String,
    pub path: String,
}

/// A submodule that could not be fetched, and that the operator's checkout does without.
pub struct LeftEmpty {
    path: String,
    cause: String,
    /// The index has another commit for it than HEAD has.
    is_changed: bool,
}

impl LeftEmpty {
    pub fn warning(&self) -> String {
        let mut said = self.cause.trim_start_matches("git: ").lines();
        let cause = said
            .find(|line| !line.starts_with("warning:"))
            .unwrap_or_default();
        text::line(&format!(
            "the submodule {} is left empty: {cause}",
            self.path
        ))
    }

    /// A change to a commit that nobody can fetch must not land unseen.
    pub(super) fn refuse_if_changed(&self) -> Result<()> {
        if self.is_changed {
            Err(out_of_reach(Error::refused(&self.cause), &self.path))
        } else {
            Ok(())
        }
    }
}

fn out_of_reach(error: Error, path: &str) -> Error {
    error
        .during(format_args!("cannot check out the submodule {path}"))
        .hint("a commit that was made in a submodule must be pushed, or be in your checkout's copy")
}

impl Checkout {
    pub(super) fn submodules(&self) -> Result<Vec<Submodule>> {
        if !self.work_tree.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let asked = [
            "config",
            "-z",
            "--file",
            ".gitmodules",
            "--get-regexp",
            r"^submodule\..*\.path$",
        ];
        let listing = self.git().args(asked).maybe()?.unwrap_or_default();
        let submodule = |entry: &str| {
            let (key, path) = entry.split_once('\n')?;
            Some(Submodule {
                name: key
                    .strip_prefix("submodule.")?
                    .strip_suffix(".path")?
                    .into(),
                path: path.into(),
            })
        };
        let stays = |path: &str| {
            Path::new(path)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        Ok(listing
            .split('\0')
            .filter_map(submodule)
            .filter(|found| stays(&found.name) && stays(&found.path))
            .collect())
    }

    /// `source` is the operator's checkout. Only a submodule that it has is one that the worktree
    /// must have.
    pub fn fill_submodules(&self, source: Option<&Checkout>) -> Result<Vec<LeftEmpty>> {
        let mut left_empty = Vec::new();
        for submodule in self.submodules()? {
            let path = &submodule.path;
            let entry = self
                .git()
                .args(["--literal-pathspecs", "ls-files", "--stage", "--", path])
                .line()?;
            let Some(commit) = entry
                .strip_prefix("160000 ")
                .and_then(|rest| rest.split(' ').next())
            else {
                continue;
            };
            let inner = || Checkout::at(&self.work_tree.join(path));
            let near = source.and_then(|source| Checkout::at(&source.work_tree.join(path)));
            let is_optional = near.is_none() && inner().is_none();
            if is_optional && self.is_switched_off(&submodule)? {
                continue;
            }
            let is_filled = match &near {
                Some(near) => self.fill_from_copy(&submodule, near)?,
                None => false,
            };
            if !is_filled && let Err(error) = self.fill_from_remote(&submodule) {
                if !is_optional {
                    return Err(out_of_reach(error, path));
                }
                self.detach_failed_clone(path);
                let in_head =
                    self.git()
                        .args(["rev-parse", "--quiet", "--verify", &format!("HEAD:{path}")]);
                let is_changed = in_head.maybe()?.as_deref() != Some(commit);
                left_empty.push(LeftEmpty {
                    path: path.clone(),
                    cause: error.cause,
                    is_changed,
                });
            }
            if let Some(inner) = inner() {
                for nested in inner.fill_submodules(near.as_ref())? {
                    left_empty.push(LeftEmpty {
                        path: format!("{path}/{}", nested.path),
                        ..nested
                    });
                }
            }
        }
        Ok(left_empty)
    }

    /// Whether `git submodule update` would pass it over.
    fn is_switched_off(&self, Submodule { name, .. }: &Submodule) -> Result<bool> {
        let key = format!("submodule.{name}.update");
        let update = match self.git().args(["config", &key]).maybe()? {
            None => self
                .git()
                .args(["config", "--file", ".gitmodules", &key])
                .maybe()?,
            configured => configured,
        };
        let active = self
            .git()
            .args(["config", "--bool", &format!("submodule.{name}.active")])
            .maybe()?;
        Ok(update.as_deref() == Some("none") || active.as_deref() == Some("false"))
    }

    /// The operator's copy is near, needs no credentials, and has the commits that were never
    /// pushed.
    fn fill_from_copy(
        &self,
        Submodule { name, path }: &Submodule,
        near: &Checkout,
    ) -> Result<bool> {
        let inner = || Checkout::at(&self.work_tree.join(path));
        if let Some(inner) = inner() {
            let fetch = inner
                .git()
                .args(["fetch", "--quiet", "--no-recurse-submodules"]);
            fetch
                .arg(&near.work_tree)
                .arg("HEAD")
                .run()
                .or_log("fetch a submodule from the operator's checkout");
        }
        let url = format!("submodule.{name}.url={}", near.work_tree.display());
        let local = [
            url.as_str(),
            &format!("submodule.{name}.active=true"),
            "protocol.file.allow=always",
        ];
        let git = self
            .git()
            .shielded()
            .arg("--literal-pathspecs")
            .config(&local);
        let is_filled = git
            .args(UPDATE)
            .args(["--no-fetch", "--", path])
            .run()
            .is_ok();
        let origin = near.git().args(["config", "remote.origin.url"]).maybe()?;
        if let (Some(inner), Some(origin)) = (inner(), origin) {
            inner
                .git()
                .args(["config", "remote.origin.url", &origin])
                .run()?;
        }
        Ok(is_filled)
    }

    /// `--init` would switch the submodule on in the config that all worktrees share.
    fn fill_from_remote(&self, Submodule { name, path }: &Submodule) -> Result<()> {
        let git = self.git().shielded().arg("--literal-pathspecs");
        git.config(&[&format!("submodule.{name}.active=true")])
            .args(UPDATE)
            .args(["--", path])
            .run()
    }

    /// A clone that lacks the wanted commit has no files, and would count as a change to the
    /// submodule.
    fn detach_failed_clone(&self, path: &str) {
        let folder = self.work_tree.join(path);
        let _ = fs::remove_file(folder.join(".git"));
        let _ = fs::create_dir(folder);
    }
}
