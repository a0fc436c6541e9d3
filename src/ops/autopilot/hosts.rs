//! The autopilot's work that spans two machines. A host's autopilot does all for its lanes but what
//! needs the base or the forge, which is done at home.

use serde::{Deserialize, Serialize};

use super::{approval, messages, take_lane};
use crate::forge::Feedback;
use crate::model::autopilot::{LaneAction, Subject};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::ops::hosts::calls::{HostCall, HostSide};
use crate::ops::hosts::update::{self, Needs};
use crate::ops::hosts::{NamedHost, records};
use crate::ops::landing::land::Proposal;
use crate::ops::project::service;
use crate::ops::{Project, Reporter};

/// Sends a call about one lane, once its host has heard all that has happened to it here.
pub(super) fn ask<C: HostCall>(
    project: &Project,
    host: &NamedHost,
    lane: LaneId,
    call: &C,
    reporter: &mut Reporter,
) -> Result<C::Reply> {
    let needs = Needs {
        lanes: vec![lane],
        ..Needs::default()
    };
    update::connect(project, host, &needs, reporter)?.ask(call, reporter)
}

pub(super) fn approve(
    project: &Project,
    host: &NamedHost,
    lane: LaneId,
    proposal: Proposal,
) -> Result<()> {
    let needs = Needs {
        lanes: vec![lane],
        ..Needs::default()
    };
    let reporter = &mut Reporter::none();
    let session = update::connect(project, host, &needs, reporter)?;
    session.ask(&Approve(proposal), reporter)?;
    records::refresh(project, host, &session, &[lane])
}

/// Gives the lane as it is now, if that action is still the one to take.
#[derive(Serialize, Deserialize)]
pub struct ConfirmAction(pub LaneId, pub LaneAction);

impl HostCall for ConfirmAction {
    const NAME: &'static str = "confirm_action";
    type Reply = Option<Subject>;

    fn only_reads(&self) -> bool {
        true
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<Option<Subject>> {
        let taken = take_lane(&side.project()?, self.0, &self.1, &mut side.reporter())?;
        Ok(taken.map(|(subject, _)| subject))
    }
}

/// What home has read on the lane's pull request, for `LaneAction::ReadPull`.
#[derive(Serialize, Deserialize)]
pub struct PassOnFeedback {
    pub lane: LaneId,
    pub action: LaneAction,
    pub feedback: Result<Feedback>,
}

impl HostCall for PassOnFeedback {
    const NAME: &'static str = "pass_on_feedback";
    type Reply = ();

    fn only_reads(&self) -> bool {
        false
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<()> {
        let project = &side.project()?;
        let taken = take_lane(project, self.lane, &self.action, &mut side.reporter())?;
        match (taken, &self.action) {
            (Some((subject, _lock)), LaneAction::ReadPull { key, causes }) => {
                messages::pass_on(project, subject.view.lane(), key, causes, self.feedback)
            }
            _ => Ok(()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Approve(pub Proposal);

impl HostCall for Approve {
    const NAME: &'static str = "approve";
    type Reply = ();

    fn only_reads(&self) -> bool {
        false
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<()> {
        let project = side.project()?;
        approval::approve(&project, &[self.0])?;
        service::start_if_needed(&project)
    }
}
