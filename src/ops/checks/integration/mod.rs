//! Sluice's own worktree, in which a landing is built and checked. The caller holds the landing
//! lock.
//!
//! It keeps build caches from one landing to the next. Checks find no other ignored file of an
//! earlier tree.

mod home;
mod setup;

use std::path::Path;
use std::time::Duration;

use self::setup::{Reuse, Setup};
use super::remote::Placement;
use super::run::{CheckRunner, CheckTarget};
use crate::config::Settings;
use crate::git::{Checkout, Wording};
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::{CommitId, ReceiptId, TreeId};
use crate::model::base::snapshot::Snapshot;
use crate::model::base::{change, text};
use crate::model::evidence::ledger::{self, Ledger, Present};
use crate::model::evidence::plan::{Check, Plan, When};
use crate::model::evidence::receipt::{Asker, Receipt, Site, Verdict};
use crate::model::landing::Order;
use crate::model::lane::Lane;
use crate::ops::project::recovery;
use crate::ops::worktrees::{folders, sandboxing};
use crate::ops::{Project, Reporter};
use crate::process::guarded::Limits;
use crate::process::lock::{Lock, Purpose};
use crate::process::logging::OrLog;

const COMMIT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub struct Integration<'a> {
    project: &'a Project,
    /// The lane that gets the receipts, and whose sandbox the checks run in.
    pub lane: Lane,
    pub checkout: Checkout,
}

/// Marks an error as a failure of the set-up, which says nothing about the lane.
fn setup_failure(error: Error) -> Error {
    let error = Error {
        outcome: Outcome::Inconclusive,
        ..error.during("the integration worktree could not be set up")
    };
    if error.hint.is_some() {
        error
    } else {
        error.hint("this says nothing about the lane; fix the cause, and try again")
    }
}

/// Discards any copy of this worktree that an earlier release or config left in another folder, or
/// under a hidden name.
fn discard_if_elsewhere(project: &Project, path: &Path) {
    let name = |top: &Path| {
        let name = top.file_name().unwrap_or_default().to_string_lossy();
        name.trim_start_matches('.').to_owned()
    };
    for top in project.repo.worktree_tops() {
        if top != path
            && name(&top) == name(path)
            && let Some(checkout) = Checkout::at(&top)
        {
            checkout
                .leave_landing_branch()
                .or_log("leave the landing branch");
            folders::discard(project, checkout, "integration")
                .or_log("discard an old integration worktree");
        }
    }
}

impl<'a> Integration<'a> {
    /// The worktree, made if need be, at exactly `tip`.
    pub fn at(project: &'a Project, lane: &Lane, tip: &CommitId) -> Result<Self> {
        recovery::end_dead_runs(
            project,
            lane.id,
            &project.journal.unfinished(lane.id, Site::Integration)?,
        );
        Self::in_folder(project, lane, "", tip)
    }

    /// Another worktree of the same kind, which is the caller's for as long as it holds the lock.
    pub fn spare(project: &'a Project, lane: &Lane, tip: &CommitId) -> Result<(Self, Lock)> {
        for number in 1.. {
            if let Some(lock) = Lock::try_take(&project.layout.bench_lock(number), Purpose::Other)?
            {
                let worktree = Self::in_folder(project, lane, &format!(".{number}"), tip)?;
                return Ok((worktree, lock));
            }
        }
        Err(Error::refused("no worktree is free"))
    }

    /// Deletes the worktree, so that the next user finds nothing of this one.
    pub fn discard(self) -> Result<()> {
        let _worktrees_lock = Lock::take(&self.project.layout.worktrees_lock())?;
        folders::discard(self.project, self.checkout, "integration")
    }

    fn in_folder(project: &'a Project, lane: &Lane, ending: &str, tip: &CommitId) -> Result<Self> {
        // What sandboxed code leaves in the caches must never be run outside.
        let kind = lane
            .opening
            .sandbox
            .map(|kind| format!("-{}", kind.name()))
            .unwrap_or_default();
        let kind = if lane.opening.trial.is_some() {
            "-trial"
        } else {
            &kind
        };
        let folder = &format!("{}{kind}{ending}", project.integration_folder());
        let path = home::choose(project, lane)
            .map_err(setup_failure)?
            .join(folder);
        let worktrees = project.repo.common_dir.join("worktrees");
        let ours = Checkout::at(&path).filter(|found| found.git_dir.parent() == Some(&worktrees));
        if let Some(checkout) = &ours {
            project
                .repo
                .share_crypt_keys(checkout)
                .map_err(setup_failure)?;
        }
        let checkout = match ours {
            // An experiment's judge always gets a new worktree.
            Some(checkout) if lane.opening.trial.is_none() && checkout.force_to(tip).is_ok() => {
                checkout
            }
            broken => {
                let _worktrees_lock = Lock::take(&project.layout.worktrees_lock())?;
                discard_if_elsewhere(project, &path);
                let lost = || Checkout {
                    git_dir: worktrees.join(folder),
                    work_tree: path.clone(),
                };
                folders::discard(project, broken.unwrap_or_else(lost), "integration")
                    .map_err(setup_failure)?;
                let checkout = sandboxing::repo_to_check_out(project, lane, tip)?
                    .add_worktree(&path, None, tip)
                    .map_err(setup_failure)?;
                checkout
                    .fill_if_sparse()
                    .and_then(|()| checkout.force_to(tip))
                    .map_err(setup_failure)?;
                checkout
            }
        };
        if lane.opening.sandbox.is_some() {
            checkout.mark_sandboxed()?;
        }
        Ok(Self {
            project,
            lane: lane.clone(),
            checkout,
        })
    }

    /// Commits `tree` on HEAD as the user, with their hooks and signing.
    pub fn commit(
        &self,
        tree: &TreeId,
        wording: Wording,
        merging: Option<&CommitId>,
        reporter: &mut Reporter,
    ) -> Result<()> {
        reporter.interrupt.check()?;
        self.checkout.stage(tree)?;
        let limits = Limits {
            timeout: COMMIT_TIMEOUT,
            interrupt: &reporter.interrupt,
        };
        self.project
            .repo
            .enter_landing_branch(&self.checkout, &self.lane.opening.branch)
            .map_err(setup_failure)?;
        let committed = match sandboxing::GitHooks::of(self.project, &self.lane, &self.checkout) {
            Some(hooks) => hooks.commit(wording, merging, limits),
            None => self.checkout.commit(wording, merging, limits),
        };
        committed.and(self.checkout.leave_landing_branch())
    }

    /// The lane's HEAD, or `on`, with one more commit if that lacks some of what was taken.
    pub fn commit_of_lane(
        &self,
        order: &Order,
        on: Option<&CommitId>,
        reporter: &mut Reporter,
    ) -> Result<CommitId> {
        let repo = &self.project.repo;
        let parents = repo.parents(&order.taken)?;
        let head = on.or(parents.first()).unwrap_or(&order.taken);
        let merging = parents.get(1).filter(|other| !repo.contains(head, other));
        if merging.is_none() && repo.tree_of(head)? == order.tree {
            return Ok(head.clone());
        }
        self.checkout.force_to(head)?;
        self.commit(
            &order.tree,
            Wording::Given(&order.message),
            merging,
            reporter,
        )?;
        repo.head(&self.checkout)
    }

    /// Prepares the worktree for checks, at a commit that exists. Its set-up has run on this very
    /// tree.
    pub fn prepared(
        &self,
        tree: &TreeId,
        settings: &Settings,
        reporter: &mut Reporter,
    ) -> Result<Snapshot> {
        self.populate(tree, settings, Reuse::SameTree, reporter)
            .map_err(setup_failure)?;
        self.exactly_head()
    }

    /// Like `prepared`, but with no set-up here if all of the checks run on other machines.
    pub fn prepared_for(
        &self,
        checks: &[&Check],
        tree: &TreeId,
        settings: &Settings,
        reporter: &mut Reporter,
    ) -> Result<Snapshot> {
        let placement = Placement::of(self.project, &self.lane)?;
        if checks.is_empty() || !checks.iter().all(|check| placement.is_remote(check)) {
            return self.prepared(tree, settings, reporter);
        }
        let source = self.project.checkout();
        (self.checkout.prepare(source.as_ref())).map_err(setup_failure)?;
        self.exactly_head()
    }

    /// Puts `tree` in the worktree, with all that the user's commit hooks need. Checks need
    /// `prepared`.
    pub fn prepare(
        &self,
        tree: &TreeId,
        settings: &Settings,
        reporter: &mut Reporter,
    ) -> Result<()> {
        self.populate(tree, settings, Reuse::SameDependencies, reporter)
            .map_err(setup_failure)
    }

    pub fn exactly_head(&self) -> Result<Snapshot> {
        let repo = &self.project.repo;
        let checkout = &self.checkout;
        let head = repo.head(checkout)?;
        // Set-up and hooks may have left files that the commit does not have.
        checkout.force_to(&head)?;
        let snapshot = repo.snapshot(checkout, &[], &self.project.layout.scratch())?;
        let differing = repo.changes(&repo.tree_of(&head)?, &snapshot.tree, None)?;
        if !differing.is_empty() {
            let paths = text::list(&change::paths(&differing));
            return Err(setup_failure(Error::refused(format!(
                "a fresh checkout differs from its commit in {paths}"
            ))));
        }
        Ok(snapshot)
    }

    fn populate(
        &self,
        tree: &TreeId,
        settings: &Settings,
        reuse: Reuse,
        reporter: &mut Reporter,
    ) -> Result<()> {
        let setup = Setup {
            project: self.project,
            lane: &self.lane,
            checkout: &self.checkout,
            steps: settings.setup(),
        };
        setup.populate(tree, reuse, reporter)?;
        let Some(source) = self.project.checkout() else {
            return Ok(());
        };
        match self.checkout.missing_hooks(&source)? {
            Some(folder) => Err(Error::refused(format!(
                "your hooks folder {folder} is not there, so git would skip your hooks"
            ))
            .hint(
                "commit it, have git ignore it so that it is copied, or have the `setup` hook \
                 make it",
            )),
            None => Ok(()),
        }
    }

    /// Runs each check on `code`, which is a snapshot and the paths that it changes.
    pub fn run(
        &self,
        plan: &Plan,
        checks: Vec<&Check>,
        code: (&Snapshot, &[String]),
        site: Site,
        reporter: &mut Reporter,
    ) -> Result<Vec<Receipt>> {
        let Self {
            project,
            lane,
            checkout,
        } = self;
        let (snapshot, changed) = code;
        let asker = if site == Site::Control {
            Asker::Operator
        } else {
            Asker::Landing
        };
        let target = CheckTarget {
            lane,
            checkout,
            site,
            subject: None,
            asker,
            reports: plan.reports(),
            changed,
            snapshot: snapshot.clone(),
        };
        let runner = CheckRunner::new(project, target);
        runner.run_all_from_head(&checks, reporter)
    }

    pub fn is_due(check: &Check, changed: &[String]) -> bool {
        check.when != When::Manual
            && ledger::applies(check, changed)
            && !check.definition.is_about_head()
    }

    /// Reads the runs of a landing's checks by the ledger's rules.
    pub fn read(
        &self,
        plan: &Plan,
        merged: &Snapshot,
        changed: &[String],
        runs: &[Receipt],
    ) -> Result<Ledger> {
        // A pass counts only if it is this landing's own. A failure on the same code counts
        // wherever it was, or landing again and again would be a way round `mixed`.
        let mut record =
            self.project
                .journal
                .record(self.lane.id, Site::Integration, &merged.tree)?;
        record.receipts.retain(|receipt| {
            receipt.verdict() != Some(Verdict::Failed)
                && runs.iter().any(|run| run.id == receipt.id)
        });
        record
            .receipts
            .extend(self.project.journal.failures(self.lane.id, &merged.tree)?);
        let on_host = self
            .lane
            .host_evidence
            .iter()
            .flat_map(|heard| &heard.failures);
        // They have another journal's numbers, and came before this landing's runs.
        let first_run = runs.iter().map(|run| run.id.0).min().unwrap_or(i64::MAX);
        for run in on_host.filter(|run| run.snapshot.tree == merged.tree) {
            let id = ReceiptId(run.id.0.min(first_run - 1));
            record.receipts.push(Receipt { id, ..run.clone() });
        }
        record.receipts.sort_by_key(|receipt| receipt.id);
        let present = Present {
            snapshot: merged,
            changed,
        };
        Ok(ledger::read(plan, Ok(present), &record))
    }
}
