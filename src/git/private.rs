//! The repository that a sandbox commits to. It borrows the project's objects.
//!
//! Its config and hooks are the sandbox's to write, so once it is made git runs on it only from inside.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::run::Git;
use super::{Checkout, Repo, fields};
use crate::model::error::{Context, Error, Result};
use crate::model::ids::CommitId;
use crate::process;

/// Where a repository's HEAD is, and what is being merged into it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub head: CommitId,
    pub merging: Option<CommitId>,
}

/// Runs a command in the sandbox with this input, and gives its output.
pub type Inside<'a> = &'a dyn Fn(&[&str], &str) -> Result<Vec<u8>>;

pub struct Private<'a> {
    pub inside: Inside<'a>,
}

impl Repo {
    /// The project's objects, and those that it borrows in turn.
    pub fn object_folders(&self) -> Vec<PathBuf> {
        let own = self.common_dir.join("objects");
        let borrowed = fs::read_to_string(own.join("info/alternates")).unwrap_or_default();
        borrowed
            .lines()
            .filter(|line| !line.is_empty())
            .filter_map(|line| own.join(line).canonicalize().ok())
            .chain([own.clone()])
            .collect()
    }

    /// git looks into a submodule with the config that it finds there, which a sandbox could write.
    pub fn refuse_submodules(&self, commit: &CommitId) -> Result<()> {
        let listing = self.git().args(["ls-tree", "-r", "-d", "-z", &commit.0]).bytes()?;
        if fields(&listing).any(|entry| entry.starts_with(b"160000")) {
            return Err(Error::refused(format!(
                "{} has a submodule, which a sandbox cannot hold safely",
                commit.short()
            ))
            .hint("use a lane without a sandbox"));
        }
        Ok(())
    }

    /// Makes one at `git_dir`, with `branches`, the first of which is checked out.
    pub fn make_private(
        &self,
        checkout: &Checkout,
        git_dir: &Path,
        branches: &[(&str, &CommitId)],
    ) -> Result<()> {
        if super::snapshot::is_sparse(checkout)? {
            return Err(
                Error::refused("a sparse checkout cannot be sandboxed").hint("use a lane without a sandbox")
            );
        }
        let draft = git_dir.with_extension("draft");
        let _ = fs::remove_dir_all(&draft);
        process::make_dir(&draft)?;
        let git = || {
            Git::in_dir(&draft).arg("--git-dir").arg(&draft).config(&[
                "core.hooksPath=/dev/null",
                "core.splitIndex=false",
                "core.fsmonitor=false",
            ])
        };
        let format = self.git().args(["rev-parse", "--show-object-format"]).line()?;
        git()
            .args(["init", "--quiet", "--bare", "--template=", &format!("--object-format={format}")])
            .run()?;
        git().args(["config", "core.bare", "false"]).run()?;
        for key in ["user.name", "user.email", "core.autocrlf"] {
            checkout
                .git()
                .args(["config", key])
                .maybe()?
                .map(|value| git().args(["config", "--", key, &value]).run())
                .transpose()?;
        }
        process::write_file(
            &draft.join("objects/info/alternates"),
            format!("{}\n", self.common_dir.join("objects").display()),
        )?;
        for file in ["shallow", "info/exclude"] {
            fs::read(self.common_dir.join(file))
                .ok()
                .map(|text| process::write_file(&draft.join(file), text))
                .transpose()?;
        }
        for (branch, commit) in branches.iter().rev() {
            let name = format!("refs/heads/{branch}");
            git().args(["update-ref", &name, &commit.0]).run()?;
            git().args(["symbolic-ref", "HEAD", &name]).run()?;
        }
        git().args(["read-tree", "HEAD"]).run()?;
        fs::rename(&draft, git_dir).context("cannot make the sandbox's repository")
    }

    /// Takes in what `head` has beyond `known`. Every object is hashed and examined anew.
    pub fn import(&self, private: &Private, head: &CommitId, known: &CommitId) -> Result<()> {
        let pack = (private.inside)(
            &["git", "pack-objects", "--quiet", "--revs", "--stdout"],
            &format!("{head}\n^{known}\n"),
        )?;
        self.git().args(["unpack-objects", "-q", "--strict"]).input(pack).run()?;
        self.git()
            .args([
                "rev-list",
                "--quiet",
                "--objects",
                &format!("{head}^{{commit}}"),
                "--not",
                &known.0,
                "--",
            ])
            .run()?;
        self.refuse_submodules(head)
    }

    pub fn position(&self, checkout: &Checkout) -> Result<Position> {
        let merging = fs::read_to_string(checkout.git_dir.join("MERGE_HEAD"))
            .ok()
            .and_then(|ids| Some(CommitId(ids.lines().next()?.into())));
        Ok(Position { head: self.head(checkout)?, merging })
    }
}

impl Private<'_> {
    pub fn head(&self) -> Result<CommitId> {
        let said = (self.inside)(&["git", "rev-parse", "--verify", "HEAD^{commit}"], "")?;
        let id = Some(said.trim_ascii())
            .filter(|id| [40, 64].contains(&id.len()) && id.iter().all(u8::is_ascii_hexdigit));
        id.map(|id| CommitId(super::lossy(id))).ok_or_else(|| Error::refused("its HEAD is no commit"))
    }

    /// Moves HEAD, the index and the base branch, and leaves the files.
    pub fn follow(&self, to: &Position, base: Option<(&str, &CommitId)>) -> Result<()> {
        let script = r#"git reset --quiet "$0" -- && { [ -z "$2" ] || git update-ref "refs/heads/$2" "$3"; } && if [ -n "$1" ]; then dir=$(git rev-parse --git-dir) && echo "$1" >"$dir/MERGE_HEAD" && echo "Merge $1" >"$dir/MERGE_MSG"; fi"#;
        let (branch, tip) = base.map_or(("", ""), |(branch, tip)| (branch, &tip.0));
        (self.inside)(
            &[
                "/bin/sh",
                "-c",
                script,
                &to.head.0,
                to.merging.as_ref().map_or("", |other| &other.0),
                branch,
                tip,
            ],
            "",
        )
        .map(drop)
    }
}
