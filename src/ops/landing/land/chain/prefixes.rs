//! Checks prefixes of a batch: one at a time here, or several at once on other machines.

use super::{Chain, Link, Passed};
use crate::model::base::change;
use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::model::evidence::base_tests::{self, TestEdit};
use crate::model::evidence::ledger::Ledger;
use crate::model::evidence::plan::{Check, Plan};
use crate::model::evidence::receipt::{Asker, Site, Verdict};
use crate::model::landing::queue::{self, Judge, Split};
use crate::model::landing::{self, Step};
use crate::model::lane::Event;
use crate::ops::Reporter;
use crate::ops::checks::base_tests::Candidate;
use crate::ops::checks::integration::Integration;
use crate::ops::checks::parallel::{self, RemoteRun};
use crate::ops::checks::remote::Placement;
use crate::ops::checks::run::CheckTarget;
use crate::ops::landing::land::Stop;
use crate::ops::project::recovery;
use crate::ops::status::holds::{self, TreeFiles, passed_checks};

/// What the first links of a chain are held to together.
struct Prefix {
    plan: Plan,
    changed: Vec<String>,
}

impl Prefix {
    fn due_checks(&self) -> Vec<&Check> {
        let checks = self.plan.checks.iter();
        (checks.filter(|check| Integration::is_due(check, &self.changed))).collect()
    }
}

struct ChainJudge<'a, 'b, 'c> {
    chain: &'a mut Chain<'b>,
    reporter: &'a mut Reporter<'c>,
}

impl Judge for ChainJudge<'_, '_, '_> {
    type Pass = Passed;
    type Fail = Stop;

    fn room(&self) -> usize {
        self.chain.room().unwrap_or(0)
    }

    fn run_ahead(&mut self, lengths: &[usize]) -> Result<()> {
        self.chain.run_ahead(lengths, self.reporter)
    }

    fn judge(&mut self, length: usize) -> Result<Result<Passed, Stop>> {
        self.chain.judge(length, self.reporter)
    }
}

impl Chain<'_> {
    pub fn bisect(&mut self, reporter: &mut Reporter) -> Result<Split<Passed, Stop>> {
        let count = self.links.len();
        let chain = self;
        queue::bisect(count, &mut ChainJudge { chain, reporter })
    }

    fn prefix(&self, length: usize) -> Result<Prefix> {
        let repo = &self.project.repo;
        let links = &self.links[..length];
        let last = &links[length - 1];
        let mut plan = last.plan.clone();
        for link in links.iter().rev().skip(1) {
            plan = plan.and(&link.plan, link.lane.name());
        }
        // What one lane changed and another changed back still calls for the checks of those paths.
        let mut changed =
            change::paths(&repo.changes(&repo.tree_of(&self.tip)?, &last.merged.tree, None)?);
        changed.extend(links.iter().flat_map(|link| link.changed.clone()));
        changed.sort();
        changed.dedup();
        Ok(Prefix { plan, changed })
    }

    /// There is none if any check runs here, since the integration worktree holds one prefix.
    fn room(&self) -> Result<usize> {
        if self.links.len() < 2 {
            return Ok(0);
        }
        let placement = Placement::of(self.project, &self.links[0].lane)?;
        let mut checks = self.links.iter().flat_map(|link| &link.plan.checks);
        if !checks.any(|check| placement.is_remote(check)) {
            return Ok(0);
        }
        let whole = self.prefix(self.links.len())?;
        // The integration worktree has the submodules of one prefix alone.
        if whole.changed.iter().any(|path| path == ".gitmodules") {
            return Ok(0);
        }
        Ok(placement.room_for(self.project, &whole.due_checks()))
    }

    fn run_ahead(&mut self, lengths: &[usize], reporter: &mut Reporter) -> Result<()> {
        let project = self.project;
        self.announce(lengths.iter().copied().max().unwrap_or_default(), reporter)?;
        let placement = Placement::of(project, &self.links[0].lane)?;
        let mut prefixes = Vec::new();
        for length in lengths {
            let prefix = self.prefix(*length)?;
            if prefix
                .due_checks()
                .iter()
                .all(|check| placement.is_remote(check))
            {
                prefixes.push((*length, &self.links[length - 1], prefix));
            }
        }
        let mut runs = Vec::new();
        for (_, last, prefix) in &prefixes {
            let unfinished = project
                .journal
                .unfinished(last.lane.id, Site::Integration)?;
            recovery::end_dead_runs(project, last.lane.id, &unfinished);
            let target = CheckTarget {
                lane: &last.lane,
                checkout: &self.integration.checkout,
                site: Site::Integration,
                subject: None,
                asker: Asker::Landing,
                reports: prefix.plan.reports(),
                changed: &prefix.changed,
                snapshot: last.merged.clone(),
            };
            runs.extend(prefix.due_checks().into_iter().map(|check| RemoteRun {
                check,
                target: target.clone(),
            }));
        }
        let receipts = parallel::run_all(project, runs, reporter, None)?;
        for (length, last, _) in &prefixes {
            let own = receipts.iter().filter(|run| run.lane == last.lane.id);
            self.checked_ahead.insert(*length, own.cloned().collect());
        }
        reporter.interrupt.check()
    }

    /// Checks the first `length` links together, under all their plans. The receipts go to the last
    /// of them.
    pub fn judge(
        &mut self,
        length: usize,
        reporter: &mut Reporter,
    ) -> Result<Result<Passed, Stop>> {
        if !self.checked_ahead.contains_key(&length) {
            self.announce(length, reporter)?;
        }
        let verdict = self
            .check(length, reporter)
            .unwrap_or_else(|error| Err(error.into()));
        reporter.interrupt.check().map(|()| verdict)
    }

    fn announce(&self, length: usize, reporter: &mut Reporter) -> Result<()> {
        let of = self.links.len();
        self.project.journal.write(|writer| {
            for (at, link) in self.links.iter().enumerate() {
                let step = if at < length {
                    Step::Checking { prefix: length, of }
                } else {
                    Step::Aside
                };
                writer.append(link.lane.id, &Event::LandingStep(step))?;
            }
            Ok(())
        })?;
        if of > 1 {
            reporter.step(&Step::Checking { prefix: length, of }.describe());
        }
        Ok(())
    }

    fn check(&mut self, length: usize, reporter: &mut Reporter) -> Result<Result<Passed, Stop>> {
        let prefix = self.prefix(length)?;
        let links = &self.links[..length];
        let last = &links[length - 1];
        self.integration.lane = last.lane.clone();
        let runs = match self.checked_ahead.remove(&length) {
            Some(runs) => runs,
            None => {
                if self.ready.take() != Some(length) {
                    self.integration.checkout.force_to(&last.merged.head)?;
                }
                let checks = prefix.due_checks();
                let settings = self.config.trusted()?;
                (self.integration).prepared_for(&checks, &last.merged.tree, settings, reporter)?;
                let code = (&last.merged, &prefix.changed[..]);
                (self.integration).run(&prefix.plan, checks, code, Site::Integration, reporter)?
            }
        };
        let Prefix { plan, changed } = prefix;
        let ledger = self
            .integration
            .read(&plan, &last.merged, &changed, &runs)?;
        let mut stop = Stop::of(
            landing::objections(&plan, &ledger, &last.ledger),
            &plan.protected(&changed),
        );
        if stop.is_none() {
            stop = self.judge_with_base_tests(links, &plan, &ledger, reporter)?;
        }
        Ok(match (stop, &last.order.anyway) {
            (Some(stop), None) => Err(stop),
            (stop, reason) => Ok(Passed {
                runs,
                overridden: stop.and(reason.clone()),
            }),
        })
    }

    /// Checks the links' code again with the base's versions of the tests and runners that they
    /// changed.
    fn judge_with_base_tests(
        &self,
        links: &[Link],
        plan: &Plan,
        ledger: &Ledger,
        reporter: &mut Reporter,
    ) -> Result<Option<Stop>> {
        let editing = links.iter().filter(|link| !link.edited_tests.is_empty());
        let edits: Vec<TestEdit> = editing.flat_map(|link| link.test_edits.clone()).collect();
        let Some(last) = links.last() else {
            return Ok(None);
        };
        let candidate = Candidate {
            lane: &last.lane,
            plan,
            snapshot: &last.merged,
            edits: &edits,
            passed: passed_checks(plan, ledger),
            asker: Asker::Landing,
        };
        let Some((run, objection)) = candidate.judge(self.project, reporter)? else {
            return Ok(None);
        };
        // The queue blames the last link only once those before it have passed.
        if last.edited_tests.is_empty() {
            let cause = format!("together with the lanes before it, {objection} of their tests");
            return Ok(Some(
                Error::inconclusive(cause)
                    .hint("land it again, now that they have landed")
                    .into(),
            ));
        }
        let mut hold = base_tests::hold(&last.test_edits, &run, &objection);
        let files = TreeFiles {
            repo: &self.project.repo,
            base: &self.tip,
            scratch: None,
        };
        holds::add_diffs(
            &mut hold,
            self.project,
            &last.lane,
            &files,
            &last.test_edits,
        );
        for (path, version) in &mut hold.files {
            *version = last.versions.get(path).unwrap_or(version).clone();
        }
        Ok(Some(Stop::held(last.lane.name(), vec![hold])))
    }

    /// Checks the base alone with those of the project's checks that `stop` names. Returns an error
    /// if they fail there too, in which case no lane is at fault.
    pub fn fault_of_the_base(
        &mut self,
        stop: &Stop,
        reporter: &mut Reporter,
    ) -> Result<Option<Error>> {
        let settings = self.config.trusted()?;
        let base = &self.links[0].order.base;
        let objected = |check: &&Check| {
            stop.checks
                .iter()
                .flat_map(|check| &check.receipt)
                .any(|run| run.definition == check.definition)
        };
        let checks: Vec<_> = settings
            .plan
            .checks
            .iter()
            .filter(objected)
            .filter(|check| !check.definition.is_about_git())
            .collect();
        if checks.is_empty() {
            return Ok(None);
        }
        reporter.step(&format!("checking {base} alone"));
        self.ready = None;
        self.integration.lane = self.links[0].lane.clone();
        self.integration.checkout.force_to(&self.tip)?;
        let snapshot = self.integration.prepared_for(
            &checks,
            &self.project.repo.tree_of(&self.tip)?,
            settings,
            reporter,
        )?;
        let runs = self.integration.run(
            &settings.plan,
            checks.clone(),
            (&snapshot, &[]),
            Site::Control,
            reporter,
        )?;
        reporter.interrupt.check()?;
        let passes = |name: &String| {
            runs.iter()
                .any(|run| run.check == *name && run.verdict() == Some(Verdict::Passed))
        };
        let failing: Vec<_> = checks
            .iter()
            .map(|check| &check.name)
            .filter(|name| !passes(name))
            .collect();
        Ok((!failing.is_empty()).then(|| {
            Error::inconclusive(format!(
                "{base} does not pass {} by itself, so no lane is blamed",
                text::list(&failing)
            ))
            .hint("fix that first, or land the lane that fixes it alone")
        }))
    }
}
