//! Finds what is wrong with a machine or a project, and repairs a lost journal.

use crate::api::commands::prelude::*;
pub use crate::ops::setup::doctor::{Finding, Health};
pub use crate::ops::setup::rebuild::Rebuilt;
use crate::ops::setup::{doctor, rebuild};
use crate::present::tone::Tone;

#[derive(Clone, Serialize, Deserialize)]
pub struct Examine;

impl Action for Examine {
    type Output = Vec<Finding>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<Finding>> {
        Ok(doctor::examine(&call.caller.local, &call.caller.dir)?)
    }
}

/// Tries the project's set-up and checks in a scratch worktree.
#[derive(Clone, Serialize, Deserialize)]
pub struct TryChecks;

impl Action for TryChecks {
    type Output = Vec<Finding>;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Vec<Finding>> {
        Ok(doctor::try_checks(
            &*call.project()?,
            &mut call.reporter()?,
        )?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rebuild;

impl Action for Rebuild {
    type Output = Rebuilt;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Rebuilt> {
        let body = Tone::Plain.lines(0, rebuild::EXPLANATION);
        call.confirm(
            Confirmation::new("Rebuild the list of lanes", body, "rebuild"),
            &(),
        )?;
        Ok(rebuild::rebuild(&call.caller.local, &call.caller.dir)?)
    }
}
