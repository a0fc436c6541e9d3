//! Sluice's own worktree, in which a landing is built and checked. The caller holds the landing lock.
//!
//! It keeps build caches and what `setup` made from one landing to the next, and no other ignored file.

use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::git::Checkout;
use crate::model::error::{Error, Outcome, Result};
use crate::model::ids::{CommitId, Digest, LaneId, TreeId};
use crate::model::lane::Lane;
use crate::model::ledger::{self, Ledger, Present};
use crate::model::plan::{Check, Plan, When};
use crate::model::receipt::{Asker, Exit, Receipt, Site, Verdict};
use crate::model::secrets::Secrets;
use crate::model::snapshot::Snapshot;
use crate::model::{account, change, text};
use crate::ops::bench::Bench;
use crate::ops::{Audience, Progress, Project, close, inspect};
use crate::process::guarded::{self, Limits};
use crate::process::lock::Lock;
use crate::store::Log;

const SETUP_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// When one of these changes, what `setup` installed is out of date.
const DEPENDENCY_FILES: [&str; 19] = [
    "*.lock",
    "*.lockb",
    "*.lockfile",
    "*-lock.json",
    "*-lock.yaml",
    "*.lock.json",
    "npm-shrinkwrap.json",
    "package.json",
    "go.mod",
    "go.sum",
    "requirements*.txt",
    "pyproject.toml",
    "setup.py",
    "Gemfile",
    "pom.xml",
    "Package.resolved",
    ".tool-versions",
    ".nvmrc",
    ".python-version",
];

/// The last run of the `setup` hook.
#[derive(Serialize, Deserialize)]
struct SetUp {
    inputs: Digest,
    /// The ignored paths that it made.
    made: Vec<Vec<u8>>,
}

pub struct Integration<'a> {
    project: &'a Project,
    lane: LaneId,
    pub checkout: Checkout,
}

/// A fault of the set-up decides nothing about the lane.
fn of_setup(error: Error) -> Error {
    let error = Error {
        outcome: Outcome::Inconclusive,
        ..error.during("the integration worktree could not be set up")
    };
    if error.hint.is_some() {
        error
    } else {
        error.hint("this says nothing about the lane; mend the cause, and land again")
    }
}

impl<'a> Integration<'a> {
    /// The worktree, made if need be, at exactly `tip`.
    pub fn at(project: &'a Project, lane: &Lane, tip: &CommitId) -> Result<Self> {
        inspect::end_dead_runs(project, lane.id, &project.journal.unfinished(lane.id, Site::Integration)?);
        let path = lane.opening.path.with_file_name(project.integration_folder());
        let worktrees = project.repo.common_dir.join("worktrees");
        let ours = Checkout::at(&path).filter(|found| found.git_dir.parent() == Some(&worktrees));
        let checkout = match ours {
            Some(checkout) if checkout.force_to(tip).is_ok() => checkout,
            broken => {
                let _turn = Lock::take(&project.layout.worktrees_lock())?;
                let lost = || Checkout {
                    git_dir: worktrees.join(project.integration_folder()),
                    work_tree: path.clone(),
                };
                close::discard(project, broken.unwrap_or_else(lost), "integration").map_err(of_setup)?;
                let checkout = project.repo.add_worktree(&path, None, tip).map_err(of_setup)?;
                checkout.fill_if_sparse().and_then(|()| checkout.force_to(tip)).map_err(of_setup)?;
                checkout
            }
        };
        Ok(Self { project, lane: lane.id, checkout })
    }

    /// Prepares the worktree with `tree` in it, and commits that. The worktree is then exactly the commit.
    pub fn commit(
        &self,
        tree: &TreeId,
        message: &str,
        settings: &Settings,
        audience: &mut Audience,
    ) -> Result<Snapshot> {
        let checkout = &self.checkout;
        self.prepare(tree, settings, audience).map_err(of_setup)?;
        audience.interrupt.check()?;
        audience.step("committing");
        checkout.commit(message, Limits { timeout: SETUP_TIMEOUT, interrupt: &audience.interrupt })?;
        self.exactly_head()
    }

    /// Prepares the worktree as it is, for a control run.
    pub fn prepared(&self, tree: &TreeId, settings: &Settings, audience: &mut Audience) -> Result<Snapshot> {
        self.prepare(tree, settings, audience).map_err(of_setup)?;
        self.exactly_head()
    }

    fn exactly_head(&self) -> Result<Snapshot> {
        let (repo, checkout) = (&self.project.repo, &self.checkout);
        let head = repo.head(checkout)?;
        // Set-up and hooks may have left files that the commit does not have.
        checkout.force_to(&head)?;
        let snapshot = repo.snapshot(checkout, &[], &self.project.layout.scratch())?;
        let differing = repo.changes(&repo.tree_of(&head)?, &snapshot.tree, None)?;
        if !differing.is_empty() {
            let paths = text::list(&change::paths(&differing));
            return Err(of_setup(Error::refused(format!(
                "a fresh checkout differs from its commit in {paths}"
            ))));
        }
        Ok(snapshot)
    }

    fn prepare(&self, tree: &TreeId, settings: &Settings, audience: &mut Audience) -> Result<()> {
        let source = self.project.checkout();
        self.checkout.stage(tree)?;
        // What an earlier landing's checks left behind must not help this one's.
        let inputs = settings.setup.as_deref().map(|argv| self.setup_inputs(argv)).transpose()?;
        let stamp = self.checkout.git_dir.join("sluice-setup");
        let done = fs::read(&stamp).ok().and_then(|bytes| serde_json::from_slice::<SetUp>(&bytes).ok());
        let done = done.filter(|done| Some(&done.inputs) == inputs.as_ref());
        self.checkout.delete_ignored(done.as_ref().map_or(&[], |done| &done.made))?;
        self.checkout.prepare(source.as_ref())?;
        if done.is_none() {
            let _ = fs::remove_file(&stamp);
        }
        if let (Some(argv), Some(inputs), None) = (&settings.setup, inputs, done) {
            let before = self.checkout.ignored()?;
            self.set_up(argv, audience)?;
            self.checkout.stage(tree)?;
            let made = self.checkout.ignored()?.into_iter().filter(|path| !before.contains(path)).collect();
            crate::process::write_file(
                &stamp,
                serde_json::to_vec(&SetUp { inputs, made }).unwrap_or_default(),
            )?;
        }
        match source.map(|source| self.checkout.missing_hooks(&source)).transpose()?.flatten() {
            Some(folder) => Err(Error::refused(format!(
                "your hooks folder {folder} is not there, so git would skip your hooks"
            ))
            .hint("have the `setup` hook make it, or name it in .worktreeinclude")),
            None => Ok(()),
        }
    }

    /// Changes with the hook's command, its scripts and the dependencies.
    fn setup_inputs(&self, argv: &[String]) -> Result<Digest> {
        let scripts = argv.iter().filter(|word| self.checkout.work_tree.join(word).is_file());
        let scripts = scripts.filter_map(|script| script.rsplit('/').next());
        let names: Vec<_> = DEPENDENCY_FILES.into_iter().chain(scripts).collect();
        Ok(Digest::of(format!("{argv:?}{:?}", self.checkout.blobs_named(&names)?)))
    }

    fn set_up(&self, argv: &[String], audience: &mut Audience) -> Result<()> {
        audience.step(&format!("setting up: {}", text::command(argv)));
        let path = self.project.layout.integration_log();
        let mut log = Log::create(&path)?;
        let command =
            self.project.host().env.clone().outside_lane().command_in(argv, &self.checkout.work_tree);
        let limits = Limits { timeout: SETUP_TIMEOUT, interrupt: &audience.interrupt };
        let finished = guarded::run(command, None, limits, &mut |_, bytes| {
            log.push(bytes);
            (audience.hear)(Progress::Output(bytes));
        });
        let last_lines =
            account::last_lines(&log.finish(&Secrets::among(self.project.host().env.pairs()))?.1);
        if finished.exit != Exit::Code(0) {
            return Err(Error::refused(
                format!("the `setup` hook failed: {}\n{last_lines}", finished.exit).trim_end(),
            )
            .hint(format!("no check was run; the hook's output is in {}", path.display())));
        }
        Ok(())
    }

    /// Runs each check on `code`, which is a snapshot and the paths that it changes.
    pub fn run(
        &self,
        plan: &Plan,
        checks: Vec<&Check>,
        code: (&Snapshot, &[String]),
        site: Site,
        audience: &mut Audience,
    ) -> Result<Vec<Receipt>> {
        let (Self { project, lane, checkout }, (snapshot, changed)) = (self, code);
        let asker = if site == Site::Control { Asker::Operator } else { Asker::Landing };
        let mut runs = Vec::new();
        for check in checks {
            let mut bench = Bench {
                project,
                lane: *lane,
                checkout,
                site,
                asker,
                reports: plan.reports(),
                changed,
                snapshot: snapshot.clone(),
            };
            runs.extend(bench.run(check, audience)?);
            if bench.snapshot != *snapshot {
                checkout.force_to(&snapshot.head)?;
            }
        }
        Ok(runs)
    }

    /// Runs the checks that a landing needs, and reads them by the ledger's rules.
    pub fn check(
        &self,
        plan: &Plan,
        merged: &Snapshot,
        changed: &[String],
        audience: &mut Audience,
    ) -> Result<(Vec<Receipt>, Ledger)> {
        let Self { project, lane, .. } = self;
        let due = |check: &&Check| {
            check.when != When::Manual && ledger::applies(check, changed) && !check.definition.is_about_head()
        };
        let runs = self.run(
            plan,
            plan.checks.iter().filter(due).collect(),
            (merged, changed),
            Site::Integration,
            audience,
        )?;
        // A pass counts only if it is this landing's own. A failure on the same code counts wherever it
        // was, or landing again and again would be a way round `mixed`.
        let mut record = project.journal.record(*lane, Site::Integration, &merged.tree)?;
        record.receipts.extend(project.journal.record(*lane, Site::Lane, &merged.tree)?.receipts);
        record.receipts.retain(|receipt| {
            receipt.verdict() == Some(Verdict::Failed) || runs.iter().any(|run| run.id == receipt.id)
        });
        record.receipts.sort_by_key(|receipt| receipt.id);
        Ok((runs, ledger::read(plan, Ok(Present { snapshot: merged, changed }), &record)))
    }
}
