//! A batch: lanes committed one on another in the integration worktree, of which any prefix can be
//! checked.

mod prefixes;

use std::collections::BTreeMap;

use crate::git::{Merged, Replayed, Wording, Work};
use crate::model::base::change::{self, Side};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::model::base::snapshot::Snapshot;
use crate::model::base::text;
use crate::model::evidence::base_tests::{self, TestEdit};
use crate::model::evidence::hold::{self, HoldKind};
use crate::model::evidence::ledger::{Ledger, Reading};
use crate::model::evidence::plan::{Check, Plan, When};
use crate::model::evidence::receipt::Receipt;
use crate::model::landing::queue::{self, BatchLane};
use crate::model::landing::{Grounds, Landing, Order, Route, Step, Style};
use crate::model::lane::{Event, Lane};
use crate::ops::checks::integration::Integration;
use crate::ops::project::configure::Config;
use crate::ops::status::holds::TreeFiles;
use crate::ops::status::{self, Content, stack};
use crate::ops::{Project, Reporter};

pub struct Link {
    pub lane: Lane,
    pub order: Order,
    /// The landing to record. Its grounds are filled in once the checks have run.
    pub landing: Landing,
    pub merged: Snapshot,
    plan: Plan,
    changed: Vec<String>,
    /// The lane's ledger, from the checks in its own worktree.
    ledger: Ledger,
    /// What it did to the tests on the merged result, apart from what the operator accepted.
    test_edits: Vec<TestEdit>,
    /// The paths in `test_edits`, without the newly added tests.
    edited_tests: Vec<String>,
    /// The lane's own version of each changed path, which an acceptance names.
    versions: BTreeMap<String, Side>,
}

pub struct Chain<'a> {
    project: &'a Project,
    integration: Integration<'a>,
    config: Config,
    pub tip: CommitId,
    pub links: Vec<Link>,
    /// How many links the integration worktree holds now, if that is known.
    ready: Option<usize>,
    /// The receipts of the prefixes that were checked before their turn, by length.
    checked_ahead: BTreeMap<usize, Vec<Receipt>>,
}

pub enum Added {
    Linked,
    AlreadyThere(Box<Landing>),
    /// It has to be checked without the lanes before it.
    Apart,
}

pub struct Passed {
    pub runs: Vec<Receipt>,
    overridden: Option<String>,
}

impl Passed {
    pub fn grounds(&self, link: &Link) -> Grounds {
        let was_checked = link
            .plan
            .checks
            .iter()
            .any(|check| Integration::is_due(check, &link.changed));
        match &self.overridden {
            Some(reason) => Grounds::Anyway(reason.clone()),
            None if was_checked => Grounds::Checked,
            None => Grounds::Unchecked,
        }
    }
}

fn batch_lane<'a>(
    order: &Order,
    plan: &'a Plan,
    changed: &'a [String],
    edited_tests: &'a [String],
    ledger: &Ledger,
) -> BatchLane<'a> {
    let failed_by_hand = |check: &Check| {
        check.when == When::Manual
            && ledger
                .check(&check.name)
                .is_some_and(|check| check.reading <= Reading::Mixed)
    };
    BatchLane {
        plan,
        changed,
        edited_tests,
        exceptional: order.anyway.is_some() || plan.checks.iter().any(failed_by_hand),
    }
}

impl<'a> Chain<'a> {
    pub fn on(project: &'a Project, lane: &Lane, tip: CommitId) -> Result<Self> {
        let config = Config::load(project, Some(&lane.opening.base))?;
        Ok(Self {
            project,
            integration: Integration::at(project, lane, &tip)?,
            config,
            tip,
            links: Vec::new(),
            ready: Some(0),
            checked_ahead: BTreeMap::new(),
        })
    }

    pub fn add(&mut self, lane: &Lane, order: &Order, reporter: &mut Reporter) -> Result<Added> {
        let project = self.project;
        let repo = &project.repo;
        let base = &order.base;
        if self
            .links
            .first()
            .is_some_and(|first| first.lane.opening.sandbox != lane.opening.sandbox)
        {
            return Ok(Added::Apart);
        }
        project
            .journal
            .append(lane.id, &Event::LandingStep(Step::Merging))?;
        let is_linked = |parent: &Lane| self.links.iter().any(|link| link.lane.id == parent.id);
        if let Some(parent) = stack::awaited(project, lane, is_linked) {
            return Err(Error::refused(format!(
                "it is stacked on {}, which has not landed",
                parent.name()
            ))
            .hint(format!(
                "land that lane first, or both together; if {base} already has its work, close it"
            )));
        }
        let top = self
            .links
            .last()
            .map_or(&self.tip, |link| &link.landing.commit)
            .clone();
        let top_tree = repo.tree_of(&top)?;
        let taken = Snapshot {
            tree: order.tree.clone(),
            head: order.taken.clone(),
            ..Snapshot::default()
        };
        let content = Content::against(
            project,
            lane,
            taken,
            &top,
            self.links.iter().map(|link| link.landing.clone()).collect(),
        )?;
        let landing = Landing {
            commit: top.clone(),
            taken: order.taken.clone(),
            tree: order.tree.clone(),
            ..Landing::default()
        };

        reporter.step(&format!(
            "merging {} onto {base} at {}",
            lane.name(),
            top.short()
        ));
        if self.ready != Some(self.links.len()) {
            self.integration.checkout.force_to(&top)?;
        }
        let checkout = Some(&self.integration.checkout);
        let merged = repo.merge(checkout, &content.fork, &top_tree, &order.tree)?;
        let work = Work {
            fork: &content.fork,
            tree: &order.tree,
            checkout,
            scratches: &[],
        };
        if matches!(&merged, Merged::Clean(tree) if *tree == top_tree)
            || repo.was_squashed(&work, &top)?
        {
            return Ok(Added::AlreadyThere(Box::new(Landing {
                grounds: Grounds::AlreadyThere,
                ..landing
            })));
        }
        let tree = match merged {
            Merged::Clean(tree) => tree,
            Merged::Conflicted(paths) => {
                let error = Error::negative(format!(
                    "it conflicts with {base} in {}",
                    text::list(&paths)
                ));
                return Err(error.hint(format!(
                    "`sluice sync {}` brings it up to date; then land again",
                    lane.name()
                )));
            }
        };
        // The landing before this one may have brought new rules.
        let plan = order
            .plan
            .for_landing(&self.config.trusted()?.plan)
            .for_changes(&content.changes);
        let changes = repo.changes(&top_tree, &tree, None)?;
        let changed = change::paths(&changes);
        let ledger = status::ledger(project, lane, Ok(&content));
        let versions = change::versions(&content.changes);
        let accepted = project.journal.acceptances(lane.id)?;
        let mut test_edits = base_tests::edits(
            &plan,
            &changes,
            &TreeFiles {
                repo,
                base: &top,
                scratch: None,
            },
        );
        test_edits.retain(|edit| {
            let version = versions.get(&edit.path).unwrap_or(&edit.lane);
            !hold::is_accepted(&accepted, HoldKind::Tests, &edit.path, version)
        });
        let edited_tests: Vec<_> = test_edits
            .iter()
            .filter(|edit| !edit.is_new_test)
            .map(|edit| edit.path.clone())
            .collect();
        let batch: Vec<_> = self
            .links
            .iter()
            .map(|link| {
                batch_lane(
                    &link.order,
                    &link.plan,
                    &link.changed,
                    &link.edited_tests,
                    &link.ledger,
                )
            })
            .collect();
        if !queue::can_join(
            &batch,
            batch_lane(order, &plan, &changed, &edited_tests, &ledger),
        ) {
            project
                .journal
                .append(lane.id, &Event::LandingStep(Step::Waiting))?;
            return Ok(Added::Apart);
        }
        if order.route == Route::Local {
            // No point in minutes of checks if the base cannot be moved afterwards.
            repo.clear_way(base, &changed)?;
        }

        self.ready = None;
        self.integration.lane = lane.clone();
        let merged = self.commit(order, &content.fork, &top, &tree, reporter)?;
        let changed_by_hooks = change::paths(&repo.changes(&tree, &merged.tree, None)?);
        if !changed_by_hooks.is_empty() {
            reporter.warn(
                project,
                lane.id,
                &format!(
                    "a commit hook of yours changed {} while landing",
                    text::list(&changed_by_hooks)
                ),
            );
        }
        let mut accepted = ledger.accepted.clone();
        let with_the_order = order
            .holds
            .iter()
            .map(|hold| hold.acceptance(order.anyway.as_deref()).describe());
        accepted.extend(with_the_order.filter(|text| !ledger.accepted.contains(text)));
        let landing = Landing {
            commit: merged.head.clone(),
            before: Some(top),
            fork: Some(content.fork),
            style: order.style,
            accepted,
            ..landing
        };
        self.links.push(Link {
            lane: lane.clone(),
            order: order.clone(),
            landing,
            merged,
            plan,
            changed,
            ledger,
            test_edits,
            edited_tests,
            versions,
        });
        self.ready = Some(self.links.len());
        Ok(Added::Linked)
    }

    /// Whatever the style, the last commit has `tree`, but for what the user's hooks do to it.
    fn commit(
        &self,
        order: &Order,
        fork: &CommitId,
        top: &CommitId,
        tree: &TreeId,
        reporter: &mut Reporter,
    ) -> Result<Snapshot> {
        let repo = &self.project.repo;
        let integration = &self.integration;
        let given = || Wording::Given(&order.message);
        let replayed = match order.style {
            Style::Rebase => self.replay(order, fork, top)?,
            Style::Squash | Style::Merge => Vec::new(),
        };
        integration.prepare(tree, self.config.trusted()?, reporter)?;
        reporter.step("committing");
        let mut merging = None;
        if order.style == Style::Merge {
            merging = Some(integration.commit_of_lane(order, None, reporter)?);
            integration.checkout.force_to(top)?;
        }
        for Replayed { commit, tree } in &replayed {
            integration.commit(tree, Wording::Of(commit), None, reporter)?;
        }
        if replayed.last().is_none_or(|last| last.tree != *tree)
            && repo.tree_of(&repo.head(&integration.checkout)?)? != *tree
        {
            integration.commit(tree, given(), merging.as_ref(), reporter)?;
        }
        integration.exactly_head()
    }

    fn replay(&self, order: &Order, fork: &CommitId, top: &CommitId) -> Result<Vec<Replayed>> {
        let repo = &self.project.repo;
        let head = repo
            .parents(&order.taken)?
            .into_iter()
            .next()
            .unwrap_or_default();
        repo.replay(
            &self.integration.checkout,
            &head,
            &[fork, top],
            &repo.tree_of(top)?,
        )?
        .map_err(|commit| {
            Error::negative(format!(
                "its commit {} conflicts when it is replayed alone",
                commit.short()
            ))
            .hint("the lane as a whole merges cleanly, so land it with --style squash or merge")
        })
    }
}
