//! Questions about a git command that an agent has given, put to git as that command would be.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::{Repo, path_of};
use crate::model::base::error::Result;
use crate::model::base::ids::CommitId;
use crate::model::lane::git_guard::RefUpdate;
use crate::process::env::Env;

/// git with the agent's folder, variables and options, such as `-C`.
pub struct AgentsGit<'a> {
    pub program: &'a Path,
    pub env: &'a Env,
    pub options: &'a [OsString],
}

impl AgentsGit<'_> {
    /// `None` if git fails, in which case the agent's own command will say why.
    fn ask(&self, args: &[&str]) -> Option<Vec<u8>> {
        let mut command = self.env.command(self.program);
        command
            .args(self.options)
            .arg("--no-pager")
            .args(args)
            .stdin(Stdio::null());
        let output = command
            .output()
            .ok()
            .filter(|output| output.status.success())?;
        Some(output.stdout.strip_suffix(b"\n")?.into())
    }

    fn text(&self, args: &[&str]) -> Option<String> {
        self.ask(args).map(|answer| super::lossy(&answer))
    }

    pub fn is_in(&self, repo: &Repo) -> bool {
        let answer = self.ask(&["rev-parse", "--path-format=absolute", "--git-common-dir"]);
        let found = answer.and_then(|answer| path_of(&answer).canonicalize().ok());
        found.is_some() && found == repo.common_dir.canonicalize().ok()
    }

    pub fn current_branch(&self) -> Option<String> {
        Some(
            self.text(&["symbolic-ref", "--quiet", "HEAD"])?
                .strip_prefix("refs/heads/")?
                .into(),
        )
    }

    pub fn setting(&self, key: &str) -> Option<String> {
        self.text(&["config", "--get", key])
    }

    pub fn commit(&self, revision: &str) -> Option<CommitId> {
        self.text(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            revision,
        ])
        .map(CommitId)
    }

    /// Where git would look for this hook, which `core.hooksPath` may say.
    pub fn hook(&self, name: &str) -> Option<PathBuf> {
        Some(path_of(&self.ask(&["rev-parse", "--git-path", "hooks"])?).join(name))
    }
}

impl Repo {
    /// Whether the ref would have another value afterwards. Packing refs looks like writing and
    /// deleting them.
    pub fn is_changed_by(&self, update: &RefUpdate) -> Result<bool> {
        let current = self.reference(update.name)?;
        if current.as_ref().map(|commit| commit.0.as_str()) == update.new {
            return Ok(false);
        }
        let (Some(old), None) = (update.old, update.new) else {
            return Ok(true);
        };
        // A true deletion of a packed ref comes with a second transaction, which has no old value.
        let packed = std::fs::read(self.common_dir.join("packed-refs")).unwrap_or_default();
        let line = format!("{old} {}", update.name);
        Ok(!packed
            .split(|byte| *byte == b'\n')
            .any(|packed| packed == line.as_bytes()))
    }
}
