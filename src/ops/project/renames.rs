//! Follows a lane's base and its branch when git renames them.

use super::openings;
use crate::model::base::error::Result;
use crate::model::base::ids::CommitId;
use crate::model::lane::{Event, Lane, Phase};
use crate::ops::Project;
use crate::process::logging::OrLog;

/// The lane, with the names that its base and its branch have now.
pub fn follow_renames(project: &Project, mut lane: Lane) -> Lane {
    let repo = &project.repo;
    if lane.is_landing() || lane.phase == Phase::Opening || lane.opening.host.is_some() {
        return lane;
    }
    if let Some(base) = repo.new_name_of(&lane.opening.base, lane.opened) {
        // A remote's branch keeps its name when the local one is renamed.
        let is_on_remote =
            |remote: &String| repo.remote_branch(remote, &lane.opening.base) != Ok(None);
        if !lane.opening.remote.as_ref().is_some_and(is_on_remote) {
            lane = record_base(project, &lane, &base, None).unwrap_or(lane);
        }
    }
    if lane.phase == Phase::Open
        && let Some(branch) = repo.new_name_of(&lane.opening.branch, lane.opened)
    {
        let renamed = |lane: &Lane| Event::Renamed {
            name: lane.opening.name.clone(),
            branch: branch.clone(),
        };
        lane = record(project, &lane, renamed).unwrap_or(lane);
    }
    lane
}

pub fn record_base(
    project: &Project,
    lane: &Lane,
    base: &str,
    fork: Option<CommitId>,
) -> Result<Lane> {
    record(project, lane, |_| Event::BaseChanged {
        base: base.into(),
        fork: fork.clone(),
    })
}

/// Records an event for the lane and for each of its further panes.
fn record(project: &Project, lane: &Lane, event: impl Fn(&Lane) -> Event) -> Result<Lane> {
    let changed = project.journal.write(|writer| {
        for extra_pane in lane
            .extra_panes
            .iter()
            .filter_map(|extra_pane| writer.lane(*extra_pane).ok())
        {
            writer.append(extra_pane.id, &event(&extra_pane))?;
        }
        writer.append(lane.id, &event(&writer.lane(lane.id)?))
    })?;
    openings::remember(project, &changed).or_log("save a lane's opening");
    Ok(changed)
}
