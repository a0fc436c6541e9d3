//! Tells whether a path leads into another worktree, and to what kind of thing.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use crate::git::Checkout;
use crate::ops::Project;

/// Folders with these names hold what a build made of the project's code.
const BUILD_FOLDERS: [&str; 14] = [
    "target",
    "build",
    "builddir",
    "_build",
    ".build",
    "dist",
    "dist-newstyle",
    "out",
    "obj",
    "zig-out",
    ".next",
    ".nuxt",
    ".output",
    ".stack-work",
];
const BUILD_PREFIXES: [&str; 3] = ["build-", "cmake-build-", "bazel-"];
/// These are build output too when git ignores them, except within a folder of tools.
const OUTPUT_FOLDERS: [&str; 4] = ["bin", "lib", "gen", "generated"];

pub struct Worktrees {
    pub own: PathBuf,
    pub others: Vec<PathBuf>,
    pub git_dir: PathBuf,
    /// Whether `own` is the operator's checkout.
    pub is_checkout: bool,
    home: Option<PathBuf>,
}

/// A path in another worktree.
pub struct Foreign {
    pub top: PathBuf,
    pub relative: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Source,
    Build,
    /// Ignored, and not made from the project's code: tools, dependencies, data and settings.
    Local,
}

impl Foreign {
    pub fn path(&self) -> PathBuf {
        join(&self.top, &self.relative)
    }
}

/// Like `Path::join`, but an empty `relative` adds no slash.
fn join(top: &Path, relative: &Path) -> PathBuf {
    top.components().chain(relative.components()).collect()
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

pub fn is_build_folder(name: &str) -> bool {
    BUILD_FOLDERS.contains(&name) || BUILD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub fn is_python_environment(dir: &Path) -> bool {
    dir.join("pyvenv.cfg").is_file() || dir.join("conda-meta").is_dir()
}

/// The path with its links and `..` followed, as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved = real(&resolved.join(part));
        }
    }
    resolved
}

impl Worktrees {
    /// Starts no process.
    pub fn around(project: &Project, top: &Path) -> Self {
        let own = real(top);
        let checkout = project.location.checkout.as_deref().map(real);
        let mut others: Vec<_> = project
            .repo
            .worktree_tops()
            .iter()
            .map(|top| real(top))
            .collect();
        others.extend(checkout.clone());
        others.retain(|other| *other != own);
        others.sort();
        others.dedup();
        Self {
            is_checkout: checkout.as_ref() == Some(&own),
            own,
            others,
            git_dir: real(&project.repo.common_dir),
            home: project.local().home().as_deref().map(real),
        }
    }

    /// The innermost worktree that holds a path with no links in it, since lanes may be inside the
    /// checkout.
    fn owner(&self, real: &Path) -> Option<&PathBuf> {
        let holders = self
            .others
            .iter()
            .chain([&self.own])
            .filter(|top| real.starts_with(top));
        holders.max_by_key(|top| top.as_os_str().len())
    }

    pub fn is_own(&self, path: &Path) -> bool {
        self.owner(&resolve(path)) == Some(&self.own)
    }

    /// Where an absolute path is in another worktree. It need not exist, and may end in a link that
    /// leads on.
    pub fn locate(&self, path: &Path) -> Option<Foreign> {
        for ancestor in path.ancestors() {
            let rest = path.strip_prefix(ancestor).ok()?;
            if rest.components().any(|part| part == Component::ParentDir) {
                return None;
            }
            let Ok(real) = ancestor.canonicalize() else {
                continue;
            };
            let Some(top) = self.owner(&real) else {
                continue;
            };
            // A bare repository may hold its worktrees.
            let is_in_git_dir = real.starts_with(&self.git_dir) && !top.starts_with(&self.git_dir);
            if *top == self.own || is_in_git_dir {
                return None;
            }
            return Some(Foreign {
                top: top.clone(),
                relative: join(real.strip_prefix(top).ok()?, rest),
            });
        }
        None
    }

    /// The same path in this worktree.
    pub fn counterpart(&self, foreign: &Foreign) -> PathBuf {
        join(&self.own, &foreign.relative)
    }

    pub fn content(&self, foreign: &Foreign) -> Content {
        let path = foreign.path();
        let mut folders = path.ancestors().take_while(|folder| *folder != foreign.top);
        // A repository of dotfiles holds all of the operator's tools, and seldom ignores them.
        let holds_home = self
            .home
            .as_ref()
            .is_some_and(|home| home.starts_with(&foreign.top));
        if folders.any(is_python_environment) || (holds_home && !self.counterpart(foreign).exists())
        {
            return Content::Local;
        }
        let ignored =
            Checkout::at(&foreign.top).and_then(|other| other.ignored_ancestor(&foreign.relative));
        match ignored {
            None => Content::Source,
            Some(ignored) if is_build_output(&foreign.top, &ignored) => Content::Build,
            Some(_) => Content::Local,
        }
    }
}

/// `ignored` is the outermost part of some path that git ignores.
fn is_build_output(top: &Path, ignored: &Path) -> bool {
    for name in ignored.iter().map(|name| name.to_string_lossy()) {
        if is_build_folder(&name) || OUTPUT_FOLDERS.contains(&&*name) {
            return true;
        }
        if name.starts_with('.') || ["node_modules", "tools", "vendor"].contains(&&*name) {
            return false;
        }
    }
    let path = top.join(ignored);
    let is_program = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o100 != 0);
    is_program
        || ["CMakeCache.txt", "build.ninja", ".rustc_info.json"]
            .iter()
            .any(|sign| path.join(sign).exists())
}
