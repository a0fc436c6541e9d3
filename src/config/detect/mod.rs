//! Finds a project's checks and set-up from its files and from the tools that are installed.

mod go;
mod jvm;
mod node;
mod python;
mod recipes;
mod requirements;
mod rust;
mod survey;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use self::survey::Survey;
use super::Settings;
use crate::model::base::hook::Hook;
use crate::model::base::text;
use crate::model::evidence::plan::{Check, Definition, Plan};
use crate::process::env::Env;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detected {
    pub checks: Vec<Check>,
    pub setup: Option<Vec<String>>,
    /// The set-up to use if the lock file turns out to be out of date.
    pub lenient_setup: Option<Vec<String>>,
    pub left_out: Vec<LeftOut>,
    /// The names of the checks that are lint or type checks.
    pub linters: BTreeSet<String>,
    /// For each check's name, a version of the check that builds the project first.
    pub with_build: BTreeMap<String, Definition>,
    /// What to use if the set-up cannot make a Python environment.
    pub fallback: Option<Box<Detected>>,
}

/// Something that the project has, and that Sluice will not run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    pub name: String,
    pub reason: String,
    /// Written as a comment, for the operator to switch on later.
    #[serde(skip)]
    pub check: Option<Check>,
}

/// What was found for one ecosystem.
#[derive(Clone, Default)]
struct Found {
    ecosystem: &'static str,
    candidates: Vec<Candidate>,
    /// The shell commands that set a worktree up.
    setup: Vec<String>,
    /// One shell command to use instead, which tolerates an outdated lock file.
    lenient_setup: Option<String>,
    left_out: Vec<LeftOut>,
}

#[derive(Clone)]
struct Candidate {
    check: Check,
    is_linter: bool,
    with_build: Option<Definition>,
}

impl Found {
    fn new(ecosystem: &'static str) -> Self {
        Self {
            ecosystem,
            ..Self::default()
        }
    }

    fn tests(&mut self, argv: Vec<String>) {
        let check = Check::new("tests", argv);
        self.candidates.push(Candidate {
            check,
            is_linter: false,
            with_build: None,
        });
    }

    fn linter(&mut self, name: &str, argv: Vec<String>) {
        let check = Check::new(name, argv);
        self.candidates.push(Candidate {
            check,
            is_linter: true,
            with_build: None,
        });
    }

    fn leave_out(&mut self, name: &str, reason: String) {
        self.left_out.push(LeftOut {
            name: format!("{} {name}", self.ecosystem),
            reason,
            check: None,
        });
    }

    /// Whether the program is installed. If it is not, records that the check was left out for
    /// that.
    fn requires(&mut self, survey: &Survey, program: &str, check: &str) -> bool {
        let installed = survey.is_installed(program);
        if !installed {
            self.leave_out(check, format!("`{program}` is not installed"));
        }
        installed
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        for candidate in &mut self.candidates {
            for definition in [&mut candidate.check.definition]
                .into_iter()
                .chain(&mut candidate.with_build)
            {
                definition.env.insert(name.into(), value.into());
            }
        }
    }

    fn has_tests(&self) -> bool {
        self.candidates.iter().any(|candidate| !candidate.is_linter)
    }
}

/// Splits a command that is written in Sluice's own code. Text from the project is never part of
/// it.
fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

/// One argv that runs these lines of shell in order, and stops at the first that fails.
fn in_sequence(lines: &[String]) -> Option<Vec<String>> {
    match lines {
        [] => None,
        [line] if text::command(&words(line)) == *line => Some(words(line)),
        _ => Some(vec!["sh".into(), "-c".into(), lines.join(" && ")]),
    }
}

/// `env` says which tools are installed. Nothing is run.
pub fn detect(top: &Path, env: &Env) -> Detected {
    let survey = Survey::new(top, env);
    let with_python = |python: Found| {
        let mut all = vec![
            rust::find(&survey),
            node::find(&survey),
            python,
            go::find(&survey),
            jvm::find(&survey),
        ];
        if !all.iter().any(Found::has_tests) {
            all.push(recipes::find(&survey));
        }
        combine(all)
    };
    let python = python::find(&survey);
    let fallback = python::in_active_environment(&survey, &python);
    Detected {
        fallback: fallback.map(|found| Box::new(with_python(found))),
        ..with_python(python)
    }
}

fn combine(mut all: Vec<Found>) -> Detected {
    let left_out = all
        .iter()
        .flat_map(|found| found.left_out.clone())
        .collect();
    let mut detected = Detected {
        left_out,
        ..Detected::default()
    };
    // A linter alone would let a lane read "passed" with nothing tested.
    if !all.iter().any(Found::has_tests) {
        return detected;
    }
    all.retain(|found| !found.candidates.is_empty());
    let is_mixed = all.len() > 1;
    let mut setup = Vec::new();
    let mut lenient_setup = Vec::new();
    for found in all {
        lenient_setup.extend(
            found
                .lenient_setup
                .map_or_else(|| found.setup.clone(), |line| vec![line]),
        );
        setup.extend(found.setup);
        for Candidate {
            mut check,
            is_linter,
            with_build,
        } in found.candidates
        {
            if is_mixed {
                check.name = format!("{}-{}", found.ecosystem, check.name);
            }
            if is_linter {
                detected.linters.insert(check.name.clone());
            }
            if let Some(definition) = with_build {
                detected.with_build.insert(check.name.clone(), definition);
            }
            detected.checks.push(check);
        }
    }
    detected.setup = in_sequence(&setup);
    if lenient_setup != setup {
        detected.lenient_setup = in_sequence(&lenient_setup);
    }
    detected
}

impl Detected {
    pub fn settings(&self) -> Settings {
        let plan = Plan {
            checks: self.checks.clone(),
            ..Plan::default()
        };
        Settings {
            plan,
            has_checks_key: !self.checks.is_empty(),
            hooks: self
                .setup
                .iter()
                .map(|argv| (Hook::Setup, argv.clone()))
                .collect(),
            ..Settings::default()
        }
    }

    /// Turns a check into a comment in the config.
    pub fn switch_off(&mut self, name: &str, reason: String) {
        if let Some(at) = self.checks.iter().position(|check| check.name == name) {
            self.left_out.push(LeftOut {
                name: name.into(),
                reason,
                check: Some(self.checks.remove(at)),
            });
        }
    }
}
