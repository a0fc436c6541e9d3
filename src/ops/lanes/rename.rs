//! `rename`: gives a lane another name. Its folder stays, since its agent's conversation belongs to
//! that.

use super::new_lane;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::base::name::LaneName;
use crate::model::lane::{Event, Lane, Phase, Provenance};
use crate::ops::project::configure::Config;
use crate::ops::project::openings;
use crate::ops::{Project, status};
use crate::process::logging::OrLog;
use crate::tmux::Server;

pub fn rename(project: &Project, id: LaneId, name: &str) -> Result<Lane> {
    let name = LaneName::parse(name)?;
    let lane_state = status::state_of(project, id)?;
    let lane = &lane_state.lane;
    let repo = &project.repo;
    if lane.parent_lane().is_some() {
        lane.require_own_worktree()?;
    }
    if lane.is_landing() {
        return Err(Error::refused(format!("{} is landing", lane.name()))
            .hint("rename it when that is done"));
    }
    let refuse_if_taken = || {
        if project
            .journal
            .lane_named(name.as_str())?
            .is_some_and(|(other, _)| other != id)
        {
            return Err(Error::refused(format!(
                "there is a lane `{name}` already, open or closed"
            ))
            .hint("choose another name"));
        }
        Ok(())
    };
    refuse_if_taken()?;
    let old = &lane.opening.branch;
    let config = Config::load(project, Some(&lane.opening.base))?;
    // A branch that someone has named by hand keeps that name.
    let mut own_names = vec![lane.opening.name.clone()];
    for (_, event) in project.journal.events(id)? {
        if let Ok(Event::Titled { first_name, .. }) = event {
            own_names.extend(first_name);
        }
    }
    let gave_the_branch =
        |name| new_lane::branch_of(project, config.preferences(), name).as_ref() == Ok(old);
    let is_private = own_names.iter().any(gave_the_branch)
        && lane.opening.provenance == Provenance::Made
        && lane.pushed.is_none()
        && lane.phase == Phase::Open
        && repo.branch(old)?.is_some();
    let branch = if is_private {
        new_lane::branch_of(project, config.preferences(), &name)?
    } else {
        old.clone()
    };
    if branch != *old {
        repo.rename_branch(old, &branch)
            .map_err(|error| error.hint("nothing was changed; choose another name"))?;
    }
    let renamed = project.journal.write(|writer| {
        refuse_if_taken()?;
        for extra_pane in lane
            .extra_panes
            .iter()
            .filter_map(|extra_pane| writer.lane(*extra_pane).ok())
        {
            writer.append(
                extra_pane.id,
                &Event::Renamed {
                    name: name.pane(extra_pane.name().rsplit(':').next().unwrap_or_default()),
                    branch: branch.clone(),
                },
            )?;
        }
        writer.append(
            id,
            &Event::Renamed {
                name: name.clone(),
                branch,
            },
        )
    })?;
    show_in_tmux(project, id, &name);
    openings::remember(project, &renamed).or_log("save a lane's opening");
    Ok(renamed)
}

pub(super) fn show_in_tmux(project: &Project, id: LaneId, name: &LaneName) {
    let show = || -> Result<()> {
        if let Some(pane) = status::state_of(project, id)?.pane {
            Server::new(project.local(), &pane.address.tmux_socket)?
                .rename(&pane.address.tmux_pane, name.as_str())?;
        }
        Ok(())
    };
    show().or_log("rename a lane in tmux");
}
