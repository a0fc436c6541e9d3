//! The repository that a sandbox commits to. It borrows the project's objects.
//!
//! Its config and hooks are the sandbox's to write, so once it is made git runs on it only from
//! inside.

use super::run::Git;
use super::{Checkout, Repo, Scratch};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::model::base::text;
use crate::process;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// In a trial's repository, the path of the project's.
const PROJECT_LINK: &str = "sluice-project";

/// Stands in for the operator's filters, which a sandbox has no keys for. Without it
/// `git commit -a` in there would take a git-crypt file in the clear. Sluice's snapshots are made
/// outside, and take such a file through its filter.
const UNFILTERED: &str = r#"unfiltered() { git cat-file blob ":0:$1" 2>/dev/null && return
echo "$1 needs a git filter that the sandbox lacks: leave it uncommitted," \
"and it lands all the same" >&2; false; }
unfiltered %f"#;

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

    /// Makes one at `git_dir`, with `branches`, the first of which is checked out. One that is
    /// `sealed` gets a copy of their history, and no other object.
    pub fn make_private(
        &self,
        checkout: &Checkout,
        git_dir: &Path,
        branches: &[(&str, &CommitId)],
        sealed: bool,
    ) -> Result<()> {
        let draft = git_dir.with_extension("new");
        process::disk::remove(&draft)?;
        self.create_private(checkout, &draft, branches, sealed)?;
        let own = Checkout {
            git_dir: draft.clone(),
            work_tree: checkout.work_tree.clone(),
        };
        let git = || {
            own.unhooked()
                .config(&["core.splitIndex=false", "core.fsmonitor=false"])
        };
        let set = |key: &str, value: &str| git().args(["config", "--add", "--", key, value]).run();
        for setting in checkout.settings(r"^filter\..*\.(clean|process)$")? {
            let filter = setting.key.rsplit_once('.').unwrap_or_default().0;
            set(&format!("{filter}.clean"), UNFILTERED)?;
            set(&format!("{filter}.smudge"), "cat")?;
            set(&format!("{filter}.required"), "true")?;
        }
        for path in checkout
            .gitlinks()?
            .iter()
            .filter(|path| checkout.work_tree.join(path).join(".git").exists())
        {
            set("submodule.active", &format!(":(literal){}", path.display()))?;
        }
        if super::snapshot::is_sparse(checkout)? {
            let patterns =
                fs::read(checkout.git_dir.join("info/sparse-checkout")).unwrap_or_default();
            process::write_file(&draft.join("info/sparse-checkout"), patterns)?;
            for setting in checkout.settings(r"^core\.sparsecheckout")? {
                set(&setting.key, &setting.value)?;
            }
            git()
                .args(["update-index", "--skip-worktree", "--stdin"])
                .input(checkout.left_out()?)
                .run()?;
        }
        fs::rename(&draft, git_dir).context("cannot make the sandbox's repository")
    }

    /// Points the worktree's `.git` at a new repository that has only `branch`, so that git there
    /// sees no other lane's work.
    ///
    /// Sluice goes on using the worktree's registered git dir. Restoring the lane links the two
    /// again.
    pub fn detach_history(
        &self,
        checkout: &Checkout,
        git_dir: &Path,
        branch: &str,
        start: &CommitId,
    ) -> Result<()> {
        self.create_private(checkout, git_dir, &[(branch, start)], false)?;
        // The project's filters, such as LFS, and its sparse patterns still apply.
        let own = Checkout {
            git_dir: git_dir.into(),
            work_tree: checkout.work_tree.clone(),
        };
        let filters = self
            .git()
            .args(["config", "--local", "-z", "--get-regexp", r"^filter\."])
            .maybe()?;
        for (key, value) in filters
            .unwrap_or_default()
            .split('\0')
            .filter_map(|entry| entry.split_once('\n'))
        {
            own.git().args(["config", "--", key, value]).run()?;
        }
        if super::snapshot::is_sparse(checkout)? {
            let patterns =
                fs::read(checkout.git_dir.join("info/sparse-checkout")).unwrap_or_default();
            process::write_file(&git_dir.join("info/sparse-checkout"), patterns)?;
            own.git()
                .args(["config", "core.sparseCheckout", "true"])
                .run()?;
            own.git().args(["read-tree", "-mu", "HEAD"]).run()?;
        }
        process::write_file(
            &git_dir.join(PROJECT_LINK),
            self.common_dir.as_os_str().as_encoded_bytes(),
        )?;
        process::write_file(
            &checkout.work_tree.join(".git"),
            format!("gitdir: {}\n", git_dir.display()),
        )
    }

    /// The project's repository, if this one was made by `detach_history`.
    pub(super) fn or_its_project(self) -> Self {
        match fs::read_to_string(self.common_dir.join(PROJECT_LINK)) {
            Ok(project) if self.common_dir.starts_with(&project) => Self::at(project.as_ref()),
            _ => self,
        }
    }

    fn create_private(
        &self,
        checkout: &Checkout,
        git_dir: &Path,
        branches: &[(&str, &CommitId)],
        sealed: bool,
    ) -> Result<()> {
        let draft = git_dir.with_extension("draft");
        process::disk::remove(&draft)?;
        process::make_dir(&draft)?;
        let git = || {
            Git::in_dir(&draft).arg("--git-dir").arg(&draft).config(&[
                "core.hooksPath=/dev/null",
                "core.splitIndex=false",
                "core.fsmonitor=false",
            ])
        };
        let format = self
            .git()
            .args(["rev-parse", "--show-object-format"])
            .line()?;
        git()
            .args([
                "init",
                "--quiet",
                "--bare",
                "--template=",
                &format!("--object-format={format}"),
            ])
            .run()?;
        git().args(["config", "core.bare", "false"]).run()?;
        for key in [
            "user.name",
            "user.email",
            "author.name",
            "author.email",
            "core.autocrlf",
        ] {
            if let Some(value) = checkout.git().args(["config", key]).maybe()? {
                git().args(["config", "--", key, &value]).run()?;
            }
        }
        if sealed {
            let tips: String = branches
                .iter()
                .map(|(_, commit)| format!("{commit}\n"))
                .collect();
            self.git()
                .args(["pack-objects", "--quiet", "--revs"])
                .arg(draft.join("objects/pack/pack"))
                .input(tips)
                .run()?;
        } else {
            process::write_file(
                &draft.join("objects/info/alternates"),
                format!("{}\n", self.common_dir.join("objects").display()),
            )?;
        }
        if let Ok(text) = fs::read(self.common_dir.join("shallow")) {
            process::write_file(&draft.join("shallow"), text)?;
        }
        // Without the user's own patterns, `git add` inside would take what they never commit.
        let own = checkout
            .git()
            .args(["config", "--path", "core.excludesFile"])
            .maybe()?
            .map(PathBuf::from);
        let usual = || {
            std::env::var_os("XDG_CONFIG_HOME")
                .filter(|dir| !dir.is_empty())
                .map(PathBuf::from)
                .or(std::env::home_dir().map(|home| home.join(".config")))
                .map(|dir| dir.join("git/ignore"))
        };
        let patterns: Vec<_> = own
            .or_else(usual)
            .into_iter()
            .chain([self.common_dir.join("info/exclude")])
            .filter_map(|file| fs::read(file).ok())
            .collect();
        process::write_file(&draft.join("info/exclude"), patterns.join(&b'\n'))?;
        for (branch, commit) in branches.iter().rev() {
            let name = format!("refs/heads/{branch}");
            git().args(["update-ref", &name, &commit.0]).run()?;
            git().args(["symbolic-ref", "HEAD", &name]).run()?;
        }
        git().args(["read-tree", "HEAD"]).run()?;
        fs::rename(&draft, git_dir).context("cannot make the sandbox's repository")
    }

    /// Takes in what `head` has beyond `known`. Every object is hashed and examined anew.
    pub fn import(
        &self,
        private: &Private,
        checkout: &Checkout,
        head: &CommitId,
        known: &CommitId,
    ) -> Result<()> {
        let pack = (private.inside)(
            &["git", "pack-objects", "--quiet", "--revs", "--stdout"],
            &format!("{head}\n^{known}\n"),
        )?;
        self.git()
            .args(["unpack-objects", "-q", "--strict"])
            .input(pack)
            .run()?;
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
        self.refuse_new_submodules(checkout, head)
    }

    /// Whether the commit or any before it has something at the path.
    pub fn ever_had(&self, commit: &CommitId, path: &Path) -> Result<bool> {
        Ok(!self
            .git()
            .args([
                "--literal-pathspecs",
                "rev-list",
                "-1",
                "--full-history",
                &commit.0,
                "--",
            ])
            .arg(path)
            .line()?
            .is_empty())
    }

    /// Whether any file in the commit's history had this one's content.
    pub fn ever_held(&self, commit: &CommitId, file: &Path) -> Result<bool> {
        let blob = self
            .git()
            .args(["hash-object", "--no-filters", "--"])
            .arg(file)
            .line()?;
        Ok(!self
            .git()
            .args([
                "log",
                "-1",
                "--root",
                "--format=%H",
                &format!("--find-object={blob}"),
                &commit.0,
                "--",
            ])
            .line()?
            .is_empty())
    }

    pub fn patched(&self, commit: &CommitId, patch: &Path, scratch: &Scratch) -> Result<TreeId> {
        let git = || {
            self.git()
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        git().args(["read-tree", &commit.0]).run()?;
        git()
            .args(["apply", "--cached", "--allow-empty", "--"])
            .arg(patch)
            .run()?;
        git().arg("write-tree").line().map(TreeId)
    }

    /// The tags, and the base branch at `tip`.
    pub fn landmarks(&self, base: &str, tip: Option<CommitId>) -> Result<String> {
        let tags = self
            .git()
            .args([
                "for-each-ref",
                "--format=update %(refname) %(objectname)",
                "refs/tags",
            ])
            .bytes()?;
        Ok(tip.iter().fold(super::lossy(&tags), |refs, tip| {
            format!("{refs}update refs/heads/{base} {tip}\n")
        }))
    }

    pub fn position(&self, checkout: &Checkout) -> Result<Position> {
        let merging = fs::read_to_string(checkout.git_dir.join("MERGE_HEAD"))
            .ok()
            .and_then(|ids| Some(CommitId(ids.lines().next()?.into())));
        Ok(Position {
            head: self.head(checkout)?,
            merging,
        })
    }
}

impl Checkout {
    /// The paths that a sparse checkout leaves out, one to a line and quoted as git reads them.
    pub fn left_out(&self) -> Result<String> {
        if !super::snapshot::is_sparse(self)? {
            return Ok(String::new());
        }
        let git = self
            .unhooked()
            .config(&["core.quotePath=true", "core.fsmonitor=false"]);
        let listing = git.args(["ls-files", "-t"]).line()?;
        Ok(listing
            .lines()
            .filter_map(|line| line.strip_prefix("S "))
            .flat_map(|path| [path, "\n"])
            .collect())
    }
}

/// How the private repository stands.
pub struct Inner {
    pub head: CommitId,
    pub is_merging: bool,
    /// An operation that is under way, or a conflict, in words.
    pub unresolved: Option<String>,
    /// What its sparse checkout leaves out, quoted as git prints it.
    pub left_out: Vec<String>,
}

fn first_commit(said: &str) -> Option<CommitId> {
    let is_an_id =
        |id: &&str| [40, 64].contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    said.lines()
        .next()
        .filter(is_an_id)
        .map(|id| CommitId(id.into()))
}

impl Private<'_> {
    pub fn inner(&self) -> Result<Inner> {
        let script = r#"git rev-parse --verify 'HEAD^{commit}' &&
dir=$(git rev-parse --git-dir) || exit
for name in MERGE_HEAD rebase-merge rebase-apply CHERRY_PICK_HEAD REVERT_HEAD BISECT_LOG; do
[ ! -e "$dir/$name" ] || echo $name; done
git ls-files --unmerged | head -n 1
[ "$(git config --bool core.sparseCheckout)" != true ] ||
git -c core.quotePath=true ls-files -t | sed -n '/^S /p'"#;
        let said = super::lossy(&(self.inside)(&["/bin/sh", "-c", script], "")?);

        let unresolved = |line: &str| {
            Some(match line {
                "MERGE_HEAD" => return None,
                "rebase-merge" | "rebase-apply" => "a rebase".into(),
                "CHERRY_PICK_HEAD" => "a cherry-pick".into(),
                "REVERT_HEAD" => "a revert".into(),
                "BISECT_LOG" => "a bisection".into(),
                entry => format!(
                    "a conflict in {}",
                    text::cut(entry.split_once('\t')?.1, 200)
                ),
            })
        };
        Ok(Inner {
            head: first_commit(&said).ok_or_else(|| Error::refused("its HEAD is no commit"))?,
            is_merging: said.lines().any(|line| line == "MERGE_HEAD"),
            unresolved: said.lines().skip(1).find_map(unresolved),
            left_out: said
                .lines()
                .filter_map(|line| line.strip_prefix("S "))
                .map(String::from)
                .collect(),
        })
    }

    /// A commit of its index, on its HEAD.
    pub fn staged(&self) -> Result<CommitId> {
        let script = r#"tree=$(git write-tree) || exit
git -c user.name=Sluice -c user.email=sluice@localhost \
commit-tree --no-gpg-sign -p HEAD -m Staged "$tree""#;
        let said = super::lossy(&(self.inside)(&["/bin/sh", "-c", script], "")?);
        first_commit(&said).ok_or_else(|| Error::refused("its index cannot be read"))
    }

    /// Gives it the checkout's HEAD, index and open merge, and leaves the files.
    pub fn follow(&self, checkout: &Checkout, to: &Position) -> Result<()> {
        let script = r#"git reset --quiet "$0" -- && git read-tree --empty &&
git update-index --index-info || exit
git update-index -q --refresh >/dev/null
if [ -n "$1" ]; then dir=$(git rev-parse --git-dir) && echo "$1" >"$dir/MERGE_HEAD" &&
echo "Merge $1" >"$dir/MERGE_MSG"; fi"#;
        let index = checkout
            .unhooked()
            .config(&["core.quotePath=true", "core.fsmonitor=false"])
            .args(["ls-files", "--stage"])
            .bytes()?;
        (self.inside)(
            &[
                "/bin/sh",
                "-c",
                script,
                &to.head.0,
                to.merging.as_ref().map_or("", |other| &other.0),
            ],
            &super::lossy(&index),
        )?;
        let left_out = checkout.left_out()?;
        if !left_out.is_empty() {
            (self.inside)(
                &["git", "update-index", "--skip-worktree", "--stdin"],
                &left_out,
            )?;
        }
        Ok(())
    }

    /// Records the files' times, so that git does not write again those that have not changed.
    pub fn refresh(&self) -> Result<()> {
        (self.inside)(
            &[
                "/bin/sh",
                "-c",
                "git update-index -q --refresh >/dev/null; true",
            ],
            "",
        )
        .map(drop)
    }

    /// Makes `tree` its index.
    pub fn stage(&self, tree: &TreeId) -> Result<()> {
        (self.inside)(&["git", "reset", "--quiet", &tree.0, "--", ":/"], "").map(drop)
    }

    /// Takes what `Repo::landmarks` gives.
    pub fn set_refs(&self, refs: &str) -> Result<()> {
        (self.inside)(&["git", "update-ref", "--stdin"], refs).map(drop)
    }
}
