//! Judges a tree on cases that no agent has seen, in a worktree and a sandbox that are made for
//! that alone.

use super::Prepared;
use crate::git::Scratch;
use crate::model::base::change;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::model::base::name::LaneName;
use crate::model::base::sandbox::Sandbox;
use crate::model::evidence::plan::Plan;
use crate::model::evidence::receipt::{Receipt, Site};
use crate::model::lane::Lane;
use crate::model::lane::task::TaskStatus;
use crate::model::workflow::experiment::{Enrolment, Grade, Judge, Problem};
use crate::ops::checks::integration::Integration;
use crate::ops::lanes::new_lane::{self, NewLane};
use crate::ops::lanes::{close, tasks};
use crate::ops::project::configure::Config;
use crate::ops::{Project, Reporter};

/// Runs the judge's checks on `tree`. The receipts go to `lane`, whose agent has ended.
pub fn judge(
    project: &Project,
    prepared: &Prepared,
    rules: &Judge,
    lane: &Lane,
    tree: &TreeId,
    reporter: &mut Reporter,
) -> Result<Vec<Receipt>> {
    let repo = &project.repo;
    let cases = match &rules.cases {
        Some(cases) => Some(prepared.beside(cases)?),
        None => None,
    };
    let mut plan = Plan {
        checks: rules.checks.clone(),
        ..Plan::default()
    };
    if let Some(cases) = &cases {
        for check in &mut plan.checks {
            check
                .definition
                .env
                .insert("SLUICE_CASES".into(), cases.display().to_string());
        }
    }
    let mut judging = lane.clone();
    judging.opening.sandbox = Some(if rules.network {
        Sandbox::Online
    } else {
        Sandbox::Offline
    });
    let hidden = prepared
        .secrets()?
        .into_iter()
        .filter(|path| Some(path) != cases.as_ref())
        .collect();
    judging.opening.trial = Some(Box::new(Enrolment {
        experiment: prepared.name.clone(),
        hidden,
        cases,
    }));

    let commit = repo.synthetic_commit(
        tree,
        std::slice::from_ref(&lane.opening.start),
        "A submission",
    )?;
    let changed = change::paths(&repo.changes(&repo.tree_of(&lane.opening.start)?, tree, None)?);
    let (mut worktree, _lock) = Integration::spare(project, lane, &commit)?;
    let runs = worktree
        .prepared_for(
            &Vec::from_iter(&plan.checks),
            tree,
            Config::load(project, Some(&lane.opening.base))?.trusted()?,
            reporter,
        )
        .and_then(|snapshot| {
            worktree.lane = judging;
            worktree.run(
                &plan,
                plan.checks.iter().collect(),
                (&snapshot, &changed),
                Site::Workflow,
                reporter,
            )
        });
    worktree
        .discard()
        .and_then(|()| reporter.interrupt.check())
        .and(runs)
}

/// A judge that cannot tell a good solution from a bad one would make every result worthless.
pub fn calibrate(
    project: &Project,
    prepared: &Prepared,
    task: &Problem,
    base: &CommitId,
    reporter: &mut Reporter,
) -> Result<()> {
    let Some(rules) = &task.judge else {
        return Ok(());
    };
    reporter.step(&format!("trying the judge of {}", task.id));
    let request = NewLane {
        stem: Some(LaneName::parse(&prepared.name)?.with_suffix("judge")?),
        agents: vec!["shell".into()],
        base: Some(base.0.clone()),
        prepare_only: true,
        no_pane: true,
        sandbox: prepared.spec.sandbox.or(Some(Sandbox::Online)),
        trial: Some(Box::new(Enrolment {
            experiment: prepared.name.clone(),
            hidden: prepared.secrets()?,
            cases: None,
        })),
        ..NewLane::default()
    };
    let lane = new_lane::open(project, &request, reporter)?
        .pop()
        .ok_or_else(|| Error::refused("no lane was opened"))?;
    let mut expect = |patch: &std::path::Path, wanted: Grade| {
        let tree = project
            .repo
            .patched(
                base,
                &prepared.beside(patch)?,
                &Scratch::new(&project.layout.scratch())?,
            )
            .map_err(|error| {
                error
                    .during(patch.display())
                    .hint("it must be a patch that applies to the base")
            })?;
        let runs = judge(project, prepared, rules, &lane, &tree, reporter)?;
        let (grade, why) = Grade::of_runs(&runs);
        let log = runs
            .last()
            .map(|run| project.layout.log(lane.id, run.id))
            .unwrap_or_default();
        if grade == wanted {
            return Ok(());
        }
        let mut cause = format!(
            "the judge of {} must give `{}` for {}, and gave `{}`",
            task.id,
            wanted.word(),
            patch.display(),
            grade.word()
        );
        if let Some(why) = why {
            cause += &format!(": {why}");
        }
        Err(Error::refused(cause).hint(format!(
            "no trial was run; its last log is {}",
            log.display()
        )))
    };
    let tried =
        expect(&rules.reference, Grade::Passed).and_then(|()| expect(&rules.bad, Grade::Failed));
    close::close(project, lane.id, false, &mut Reporter::none())?;
    tasks::save(project, Some(lane.opening.task), |task| {
        task.status = TaskStatus::Done
    })
    .and(tried)
}
