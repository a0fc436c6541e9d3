//! Everything that Sluice asks of git. Only this module runs it.
//!
//! git2 serves reads of refs and objects. Whatever writes, merges, or reads an index or a worktree
//! goes to the git program, because git2 gives wrong answers there.

mod advance;
mod agents_git;
mod catch_up;
mod copies;
mod copy;
mod crypt;
mod diff;
mod edit;
mod exclude;
mod failure;
mod fork;
mod include;
mod index_copy;
mod integrate;
mod landed;
mod landing_branch;
mod lfs;
mod links;
mod live;
mod merge;
mod nested;
mod prepare;
mod private;
mod read;
mod reclaim;
mod remote;
mod renames;
mod rollback;
mod run;
mod sandboxed;
mod scratch;
mod small_diff;
mod snapshot;
mod squash;
mod stash;
mod submodules;
mod transfer;
mod trash;
mod unsaved;
mod untouched;
mod worktree;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

pub use self::advance::Advance;
pub use self::agents_git::AgentsGit;
pub use self::copy::CopySettings;
pub use self::integrate::Wording;
pub use self::landed::{LandingSearch, NOTE_HEADING};
pub use self::live::LiveSnapshot;
pub use self::merge::{Marked, Merged, Replayed};
pub use self::nested::WorktreeLock;
pub use self::private::{Inner, Position, Private};
pub use self::read::Blob;
pub use self::reclaim::Objects;
pub use self::rollback::Rollback;
use self::run::Git;
pub use self::run::complaint;
pub use self::scratch::{Scratch, sweep_scratch};
pub use self::snapshot::Memory;
pub use self::squash::Work;
pub use self::transfer::PlacedTree;
pub use self::trash::Parts;
pub use self::unsaved::{Stamp, Unsaved, UnsavedKind, UnsavedSearch};
use crate::model::base::error::{Context, Error, Result};

/// A repository's objects and refs, whatever worktree they are reached from.
pub struct Repo {
    pub common_dir: PathBuf,
    /// Absent where git2 cannot open the repository.
    reader: OnceCell<Option<git2::Repository>>,
    runs_no_hooks: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkout {
    pub git_dir: PathBuf,
    pub work_tree: PathBuf,
}

impl Repo {
    pub fn at(common_dir: &Path) -> Self {
        Self {
            common_dir: common_dir.into(),
            reader: OnceCell::new(),
            runs_no_hooks: false,
        }
    }

    /// The repository that `dir` is in, and the checkout if it is in one.
    pub fn discover(dir: &Path) -> Result<(Self, Option<Checkout>)> {
        let asked = [
            "rev-parse",
            "--path-format=absolute",
            "--git-common-dir",
            "--git-dir",
            "--show-toplevel",
        ];
        // The last question fails outside a work tree, but by then the others are answered.
        let answer = Git::in_dir(dir).args(asked).output()?;
        let lines =
            String::from_utf8(answer.stdout).context("the repository's path is not UTF-8")?;
        match *lines.lines().collect::<Vec<_>>() {
            [common_dir, _] => Ok((Self::at(common_dir.as_ref()), None)),
            [common_dir, git_dir, work_tree] => Ok((
                Self::at(common_dir.as_ref()).or_its_project(),
                Some(Checkout {
                    git_dir: git_dir.into(),
                    work_tree: work_tree.into(),
                }),
            )),
            _ => {
                let said = run::complaint(&answer.stderr);
                let cause = if said.contains("not a git repository") {
                    "is not in a git repository".into()
                } else {
                    format!("cannot be opened: {said}")
                };
                Err(Error::refused(format!("{} {cause}", dir.display()))
                    .hint("go to a repository or name one with -C; `sluice demo` needs none"))
            }
        }
    }

    /// Makes a repository with one commit of the files in `dir`, untouched by the user's hooks and
    /// signing.
    pub fn create(dir: &Path, message: &str) -> Result<()> {
        Git::in_dir(dir)
            .args(["init", "--quiet", "--initial-branch=main"])
            .run()?;
        for setting in [
            ["user.name", "Sluice demo"],
            ["user.email", "demo@example.invalid"],
            ["commit.gpgSign", "false"],
            ["core.hooksPath", "/dev/null"],
            ["core.autocrlf", "false"],
        ] {
            Git::in_dir(dir).arg("config").args(setting).run()?;
        }
        Git::in_dir(dir).args(["add", "--all", "--force"]).run()?;
        Git::in_dir(dir)
            .args(["commit", "--quiet", "--message", message])
            .run()
    }

    fn git(&self) -> Git {
        Git::in_dir(&self.common_dir)
            .without_hooks(self.runs_no_hooks)
            .arg("--git-dir")
            .arg(&self.common_dir)
    }
}

impl Checkout {
    /// The checkout whose top is `work_tree`, as its `.git` says. Never one further up.
    pub fn at(work_tree: &Path) -> Option<Self> {
        let link = work_tree.join(".git");
        let git_dir = match std::fs::read_to_string(&link) {
            Ok(text) => work_tree.join(
                text.strip_prefix("gitdir: ")?
                    .trim_end_matches(['\r', '\n']),
            ),
            Err(_) => link,
        };
        Some(Self {
            git_dir: git_dir.canonicalize().ok()?,
            work_tree: work_tree.into(),
        })
    }

    fn git(&self) -> Git {
        Git::in_dir(&self.work_tree)
            .without_hooks(self.is_sandboxed())
            .arg("--git-dir")
            .arg(&self.git_dir)
            .arg("--work-tree")
            .arg(&self.work_tree)
    }
}

/// Such as `2.47.3`.
pub fn version() -> Result<String> {
    let said = Git::in_dir(Path::new("/")).arg("version").line()?;
    Ok(said.split(' ').nth(2).unwrap_or(&said).to_owned())
}

/// The fields of output that was asked for with `-z`.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes))
}
