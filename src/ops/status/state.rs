//! A lane's record, corrected by which of its processes are still alive.

use std::time::Duration;
use std::time::Instant;

use crate::model::agent::pane::{Pane, State, Status};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::lane::Lane;
use crate::model::status::view::{HostState, LaneState};
use crate::model::workflow::event::RunState;
use crate::ops::Project;
use crate::ops::project::{recovery, renames};
use crate::process::{self, Signal, lock};
use crate::store::LaneRow;

const SOCKET_TIMEOUT: Duration = Duration::from_millis(500);

/// The lane's extra panes that are not closed.
pub fn extra_panes(project: &Project, lane: &Lane) -> Vec<LaneState> {
    lane.extra_panes
        .iter()
        .filter_map(|extra_pane| state_of(project, *extra_pane).ok())
        .filter(|extra_pane| !extra_pane.lane.is_closed())
        .collect()
}

/// Corrects the record by the locks: a dead supervisor's pane is ignored, an interrupted landing is
/// recovered, and a run with no driver is shown as paused.
pub fn lane_state(project: &Project, mut listed: LaneRow) -> LaneState {
    loop {
        let lane_state = correct_by_locks(project, listed.clone());
        // A free lock means that its holder died only if the record is unchanged. The holder may
        // instead have finished since the record was read.
        let in_doubt = !lane_state.lane.is_closed()
            && (lane_state.run != listed.run || (lane_state.pane.is_none() && !lane_state.busy));
        if !in_doubt {
            return lane_state;
        }
        match project.journal.lane(listed.lane.id) {
            Ok(again) if again != listed => listed = again,
            _ => return lane_state,
        }
    }
}

fn correct_by_locks(
    project: &Project,
    LaneRow {
        mut lane,
        pane,
        mut run,
    }: LaneRow,
) -> LaneState {
    if let Ok(own) = project.with_current_paths(lane.clone()) {
        lane = renames::follow_renames(project, own);
    }
    if lane.is_landing()
        && !lock::is_held(&project.layout.order_lock(lane.id))
        && !lock::is_held(&project.layout.landing_lock())
    {
        lane = recovery::recover(project)
            .and_then(|()| project.lane(lane.id))
            .unwrap_or(lane);
    }
    let last_pane = pane.clone();
    let pane =
        pane.filter(|pane| lock::is_held_by(&project.layout.pane_lock(lane.id), pane.supervisor));
    if let Some(pane) = &pane {
        recover_socket(pane);
    }
    if let Some(run) = &mut run
        && run.state == RunState::Running
        && !lock::is_held(&project.layout.run_lock(run.id))
    {
        run.state = RunState::Paused;
    }
    let waiting = |extra_pane: &LaneId| {
        let extra_pane = state_of(project, *extra_pane).ok()?;
        let status = extra_pane
            .pane
            .filter(|pane| pane.status.state == State::Waiting)?
            .status;
        Some(Status {
            detail: extra_pane.lane.name().rsplit(':').next().map(String::from),
            ..status
        })
    };
    let was_cut_off = |last: &Pane| {
        pane.is_none()
            && !last.plain
            && matches!(
                last.status.state,
                State::Working | State::Waiting | State::Error
            )
    };
    LaneState {
        is_unfinished: last_pane.is_some_and(|last| last.has_crashed() || was_cut_off(&last)),
        waiting_pane: lane.extra_panes.iter().find_map(waiting),
        host: project.name_at_home().map(|name| HostState {
            name,
            lost_since: None,
        }),
        run,
        busy: lock::is_held(&project.layout.lane_lock(lane.id)),
        lane,
        pane,
    }
}

/// Wakes a supervisor whose socket a cleaner of `/tmp` has removed, so that it makes another.
fn recover_socket(pane: &Pane) {
    let socket = &pane.address.socket;
    if !socket.exists()
        && pane
            .supervisor
            .is_some_and(|pid| process::signal(pid, Signal::WINCH))
    {
        let started = Instant::now();
        while !socket.exists() && started.elapsed() < SOCKET_TIMEOUT {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

pub fn state_of(project: &Project, lane: LaneId) -> Result<LaneState> {
    Ok(lane_state(project, project.journal.lane(lane)?))
}
