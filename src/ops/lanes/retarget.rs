//! `retarget`: gives a lane another base.

use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::lane::Lane;
use crate::ops::agents::launch;
use crate::ops::project::base;
use crate::ops::project::renames::record_base;
use crate::ops::status::{self, Content, stack};
use crate::ops::{Project, Reporter};

/// The lanes that are stacked on it go along. No file changes, and each lane's own changes stay the
/// same.
pub fn retarget(
    project: &Project,
    id: LaneId,
    base: &str,
    reporter: &mut Reporter,
) -> Result<Vec<Lane>> {
    let lane = status::state_of(project, id)?.lane;
    let name = lane.name();
    lane.require_own_worktree()?;
    if lane.opening.part.is_some() || lane.opening.trial.is_some() {
        return Err(
            Error::refused(format!("{name} is part of a run or an experiment"))
                .hint("only a lane that you land yourself can get another base"),
        );
    }
    let base = existing_base(project, &lane, base, reporter)?;
    if let Some(parent) = stack::awaited(project, &lane, |parent| parent.opening.base == base) {
        return Err(Error::refused(format!(
            "{name} is stacked on {}, which has not landed",
            parent.name()
        ))
        .hint(format!(
            "`sluice retarget {} {base}` moves them both",
            parent.name()
        )));
    }
    let mut lanes = vec![lane];
    // A parent is older than the lanes that are stacked on it.
    for other in status::list_quickly(project)?
        .into_iter()
        .map(|view| view.lane_state.lane)
    {
        let is_stacked_on =
            |lane: &Lane| other.opening.parent == Some(lane.id) && other.waits_for(lane);
        if lanes.iter().any(is_stacked_on) {
            lanes.push(other);
        }
    }
    for lane in &lanes {
        refuse_unless_free(lane, base)?;
    }
    lanes
        .iter()
        .map(|lane| change_base(project, lane.id, base))
        .collect()
}

/// The branch's name, without the remote's.
fn existing_base<'a>(
    project: &Project,
    lane: &Lane,
    asked: &'a str,
    reporter: &mut Reporter,
) -> Result<&'a str> {
    let remote = lane.opening.remote.as_ref();
    let base = remote
        .and_then(|remote| asked.strip_prefix(&format!("{remote}/")))
        .unwrap_or(asked);
    if project.repo.is_branch_name(base) {
        if let Some(remote) = remote {
            return base::fetch_base(project, remote, base, reporter).map(|_| base);
        }
        if project.repo.branch(base)?.is_some() {
            return Ok(base);
        }
    }
    Err(
        Error::refused(format!("there is no local branch `{asked}`"))
            .hint("`git branch` lists the branches"),
    )
}

fn refuse_unless_free(lane: &Lane, base: &str) -> Result<()> {
    let name = lane.name();
    if lane.is_landing() {
        return Err(
            Error::refused(format!("{name} is landing")).hint("try again when that is done")
        );
    }
    if lane.opening.branch == base {
        return Err(
            Error::refused(format!("{base} is the branch of {name} itself"))
                .hint("name another branch"),
        );
    }
    Ok(())
}

fn change_base(project: &Project, id: LaneId, base: &str) -> Result<Lane> {
    let _lock = launch::lock_cancelling_checks(project, id)?;
    let lane = project.lane(id)?;
    refuse_unless_free(&lane, base)?;
    if lane.opening.base == base {
        return Ok(lane);
    }
    // What the lane has taken in from its old base must not become its own work.
    let content = Content::scratch_snapshot(project, &lane).ok();
    let fork =
        content.filter(|content| project.repo.contains(&content.snapshot.head, &content.fork));
    record_base(project, &lane, base, fork.map(|content| content.fork))
}
