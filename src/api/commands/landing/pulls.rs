//! Follows pull requests. `Land` opens them.

use crate::api::commands::Sent;
use crate::api::commands::prelude::*;
use crate::forge::Feedback;
use crate::model::status::view::LaneView;
use crate::ops::landing::pull;
use crate::ops::status;

/// Asks the forge about the lanes' pull requests now.
#[derive(Clone, Serialize, Deserialize)]
pub struct RefreshPulls {
    pub lanes: Vec<LaneRef>,
}

impl Action for RefreshPulls {
    type Output = Vec<LaneView>;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Prepare
    }

    fn run(self, call: &Call) -> Handled<Vec<LaneView>> {
        let project = call.project()?;
        let lanes = call.lanes(&self.lanes)?;
        let mut reporter = call.reporter()?;
        let mut views = Vec::new();
        for lane in lanes {
            pull::refresh(&project, lane.id, &mut reporter)?;
            views.push(status::view(&project, lane.id)?);
        }
        Ok(views)
    }
}

/// Sends a lane's agent CI's failures and the new review comments.
#[derive(Clone, Serialize, Deserialize)]
pub struct SendFeedback {
    /// For a host, what home has read on the forge.
    pub feedback: Option<Feedback>,
    pub lane: LaneRef,
}

impl SendFeedback {
    pub fn of(lane: LaneRef) -> Self {
        let feedback = None;
        Self { lane, feedback }
    }
}

impl Action for SendFeedback {
    type Output = Sent;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Sent> {
        let project = call.project()?;
        let lane = call.lane(&self.lane)?;
        let mut reporter = call.reporter()?;
        let feedback = match self.feedback {
            Some(feedback) => feedback,
            None => pull::read_feedback(&project, lane.id, &mut reporter)?,
        };
        let id = pull::send_feedback(&project, lane.id, feedback, &mut reporter)?;
        Ok(Sent::read(&project, lane.id, id)?)
    }
}
