//! Settles what the autopilot may do in a new lane.

use super::{NewLane, Upon};
use crate::config::Settings;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Revision, TaskId};
use crate::model::evidence::plan::When;
use crate::model::lane::autopilot::{AutoLand, LaneOptions, Note};
use crate::model::lane::task::{Task, TaskStatus};
use crate::model::lane::{Event, Lane, Plans};
use crate::ops::Project;
use crate::ops::project::configure::Agent;
use crate::store::Writer;

pub fn refuse_auto_land(is_from_an_issue: bool, has_checks: bool) -> Result<()> {
    if is_from_an_issue {
        return Err(
            Error::refused("a task from an issue never lands without your review")
                .hint("leave out --auto-land, and approve it with `sluice land --when-ready`"),
        );
    }
    if !has_checks {
        return Err(Error::refused("--auto-land needs at least one check")
            .hint("`sluice init` finds the project's checks"));
    }
    Ok(())
}

pub(super) fn for_lane(
    project: &Project,
    request: &NewLane,
    task: &Task,
    settings: &Settings,
    plans: &Plans,
    agents: &[Agent],
) -> Result<LaneOptions> {
    let mut options = LaneOptions {
        issue: (task.issue.clone()).filter(|_| !matches!(request.upon, Upon::Pane(..))),
        ..request.autopilot.clone()
    };
    let is_configured = request.may_land_by_itself && settings.autopilot.policy().auto_land;
    if options.auto_land.is_none() && !is_configured {
        return Ok(options);
    }
    let has_checks = (plans.whole.checks.iter()).any(|check| check.when != When::Manual);
    let allowed = refuse_auto_land(task.issue.is_some(), has_checks)
        .and_then(|()| refuse_unless_ordinary(project, request, agents));
    match options.auto_land {
        Some(_) => allowed?,
        None => options.auto_land = allowed.ok().map(|()| AutoLand::Configured),
    }
    Ok(options)
}

/// The open lanes that attempt the same task.
fn rivals(project: &Project, request: &NewLane) -> Result<Vec<Lane>> {
    if request.task.is_none() || matches!(request.upon, Upon::Pane(..)) {
        return Ok(Vec::new());
    }
    let open = project.journal.lanes_since(Revision(0), false)?.changed;
    let lanes = (open.into_iter().map(|row| row.lane)).chain(project.journal.records(false)?);
    Ok(lanes
        .filter(|lane| Some(lane.opening.task) == request.task)
        .collect())
}

const ONLY_ONE_LANDS: &str =
    "only one attempt at a task can land, so none of several lands by itself";

/// For a request that goes to a host, which does not know the attempts on other machines.
pub fn rule_out_auto_land_beside_rivals(project: &Project, request: &mut NewLane) -> Result<()> {
    if rivals(project, request)?.is_empty() {
        return Ok(());
    }
    if request.autopilot.auto_land.is_some() {
        return Err(Error::refused(ONLY_ONE_LANDS).hint("leave out --auto-land"));
    }
    request.may_land_by_itself = false;
    withdraw_auto_land_of_rivals(project, request)
}

/// With a second attempt, the operator means to choose.
pub(super) fn withdraw_auto_land_of_rivals(project: &Project, request: &NewLane) -> Result<()> {
    for rival in rivals(project, request)? {
        if rival.has_approval() && rival.autopilot.approval.is_none() {
            let withdrawn = Event::Autopilot(Note::ApprovalWithdrawn);
            project.journal.append(rival.id, &withdrawn)?;
        }
    }
    Ok(())
}

fn refuse_unless_ordinary(project: &Project, request: &NewLane, agents: &[Agent]) -> Result<()> {
    let has_rival = !rivals(project, request)?.is_empty();
    let cause = if agents.len() > 1 || request.more_attempts > 0 || has_rival {
        ONLY_ONE_LANDS
    } else if agents.iter().any(|agent| agent.manifest.is_plain()) || request.prepare_only {
        "--auto-land needs an agent, whose turn has an end"
    } else if request.read_only {
        "a read-only lane has nothing to land"
    } else if !matches!(
        request.upon,
        Upon::Base | Upon::Lane(_) | Upon::FromHome { .. }
    ) {
        "--auto-land needs a new branch and worktree"
    } else {
        return Ok(());
    };
    Err(Error::refused(cause).hint("leave out --auto-land"))
}

/// This is in the transaction that records the lane, so the queue cannot open a task twice.
pub(super) fn take_off_the_queue(
    project: &Project,
    writer: &Writer,
    id: TaskId,
    options: &LaneOptions,
) -> Result<()> {
    // An extra pane's task may have been lost with a journal.
    let queued = project.journal.task(id).ok();
    match queued.filter(|task| task.queued.is_some()) {
        Some(task) => {
            let started = Task {
                queued: None,
                status: TaskStatus::Doing,
                ..task
            };
            writer.save_task(Some(id), &started).map(drop)
        }
        None if options.is_from_queue && !project.is_hosted() => {
            Err(Error::refused("it is no longer queued"))
        }
        None => Ok(()),
    }
}
