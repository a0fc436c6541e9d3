//! Gets a lane's pane ready for the operator's terminal.

use crate::api::commands::prelude::*;
use crate::model::base::ids::LaneId;
use crate::ops::lanes::attach;
pub use crate::ops::lanes::attach::Attachment;

const OPERATOR_ONLY: Access = Access::Operator {
    cause: "an agent cannot open the cockpit or attach",
    hint: "`sluice --help` lists the commands",
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Attach {
    pub lane: LaneRef,
}

impl Action for Attach {
    type Output = Attachment;

    fn access(&self) -> Access<'_> {
        OPERATOR_ONLY
    }

    fn run(self, call: &Call) -> Handled<Attachment> {
        let lane = call.lane(&self.lane)?;
        Ok(attach::prepare(
            &*call.project()?,
            lane.id,
            call.caller.size,
        )?)
    }
}

/// Shows the lane in a new window of the tmux session that the operator is in.
#[derive(Clone, Serialize, Deserialize)]
pub struct AttachInWindow {
    pub lane: LaneRef,
}

impl Action for AttachInWindow {
    type Output = LaneId;

    fn access(&self) -> Access<'_> {
        OPERATOR_ONLY
    }

    fn run(self, call: &Call) -> Handled<LaneId> {
        let lane = call.lane(&self.lane)?;
        attach::in_window(&*call.project()?, &lane)?;
        Ok(lane.id)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MarkSeen {
    pub lane: LaneId,
}

impl Action for MarkSeen {
    type Output = ();

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<()> {
        Ok(attach::mark_seen(&*call.project()?, self.lane)?)
    }
}
