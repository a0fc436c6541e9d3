//! Checks, and the criteria that they support.

pub mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use globset::GlobBuilder;
use serde::{Deserialize, Serialize};

use super::assertion::Assertion;
use super::report::Declared;
use crate::model::base::change::{FileChange, Side};
use crate::model::base::error::{Error, Result};
use crate::model::base::snapshot::Snapshot;
use crate::model::base::text;
use crate::model::is_default;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub checks: Vec<Check>,
    pub criteria: Vec<Criterion>,
    #[serde(skip_serializing_if = "is_default")]
    pub protect: Globs,
    /// A workflow run gives these to its lane. They cannot be set in a file.
    #[serde(skip_serializing_if = "is_default")]
    pub guards: Vec<Guard>,
}

/// Protects paths, except the files among them that the lane was meant to add.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    pub paths: Globs,
    pub except: Vec<String>,
    /// The version in which each of those was added. Any other version is a change to a protected
    /// path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub versions: BTreeMap<String, Side>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    pub name: String,
    #[serde(flatten)]
    pub definition: Definition,
    #[serde(skip_serializing_if = "is_default")]
    pub shows: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub when: When,
    #[serde(skip_serializing_if = "is_default")]
    pub paths: Globs,
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
}

/// All that can change a check's verdict. A receipt counts only for the definition that it ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub argv: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub stdin: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub pass_env: Option<Vec<String>>,
    /// Without one, it runs on the user's default runner.
    #[serde(skip_serializing_if = "is_default")]
    pub runner: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_ms: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub expect: Expect,
    #[serde(skip_serializing_if = "is_default")]
    pub report: Option<Declared>,
    /// An assertion is checked instead of running a command.
    #[serde(skip_serializing_if = "is_default")]
    pub assertion: Option<Assertion>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum When {
    #[default]
    Settle,
    Land,
    Manual,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Expect {
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: i32,
    /// These are accepted too.
    #[serde(skip_serializing_if = "is_default")]
    pub other_exit_codes: Vec<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub stdout: Vec<Match>,
    #[serde(skip_serializing_if = "is_default")]
    pub stderr: Vec<Match>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Match {
    Equals(String),
    Contains(String),
    Matches(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Criterion {
    pub text: String,
    pub checks: Vec<String>,
}

impl Expect {
    pub fn exit_codes(&self) -> Vec<i32> {
        [&[self.exit_code][..], &self.other_exit_codes].concat()
    }

    /// Such as "0 or 1".
    pub fn describe_exit_codes(&self) -> String {
        self.exit_codes()
            .iter()
            .map(i32::to_string)
            .collect::<Vec<_>>()
            .join(" or ")
    }

    pub fn accepts_only_success(&self) -> bool {
        self.exit_codes().iter().all(|code| *code == 0)
    }

    pub fn states_output(&self) -> bool {
        !self.stdout.is_empty() || !self.stderr.is_empty()
    }
}

impl Match {
    pub fn describe(&self) -> String {
        match self {
            Self::Equals(text) => format!("must be {text:?}"),
            Self::Contains(text) => format!("must contain {text:?}"),
            Self::Matches(pattern) => format!("must match /{pattern}/"),
        }
    }
}

impl Definition {
    pub fn describe(&self) -> String {
        self.assertion
            .as_ref()
            .map_or_else(|| text::command(&self.argv), Assertion::describe)
    }

    pub fn is_about_git(&self) -> bool {
        matches!(self.assertion, Some(Assertion::Git(_)))
    }

    pub fn is_about_head(&self) -> bool {
        self.assertion
            .as_ref()
            .is_some_and(Assertion::is_about_head)
    }

    /// Whether a run on one snapshot says anything about the other.
    pub fn sees_no_difference(&self, a: &Snapshot, b: &Snapshot) -> bool {
        a.tree == b.tree && (!self.is_about_git() || (a.head == b.head && a.branch == b.branch))
    }
    pub fn timeout(&self) -> Duration {
        self.timeout_ms
            .map_or(DEFAULT_TIMEOUT, Duration::from_millis)
    }
}

impl Check {
    /// Whether a lane that must pass this check thereby passes `other` too, whatever their names.
    pub fn covers(&self, other: &Check) -> bool {
        self.definition == other.definition
            && (self.when != When::Manual || other.when == When::Manual)
            && (self.paths.is_empty() || self.paths == other.paths)
    }

    /// Describes everything that running the check does, so that the operator can decide whether to
    /// trust it.
    pub fn in_full(&self) -> String {
        let run = &self.definition;
        let variables: String = run
            .env
            .iter()
            .map(|(name, value)| format!("{name}={} ", text::command(&[value])))
            .collect();
        let cwd = run
            .cwd
            .as_ref()
            .map(|cwd| format!(" (in {cwd})"))
            .unwrap_or_default();
        let stdin = run
            .stdin
            .as_ref()
            .map(|stdin| format!(" (given {stdin:?})"))
            .unwrap_or_default();
        let report = run
            .report
            .as_ref()
            .map(|report| format!(" (deletes and reads {})", report.path))
            .unwrap_or_default();
        let runner = (run.runner.as_ref()).map_or_else(String::new, |runner| {
            let sent = run.pass_env.as_deref().unwrap_or_default();
            match sent.join(", ").as_str() {
                "" => format!(" (on the runner {runner})"),
                sent => format!(" (on the runner {runner}, which gets your {sent})"),
            }
        });
        format!(
            "check {}: {variables}{}{cwd}{stdin}{report}{runner}",
            self.name,
            run.describe()
        )
    }
    pub fn new(name: impl Into<String>, argv: Vec<String>) -> Self {
        Self {
            name: name.into(),
            definition: Definition {
                argv,
                ..Definition::default()
            },
            ..Self::default()
        }
    }
}

impl Plan {
    pub fn check(&self, name: &str) -> Option<&Check> {
        self.checks.iter().find(|check| check.name == name)
    }

    /// The plan without its exceptions for files that are no longer as a run added them.
    pub fn for_changes(&self, changes: &[FileChange]) -> Plan {
        let mut plan = self.clone();
        for Guard {
            except, versions, ..
        } in &mut plan.guards
        {
            let is_edited = |change: &FileChange| {
                versions
                    .get(&change.path)
                    .is_some_and(|added| *added != change.new)
            };
            except.retain(|path| {
                !changes
                    .iter()
                    .any(|change| change.path == *path && is_edited(change))
            });
        }
        plan
    }

    /// The files that its checks write, which are no part of any snapshot.
    pub fn reports(&self) -> Vec<String> {
        self.checks
            .iter()
            .filter_map(|check| Some(check.definition.report.as_ref()?.path.clone()))
            .collect()
    }

    /// The named checks in the plan's order, or all of them if none is named.
    pub fn select(&self, names: &[String]) -> Result<Vec<&Check>> {
        if let Some(unknown) = names.iter().find(|name| self.check(name).is_none()) {
            let known: Vec<_> = self
                .checks
                .iter()
                .map(|check| check.name.as_str())
                .collect();
            let hint = if known.is_empty() {
                "the plan has no checks".into()
            } else {
                text::suggest(unknown, &known)
            };
            return Err(
                Error::refused(format!("the lane's plan has no check `{unknown}`")).hint(hint),
            );
        }
        Ok(self
            .checks
            .iter()
            .filter(|check| names.is_empty() || names.contains(&check.name))
            .collect())
    }

    pub fn with(mut self, more: &Plan) -> Self {
        let new: Vec<_> = more
            .checks
            .iter()
            .filter(|check| self.check(&check.name).is_none())
            .cloned()
            .collect();
        self.checks.extend(new);
        self.criteria.extend(more.criteria.iter().cloned());
        self
    }

    /// A lane's plan: its own part, and the project's.
    pub fn joined(mut self, project: &Plan) -> Result<Plan> {
        for check in &project.checks {
            match self.check(&check.name) {
                None => self.checks.push(check.clone()),
                Some(own) if own == check => {}
                Some(_) => {
                    let cause = format!(
                        "the plan and the project both have a check `{}`",
                        check.name
                    );
                    return Err(Error::refused(cause)
                        .hint("rename the check in the plan; the project's check always applies"));
                }
            }
        }
        let mut named = self.criteria.iter().flat_map(|criterion| &criterion.checks);
        if let Some(lost) = named.find(|name| self.check(name).is_none()) {
            return Err(Error::refused(format!(
                "a criterion names the check `{lost}`, which no longer exists"
            ))
            .hint("give a new plan with --plan"));
        }
        self.protect.extend(&project.protect);
        Ok(self)
    }

    /// What a landing is held to: this frozen plan, and the project's checks as they are today.
    pub fn for_landing(&self, project: &Plan) -> Plan {
        self.and(project, "project")
    }

    /// Both plans. A check of `other` whose name is taken is told apart by `whose`.
    pub fn and(&self, other: &Plan, whose: &str) -> Plan {
        let mut plan = self.clone();
        let is_there = |check: &Check| {
            self.checks.iter().any(|own| {
                *own == Check {
                    name: own.name.clone(),
                    ..check.clone()
                }
            })
        };
        for check in other.checks.iter().filter(|check| !is_there(check)) {
            let mut check = check.clone();
            while plan.check(&check.name).is_some() {
                check.name += &format!(" ({whose})");
            }
            plan.checks.push(check);
        }
        plan.protect.extend(&other.protect);
        plan.guards.extend(other.guards.iter().cloned());
        plan
    }

    /// Describes each thing that this plan demands and `other` does not.
    pub fn losses_in(&self, other: &Plan) -> Vec<String> {
        let keeps = |new: &Check, old: &Check| {
            let definition = Definition {
                timeout_ms: old.definition.timeout_ms,
                ..new.definition.clone()
            };
            new.retries <= old.retries
                && Check {
                    definition,
                    ..new.clone()
                }
                .covers(old)
        };
        let mut losses = Vec::new();
        for old in self
            .checks
            .iter()
            .filter(|old| !other.checks.iter().any(|new| keeps(new, old)))
        {
            let fate = match other.check(&old.name) {
                None => "is removed".into(),
                Some(new) if new.when == When::Manual => "becomes manual".into(),
                Some(new) if new.retries > old.retries => "gets more retries".into(),
                Some(new) if new.definition == old.definition => "applies to other paths".into(),
                Some(new) => format!("changes from `{}` to `{}`", old.in_full(), new.in_full()),
            };
            losses.push(format!("the check `{}` {fate}", old.name));
        }
        let unprotected = self
            .protect
            .0
            .iter()
            .filter(|pattern| !other.protect.0.contains(pattern));
        losses.extend(unprotected.map(|pattern| format!("{pattern} is no longer protected")));
        losses
    }

    /// Those of the paths that the lane may not change.
    pub fn protected(&self, changed: &[String]) -> Vec<String> {
        let guarded = |guard: &Guard| {
            let mut paths = guard.paths.matching(changed);
            paths.retain(|path| !guard.except.contains(path));
            paths
        };
        let all: BTreeSet<_> = self
            .protect
            .matching(changed)
            .into_iter()
            .chain(self.guards.iter().flat_map(guarded))
            .collect();
        all.into_iter().collect()
    }
}

/// Patterns for paths from the worktree's top. One that names a folder covers all that is in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Globs(pub Vec<String>);

impl Globs {
    pub fn compile(pattern: &str) -> Result<globset::GlobMatcher, globset::Error> {
        let pattern = pattern.trim_start_matches("./").trim_matches('/');
        let pattern = if matches!(pattern, "" | ".") {
            "**"
        } else {
            pattern
        };
        Ok(GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()?
            .compile_matcher())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&mut self, more: &Globs) {
        for pattern in &more.0 {
            if !self.0.contains(pattern) {
                self.0.push(pattern.clone());
            }
        }
    }

    /// A pattern that no longer compiles matches everything: a check then runs, and a path is
    /// protected.
    pub fn matching(&self, paths: &[String]) -> Vec<String> {
        let Ok(globs) = self
            .0
            .iter()
            .map(|pattern| Self::compile(pattern))
            .collect::<Result<Vec<_>, _>>()
        else {
            return paths.to_vec();
        };
        let covered = |path: &&String| {
            let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
            folders
                .chain([path.as_str()])
                .any(|part| globs.iter().any(|glob| glob.is_match(part)))
        };
        paths.iter().filter(covered).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(name: &str, program: &str) -> Plan {
        Plan {
            checks: vec![Check::new(name, vec![program.into()])],
            ..Plan::default()
        }
    }

    #[test]
    fn a_plan_cannot_replace_a_check_of_the_project() {
        assert!(
            plan("tests", "true")
                .joined(&plan("tests", "make"))
                .is_err()
        );
        assert_eq!(
            plan("tests", "make")
                .joined(&plan("tests", "make"))
                .unwrap()
                .checks
                .len(),
            1
        );
    }

    #[test]
    fn a_landing_runs_the_frozen_check_and_the_changed_one() {
        let landing = plan("tests", "old").for_landing(&plan("tests", "new"));
        let names: Vec<_> = landing
            .checks
            .iter()
            .map(|check| check.name.as_str())
            .collect();
        assert_eq!(names, ["tests", "tests (project)"]);
    }

    #[test]
    fn a_folder_covers_what_is_in_it() {
        let paths = ["a.rs", "src/a.rs", "src/deep/b.rs", "srcs/c"].map(String::from);
        let matching = |pattern: &str| Globs(vec![pattern.into()]).matching(&paths);
        assert_eq!(matching("./src/"), ["src/a.rs", "src/deep/b.rs"]);
        assert_eq!(matching("src/**"), matching("src"));
        assert_eq!(matching("*.rs"), ["a.rs"]);
        assert_eq!(matching("**/*.rs").len(), 3);
        assert_eq!(matching(".").len(), 4);
    }
}
