//! Finds the paths that a manifest names, wherever the operator's variables have moved them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::process::env::Env;

/// Each variable, with the folder that it moves for every program.
pub const XDG_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_STATE_HOME", "~/.local/state"),
    ("XDG_CACHE_HOME", "~/.cache"),
];

pub struct Locator<'a> {
    pub env: &'a Env,
    pub moved_by: &'a BTreeMap<String, String>,
}

impl Locator<'_> {
    /// `written` starts with `/`, `~/` or `$VARIABLE`. It names nothing if that variable is not
    /// set.
    pub fn locate(&self, written: &str) -> Option<PathBuf> {
        if let Some(rest) = written.strip_prefix('$') {
            let (variable, rest) = rest.split_once('/').unwrap_or((rest, ""));
            return Some(self.variable(variable)?.join(rest).components().collect());
        }
        let own = self
            .moved_by
            .iter()
            .map(|(variable, folder)| (variable.as_str(), folder.as_str()));
        let moved = XDG_FOLDERS
            .into_iter()
            .chain(own)
            .filter_map(|(variable, folder)| {
                let rest = Path::new(written).strip_prefix(folder).ok()?;
                Some((folder.len(), self.variable(variable)?.join(rest)))
            });
        match moved.max_by_key(|(length, _)| *length) {
            Some((_, path)) => Some(path.components().collect()),
            None => self.expand(Path::new(written)),
        }
    }

    fn variable(&self, name: &str) -> Option<PathBuf> {
        self.expand(&self.env.path(name)?)
    }

    fn expand(&self, path: &Path) -> Option<PathBuf> {
        let path = match path.strip_prefix("~") {
            Ok(rest) => self.env.path("HOME")?.join(rest),
            Err(_) => path.into(),
        };
        path.is_absolute().then(|| path.components().collect())
    }
}
