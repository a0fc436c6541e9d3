//! Hands a lane to the autopilot once the checks after a turn are over.

use std::time::{Duration, Instant};

use crate::model::autopilot;
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::ops::project::autopilot::{conditions_of, quick_state};
use crate::ops::project::service;
use crate::ops::{Project, Reporter};
use crate::process::lock;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// If no job of the autopilot has been at work for this long, the operator is told after all.
const DECISION_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns once the autopilot has decided what follows the turn. Until then the lane counts as
/// being checked, so a failure that goes straight back to the agent notifies nobody.
pub fn hand_over(project: &Project, pane: LaneId, reporter: &Reporter) -> Result<()> {
    let lane = project.lane(pane)?;
    let lane = match lane.parent_lane() {
        Some(parent) => project.lane(parent)?,
        None => lane,
    };
    let conditions = conditions_of(project, &lane);
    if conditions.halt.is_some() || !autopilot::has_anything_open(&lane, &conditions.policy) {
        return Ok(());
    }
    let mut last_active = Instant::now();
    loop {
        let lane_state = quick_state(project, project.journal.lane(lane.id)?);
        if autopilot::is_followed(&lane_state, &conditions.policy) {
            service::start_if_needed(project)?;
        }
        if lock::is_held(&project.layout.autopilot_lock(lane.id)) {
            last_active = Instant::now();
        }
        // The supervisor of an approved lane keeps quiet by itself.
        if !autopilot::wants_look(&lane_state, &conditions.policy)
            || autopilot::is_approved(&lane_state.lane, &conditions.policy)
            || conditions.has_busy_pane
            || last_active.elapsed() > DECISION_TIMEOUT
            || reporter.interrupt.raised().is_some()
        {
            return Ok(());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}
