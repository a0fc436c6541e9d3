//! The rules that allow tool calls, and the leases that agents hold on other lanes.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::api::commands::prelude::*;
use crate::model::agent::brief;
use crate::model::agent::control::Capability;
use crate::model::base::ids::{LaneId, RuleId};
use crate::model::lane::lease::Lease;
use crate::model::status::view::LaneView;
use crate::ops::agents::rules;
pub use crate::ops::agents::rules::RuleRow;
use crate::ops::lanes::leases::{self, Terms};
use crate::ops::status;
use crate::process;

#[derive(Clone, Serialize, Deserialize)]
pub struct ListRules;

impl Action for ListRules {
    type Output = Vec<RuleRow>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<RuleRow>> {
        Ok(rules::list(&*call.project()?)?)
    }
}

/// Gives the rules that are left.
#[derive(Clone, Serialize, Deserialize)]
pub struct WithdrawRule {
    pub rule: RuleId,
}

impl Action for WithdrawRule {
    type Output = Vec<RuleRow>;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Vec<RuleRow>> {
        let project = call.project()?;
        rules::withdraw(&project, self.rule)?;
        Ok(rules::list(&project)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListLeases;

impl Action for ListLeases {
    type Output = Vec<(LaneView, Lease)>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Self::Output> {
        let mut holders = Vec::new();
        for view in status::list_quickly(&*call.project()?)? {
            if let Ok(lease) = Lease::of(&view.lane_state, process::now()).cloned() {
                holders.push((view, lease));
            }
        }
        Ok(holders)
    }
}

/// Says whether the lane's agent had a lease.
#[derive(Clone, Serialize, Deserialize)]
pub struct EndLease {
    pub holder: LaneRef,
}

impl Action for EndLease {
    type Output = bool;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<bool> {
        Ok(leases::end(&*call.project()?, call.lane(&self.holder)?.id)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RequestLease {
    pub reason: String,
    pub capabilities: BTreeSet<Capability>,
    pub lanes: Vec<String>,
    pub new_lanes: u32,
    pub duration: Duration,
}

fn calling_lane(call: &Call) -> Result<LaneId> {
    let lane = call.caller.lane();
    lane.ok_or_else(|| Error::refused("only a lane's agent can hold a lease"))
}

impl Action for RequestLease {
    type Output = LaneView;

    fn access(&self) -> Access<'_> {
        Access::LaneAgent
    }

    fn run(self, call: &Call) -> Handled<LaneView> {
        let project = call.project()?;
        let holder = calling_lane(call)?;
        brief::check_prompt(&self.reason)?;
        let terms = Terms::new(
            &project,
            holder,
            self.capabilities,
            &self.lanes,
            self.new_lanes,
            self.duration,
        )?;
        let shown = format!(
            "{}\n \nIts reason: {}",
            terms.describe().join("\n"),
            self.reason
        );
        call.permit_about(&shown, &terms.panes()?)?;
        terms.grant(&project)?;
        Ok(status::view(&project, holder)?)
    }
}

/// An agent gives its own lease back.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReturnLease;

impl Action for ReturnLease {
    type Output = LaneView;

    fn access(&self) -> Access<'_> {
        Access::LaneAgent
    }

    fn run(self, call: &Call) -> Handled<LaneView> {
        let project = call.project()?;
        let holder = calling_lane(call)?;
        leases::end(&project, holder)?;
        Ok(status::view(&project, holder)?)
    }
}
