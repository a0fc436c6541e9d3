//! Reads a lane's changed files for what could hold it.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::config::{Origin, Settings, Source};
use crate::git::{Blob, Repo, Scratch};
use crate::model::base::change::{FileChange, Side};
use crate::model::base::hook::Hook;
use crate::model::base::ids::CommitId;
use crate::model::evidence::base_tests::{self, Files, TestEdit};
use crate::model::evidence::hold::{Finding, HoldKind, doctests, lines, link, rust_tests};
use crate::model::evidence::plan::Plan;
use crate::model::evidence::test_files;
use crate::model::landing::queue::CONFIG;
use crate::model::lane::Lane;
use crate::ops::Project;
use crate::ops::project::{checkout_of, secrets};

const MAX_FILE_BYTES: u64 = 8 << 20;
const LINK_MODE: &str = "120000";
pub(super) const IS_A_COPY: &str =
    "Sluice copied this file from your checkout, as .worktreeinclude asks";

#[derive(Debug, Default)]
pub struct Scan {
    pub findings: Vec<Finding>,
    pub test_edits: Vec<TestEdit>,
}

/// The files of a base commit, and of a snapshot whose objects may be in `scratch`.
#[derive(Clone, Copy)]
pub struct TreeFiles<'a> {
    pub repo: &'a Repo,
    pub base: &'a CommitId,
    pub scratch: Option<&'a Scratch>,
}

impl Files for TreeFiles<'_> {
    fn text(&self, version: &Side) -> Option<String> {
        let Side::File { blob, .. } = version else {
            return None;
        };
        match self.repo.blob(blob, MAX_FILE_BYTES, self.scratch).ok()? {
            Blob::Bytes(bytes) => Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
            Blob::TooLarge(_) => None,
        }
    }

    fn base_has(&self, path: &str) -> bool {
        self.repo
            .file(self.base, path)
            .is_ok_and(|found| found.is_some())
    }

    fn base_text(&self, path: &str) -> Option<String> {
        let blob = self.repo.file(self.base, path).ok()??;
        self.text(&Side::File {
            blob,
            mode: String::new(),
        })
    }
}

impl Scan {
    pub fn of(
        project: &Project,
        lane: &Lane,
        plan: &Plan,
        changes: &[FileChange],
        files: &TreeFiles,
    ) -> Self {
        let known = LazyCell::new(|| secrets::of_lane(project, lane));
        let copies = LazyCell::new(|| included_files(project, lane));
        let settings = LazyCell::new(|| doctest_settings(plan, files));
        let mut old_examples = Vec::new();
        let mut new_examples = BTreeSet::new();
        let mut findings = Vec::new();
        let mut old_tests = Vec::new();
        let mut new_tests = Vec::new();
        for change in changes {
            let path = change.path.as_str();
            let old_path = change.from.as_deref().unwrap_or(path);
            let old = LazyCell::new(|| files.text(&change.old).unwrap_or_default());
            let new = LazyCell::new(|| files.text(&change.new).unwrap_or_default());
            let mut add = |kind, lines: Vec<String>| {
                if !lines.is_empty() {
                    findings.push(Finding {
                        kind,
                        path: path.into(),
                        version: change.new.clone(),
                        lines,
                    });
                }
            };
            if matches!(&change.new, Side::File { mode, .. } if mode == LINK_MODE) {
                let target = link::leads_out(path, &new).then(|| format!("it leads to {}", *new));
                add(HoldKind::Link, Vec::from_iter(target));
            } else if change.lines.is_none_or(|lines| lines.added > 0) {
                add(HoldKind::Secret, lines::added_secrets(&old, &new, &known));
                add(HoldKind::Markers, lines::added_markers(path, &old, &new));
                if test_files::is_test(path) {
                    add(HoldKind::Tests, lines::added_focus(&old, &new));
                }
            }
            if change.old == Side::Absent && copies.contains(Path::new(path)) {
                add(HoldKind::Secret, vec![IS_A_COPY.into()]);
            }
            let is_prose = [".rst", ".md", ".txt"]
                .iter()
                .any(|extension| old_path.ends_with(extension));
            let needed = if is_prose { "doctest-glob" } else { "doctest" };
            if (is_prose || old_path.ends_with(".py")) && settings.contains(needed) {
                old_examples.extend(
                    doctests::examples(&old)
                        .into_iter()
                        .map(|example| (change, example)),
                );
                new_examples.extend(doctests::examples(&new));
            }
            if old_path == CONFIG {
                add(
                    HoldKind::Config,
                    weakened_config(&old, if path == CONFIG { &new } else { "" }),
                );
            }
            if has_tests_beside_code(old_path) {
                old_tests.extend(rust_tests::items(path, &old));
            }
            if path.ends_with(".rs") {
                new_tests.extend(rust_tests::items(path, &new));
            }
        }
        for (item, fate) in rust_tests::weakened(&old_tests, &new_tests) {
            if let Some(change) = changes.iter().find(|change| change.path == item.path) {
                let version = change.new.clone();
                findings.push(Finding {
                    kind: HoldKind::Tests,
                    path: item.path.clone(),
                    version,
                    lines: vec![fate],
                });
            }
        }
        for (change, example) in old_examples
            .iter()
            .filter(|(_, example)| !new_examples.contains(example))
        {
            findings.push(Finding {
                kind: HoldKind::Tests,
                path: change.path.clone(),
                version: change.new.clone(),
                lines: vec![example.describe_loss()],
            });
        }
        Self {
            findings,
            test_edits: base_tests::edits(plan, changes, files),
        }
    }
}

/// The files that Sluice copied into the lane's worktree.
pub(super) fn included_files(project: &Project, lane: &Lane) -> BTreeSet<PathBuf> {
    let copied = checkout_of(lane).ok().zip(project.checkout());
    copied
        .iter()
        .flat_map(|(worktree, source)| worktree.included(source))
        .collect()
}

/// The commands and settings that would mention doctests, if the project runs any.
fn doctest_settings(plan: &Plan, files: &TreeFiles) -> String {
    let commands = plan
        .checks
        .iter()
        .map(|check| check.definition.argv.join(" "));
    let names = [
        "pyproject.toml",
        "pytest.ini",
        "setup.cfg",
        "tox.ini",
        "Makefile",
        "justfile",
    ];
    commands
        .chain(names.iter().filter_map(|name| files.base_text(name)))
        .collect()
}

/// A Rust file outside `src` that is all tests can be put back whole, so a run judges it.
fn has_tests_beside_code(path: &str) -> bool {
    path.ends_with(".rs")
        && (path.split('/').any(|folder| folder == "src") || !test_files::is_test(path))
}

/// Says what the old config asked of a lane that the new one does not.
fn weakened_config(old: &str, new: &str) -> Vec<String> {
    let read = |text: &str| {
        Settings::read(
            &Source {
                name: CONFIG.into(),
                text: text.into(),
            },
            Origin::Shared,
        )
    };
    let Ok(old) = read(old) else {
        return Vec::new();
    };
    let new = match read(new) {
        Ok(new) => new,
        Err(error) => return vec![format!("it can no longer be read: {}", error.cause)],
    };
    let mut losses = old.plan.losses_in(&new.plan);
    for hook in [Hook::BeforeSettle, Hook::BeforeLand] {
        if old
            .hooks
            .get(&hook)
            .is_some_and(|argv| new.hooks.get(&hook) != Some(argv))
        {
            losses.push(format!("the hook `{}` is changed or removed", hook.name()));
        }
    }
    losses
}
