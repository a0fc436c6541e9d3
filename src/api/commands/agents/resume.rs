//! Starts a lane's agent again.

use crate::api::Progress;
use crate::api::commands::prelude::*;
use crate::model::lane::Lane;
use crate::ops::agents::resume;
pub use crate::ops::agents::resume::Start;

#[derive(Clone, Serialize, Deserialize)]
pub struct Resume {
    pub lane: LaneRef,
    pub start: Start,
}

impl Action for Resume {
    type Output = Lane;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Lane> {
        let lane = call.lane(&self.lane)?;
        call.offer_trust(Some(&lane.opening.base))?;
        call.tell(Progress::Started);
        resume::resume(&*call.project()?, lane.id, self.start, call.caller.size)?;
        Ok(lane)
    }
}

/// Resumes every lane that has lost its pane, and says how each went.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResumeAll;

impl Action for ResumeAll {
    type Output = Vec<(Lane, Result<()>)>;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Self::Output> {
        call.offer_trust(None)?;
        call.tell(Progress::Started);
        Ok(resume::resume_all(&*call.project()?, call.caller.size)?)
    }
}
