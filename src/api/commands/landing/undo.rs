//! Takes a landing back.

use crate::api::commands::prelude::*;
use crate::model::base::ids::CommitId;
use crate::ops::landing::land;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Undo {
    /// Without one, the last landing and the rest of its batch.
    pub lane: Option<LaneRef>,
    /// Why a revert should land whatever the checks say.
    pub anyway: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Undone {
    pub undone: Vec<String>,
    pub base: String,
    pub commit: CommitId,
    pub reverted: bool,
}

impl Action for Undo {
    type Output = Undone;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Undone> {
        let project = call.project()?;
        let lane = match &self.lane {
            Some(lane) => Some(call.lane(lane)?.id),
            None => None,
        };
        let undoing = land::propose_undo(&project, lane, self.anyway)?;
        let confirmation = Confirmation::new("Undo the landing", undoing.describe(), "undo");
        call.confirm(confirmation, &undoing)?;
        let commit = land::undo(&project, &undoing, &mut call.reporter()?)?;
        Ok(Undone {
            reverted: undoing.revert.is_some(),
            undone: undoing.names,
            base: undoing.base,
            commit,
        })
    }
}
