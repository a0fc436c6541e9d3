//! Refs, history and objects. Each read tries git2, and asks the git program where git2 cannot say.

use git2::Oid;

use serde::{Deserialize, Serialize};

use super::run::Git;
use super::{Checkout, Repo, Scratch, fields, lossy};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{BlobId, CommitId, Timestamp, TreeId};
use crate::model::lane::Lane;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Blob {
    Bytes(Vec<u8>),
    TooLarge(u64),
}

pub struct Commit {
    pub id: CommitId,
    pub parent: Option<CommitId>,
    pub message: String,
}

/// git2 parses all of `packed-refs` to list any ref, where the git program searches it.
const MAX_PACKED_REFS_TO_PARSE: u64 = 64 << 10;

fn oid(hex: &str) -> Option<Oid> {
    if hex.len() == 40 {
        hex.parse().ok()
    } else {
        None
    }
}

impl Repo {
    /// Reads with git2. `None` means that the git program has to be asked.
    fn with_git2<T>(&self, read: impl FnOnce(&git2::Repository) -> Option<T>) -> Option<T> {
        let open = || git2::Repository::open_bare(&self.common_dir).ok();
        read(self.reader.get_or_init(open).as_ref()?)
    }

    /// The tip of a local branch.
    pub fn branch(&self, name: &str) -> Result<Option<CommitId>> {
        self.reference(&format!("refs/heads/{name}"))
    }

    /// The tip of the branch that a lane is measured against.
    pub fn base_tip(&self, lane: &Lane) -> Result<Option<CommitId>> {
        match &lane.opening.remote {
            Some(remote) => self.remote_branch(remote, &lane.opening.base),
            None => self.branch(&lane.opening.base),
        }
    }

    pub(super) fn reference(&self, name: &str) -> Result<Option<CommitId>> {
        let quick = self.with_git2(|repo| match repo.refname_to_id(name) {
            Ok(id) => Some(Some(CommitId(id.to_string()))),
            Err(error) => (error.code() == git2::ErrorCode::NotFound).then_some(None),
        });
        quick.map_or_else(|| commit(self.git(), name), Ok)
    }

    pub fn branches(&self) -> Result<Vec<String>> {
        let quick = self.with_git2(|repo| {
            let branches = repo.branches(Some(git2::BranchType::Local)).ok()?;
            branches
                .map(|found| Some(lossy(found.ok()?.0.name_bytes().ok()?)))
                .collect()
        });
        let ask = || {
            self.git()
                .args(["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"])
                .line()
        };
        quick.map_or_else(|| Ok(ask()?.lines().map(String::from).collect()), Ok)
    }

    /// A branch that keeps git from making one of this name: the same, or one with a name that
    /// would have to be both a file and a folder.
    pub fn branch_in_the_way(&self, name: &str) -> Result<Option<String>> {
        let folders = name.match_indices('/').map(|(end, _)| &name[..end]);
        for other in folders.chain([name]) {
            if self.branch(other)?.is_some() {
                return Ok(Some(other.into()));
            }
        }
        let folder = format!("refs/heads/{name}/");
        let packed = self.common_dir.join("packed-refs").metadata();
        let quick = self.with_git2(|repo| {
            if packed.is_ok_and(|file| file.len() > MAX_PACKED_REFS_TO_PARSE) {
                return None;
            }
            match repo.references_glob(&format!("{folder}*")).ok()?.next() {
                Some(found) => Some(lossy(found.ok()?.name_bytes())),
                None => Some(String::new()),
            }
        });
        let list = ["for-each-ref", "--count=1", "--format=%(refname)", &folder];
        let inner = quick.map_or_else(|| self.git().args(list).line(), Ok)?;
        Ok(inner.strip_prefix("refs/heads/").map(String::from))
    }

    /// The tip of the branch that a local branch tracks.
    pub fn upstream(&self, name: &str) -> Option<CommitId> {
        let quick = self.with_git2(|repo| {
            let upstream = repo
                .find_branch(name, git2::BranchType::Local)
                .ok()?
                .upstream()
                .ok();
            Some(
                upstream
                    .and_then(|branch| branch.get().target())
                    .map(|id| CommitId(id.to_string())),
            )
        });
        quick.unwrap_or_else(|| {
            commit(self.git(), &format!("{name}@{{upstream}}"))
                .ok()
                .flatten()
        })
    }

    /// What the user typed, as a commit and as the full name of a ref if it is one.
    pub fn resolve(
        &self,
        from: Option<&Checkout>,
        revision: &str,
    ) -> Result<Option<(CommitId, String)>> {
        let git = || from.map_or_else(|| self.git(), Checkout::git);
        let Some(commit) = commit(git(), revision).ok().flatten() else {
            return Ok(None);
        };
        let name = git().args([
            "rev-parse",
            "--verify",
            "--symbolic-full-name",
            "--end-of-options",
            revision,
        ]);
        Ok(Some((commit, name.line()?)))
    }

    /// The branch that HEAD is on: the checkout's, or without one the repository's own.
    pub fn head_branch(&self, checkout: Option<&Checkout>) -> Result<Option<String>> {
        let git_dir = checkout.map_or(&self.common_dir, |checkout| &checkout.git_dir);
        let written = self.with_git2(|_| std::fs::read_to_string(git_dir.join("HEAD")).ok());
        let target = match written {
            Some(head) => head.trim_end().strip_prefix("ref: ").map(String::from),
            None => Git::in_dir(git_dir)
                .arg("--git-dir")
                .arg(git_dir)
                .args(["symbolic-ref", "-q", "HEAD"])
                .maybe()?,
        };
        Ok(target.and_then(|target| target.strip_prefix("refs/heads/").map(String::from)))
    }

    pub fn head(&self, checkout: &Checkout) -> Result<CommitId> {
        let git_dir = &checkout.git_dir;
        let found = match self.head_branch(Some(checkout))? {
            Some(branch) => self.branch(&branch)?,
            None => commit(Git::in_dir(git_dir).arg("--git-dir").arg(git_dir), "HEAD")?,
        };
        found.ok_or_else(|| {
            Error::refused(format!(
                "HEAD in {} names no commit",
                checkout.work_tree.display()
            ))
        })
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        let quick = self.with_git2(|repo| {
            Some(
                repo.find_commit(oid(&commit.0)?)
                    .ok()?
                    .tree_id()
                    .to_string(),
            )
        });
        let ask = || {
            self.git()
                .args(["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
                .line()
        };
        quick.map_or_else(ask, Ok).map(TreeId)
    }

    pub(super) fn commit_time(&self, commit: &CommitId) -> Option<Timestamp> {
        let quick =
            self.with_git2(|repo| Some(repo.find_commit(oid(&commit.0)?).ok()?.time().seconds()));
        let ask = || {
            let log = [
                "log",
                "-1",
                "--no-show-signature",
                "--format=%ct",
                &commit.0,
                "--",
            ];
            self.git().args(log).line().ok()?.parse().ok()
        };
        Some(Timestamp(quick.or_else(ask)?.saturating_mul(1_000)))
    }

    pub fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>> {
        Ok(self
            .git()
            .args(["rev-parse", &format!("{commit}^@")])
            .line()?
            .lines()
            .map(|id| CommitId(id.into()))
            .collect())
    }

    pub fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>> {
        if a == b {
            return Ok(Some(a.clone()));
        }
        let quick = self.with_git2(|repo| {
            repo.merge_base(oid(&a.0)?, oid(&b.0)?)
                .ok()
                .map(|id| id.to_string())
        });
        let found = quick.map_or_else(
            || self.git().args(["merge-base", &a.0, &b.0]).maybe(),
            |id| Ok(Some(id)),
        )?;
        Ok(found.map(CommitId))
    }

    /// A commit that cannot be read is no one's ancestor.
    pub fn contains(&self, tip: &CommitId, ancestor: &CommitId) -> bool {
        self.merge_base(tip, ancestor)
            .is_ok_and(|base| base.as_ref() == Some(ancestor))
    }

    /// The messages of the last 50 of `commits`.
    pub fn messages(&self, head: &CommitId, known: &[&CommitId]) -> Result<Vec<String>> {
        let commits = self.commits(head, known)?;
        let too_old = commits.len().saturating_sub(50);
        let messages = commits
            .into_iter()
            .skip(too_old)
            .map(|commit| commit.message);
        Ok(messages.filter(|message| !message.is_empty()).collect())
    }

    /// The commits that `head` has and none of `known` has, oldest first and without merges.
    pub fn commits(&self, head: &CommitId, known: &[&CommitId]) -> Result<Vec<Commit>> {
        let log = [
            "log",
            "--no-show-signature",
            "-z",
            "--reverse",
            "--no-merges",
            "--format=%H %P%n%B",
        ];
        let log = self
            .git()
            .args(log)
            .args([&head.0, "--not"])
            .args(known.iter().map(|id| &id.0));
        let commit = |entry: String| {
            let (ids, message) = entry.split_once('\n')?;
            let mut ids = ids.split_whitespace().map(|id| CommitId(id.into()));
            Some(Commit {
                id: ids.next()?,
                parent: ids.next(),
                message: message.into(),
            })
        };
        Ok(fields(&log.arg("--").bytes()?)
            .map(lossy)
            .filter_map(commit)
            .collect())
    }

    /// A file's blob in a commit.
    pub fn file(&self, commit: &CommitId, path: &str) -> Result<Option<BlobId>> {
        let quick = self.with_git2(|repo| {
            let tree = repo.find_commit(oid(&commit.0)?).ok()?.tree().ok()?;
            match tree.get_path(path.as_ref()) {
                Ok(entry) => Some(Some(entry.id().to_string())),
                // A folder that a partial clone has yet to fetch is an error of another class.
                Err(error) => {
                    let is_absent = error.code() == git2::ErrorCode::NotFound
                        && error.class() == git2::ErrorClass::Tree;
                    is_absent.then_some(None)
                }
            }
        });
        let ask = || {
            self.git()
                .args([
                    "rev-parse",
                    "--quiet",
                    "--verify",
                    &format!("{commit}:{path}"),
                ])
                .maybe()
        };
        Ok(quick.map_or_else(ask, Ok)?.map(BlobId))
    }

    pub fn blob(&self, id: &BlobId, limit: u64, scratch: Option<&Scratch>) -> Result<Blob> {
        let read = |objects: git2::Odb| {
            let id = oid(&id.0)?;
            let size = objects.read_header(id).ok()?.0 as u64;
            Some(if size > limit {
                Blob::TooLarge(size)
            } else {
                Blob::Bytes(objects.read(id).ok()?.data().into())
            })
        };
        let in_scratch = || {
            let objects = git2::Odb::new().ok()?;
            objects.add_disk_alternate(scratch?.path().to_str()?).ok()?;
            read(objects)
        };
        let quick = self.with_git2(|repo| read(repo.odb().ok()?).or_else(in_scratch));
        let ask = |what: &str| self.seeing(scratch).args(["cat-file", what, &id.0]);
        match quick {
            Some(blob) => Ok(blob),
            None => match ask("-s").line()?.parse().unwrap_or(u64::MAX) {
                size if size > limit => Ok(Blob::TooLarge(size)),
                _ => ask("blob").bytes().map(Blob::Bytes),
            },
        }
    }

    pub fn is_branch_name(&self, name: &str) -> bool {
        !name.starts_with('-')
            && name != "HEAD"
            && git2::Reference::is_valid_name(&format!("refs/heads/{name}"))
    }

    /// Keeps an object, and all that it reaches, from git's garbage collection.
    pub fn keep(&self, name: &str, object: &str) -> Result<()> {
        let name = format!("refs/sluice/{name}");
        if self
            .with_git2(|repo| repo.refname_to_id(&name).ok())
            .is_some_and(|kept| kept.to_string() == object)
        {
            return Ok(());
        }
        self.git().args(["update-ref", &name, object]).run()
    }

    /// Of the kept commits whose names match, the last by name.
    pub fn last_kept(&self, pattern: &str) -> Result<Option<CommitId>> {
        let listed = self
            .git()
            .args([
                "for-each-ref",
                "--format=%(objectname)",
                &format!("refs/sluice/{pattern}"),
            ])
            .line()?;
        Ok(listed.lines().last().map(|id| CommitId(id.into())))
    }

    pub fn keeps(&self, name: &str) -> bool {
        self.reference(&format!("refs/sluice/{name}"))
            .is_ok_and(|kept| kept.is_some())
    }

    /// The trees, and not the commits, that are kept with this name or in this folder.
    pub fn kept_trees(&self, name: &str) -> Result<Vec<TreeId>> {
        let list = ["for-each-ref", "--format=%(objecttype) %(objectname)"];
        let listed = self
            .git()
            .args(list)
            .arg(format!("refs/sluice/{name}"))
            .line()?;
        let trees = listed.lines().filter_map(|line| line.strip_prefix("tree "));
        Ok(trees.map(|tree| TreeId(tree.into())).collect())
    }

    /// Lets go of the kept objects with these names, or in these folders.
    pub fn release(&self, names: &[String]) -> Result<()> {
        let mut orders = Vec::new();
        // A command line has a limited length.
        for names in names.chunks(1_000) {
            let list = self
                .git()
                .args(["for-each-ref", "--format=delete %(refname)"]);
            orders.extend(
                list.args(names.iter().map(|name| format!("refs/sluice/{name}")))
                    .bytes()?,
            );
        }
        self.git()
            .args(["update-ref", "--stdin"])
            .input(orders)
            .run()
    }

    /// Whether one of the commits is on no branch or tag, and never was on `branch`.
    pub fn any_stray(&self, commits: &[CommitId], branch: &str) -> Result<bool> {
        let past = self
            .git()
            .args([
                "rev-list",
                "--walk-reflogs",
                &format!("refs/heads/{branch}"),
                "--",
            ])
            .line()
            .unwrap_or_default();
        let asked: String = commits
            .iter()
            .map(|commit| format!("{commit}\n"))
            .chain(past.lines().map(|commit| format!("^{commit}\n")))
            .collect();
        Ok(!self
            .git()
            .args([
                "rev-list",
                "--max-count=1",
                "--stdin",
                "--not",
                "--branches",
                "--tags",
                "--remotes",
            ])
            .input(asked)
            .bytes()?
            .is_empty())
    }

    /// Whether a remote's branch had the commit when it was last fetched or pushed.
    pub fn is_pushed(&self, commit: &CommitId) -> Result<bool> {
        Ok(!self
            .git()
            .args([
                "for-each-ref",
                "--count=1",
                "--contains",
                &commit.0,
                "refs/remotes",
            ])
            .bytes()?
            .is_empty())
    }

    /// A bookkeeping commit. It is on no branch, and runs no hook.
    pub fn synthetic_commit(
        &self,
        tree: &TreeId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let commit = ["commit-tree", "--no-gpg-sign", &tree.0, "-m", message];
        self.git()
            .by_sluice()
            .args(commit)
            .args(parents.iter().flat_map(|parent| ["-p", &parent.0]))
            .line()
            .map(CommitId)
    }

    pub fn has_identity(&self) -> bool {
        self.git()
            .args(["var", "GIT_COMMITTER_IDENT"])
            .run()
            .is_ok()
    }
}

fn commit(git: Git, revision: &str) -> Result<Option<CommitId>> {
    let asked = [
        "rev-parse",
        "--quiet",
        "--verify",
        "--end-of-options",
        &format!("{revision}^{{commit}}"),
    ];
    Ok(git.args(asked).maybe()?.map(CommitId))
}
