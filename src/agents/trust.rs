//! Reads which folders the user has told an agent to trust. Nothing is ever written there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

#[derive(Default)]
pub struct Decisions {
    /// Each also covers the folders below it.
    trees: BTreeMap<PathBuf, bool>,
    single_folders: Vec<PathBuf>,
}

fn read_json(file: &Path) -> Value {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let text = text.trim_start_matches('\u{feff}');
    jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap_or_default()
}

impl Decisions {
    /// Pi's values are booleans, and Gemini's are words.
    pub fn add_file(&mut self, file: &Path) {
        for (folder, value) in read_json(file).as_object().into_iter().flatten() {
            let folder = Path::new(folder);
            match (value.as_bool(), value.as_str()) {
                (Some(is_trusted), _) => self.add(folder, is_trusted),
                (_, Some("TRUST_PARENT")) => self.add(folder.parent().unwrap_or(folder), true),
                (_, Some(level)) => self.add(folder, level == "TRUST_FOLDER"),
                (None, None) => {}
            }
        }
    }

    /// As Cursor keeps them.
    pub fn add_markers(&mut self, folder: &Path) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let marker = read_json(&entry.path().join(".workspace-trusted"));
            if let Some(trusted) = marker["workspacePath"].as_str() {
                self.single_folders.push(trusted.into());
            }
        }
    }

    fn add(&mut self, folder: &Path, is_trusted: bool) {
        if folder.is_absolute()
            && let Ok(real) = folder.canonicalize()
        {
            *self.trees.entry(real).or_insert(true) &= is_trusted;
        }
    }

    fn of(&self, folder: &Path) -> Option<bool> {
        let real = folder.canonicalize().unwrap_or_else(|_| folder.into());
        let inherited = real
            .ancestors()
            .find_map(|step| self.trees.get(step).copied());
        inherited.or(self.single_folders.contains(&real).then_some(true))
    }

    /// Whether the repository is trusted, and the user has not said otherwise of the worktree.
    pub fn extend_to(&self, repository: &Path, worktree: &Path) -> bool {
        self.of(repository) == Some(true) && self.of(worktree) != Some(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trust_in_the_repository_itself_reaches_a_worktree() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name: &str| dir.path().join(name);
        for folder in ["shop/src", "shop.lanes/a", "other", "markers/shop"] {
            std::fs::create_dir_all(path(folder)).unwrap();
        }
        let extends =
            |decisions: &Decisions| decisions.extend_to(&path("shop"), &path("shop.lanes/a"));
        let write = |name, text: &str| {
            let text = text.replace('@', &dir.path().to_string_lossy());
            std::fs::write(path(name), text).unwrap();
        };
        for (text, expected) in [
            (r#"{"@/shop": true}"#, true),
            ("\u{feff}{\"@/shop/\": \"TRUST_FOLDER\"} // Mine", true),
            (r#"{"@/shop/src": "TRUST_PARENT"}"#, true),
            (r#"{"@/shop/src": true, "@/other": true}"#, false),
            (r#"{"@": true, "@/shop": "DO_NOT_TRUST"}"#, false),
            (r#"{"@/shop": true, "@/shop.lanes": false}"#, false),
            (r#"{"@/shop": null}"#, false),
            (r#"{"@/shop": true"#, false),
        ] {
            write("trust.json", text);
            let mut decisions = Decisions::default();
            decisions.add_file(&path("trust.json"));
            assert_eq!(extends(&decisions), expected, "{text}");
        }
        for (folder, expected) in [("shop", true), ("other", false), ("", false)] {
            let marker = format!(r#"{{"workspacePath": "@/{folder}"}}"#);
            write("markers/shop/.workspace-trusted", &marker);
            let mut decisions = Decisions::default();
            decisions.add_markers(&path("markers"));
            assert_eq!(extends(&decisions), expected);
        }
    }
}
