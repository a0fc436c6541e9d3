//! Runs a lane's checks.

use super::Evidence;
use crate::api::commands::prelude::*;
use crate::model::base::error::Outcome;
use crate::model::base::ids::LaneId;
use crate::model::evidence::receipt::{Asker, Receipt};
use crate::model::lane::Lane;
use crate::ops::checks::check;
use crate::ops::landing::land;
use crate::ops::project::job::Selection;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunChecks {
    /// Inside a lane, a name that is no lane's is read as the first of `names`.
    pub lane: LaneRef,
    /// With none, all the checks of the plan.
    pub names: Vec<String>,
    /// A command to run in their place.
    pub argv: Vec<String>,
    /// First run them on the commit that the lane forked from.
    pub with_base: bool,
    pub shows_output: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ChecksRun {
    pub evidence: Evidence,
    pub runs: Vec<Receipt>,
    pub outcome: Outcome,
    /// The command is no planned check's, so it left a receipt and did not move the ledger.
    pub is_unplanned: bool,
}

/// The command of a planned check is held to what the plan expects of it, however it is started.
fn selection_for(lane: &Lane, argv: Vec<String>) -> Selection {
    let planned: Vec<_> = (lane.plan().checks.iter())
        .filter(|check| check.definition.argv == argv && check.definition.cwd.is_none())
        .map(|check| check.name.clone())
        .collect();
    if planned.is_empty() {
        Selection::Unplanned(argv)
    } else {
        Selection::Planned(planned)
    }
}

impl Action for RunChecks {
    type Output = ChecksRun;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        if self.argv.is_empty() {
            Access::OwnProject
        } else {
            Access::Change("")
        }
    }

    fn run(mut self, call: &Call) -> Handled<ChecksRun> {
        let project = call.project()?;
        if let LaneRef::Named(word) = &self.lane
            && self.argv.is_empty()
            && project.is_within_lane_and_not_a_lane(word)
        {
            self.names.insert(0, word.clone());
            self.lane = LaneRef::Here;
        }
        let lane = call.lane(&self.lane)?;
        let mut reporter = call.reporter_with_output(self.shows_output)?;
        if self.with_base {
            land::control(&project, lane.id, &self.names, &mut reporter)?;
        }
        let selection = if self.argv.is_empty() {
            Selection::Planned(self.names)
        } else {
            selection_for(&lane, self.argv)
        };
        let asker = if call.caller.is_operator() {
            Asker::Operator
        } else {
            Asker::Agent
        };
        let checked = check::check(&project, lane.id, &selection, asker, &mut reporter)?;
        Ok(ChecksRun {
            evidence: Evidence {
                lane,
                ledger: checked.ledger,
                layout: project.layout.clone(),
            },
            runs: checked.runs,
            outcome: checked.outcome,
            is_unplanned: matches!(selection, Selection::Unplanned(_)),
        })
    }
}

/// Runs a lane's checks on the commit that it forked from.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckBase {
    pub lane: LaneId,
}

impl Action for CheckBase {
    type Output = ();

    fn access(&self) -> Access<'_> {
        Access::OwnProject
    }

    fn run(self, call: &Call) -> Handled<()> {
        let project = call.project()?;
        Ok(land::control(
            &project,
            self.lane,
            &[],
            &mut call.reporter()?,
        )?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CancelChecks {
    pub lane: LaneRef,
}

#[derive(Serialize, Deserialize)]
pub struct ChecksCancelled {
    pub lane: LaneId,
    pub were_running: bool,
}

impl ChecksCancelled {
    pub fn describe(&self) -> &'static str {
        if self.were_running {
            "Cancelled."
        } else {
            "No check was running."
        }
    }
}

impl Action for CancelChecks {
    type Output = ChecksCancelled;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<ChecksCancelled> {
        let lane = call.lane(&self.lane)?.id;
        Ok(ChecksCancelled {
            lane,
            were_running: check::cancel(&*call.project()?, lane)?,
        })
    }
}
