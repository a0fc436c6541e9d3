//! Points the paths in variables and arguments at this worktree.

use std::path::{Path, PathBuf};

use super::links;
use super::worktrees::{Content, Foreign, Worktrees};
use crate::process::env::Env;

/// Variables that say where the operator is, and not where code is.
const KEPT: [&str; 7] = [
    "HOME",
    "TMPDIR",
    "PWD",
    "OLDPWD",
    "SSH_AUTH_SOCK",
    "VIRTUAL_ENV",
    "_",
];
const KEPT_PREFIXES: [&str; 4] = ["SLUICE_", "TMUX", "XDG_", "DIRENV_"];
/// Variables that are lists even when they hold one path.
const LISTS: [&str; 12] = [
    "PATH",
    "PYTHONPATH",
    "NODE_PATH",
    "CLASSPATH",
    "GOPATH",
    "GEM_PATH",
    "RUBYLIB",
    "PERL5LIB",
    "CPATH",
    "LIBRARY_PATH",
    "LD_LIBRARY_PATH",
    "PKG_CONFIG_PATH",
];
/// What ends a path inside a longer text, such as compiler flags, a URL or a script.
const SEPARATORS: &[char] = &[
    ' ', '\t', '\n', ':', ';', ',', '=', '"', '\'', '(', ')', '<', '>', '|', '&', '?',
];

/// What to do with a path to another worktree's tools or data.
#[derive(Clone, Copy)]
enum LocalPaths {
    Keep,
    /// Use this worktree's, if it has them.
    PreferOwn,
}

struct Redirect<'a> {
    worktrees: &'a Worktrees,
    dir: &'a Path,
    local: LocalPaths,
}

pub fn redirect_variables(mut env: Env, worktrees: &Worktrees, dir: &Path) -> Env {
    let redirect = Redirect {
        worktrees,
        dir,
        local: LocalPaths::PreferOwn,
    };
    for (name, value) in env.clone().pairs() {
        if KEPT.contains(&&*name) || KEPT_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        let is_list = LISTS.contains(&&*name)
            || (value.contains(':')
                && value
                    .split(':')
                    .all(|entry| Path::new(entry).is_absolute() && !entry.contains(" -")));
        let redirected = if is_list {
            redirect.list(&value)
        } else {
            redirect.text(&value)
        };
        if redirected != value {
            env = env.with(&name, redirected);
        }
    }
    env
}

/// A path to ignored data stays, since a hook may be about to copy from it.
pub fn redirect_argument(word: &str, worktrees: &Worktrees, dir: &Path) -> String {
    Redirect {
        worktrees,
        dir,
        local: LocalPaths::Keep,
    }
    .text(word)
}

/// A program on the PATH may be a link into the checkout, as `npm link` makes them.
pub fn redirect_program(program: &str, env: &Env, worktrees: &Worktrees, dir: &Path) -> String {
    if program.contains('/') {
        return Redirect {
            worktrees,
            dir,
            local: LocalPaths::PreferOwn,
        }
        .text(program);
    }
    let foreign = env
        .find_program(program, dir)
        .and_then(|found| worktrees.locate(&found));
    match foreign.filter(|foreign| worktrees.content(foreign) != Content::Local) {
        Some(foreign) => worktrees.counterpart(&foreign).to_string_lossy().into(),
        None => program.into(),
    }
}

impl Redirect<'_> {
    fn locate(&self, path: &str) -> Option<Foreign> {
        let whole = self.dir.join(path);
        let may_leave = path.starts_with('/') || (path.starts_with("../") && whole.exists());
        if may_leave {
            self.worktrees.locate(&whole)
        } else {
            None
        }
    }

    fn list(&self, value: &str) -> String {
        let mut entries: Vec<String> = Vec::new();
        for entry in value.split(':') {
            let Some(foreign) = self.locate(entry) else {
                entries.push(entry.into());
                continue;
            };
            let own = self.worktrees.counterpart(&foreign);
            if self.worktrees.locate(&own).is_none() {
                entries.push(own.to_string_lossy().into());
            }
            if self.worktrees.content(&foreign) == Content::Local
                && !self.leads_on_to_code(&foreign)
            {
                entries.push(entry.into());
            }
        }
        entries.join(":")
    }

    /// A workspace's `node_modules` has links to the packages beside it.
    fn leads_on_to_code(&self, foreign: &Foreign) -> bool {
        let path = foreign.path();
        path.ends_with("node_modules")
            && links::links_to_code(&path, self.worktrees).next().is_some()
    }

    fn replacement(&self, path: &str) -> Option<PathBuf> {
        let foreign = self.locate(path)?;
        let own = self.worktrees.counterpart(&foreign);
        match (self.worktrees.content(&foreign), self.local) {
            (Content::Local, LocalPaths::Keep) => None,
            (Content::Local, LocalPaths::PreferOwn) if !own.exists() => None,
            _ if path.ends_with('/') => Some(own.join("")),
            _ => Some(own),
        }
    }

    fn text(&self, text: &str) -> String {
        if (text.starts_with('/') || text.starts_with("../")) && self.dir.join(text).exists() {
            return self
                .replacement(text)
                .map_or(text.into(), |path| path.to_string_lossy().into());
        }
        let mut redirected = String::new();
        let mut rest = text;
        while let Some(slash) = rest.find('/') {
            // The slashes of `file:///path` belong to the URL, and two begin a host's name.
            let slashes = rest[slash..].len() - rest[slash..].trim_start_matches('/').len();
            let (before, from_path) = rest.split_at(slash + slashes - 1);
            let (path, after) = from_path.split_at(self.length_of_path(from_path));
            redirected.push_str(before);
            let is_path = slashes != 2 && path_may_follow(&text[..text.len() - rest.len() + slash]);
            let replacement = if is_path {
                self.replacement(path)
            } else {
                None
            };
            match replacement {
                Some(own) => redirected.push_str(&own.to_string_lossy()),
                None => redirected.push_str(path),
            }
            rest = after;
        }
        redirected + rest
    }

    /// A worktree's own path may hold separators, such as a space.
    fn length_of_path(&self, text: &str) -> usize {
        let tops = self
            .worktrees
            .others
            .iter()
            .chain([&self.worktrees.own])
            .filter_map(|top| top.to_str());
        let known = tops
            .filter(|top| text.starts_with(top))
            .map(str::len)
            .max()
            .unwrap_or(0);
        text[known..]
            .find(SEPARATORS)
            .map_or(text.len(), |length| known + length)
    }
}

/// Whether a slash after this text begins an absolute path, as it does after a space or `-I`.
fn path_may_follow(before: &str) -> bool {
    // A quote that follows a word closes it, as in `"$HOME"/bin`.
    let word = before
        .trim_end_matches(['"', '\''])
        .rsplit(SEPARATORS)
        .next()
        .unwrap_or_default();
    ["", "@", "-I", "-L", "-F", "-B", "-C", "-r", "-isystem"].contains(&word)
}
