//! Reads a lane's files for a device: by path, from its snapshot, and with secrets masked.

use std::path::{Path, PathBuf};

use super::FollowedProject;
use crate::api::Caller;
use crate::api::call::open_project;
use crate::api::commands::ListFiles;
use crate::api::reading::{read, read_text};
use crate::model::base::change::{FileChange, Side};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::base::secrets::Secrets;
use crate::model::status::view::LaneView;
use crate::ops::project::secrets;

pub struct LaneFiles {
    caller: Caller,
    view: LaneView,
    pub secrets: Secrets,
    /// They stay unreadable even if the agent has added them to git.
    included: Vec<PathBuf>,
}

impl LaneFiles {
    pub fn open(followed: &FollowedProject, lane: LaneId) -> Result<Self> {
        let view = followed.lane(lane)?;
        let project = open_project(followed.caller())?;
        let owner = project.lane(view.lane().parent_lane().unwrap_or(lane))?;
        Ok(Self {
            caller: followed.caller().clone(),
            secrets: secrets::of_lane(&project, &owner),
            included: secrets::included_in(&project, &owner),
            view,
        })
    }

    pub fn list(&self) -> Result<Vec<(String, Side)>> {
        let tree = self.view.ledger().and_then(|ledger| ledger.tree.clone());
        let tree =
            tree.ok_or_else(|| Error::inconclusive("the lane's files have not been read yet"))?;
        let lane = self.view.lane().id;
        read(&self.caller, ListFiles { lane, tree })
    }

    pub fn find(&self, path: &str) -> Result<Side> {
        let found = self.list()?.into_iter().find(|(known, _)| known == path);
        let (_, side) = found.ok_or_else(|| Error::refused("the lane has no such file"))?;
        Ok(side)
    }

    pub fn change(&self, path: &str) -> Result<&FileChange> {
        let mut changes = self.view.changes().iter();
        (changes.find(|change| change.path == path))
            .ok_or_else(|| Error::refused("the lane has not changed that file"))
    }

    /// The file before and after the change.
    pub fn versions(&self, change: &FileChange) -> Result<[String; 2]> {
        let old = self.read(change.from.as_ref().unwrap_or(&change.path), &change.old)?;
        Ok([old, self.read(&change.path, &change.new)?])
    }

    /// A refusal says why the file cannot be shown.
    pub fn read(&self, path: &str, side: &Side) -> Result<String> {
        if self
            .included
            .iter()
            .any(|included| included == Path::new(path))
        {
            return Err(Error::refused(
                "This file comes from .worktreeinclude and may hold secrets, so no device gets it.",
            ));
        }
        let text = read_text(&self.caller, self.view.lane().id, side)?;
        Ok(self.secrets.mask_for_review(&text))
    }
}
