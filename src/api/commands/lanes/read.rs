//! Reads lanes, and waits for them.

use std::time::Duration;

use crate::api::commands::prelude::*;
use crate::model::agent::pane::State;
use crate::model::attention::Tally;
use crate::model::evidence::ledger::Ledger;
use crate::model::lane::Lane;
use crate::model::status::view::LaneView;
use crate::ops::Project;
use crate::ops::hosts::NamedHost;
use crate::ops::hosts::cache::list_everywhere;
use crate::ops::lanes::wait;
pub use crate::ops::lanes::wait::Until;
use crate::ops::setup::rebuild;
use crate::ops::status;
use crate::ops::status::stack;

#[derive(Clone, Serialize, Deserialize)]
pub struct ListLanes {
    pub with_closed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct LaneList {
    /// Those that need the operator come first.
    pub lanes: Vec<LaneView>,
    /// Why some lanes are missing from the list.
    pub faults: Vec<Error>,
}

impl Action for ListLanes {
    type Output = LaneList;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<LaneList> {
        let project = call.project()?;
        let (mut lanes, unreadable) = list_everywhere(&project, self.with_closed)?;
        if let Some(asked) = call.host() {
            if asked != "local" {
                NamedHost::named(&project, asked)?;
            }
            lanes.retain(|view| {
                view.lane_state
                    .host
                    .as_ref()
                    .map_or("local", |host| &host.name)
                    == asked
            });
        }
        let mut faults: Vec<Error> = unreadable.into_iter().map(Into::into).collect();
        if lanes.is_empty() && faults.is_empty() {
            faults.extend(rebuild::lacking(&project));
        }
        Ok(LaneList { lanes, faults })
    }
}

/// Gives a lane's record, without reading its code.
#[derive(Clone, Serialize, Deserialize)]
pub struct FindLane {
    pub lane: LaneRef,
}

impl Action for FindLane {
    type Output = Lane;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Lane> {
        Ok(call.lane(&self.lane)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShowLane {
    pub lane: LaneRef,
}

#[derive(Serialize, Deserialize)]
pub struct ShownLane {
    pub view: LaneView,
    /// The lane under it in a stack, if that has to land first.
    pub lands_after: Option<String>,
}

impl Action for ShowLane {
    type Output = ShownLane;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<ShownLane> {
        let project = call.project()?;
        let view = status::view(&project, call.lane(&self.lane)?.id)?;
        let parent = stack::awaited(&project, view.lane(), |_| false);
        Ok(ShownLane {
            lands_after: parent.map(|parent| parent.name().into()),
            view,
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadBrief {
    pub lane: LaneRef,
}

#[derive(Serialize, Deserialize)]
pub struct LaneBrief {
    pub lane: String,
    pub brief: String,
}

impl Action for ReadBrief {
    type Output = LaneBrief;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<LaneBrief> {
        let lane = call.lane(&self.lane)?;
        Ok(LaneBrief {
            lane: lane.name().into(),
            brief: call.project()?.journal.brief(lane.id)?.text,
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CountLanes {
    /// A status bar asks in every repository that its user visits. It gets no error, and leaves no
    /// journal behind.
    pub for_status_bar: bool,
}

impl Action for CountLanes {
    type Output = Tally;
    // A status bar runs in tmux's environment, which may be an old one.
    const STARTS_THE_SERVICE: bool = false;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Tally> {
        if self.for_status_bar && !Project::exists(&call.caller.dir) {
            return Ok(Tally::default());
        }
        match call
            .project()
            .and_then(|project| list_everywhere(&project, false))
        {
            Err(_) if self.for_status_bar => Ok(Tally::default()),
            listed => Ok(Tally::of(&listed?.0)),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WaitForLane {
    pub lane: LaneRef,
    pub until: Vec<Until>,
    pub timeout: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct Waited {
    pub lane: Lane,
    pub state: State,
    /// Present if the wait was for the checks.
    pub ledger: Option<Ledger>,
}

impl Action for WaitForLane {
    type Output = Waited;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Waited> {
        let project = call.project()?;
        let id = call.lane(&self.lane)?.id;
        let state = wait::wait(&project, id, &self.until, self.timeout)?;
        let lane = project.lane(id)?;
        let mut ledger = None;
        if self.until.contains(&Until::Checked)
            && state.is_at_rest()
            && let Ok(view) = status::view(&project, lane.id)
        {
            ledger = view.review.map(|review| review.ledger);
        }
        // A hold is an answer in itself, and may be the very reason that a check was not run.
        if let Some(ledger) = &ledger
            && ledger.holds.is_empty()
            && let Some(check) = ledger.checks.iter().find(|check| check.could_not_start())
        {
            let name = lane.name();
            let reason = check.reason.as_deref().unwrap_or_default();
            let cause = format!("the check `{}` of {name} {reason}", check.name);
            let hint = format!("fix the cause, then run `sluice check {name}`");
            return Err(Error::inconclusive(cause).hint(hint).into());
        }
        Ok(Waited {
            lane,
            state,
            ledger,
        })
    }
}
