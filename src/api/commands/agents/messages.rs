//! Sends an agent a message, or interrupts it.

use crate::api::commands::prelude::*;
use crate::model::agent::message::{Fate, Message};
use crate::model::base::error::Outcome;
use crate::model::base::ids::{LaneId, MessageId};
use crate::model::status::view::{LaneState, LaneView};
use crate::ops::Project;
use crate::ops::agents::send;
use crate::ops::status;

#[derive(Clone, Serialize, Deserialize)]
pub struct SendMessage {
    pub lane: LaneRef,
    pub text: String,
    /// Put it into the present turn, rather than after it.
    pub steer: bool,
}

/// What has become of a message so far.
#[derive(Serialize, Deserialize)]
pub struct Sent {
    /// Its outbox holds this message alone.
    pub view: LaneView,
    pub message: Message,
}

impl Sent {
    pub(in crate::api) fn read(project: &Project, lane: LaneId, id: MessageId) -> Result<Self> {
        let mut view = LaneView::new(status::state_of(project, lane)?, None);
        let outbox = &mut view.lane_state.lane.outbox;
        outbox.0.retain(|message| message.id == id);
        let hidden = || Error::inconclusive("later messages have hidden what became of this one");
        let message = outbox.get(id).cloned().ok_or_else(hidden)?;
        Ok(Self { view, message })
    }

    pub fn outcome(&self) -> Outcome {
        match self.message.fate {
            Fate::Queued | Fate::Accepted => Outcome::Done,
            Fate::Refused(_) => Outcome::Negative,
            Fate::Unknown => Outcome::Inconclusive,
        }
    }
}

impl Action for SendMessage {
    type Output = Sent;

    fn access(&self) -> Access<'_> {
        Access::Change(&self.text)
    }

    fn run(self, call: &Call) -> Handled<Sent> {
        let project = call.project()?;
        let lane = call.lane(&self.lane)?;
        let id = send::send(&project, lane.id, &self.text, self.steer)?;
        Ok(Sent::read(&project, lane.id, id)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WithdrawMessages {
    pub lane: LaneId,
}

impl Action for WithdrawMessages {
    type Output = ();

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<()> {
        send::withdraw(&*call.project()?, self.lane)?;
        Ok(())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StopAgent {
    pub lane: LaneRef,
}

#[derive(Serialize, Deserialize)]
pub struct Stopped {
    pub lane_state: LaneState,
    /// How many queued messages were withdrawn.
    pub withdrawn: usize,
}

impl Action for StopAgent {
    type Output = Stopped;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Stopped> {
        let project = call.project()?;
        let id = call.lane(&self.lane)?.id;
        let withdrawn = send::stop(&project, id)?;
        Ok(Stopped {
            lane_state: status::state_of(&project, id)?,
            withdrawn,
        })
    }
}
