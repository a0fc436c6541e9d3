//! Check nodes. They run in worktrees of Sluice's own, where no agent works.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::worker::Worker;
use crate::model::base::change::{self, ChangeKind, FileChange};
use crate::model::base::error::Result;
use crate::model::base::ids::{CommitId, TreeId};
use crate::model::evidence::plan::{Globs, Guard, Plan};
use crate::model::evidence::receipt::{Asker, Exit, Receipt, Site, Verdict};
use crate::model::evidence::report::Scalar;
use crate::model::evidence::{base_tests, hold};
use crate::model::lane::Lane;
use crate::model::workflow::event::{Checked, Ending};
use crate::model::workflow::{CheckNode, Disclosure};
use crate::ops::checks::base_tests::Candidate;
use crate::ops::checks::integration::Integration;
use crate::ops::checks::run::{CheckRunner, CheckTarget};
use crate::ops::project::configure::Config;
use crate::ops::project::recovery;
use crate::ops::status::holds::{Scan, TreeFiles};
use crate::present::ledger;

impl Worker<'_> {
    pub fn check(&self, node: &CheckNode, code: &CommitId) -> Result<Ending> {
        let project = self.project;
        let repo = &project.repo;
        let lane = project.lane(self.flow.lane)?;
        let earlier = project
            .journal
            .last_workflow_check(lane.id, &node.check.name)?;
        if let Some(receipt) =
            earlier.filter(|receipt| self.picked_up && receipt.started >= self.slot().started)
        {
            recovery::end_dead_runs(project, lane.id, &[receipt.id]);
            return self.judge(node, code, &lane, &receipt);
        }
        let tree = repo.tree_of(code)?;
        let since = Instant::now();
        let changes = repo.changes(&repo.tree_of(&self.flow.run.base)?, &tree, None)?;
        let invalid = |tampered| {
            Ending::Checked(Box::new(Checked {
                commit: code.clone(),
                tampered,
                facts: [("passed".into(), Scalar::Flag(false))].into(),
                ..Checked::default()
            }))
        };
        let tampered = self.tampered(self.at, &node.protect, &changes, &tree)?;
        if !tampered.is_empty() {
            return Ok(invalid(tampered));
        }
        while self.slot().tries > 0 && since.elapsed() < node.retry.delay {
            self.stop.check()?;
            std::thread::sleep(node.retry.delay.min(Duration::from_millis(50)));
        }

        let (worktree, lock) = Integration::spare(project, &lane, code)?;
        let mut reporter = self.reporter();
        let snapshot = worktree.prepared_for(
            &[&node.check],
            &tree,
            Config::load(project, Some(&lane.opening.base))?.trusted()?,
            &mut reporter,
        )?;
        let report = node.check.definition.report.as_ref();
        let reports = Vec::from_iter(report.map(|report| report.path.clone()));
        let changed = &change::paths(&changes);
        let target = CheckTarget {
            lane: &lane,
            checkout: &worktree.checkout,
            site: Site::Workflow,
            subject: None,
            asker: Asker::Workflow,
            reports,
            changed,
            snapshot,
        };
        let mut runner = CheckRunner::new(project, target);
        let runs = runner.run(&node.check, &mut reporter)?;
        let tampered = node.protect.matching(&change::paths(&repo.changes(
            &tree,
            &runner.target.snapshot.tree,
            None,
        )?));
        match runs.last() {
            _ if !tampered.is_empty() => Ok(invalid(tampered)),
            Some(receipt) => {
                drop(lock);
                self.judge(node, code, &lane, receipt)
            }
            None => Ok(Ending::Interrupted),
        }
    }

    /// How the node ends after this run. A pass stands only if the code also passes with the base's
    /// tests.
    fn judge(
        &self,
        node: &CheckNode,
        code: &CommitId,
        lane: &Lane,
        receipt: &Receipt,
    ) -> Result<Ending> {
        let mut checked = match ending(node, code, receipt) {
            Ending::Checked(checked) if checked.passed => checked,
            other => return Ok(other),
        };
        let repo = &self.project.repo;
        let base = &self.flow.run.base;
        let changes = repo.changes(&repo.tree_of(base)?, &repo.tree_of(code)?, None)?;
        let plan = Plan {
            checks: vec![node.check.clone()],
            ..Plan::default()
        };
        let scan = Scan::of(
            self.project,
            lane,
            &plan,
            &changes,
            &TreeFiles {
                repo,
                base,
                scratch: None,
            },
        );
        let accepted = self.project.journal.acceptances(lane.id)?;
        let edits = base_tests::unaccepted(&scan.test_edits, &accepted);
        let candidate = Candidate {
            lane,
            plan: &plan,
            snapshot: &receipt.snapshot,
            edits: &edits,
            passed: vec![(&node.check, receipt.end.as_ref().and_then(|end| end.tests))],
            asker: Asker::Workflow,
        };
        let mut holds = hold::of_findings(&scan.findings, &accepted);
        if let Some((run, objection)) = candidate.judge(self.project, &mut self.reporter())? {
            holds.push(base_tests::hold(&edits, &run, &objection));
        }
        if !holds.is_empty() {
            if node.feedback != Disclosure::Full {
                for hold in &mut holds {
                    hold.lines.clear();
                }
            }
            checked.passed = false;
            checked.facts.insert("passed".into(), Scalar::Flag(false));
            checked.feedback = ledger::of_holds(&holds);
        }
        Ok(Ending::Checked(checked))
    }

    /// A plan that protects the same paths as the run's checks, except files that were added before
    /// a check's loop began.
    pub fn protecting(&self, result: &TreeId) -> Result<Plan> {
        let repo = &self.project.repo;
        let run = &self.flow.run;
        let changes = repo.changes(&repo.tree_of(&run.base)?, result, None)?;
        let mut plan = Plan::default();
        for (at, paths) in run.result_guards() {
            let tampered = self.tampered(at, &paths, &changes, result)?;
            let mut except = paths.matching(&change::paths(&changes));
            except.retain(|path| !tampered.contains(path));
            if except.is_empty() {
                plan.protect.extend(&paths)
            } else {
                let mut versions = change::versions(&changes);
                versions.retain(|path, _| except.contains(path));
                plan.guards.push(Guard {
                    paths,
                    except,
                    versions,
                })
            }
        }
        Ok(plan)
    }

    /// The protected paths that differ from the run's base. One that was added before a loop counts
    /// from the loop's start.
    fn tampered(
        &self,
        at: usize,
        protect: &Globs,
        changes: &[FileChange],
        tree: &TreeId,
    ) -> Result<Vec<String>> {
        let repo = &self.project.repo;
        let run = &self.flow.run;
        if protect.is_empty() {
            return Ok(Vec::new());
        }
        let Some(each) = run.graph.loop_of[at] else {
            return Ok(protect.matching(&change::paths(changes)));
        };

        let mut suspect = repo.changes(
            &repo.tree_of(&self.join(&run.rounds[each].start)?.0)?,
            tree,
            None,
        )?;
        suspect.extend(
            changes
                .iter()
                .filter(|change| change.kind != ChangeKind::Added)
                .cloned(),
        );
        Ok(Vec::from_iter(BTreeSet::from_iter(
            protect.matching(&change::paths(&suspect)),
        )))
    }
}

fn ending(node: &CheckNode, code: &CommitId, receipt: &Receipt) -> Ending {
    let Some(end) = receipt
        .end
        .as_ref()
        .filter(|end| !matches!(end.exit, Exit::Interrupted | Exit::Cancelled))
    else {
        return Ending::Interrupted;
    };
    let (Exit::Code(exit_code), Verdict::Passed | Verdict::Failed) = (&end.exit, end.verdict)
    else {
        return Ending::Inconclusive {
            why: end.reason.clone().unwrap_or_default(),
            receipt: Some(receipt.id),
        };
    };
    let passed = end.verdict == Verdict::Passed;
    let mut facts = end
        .report
        .as_ref()
        .map(|report| report.values.clone())
        .unwrap_or_default();
    let own = [
        ("passed", Scalar::Flag(passed)),
        ("exit_code", Scalar::Number((*exit_code).into())),
        (
            "duration_ms",
            Scalar::Number(end.at.since(receipt.started).as_millis() as f64),
        ),
    ];
    facts.extend(own.map(|(name, value)| (name.to_owned(), value)));
    let feedback = match node.feedback {
        Disclosure::Full if !passed => ledger::of_run(receipt, end.reason.as_deref()),
        Disclosure::Diagnostics => ledger::failing(receipt),
        Disclosure::Full | Disclosure::Aggregate => String::new(),
    };
    Ending::Checked(Box::new(Checked {
        commit: code.clone(),
        passed,
        facts,
        tampered: Vec::new(),
        feedback,
        receipt: Some(receipt.id),
    }))
}
