//! What one agent can do to the lanes of others: under a lease, or as the operator's own agent.

use std::time::Duration;

use super::Sent;
use crate::api::commands::prelude::*;
use crate::model::agent::control::Capability;
use crate::model::agent::pane::State;
use crate::model::status::view::LaneView;
use crate::ops::agents::send;
use crate::ops::lanes::leases;
use crate::ops::lanes::new_lane::{self, NewLane};
use crate::ops::lanes::wait::{self, Until};
use crate::ops::status;
use crate::store::Layout;

#[derive(Clone, Serialize, Deserialize)]
pub struct ListLeasedLanes;

impl Action for ListLeasedLanes {
    type Output = Vec<LaneView>;

    fn access(&self) -> Access<'_> {
        Access::Lease(Capability::List, None)
    }

    fn run(self, call: &Call) -> Handled<Vec<LaneView>> {
        Ok(status::list(&*call.project()?, false)?.0)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ObserveLane {
    pub lane: String,
    /// How many lines of its screen to give.
    pub lines: u32,
    /// First wait this long for its checks to end, or for it to need the operator.
    pub wait: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct Observed {
    pub view: LaneView,
    /// With secrets masked.
    pub screen: Vec<String>,
    pub layout: Layout,
}

impl Action for ObserveLane {
    type Output = Observed;

    fn access(&self) -> Access<'_> {
        Access::Lease(Capability::Observe, Some(&self.lane))
    }

    fn run(self, call: &Call) -> Handled<Observed> {
        let project = call.project()?;
        let id = project.find(Some(&self.lane))?.id;
        if self.wait.is_some() {
            let until = [
                Until::Checked,
                Until::State(State::Waiting),
                Until::State(State::Error),
                Until::State(State::Stopped),
            ];
            wait::wait(&project, id, &until, self.wait)?;
            // The lease may have ended during the wait.
            if let Some(holder) = call.caller.lane() {
                leases::target(&project, holder, Capability::Observe, &self.lane)?;
            }
        }
        let view = status::view(&project, id)?;
        Ok(Observed {
            screen: leases::screen(&project, &view.lane_state, self.lines)?,
            view,
            layout: project.layout.clone(),
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MessageLane {
    pub lane: String,
    pub text: String,
}

impl Action for MessageLane {
    type Output = Sent;

    fn access(&self) -> Access<'_> {
        Access::Lease(Capability::Message, Some(&self.lane))
    }

    fn run(self, call: &Call) -> Handled<Sent> {
        let project = call.project()?;
        let lane = project.find(Some(&self.lane))?;
        let id = send::send(&project, lane.id, &self.text, false)?;
        Ok(Sent::read(&project, lane.id, id)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct InterruptLane {
    pub lane: String,
}

impl Action for InterruptLane {
    type Output = LaneView;

    fn access(&self) -> Access<'_> {
        Access::Lease(Capability::Interrupt, Some(&self.lane))
    }

    fn run(self, call: &Call) -> Handled<LaneView> {
        let project = call.project()?;
        let id = project.find(Some(&self.lane))?.id;
        send::stop(&project, id)?;
        Ok(status::view(&project, id)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CreateLane {
    pub prompt: String,
    pub name: Option<String>,
    pub agent: Option<String>,
}

impl Action for CreateLane {
    type Output = LaneView;

    fn access(&self) -> Access<'_> {
        Access::Lease(Capability::Create, None)
    }

    fn run(self, call: &Call) -> Handled<LaneView> {
        let project = call.project()?;
        let request = NewLane {
            prompt: self.prompt,
            name: self.name,
            agents: Vec::from_iter(self.agent),
            size: call.caller.size,
            ..NewLane::default()
        };
        let mut reporter = call.reporter()?;
        let lane = match call.caller.lane() {
            Some(holder) => leases::create(&project, holder, request, &mut reporter)?,
            None => new_lane::open(&project, &request, &mut reporter)?
                .pop()
                .ok_or_else(|| Error::refused("no lane was opened"))?,
        };
        Ok(status::view(&project, lane.id)?)
    }
}
