//! Keeps the files that `.worktreeinclude` copied into a worktree out of its snapshots.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::include::{INCLUDE_FILE, INCLUDED_RECORD};
use super::{Checkout, Repo};
use crate::model::base::error::Result;

/// The paths of a worktree's copied files, as git lists them.
#[derive(Default)]
pub(super) struct Copies(BTreeSet<Vec<u8>>);

impl Copies {
    pub fn contains(&self, path: &[u8]) -> bool {
        self.0.contains(path)
    }
}

impl Repo {
    /// Every snapshot asks this, so it runs git only for a worktree that may have copies and has no
    /// record.
    pub(super) fn copies_in(&self, checkout: &Checkout) -> Copies {
        let paths = checkout.recorded().unwrap_or_else(|| {
            let source = self
                .common_dir
                .parent()
                .filter(|top| top.join(INCLUDE_FILE).is_file())
                .and_then(Checkout::at)
                .filter(|source| source.git_dir != checkout.git_dir);
            source
                .iter()
                .flat_map(|source| checkout.included(source))
                .collect()
        });
        Copies(
            paths
                .iter()
                .map(|path| path.as_os_str().as_bytes().into())
                .collect(),
        )
    }

    /// Of the copies that a lane tracks, those that only lanes track. The project may have begun to
    /// track the others.
    pub(super) fn tracked_only_by_lanes<'a>(&self, paths: &[&'a [u8]]) -> Result<Vec<&'a [u8]>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let format = "--format=%(objectname) %(worktreepath)";
        let branches = self
            .git()
            .args(["for-each-ref", format, "refs/heads", "refs/remotes"])
            .line()?;
        let is_a_lane = |top: &str| {
            Checkout::at(Path::new(top))
                .is_some_and(|found| found.git_dir.join(INCLUDED_RECORD).exists())
        };
        let mut tips = BTreeSet::new();
        for branch in branches.lines() {
            let (tip, top) = branch.split_once(' ').unwrap_or((branch, ""));
            if top.is_empty() || !is_a_lane(top) {
                tips.insert(tip);
            }
        }
        // One question is one line, so a path with a line break counts as tracked nowhere else.
        let asked: Vec<_> = paths
            .iter()
            .copied()
            .filter(|path| !path.contains(&b'\n'))
            .collect();
        let mut questions = Vec::new();
        for path in &asked {
            for tip in &tips {
                questions.extend([tip.as_bytes(), b":", path, b"\n"].concat());
            }
        }
        let answers = self
            .git()
            .args(["cat-file", "--batch-check=%(objecttype)"])
            .input(questions)
            .bytes()?;
        let answers: Vec<_> = answers.split(|byte| *byte == b'\n').collect();
        let mut of_the_project = BTreeSet::new();
        for (path, answers) in asked.iter().zip(answers.chunks(tips.len().max(1))) {
            if answers.contains(&b"blob".as_slice()) {
                of_the_project.insert(*path);
            }
        }
        Ok(paths
            .iter()
            .copied()
            .filter(|path| !of_the_project.contains(path))
            .collect())
    }
}
