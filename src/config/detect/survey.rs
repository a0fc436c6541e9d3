//! Reads the project's files for the detectors. A file that is missing or unreadable counts as
//! empty.

use std::cell::OnceCell;
use std::path::Path;

use crate::config::{FILE_LIMIT, read_text};
use crate::process::env::Env;

const MAX_DEPTH: usize = 6;
const MAX_FILES: usize = 50_000;
const INSTALLED_FOLDERS: [&str; 4] = ["node_modules", "site-packages", "vendor", "target"];
const AUTOMATION_FILES: [&str; 6] = [
    ".gitlab-ci.yml",
    ".circleci/config.yml",
    ".pre-commit-config.yaml",
    "Makefile",
    "justfile",
    "tox.ini",
];

pub struct Survey<'a> {
    pub top: &'a Path,
    pub env: &'a Env,
    files: OnceCell<Vec<String>>,
}

impl<'a> Survey<'a> {
    pub fn new(top: &'a Path, env: &'a Env) -> Self {
        Self {
            top,
            env,
            files: OnceCell::new(),
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.top.join(path).exists()
    }

    pub fn has_any(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has(path))
    }

    pub fn text(&self, path: &str) -> String {
        let place = self.top.join(path);
        if !place.is_file() {
            return String::new();
        }
        let file = std::fs::File::open(place).ok();
        file.and_then(|file| read_text(file, path, FILE_LIMIT).ok())
            .unwrap_or_default()
    }

    pub fn is_installed(&self, program: &str) -> bool {
        self.env.find_program(program, self.top).is_some()
    }

    /// The project's own files, in order, without the hidden and the ignored ones.
    pub fn files(&self) -> &[String] {
        self.files.get_or_init(|| {
            let walk = ignore::WalkBuilder::new(self.top)
                .max_depth(Some(MAX_DEPTH))
                .filter_entry(|entry| {
                    !INSTALLED_FOLDERS
                        .iter()
                        .any(|name| entry.file_name() == *name)
                })
                .build();
            let mut files: Vec<String> = walk
                .flatten()
                .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
                .filter_map(|entry| {
                    Some(
                        entry
                            .path()
                            .strip_prefix(self.top)
                            .ok()?
                            .to_str()?
                            .to_owned(),
                    )
                })
                .take(MAX_FILES)
                .collect();
            files.sort();
            files
        })
    }

    /// The first line of the project's CI, commit hooks or task runner that holds these words.
    pub fn automation_line(&self, words: &str) -> Option<String> {
        let workflows = std::fs::read_dir(self.top.join(".github/workflows"))
            .into_iter()
            .flatten()
            .flatten();
        let mut paths: Vec<_> = workflows
            .map(|entry| format!(".github/workflows/{}", entry.file_name().display()))
            .collect();
        paths.sort();
        paths.extend(AUTOMATION_FILES.map(String::from));
        paths.iter().find_map(|path| {
            let text = self.text(path);
            let mut lines = text
                .lines()
                .filter(|line| !line.trim_start().starts_with('#'));
            lines.find(|line| line.contains(words)).map(String::from)
        })
    }

    pub fn automates(&self, words: &str) -> bool {
        self.automation_line(words).is_some()
    }
}
