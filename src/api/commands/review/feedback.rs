//! The operator's review of a lane, and what goes back to its agent.

use crate::api::commands::Sent;
use crate::api::commands::prelude::*;
use crate::model::base::change::Side;
use crate::model::base::ids::LaneId;
use crate::model::lane::comment::Comment;
use crate::ops::agents::send;
use crate::ops::review;

#[derive(Clone, Serialize, Deserialize)]
pub struct AddComment {
    pub lane: LaneId,
    pub comment: Comment,
}

impl Action for AddComment {
    type Output = ();

    fn access(&self) -> Access<'_> {
        Access::Change(&self.comment.text)
    }

    fn run(self, call: &Call) -> Handled<()> {
        Ok(review::comment(&*call.project()?, self.lane, self.comment)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MarkViewed {
    pub lane: LaneId,
    pub path: String,
    /// Without one, the mark is taken off.
    pub version: Option<Side>,
}

impl Action for MarkViewed {
    type Output = ();

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<()> {
        let project = call.project()?;
        Ok(review::mark_viewed(
            &project,
            self.lane,
            self.path,
            self.version,
        )?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SendComments {
    pub lane: LaneId,
}

impl Action for SendComments {
    type Output = Sent;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Sent> {
        let project = call.project()?;
        let id = review::send_comments(&project, self.lane)?;
        Ok(Sent::read(&project, self.lane, id)?)
    }
}

/// Tells a lane's agent why its checks failed.
#[derive(Clone, Serialize, Deserialize)]
pub struct SendFailure {
    pub lane: LaneId,
}

impl Action for SendFailure {
    type Output = Sent;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Sent> {
        let project = call.project()?;
        let text = review::failure(&project, self.lane)?;
        let id = send::send(&project, self.lane, &text, false)?;
        Ok(Sent::read(&project, self.lane, id)?)
    }
}
