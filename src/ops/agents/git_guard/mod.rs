//! Keeps an agent's plain git from moving or pushing a base branch, and from taking another's
//! stash.
//!
//! It has two parts, since neither is enough alone. A `git` at the front of the agent's PATH reads
//! the command line (`front`). Settings in a variable give git hooks in this repository alone
//! (`hook`), and they hold even when git is found some other way. Nothing is written to the user's
//! git config.

pub mod front;
pub mod hook;
mod install;
mod settings;
mod shells;

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::install::protect;
use crate::git::Repo;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{CommitId, LaneId, Revision};
use crate::model::lane::git_guard::{self, Branches, Stash};
use crate::process::env::Env;
use crate::store::{Journal, Layout};

/// The name of the guard's folder, in its lane's.
const FOLDER: &str = "git-guard";
const RECORD: &str = "guard.json";
/// The commits of the stashes that the agent has made, one on each line.
const OWN_STASHES: &str = "own-stashes";
/// Tells the `pre-push` hook that `--no-verify` was given, and taken away so that the guard would
/// run.
const SKIP_PRE_PUSH: &str = "SLUICE_SKIP_PRE_PUSH";

/// What the guard of one agent knows.
#[derive(Serialize, Deserialize)]
struct Guard {
    folder: PathBuf,
    common_dir: PathBuf,
    lane: LaneId,
    branches_at_launch: Branches,
    git_at_launch: Option<PathBuf>,
}

impl Guard {
    fn load(folder: &Path) -> Result<Self> {
        let file = folder.join(RECORD);
        let what = format!("cannot read {}", file.display());
        serde_json::from_slice(&fs::read(&file).context(&what)?).context(&what)
    }

    fn repo(&self) -> Repo {
        Repo::at(&self.common_dir)
    }

    /// A lane's base can change while its agent runs. An agent's own sandbox may keep the journal
    /// from it.
    fn branches(&self) -> Branches {
        let layout = Layout::new(&self.common_dir);
        let journal = if layout.journal().exists() {
            Journal::open(&layout).ok()
        } else {
            None
        };
        let present = journal.and_then(|journal| branches(&journal, self.lane).ok());
        present.unwrap_or_else(|| self.branches_at_launch.clone())
    }

    /// The git that the agent would run without the guard.
    fn real_git(&self, env: &Env) -> Result<PathBuf> {
        find_git(env)
            .or_else(|| self.git_at_launch.clone())
            .ok_or_else(|| Error::refused("git is not installed").hint("install git 2.39 or later"))
    }

    fn note_own_stash(&self, commit: &str) -> Result<()> {
        let path = self.folder.join(OWN_STASHES);
        let file = fs::File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(format!("{commit}\n").as_bytes()))
            .context(format_args!("cannot write {}", path.display()))
    }

    /// Refuses unless the agent made the stash `wanted`, or with `None` all the stashes.
    fn require_own_stashes(&self, wanted: Option<&CommitId>) -> Result<()> {
        let own = fs::read_to_string(self.folder.join(OWN_STASHES)).unwrap_or_default();
        let is_own = |stash: &Stash| own.lines().any(|line| line == stash.commit.0);
        let stashes = self.repo().stashes()?;
        let mut taken = stashes
            .iter()
            .filter(|stash| wanted.is_none_or(|wanted| stash.commit == *wanted));
        match taken.find(|stash| !is_own(stash)) {
            Some(stash) => Err(git_guard::refuse_stash(
                stash,
                stashes.iter().position(is_own),
            )),
            None => Ok(()),
        }
    }
}

fn branches(journal: &Journal, lane: LaneId) -> Result<Branches> {
    let open = journal.lanes_since(Revision::default(), false)?.changed;
    Ok(Branches::of(
        &journal.lane(lane)?.lane,
        open.iter().map(|listed| &listed.lane),
    ))
}

/// Skips every guard's `git`, and any link to one.
fn find_git(env: &Env) -> Option<PathBuf> {
    let is_a_guard = |program: &Path| {
        program
            .canonicalize()
            .is_ok_and(|real| real.ends_with(Path::new(FOLDER).join("bin/git")))
    };
    let mut found = which::which_in_global("git", Some(env.get("PATH")?)).ok()?;
    found.find(|program| !is_a_guard(program))
}

fn words(args: &[OsString]) -> Vec<String> {
    args.iter()
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect()
}

/// One word for a shell, written exactly as git writes one in its variable of settings.
fn quote(path: &Path) -> String {
    format!(
        "'{}'",
        path.to_string_lossy()
            .replace('\'', r"'\''")
            .replace('!', r"'\!'")
    )
}
