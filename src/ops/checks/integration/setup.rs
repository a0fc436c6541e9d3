//! Runs the `setup` hook in one of Sluice's own worktrees, and knows when its results can be used
//! again.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::git::Checkout;
use crate::model::base::change::DEPENDENCY_FILES;
use crate::model::base::error::Result;
use crate::model::base::ids::{Digest, TreeId};
use crate::model::base::text;
use crate::model::lane::Lane;
use crate::ops::worktrees::environment::links::SetAside;
use crate::ops::worktrees::environment::{self, Location, state};
use crate::ops::worktrees::hooks;
use crate::ops::{Project, Reporter};
use crate::process;

/// When an earlier run of the hook is good enough.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    /// For commit hooks, which need only the tools.
    SameDependencies,
    /// For checks, since the hook may have built the project's code.
    SameTree,
}

/// The last run of the hook.
#[derive(Serialize, Deserialize)]
struct LastRun {
    inputs: Digest,
    /// The ignored paths that it made.
    made: Vec<Vec<u8>>,
    /// The tree that it ran on, unless the worktree has been prepared for another since.
    #[serde(default)]
    tree: Option<TreeId>,
}

pub struct Setup<'a> {
    pub project: &'a Project,
    pub lane: &'a Lane,
    pub checkout: &'a Checkout,
    pub steps: Vec<Vec<String>>,
}

impl Setup<'_> {
    /// Puts `tree` in the worktree, with its submodules, the included files and what the hook
    /// makes.
    pub fn populate(&self, tree: &TreeId, reuse: Reuse, reporter: &mut Reporter) -> Result<()> {
        let checkout = self.checkout;
        checkout.stage(tree)?;
        let last = fs::read(self.record())
            .ok()
            .and_then(|bytes| serde_json::from_slice::<LastRun>(&bytes).ok());
        let inputs = if self.steps.is_empty() {
            None
        } else {
            Some(self.inputs()?)
        };
        if let Some(last) = &last {
            let same_tree = last.tree.as_ref().filter(|last| *last == tree);
            if Some(&last.inputs) == inputs.as_ref()
                && (same_tree.is_some() || reuse == Reuse::SameDependencies)
            {
                // What an earlier landing's checks left behind must not help this one's.
                checkout.delete_ignored(&last.made)?;
                self.prepare(reporter)?;
                return self.save(&LastRun {
                    inputs: last.inputs.clone(),
                    made: last.made.clone(),
                    tree: same_tree.cloned(),
                });
            }
        }
        let _ = fs::remove_file(self.record());
        checkout.delete_ignored(&[])?;
        if last.is_some() || inputs.is_some() {
            checkout.delete_installed(last.as_ref().map_or(&[], |last| &last.made))?;
            state::remove_installed(self.project.local(), &checkout.work_tree)?;
        }
        match inputs {
            Some(inputs) => self.run(tree, inputs, reporter),
            None => self.prepare(reporter),
        }
    }

    fn prepare(&self, reporter: &mut Reporter) -> Result<()> {
        for warning in self.checkout.prepare(self.project.checkout().as_ref())? {
            reporter.step(&format!("warning: {warning}"));
        }
        Ok(())
    }

    fn run(&self, tree: &TreeId, inputs: Digest, reporter: &mut Reporter) -> Result<()> {
        let Self {
            project,
            lane,
            checkout,
            ..
        } = *self;
        let links = SetAside::take(project, lane, checkout, false)?;
        for note in links.notes() {
            reporter.step(&note);
        }
        self.prepare(reporter)?;
        let before = checkout.ignored()?;
        let location = Location::at_top(&checkout.work_tree, lane.opening.sandbox.is_some());
        for argv in &self.steps {
            reporter.step(&format!("setting up: {}", text::command(argv)));
            let command = environment::setup(project, location)?.command(argv);
            let log = project.layout.hook_log(lane.id, "integration-setup");
            hooks::run(
                project,
                "setup",
                command,
                Some((lane, checkout)),
                &log,
                reporter,
            )?;
        }
        drop(links);
        checkout.stage(tree)?;
        let made = checkout
            .ignored()?
            .into_iter()
            .filter(|path| !before.contains(path))
            .collect();
        self.save(&LastRun {
            inputs,
            made,
            tree: Some(tree.clone()),
        })
    }

    fn record(&self) -> PathBuf {
        self.checkout.git_dir.join("sluice-setup")
    }

    fn save(&self, run: &LastRun) -> Result<()> {
        process::write_file(&self.record(), serde_json::to_vec(run).unwrap_or_default())
    }

    /// Changes with the hook's command, its scripts and the dependencies.
    fn inputs(&self) -> Result<Digest> {
        let argv = self.steps.concat();
        let scripts = argv
            .iter()
            .filter(|word| self.checkout.work_tree.join(word).is_file());
        let scripts = scripts.filter_map(|script| script.rsplit('/').next());
        let names: Vec<_> = DEPENDENCY_FILES.into_iter().chain(scripts).collect();
        Ok(Digest::of(format!(
            "{argv:?}{:?}",
            self.checkout.blobs_named(&names)?
        )))
    }
}
