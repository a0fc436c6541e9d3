//! The copy of a repository that a host keeps for its lanes.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::run::Git;
use super::{Checkout, Repo};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::CommitId;
use crate::process::{self, disk};

/// What a copy needs besides objects and refs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CopySettings {
    object_format: String,
    /// `user.name` and `user.email`.
    identity: BTreeMap<String, String>,
    ignore_rules: String,
    /// The commits whose parents a shallow clone lacks.
    shallow: String,
}

impl Repo {
    pub fn copy_settings(&self, ignore_rules: String) -> Result<CopySettings> {
        let asked = ["config", "--null", "--get-regexp", r"^user\.(name|email)$"];
        let listing = self.git().args(asked).maybe()?.unwrap_or_default();
        let entries = listing
            .split('\0')
            .filter_map(|entry| entry.split_once('\n'));
        Ok(CopySettings {
            object_format: self
                .git()
                .args(["rev-parse", "--show-object-format"])
                .line()?,
            identity: entries
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            ignore_rules,
            shallow: std::fs::read_to_string(self.common_dir.join("shallow")).unwrap_or_default(),
        })
    }

    /// Makes the copy in `top` if it is not there, and gives it the settings.
    pub fn set_up_copy(top: &Path, settings: &CopySettings) -> Result<Self> {
        process::make_dir(top)?;
        // HEAD is on no branch that is sent, so each of those can be moved.
        let init = [
            "init",
            "--quiet",
            "--initial-branch=sluice-unused",
            "--object-format",
        ];
        Git::in_dir(top)
            .args(init)
            .arg(&settings.object_format)
            .run()?;
        let repo = Self::at(&top.join(".git"));
        for key in ["user.name", "user.email"] {
            if let Some(value) = settings.identity.get(key) {
                repo.git().args(["config", "--", key, value]).run()?;
            }
        }
        process::write_file(
            &repo.common_dir.join("info/exclude"),
            &settings.ignore_rules,
        )?;
        let shallow = repo.common_dir.join("shallow");
        match settings.shallow.as_str() {
            "" => disk::remove(&shallow)?,
            commits => process::write_file(&shallow, commits)?,
        }
        Ok(repo)
    }

    /// Those of these refs that exist, by their full names.
    pub fn tips<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<BTreeMap<String, CommitId>> {
        let mut tips = BTreeMap::new();
        for name in names {
            tips.extend(self.reference(name)?.map(|tip| (name.clone(), tip)));
        }
        Ok(tips)
    }

    pub fn set_tips(&self, tips: &BTreeMap<String, CommitId>) -> Result<()> {
        let updates = tips
            .iter()
            .map(|(name, tip)| format!("update {name}\0{tip}\0\0"));
        let git = self
            .git()
            .without_hooks(true)
            .args(["update-ref", "-z", "--stdin"]);
        git.input(updates.collect::<String>()).run()
    }

    /// Puts the copy's own checkout at a commit, so that its ignore rules and its
    /// `.worktreeinclude` are current.
    pub fn show_in_copy(&self, commit: &CommitId) -> Result<()> {
        let checkout = self.common_dir.parent().and_then(Checkout::at);
        let checkout = checkout.ok_or_else(|| Error::refused("the copy has no checkout"))?;
        let git = checkout.git().without_hooks(true);
        git.args(["checkout", "--quiet", "--detach", &commit.0])
            .run()
    }
}
