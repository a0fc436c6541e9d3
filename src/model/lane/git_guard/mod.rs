//! What an agent's own git may not do: move or push a base branch, or remove a stash that it did
//! not make.

pub mod command;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Lane;
use crate::model::base::error::Error;
use crate::model::base::ids::CommitId;

pub const STASH_REF: &str = "refs/stash";

/// The branches that matter to one agent, by their short names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branches {
    pub own: String,
    /// The base of its own lane.
    pub base: String,
    /// The bases of all open lanes.
    pub all_bases: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stash {
    pub commit: CommitId,
    pub message: String,
}

/// A line of the input of git's `reference-transaction` hook. A value of all zeros is `None`.
#[derive(Debug, PartialEq)]
pub struct RefUpdate<'a> {
    pub name: &'a str,
    pub old: Option<&'a str>,
    pub new: Option<&'a str>,
}

/// A line of the input of git's `pre-push` hook.
#[derive(Debug, PartialEq)]
pub struct PushedRef<'a> {
    pub local: &'a str,
    pub remote: &'a str,
}

impl Branches {
    pub fn of<'a>(lane: &'a Lane, open_lanes: impl IntoIterator<Item = &'a Lane>) -> Self {
        let all_bases = open_lanes
            .into_iter()
            .chain([lane])
            .map(|lane| lane.opening.base.clone())
            .collect();
        Self {
            own: lane.opening.branch.clone(),
            base: lane.opening.base.clone(),
            all_bases,
        }
    }

    /// An agent's own branch is a base too when another lane lands on it, or when the agent works
    /// in the checkout.
    pub fn is_protected(&self, branch: &str) -> bool {
        branch != self.own && self.all_bases.contains(branch)
    }

    pub fn protected(&self) -> impl Iterator<Item = &str> {
        self.all_bases
            .iter()
            .map(String::as_str)
            .filter(|branch| self.is_protected(branch))
    }

    pub fn may_push(&self, branch: &str) -> bool {
        branch != self.base && !self.is_protected(branch)
    }

    pub fn refuse_move(&self, branch: &str) -> Error {
        Error::refused(format!(
            "Sluice does not let an agent move or delete {branch}, which lanes land on"
        ))
        .hint(self.way_to_land())
    }

    /// For a command that would change the files first, and only then the branch.
    pub fn refuse_command_on(&self, branch: &str, subcommand: &str) -> Error {
        Error::refused(format!(
            "Sluice does not let an agent run `git {subcommand}` on {branch}, which lanes land on"
        ))
        .hint(self.way_to_land())
    }

    pub fn refuse_push(&self, branch: &str) -> Error {
        Error::refused(format!(
            "Sluice does not let an agent push {branch}, which lanes land on"
        ))
        .hint(
            "`sluice land` asks the operator to land your work, and `sluice pr` to open a \
                 pull request",
        )
    }

    pub fn way_to_land(&self) -> String {
        format!(
            "commit on {} in your own worktree; `sluice land` then asks the operator to land it",
            self.own
        )
    }
}

/// `own` is the place in the list of the agent's newest stash.
pub fn refuse_stash(stash: &Stash, own: Option<usize>) -> Error {
    let cause = format!(
        "Sluice does not let an agent take a stash that it did not make (\"{}\"); all worktrees \
         share one list",
        stash.message
    );
    Error::refused(cause).hint(match own {
        Some(place) => format!("name your own, as in `git stash pop 'stash@{{{place}}}'`"),
        None => "you have no stash: `git stash` makes none when there are no changes. If you were \
             told to use this one, run `git stash apply` with its name"
            .into(),
    })
}

impl<'a> RefUpdate<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let value =
            |word: &'a str| Some(word).filter(|word| word.bytes().any(|digit| digit != b'0'));
        let mut words = line.split(' ');
        Some(Self {
            old: value(words.next()?),
            new: value(words.next()?),
            name: words.next()?,
        })
    }
}

impl<'a> PushedRef<'a> {
    /// The local name is as it was typed, and may hold spaces.
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.rsplitn(4, ' ');
        let remote = words.nth(1)?;
        Some(Self {
            remote,
            local: words.nth(1)?,
        })
    }
}
