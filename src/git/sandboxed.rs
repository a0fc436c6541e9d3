//! What git outside must know of a worktree whose files a sandbox writes, and the hooks that it
//! lends to one.

use std::fs;
use std::path::{Path, PathBuf};

use super::run::Git;
use super::{Checkout, Repo, fields, lossy, path_of};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::CommitId;
use crate::process;

/// In the git dir of a worktree that holds a sandbox's code.
const MARK: &str = "sluice-sandboxed";
/// The settings that hooks commonly read. The rest of the operator's config may hold credentials.
const HOOK_SETTINGS: &str = r"^(hooks?\.|secrets\.|gerrit\.|core\.(whitespace|commentchar)$)";
/// The settings that name a program for git to run on a worktree's files.
const DRIVERS: &str =
    r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver|diff\..*\.textconv)$";

/// One entry of `git config --list`.
pub(super) struct Setting {
    pub key: String,
    pub value: String,
}

impl Checkout {
    /// From now on Sluice's git runs no hook in this worktree: a hook may be one of its files, or
    /// run one.
    pub fn mark_sandboxed(&self) -> Result<()> {
        if self.is_sandboxed() {
            Ok(())
        } else {
            process::write_file(&self.git_dir.join(MARK), "")
        }
    }

    pub(super) fn is_sandboxed(&self) -> bool {
        self.git_dir.join(MARK).exists()
    }

    pub(super) fn settings(&self, pattern: &str) -> Result<Vec<Setting>> {
        let listing = self
            .git()
            .args(["config", "-z", "--get-regexp", pattern])
            .maybe()?
            .unwrap_or_default();
        let entries = listing
            .split('\0')
            .filter_map(|entry| entry.split_once('\n'));
        Ok(entries
            .map(|(key, value)| Setting {
                key: key.into(),
                value: value.into(),
            })
            .collect())
    }

    /// git runs filters and merge drivers outside, so one that is a script of the worktree would be
    /// the sandbox's.
    pub fn refuse_own_drivers(&self) -> Result<()> {
        for Setting { key, value } in self.settings(DRIVERS)? {
            let words = shlex::split(&value).unwrap_or_default();
            let is_script = |word: &&String| {
                Path::new(word).is_relative() && self.work_tree.join(word).is_file()
            };
            if let Some(script) = words.iter().find(is_script) {
                return Err(Error::refused(format!(
                    "git's {key} runs {script} from the worktree, so a sandbox could have its \
                     code run outside"
                ))
                .hint("give that setting the script's full path in your own checkout"));
            }
            if let Some(program) = loader_of_local_code(&words) {
                return Err(Error::refused(format!(
                    "git's {key} runs {program}, which loads code from the worktree, so a \
                     sandbox could have its code run outside"
                ))
                .hint(
                    "give that setting the full path of an installed program, or give Python \
                     the option -P",
                ));
            }
        }
        Ok(())
    }

    /// The paths of the submodules in the index.
    pub fn gitlinks(&self) -> Result<Vec<PathBuf>> {
        let listing = self.git().args(["ls-files", "-z", "--stage"]).bytes()?;
        let mut paths = gitlinks_in(&listing);
        paths.dedup();
        Ok(paths)
    }

    /// As it is written in the config.
    fn hooks_setting(&self) -> Result<Option<PathBuf>> {
        Ok(self
            .git()
            .args(["config", "--type=path", "core.hooksPath"])
            .maybe()?
            .map(PathBuf::from))
    }

    pub fn has_any_hook(&self, names: &[&str]) -> Result<bool> {
        let folder = self.work_tree.join(
            self.git()
                .args(["rev-parse", "--git-path", "hooks"])
                .line()?,
        );
        Ok(names
            .iter()
            .any(|name| folder.join(name).symlink_metadata().is_ok())
            || !self.settings(r"^hook\.")?.is_empty())
    }
}

/// The program in a command that looks for code in its working folder, as `npx` and `python -m` do.
fn loader_of_local_code(words: &[String]) -> Option<&str> {
    const LOADERS: [&str; 12] = [
        "npx", "npm", "pnpm", "yarn", "bun", "bunx", "bundle", "uv", "poetry", "cargo", "make",
        "just",
    ];
    let has_any = |options: &[&str]| words.iter().any(|word| options.contains(&word.as_str()));
    let imports_from_here = has_any(&["-m", "-c"]) && !has_any(&["-P", "-I"]);
    let mut names = words.iter().filter_map(|word| word.rsplit('/').next());
    names.find(|name| LOADERS.contains(name) || (name.starts_with("python") && imports_from_here))
}

fn gitlinks_in(listing: &[u8]) -> Vec<PathBuf> {
    let links = fields(listing).filter(|entry| entry.starts_with(b"160000"));
    links
        .filter_map(|entry| Some(path_of(entry.splitn(2, |byte| *byte == b'\t').nth(1)?).into()))
        .collect()
}

impl Repo {
    /// The same repository, for checking out or pushing a sandbox's code with no hook.
    pub fn without_hooks(&self) -> Self {
        Self {
            runs_no_hooks: true,
            ..Self::at(&self.common_dir)
        }
    }

    /// A running sandbox has only the submodules fixed in place that the checkout had when it
    /// started.
    pub fn refuse_new_submodules(&self, checkout: &Checkout, commit: &CommitId) -> Result<()> {
        let wanted = gitlinks_in(
            &self
                .git()
                .args(["ls-tree", "-r", "-d", "-z", &commit.0])
                .bytes()?,
        );
        if wanted.is_empty() {
            return Ok(());
        }
        let present = checkout.gitlinks()?;
        match wanted.iter().find(|path| !present.contains(path)) {
            None => Ok(()),
            Some(path) => Err(Error::refused(format!(
                "{} has a submodule at {}, and a sandboxed lane cannot take a new one",
                commit.short(),
                path.display()
            ))
            .hint("add submodules outside the sandbox; a lane that is opened afterwards has them")),
        }
    }

    /// Gives a new private repository the operator's hooks, with the settings and refs that hooks
    /// look at.
    pub fn lend_hooks(&self, checkout: &Checkout, private: &Path) -> Result<()> {
        let git = || {
            Git::in_dir(private)
                .arg("--git-dir")
                .arg(private)
                .config(&["core.hooksPath=/dev/null"])
        };
        for Setting { key, value } in checkout.settings(HOOK_SETTINGS)? {
            git().args(["config", "--add", "--", &key, &value]).run()?;
        }
        let format =
            "--format=%(if)%(symref)%(then)option no-deref%0a%(end)update %(refname) %(objectname)";
        let refs = self
            .git()
            .args(["for-each-ref", format, "refs/remotes", "refs/tags"])
            .bytes()?;
        git()
            .args(["update-ref", "--stdin"])
            .input(lossy(&refs))
            .run()?;
        let folder = match checkout.hooks_setting()? {
            // It is in the worktree, where a link could lead anywhere, so only the sandbox reads
            // it.
            Some(folder) if folder.is_relative() => folder,
            outside => {
                let folder = outside.unwrap_or_else(|| self.common_dir.join("hooks"));
                let copy = private.join("hooks");
                copy_folder(&folder, &copy)
                    .context(format_args!("cannot copy {}", folder.display()))?;
                copy
            }
        };
        git().args(["config", "core.hooksPath"]).arg(folder).run()
    }
}

fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    for entry in walkdir::WalkDir::new(from)
        .follow_links(true)
        .into_iter()
        .flatten()
    {
        let place = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        if entry.file_type().is_dir() {
            fs::create_dir_all(place)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), place)?;
        }
    }
    Ok(())
}
