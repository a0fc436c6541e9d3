//! Brings lanes up to date with their base.

use crate::api::commands::prelude::*;
use crate::model::lane::Lane;
use crate::model::status::view::{LaneStatus, LaneView};
use crate::ops::Project;
use crate::ops::landing::sync;
pub use crate::ops::landing::sync::{OnConflict, Synced};
use crate::ops::status;

#[derive(Clone, Serialize, Deserialize)]
pub struct SyncLanes {
    pub lanes: Vec<LaneRef>,
    /// Every open lane that has work to land, in place of `lanes`.
    pub all: bool,
    pub on_conflict: OnConflict,
}

#[derive(Serialize, Deserialize)]
pub struct LaneSync {
    pub lane: Lane,
    pub result: Result<Synced>,
}

fn lanes_with_work(project: &Project) -> Result<Vec<Lane>> {
    let can_sync = |view: &LaneView| {
        view.status() == LaneStatus::Open
            && view.lane_state.run_id().is_none()
            && view.lane().require_own_worktree().is_ok()
    };
    let (views, _) = status::list(project, false)?;
    let views = views.into_iter().filter(can_sync);
    Ok(views.map(|view| view.lane_state.lane).collect())
}

/// One lane's failure does not stop the others. The failure of a lone lane is the command's.
fn for_each_lane(
    mut lanes: Vec<Lane>,
    mut work: impl FnMut(&Lane) -> Result<Synced>,
) -> Result<Vec<LaneSync>> {
    // A parent is older than the lanes that are stacked on it.
    lanes.sort_by_key(|lane| lane.id);
    let is_alone = lanes.len() == 1;
    let mut results = Vec::new();
    for lane in lanes {
        match work(&lane) {
            Err(error) if is_alone => return Err(error),
            result => results.push(LaneSync { lane, result }),
        }
    }
    Ok(results)
}

impl Action for SyncLanes {
    type Output = Vec<LaneSync>;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Vec<LaneSync>> {
        let project = call.project()?;
        let lanes = if self.all {
            lanes_with_work(&project)?
        } else {
            call.lanes(&self.lanes)?
        };
        let mut reporter = call.reporter()?;
        let sync = |lane: &Lane| sync::sync(&project, lane.id, self.on_conflict, &mut reporter);
        Ok(for_each_lane(lanes, sync)?)
    }
}

/// Backs out of the merges that syncs left open.
#[derive(Clone, Serialize, Deserialize)]
pub struct AbortSync {
    pub lanes: Vec<LaneRef>,
}

impl Action for AbortSync {
    type Output = Vec<LaneSync>;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Vec<LaneSync>> {
        let project = call.project()?;
        let lanes = call.lanes(&self.lanes)?;
        // From here on a Ctrl-C cannot stop a lane half way back.
        call.reporter()?;
        let abort = |lane: &Lane| {
            sync::abort(&project, lane.id)?;
            Ok(Synced {
                changed: true,
                ..Synced::default()
            })
        };
        Ok(for_each_lane(lanes, abort)?)
    }
}
