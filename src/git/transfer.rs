//! Packs of objects, for other machines and from them.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use super::run::{Git, failure};
use super::{Checkout, Repo, Scratch, fields, lossy};
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::process;

/// The same tree always gives the same commit, so neither machine has to remember it.
const FIXED_SIGNATURE: &str = "Sluice <sluice@localhost> 946684800 +0000";

/// A tree of the project or of a submodule, and the repository that has its objects.
pub struct PlacedTree {
    /// It is `.` for the project's own tree.
    pub path: String,
    pub tree: TreeId,
    pub repo: Repo,
}

fn pack_into(git: Git, revisions: &str, to: &File) -> Result<()> {
    const FAILED: &str = "cannot pack the code";
    let arguments = [
        "pack-objects",
        "--quiet",
        "--revs",
        "--thin",
        "--delta-base-offset",
    ];
    let mut command = git
        .args(arguments)
        .args(["--shallow", "--stdout"])
        .into_command();
    command.stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = (command.stdout(to.try_clone().context(FAILED)?).spawn()).context(FAILED)?;
    if let Some(mut input) = child.stdin.take() {
        // If git has stopped reading, its exit says why.
        let _ = input.write_all(revisions.as_bytes());
    }
    let output = child.wait_with_output().context(FAILED)?;
    if output.status.success() {
        Ok(())
    } else {
        Err(failure(&output))
    }
}

fn revisions(wanted: &[CommitId], known: &[CommitId]) -> String {
    let wanted = wanted.iter().map(|commit| format!("{commit}\n"));
    let known = known.iter().map(|commit| format!("^{commit}\n"));
    wanted.chain(known).collect()
}

impl Repo {
    /// A commit of each tree alone, with no parent. They are written to `scratch`.
    pub fn lone_commits(&self, trees: &[TreeId], scratch: &Scratch) -> Result<Vec<CommitId>> {
        if trees.is_empty() {
            return Ok(Vec::new());
        }
        let mut names = String::new();
        for tree in trees {
            let text = format!(
                "tree {tree}\nauthor {FIXED_SIGNATURE}\ncommitter {FIXED_SIGNATURE}\n\n\
                 The code to check\n"
            );
            process::write_file(&scratch.path().join(&tree.0), text)?;
            names += &format!("{tree}\n");
        }
        let git = self.seeing(Some(scratch)).within(scratch.path());
        let arguments = [
            "hash-object",
            "-w",
            "-t",
            "commit",
            "--no-filters",
            "--stdin-paths",
        ];
        let ids = git.args(arguments).input(names).line()?;
        Ok(ids.lines().map(|id| CommitId(id.into())).collect())
    }

    /// Appends a pack of a lone commit, without what is in those of the `known` trees that this
    /// repository has too.
    pub fn pack_tree(
        &self,
        commit: &CommitId,
        known: &[TreeId],
        scratch: &Scratch,
        to: &File,
    ) -> Result<()> {
        let shared = self.present(known.iter().map(|tree| tree.0.as_str()), "tree")?;
        let shared = Vec::from_iter(shared.into_iter().map(TreeId));
        let known = self.lone_commits(&shared, scratch)?;
        let revisions = revisions(std::slice::from_ref(commit), &known);
        pack_into(self.seeing(Some(scratch)), &revisions, to)
    }

    /// A pack of the history of `wanted`, without that of the `known` commits.
    pub fn pack_history(&self, wanted: &[CommitId], known: &[CommitId]) -> Result<Option<File>> {
        if wanted.is_empty() {
            return Ok(None);
        }
        let pack = tempfile::tempfile_in(&self.common_dir).context("cannot pack the code")?;
        pack_into(
            self.git(),
            &revisions(wanted, &self.commits_among(known)?),
            &pack,
        )?;
        Ok(Some(pack))
    }

    /// Those of the commits that this repository has.
    pub fn commits_among(&self, commits: &[CommitId]) -> Result<Vec<CommitId>> {
        let present = self.present(commits.iter().map(|commit| commit.0.as_str()), "commit")?;
        Ok(present.into_iter().map(CommitId).collect())
    }

    fn present<'a>(&self, ids: impl Iterator<Item = &'a str>, kind: &str) -> Result<Vec<String>> {
        let is_an_id = |id: &&str| id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let asked: String = ids.filter(is_an_id).map(|id| format!("{id}\n")).collect();
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        // A partial clone would ask its remote for each object that it lacks.
        let git = self.git().env("GIT_NO_LAZY_FETCH", "1");
        let git = git.args(["cat-file", "--batch-check=%(objecttype) %(objectname)"]);
        let listing = git.input(asked).line()?;
        let found = listing.lines().filter_map(|line| line.split_once(' '));
        let wanted = found.filter(|(found, _)| *found == kind);
        Ok(wanted.map(|(_, id)| id.into()).collect())
    }

    /// Adds the objects of a pack from another machine.
    pub fn take_pack(&self, pack: File) -> Result<()> {
        let git = self.git().args(["index-pack", "--stdin", "--fix-thin"]);
        let output = (git.into_command().stdin(pack).output()).context("cannot run git")?;
        if output.status.success() {
            Ok(())
        } else {
            Err(failure(&output))
        }
    }

    /// The user's ignore rules that no tree holds.
    pub fn uncommitted_ignore_rules(&self, usual_file: Option<std::path::PathBuf>) -> String {
        let asked = ["config", "--path", "core.excludesFile"];
        let configured = self.git().args(asked).maybe().ok().flatten();
        let files = configured.map(Into::into).or(usual_file).into_iter();
        let files = files.chain([self.common_dir.join("info/exclude")]);
        let texts = files.filter_map(|file| std::fs::read(file).ok());
        texts.map(|text| lossy(&text) + "\n").collect()
    }
}

impl Checkout {
    /// `tree` of `repo`, and then the tree of each submodule that this checkout has filled.
    pub fn trees_with_submodules(&self, repo: &Repo, tree: &TreeId) -> Result<Vec<PlacedTree>> {
        let mut trees = vec![PlacedTree {
            path: ".".into(),
            tree: tree.clone(),
            repo: Repo::at(&repo.common_dir),
        }];
        for submodule in self.submodules()? {
            let Some(inner) = Checkout::at(&self.work_tree.join(&submodule.path)) else {
                continue;
            };
            let entry = format!("{tree}:{}", submodule.path);
            let asked = ["rev-parse", "--quiet", "--verify", &entry];
            let Some(commit) = repo.git().args(asked).maybe()? else {
                continue;
            };
            let inner_repo = Repo::at(&inner.git_dir);
            let inner_tree = (inner_repo.tree_of(&CommitId(commit))).map_err(|error| {
                error.during(format_args!("in the submodule {}", submodule.path))
            })?;
            for mut placed in inner.trees_with_submodules(&inner_repo, &inner_tree)? {
                placed.path = match placed.path.as_str() {
                    "." => submodule.path.clone(),
                    deeper => format!("{}/{deeper}", submodule.path),
                };
                trees.push(placed);
            }
        }
        Ok(trees)
    }

    /// A file whose real content git's objects do not hold, and the name of what does.
    pub fn first_filtered_file(&self) -> Result<Option<(String, &'static str)>> {
        for (filter, keeper) in [("lfs", "Git LFS"), ("git-crypt", "git-crypt")] {
            let pattern = format!(":(attr:filter={filter})");
            let listing = self
                .git()
                .args(["ls-files", "-z", "--", &pattern])
                .bytes()?;
            if let Some(path) = fields(&listing).next() {
                return Ok(Some((lossy(path), keeper)));
            }
        }
        Ok(None)
    }
}
