//! A lane's history and its checkpoints.

use crate::api::commands::prelude::*;
use crate::model::base::change::FileChange;
use crate::model::base::ids::LaneId;
use crate::model::lane::Lane;
use crate::model::lane::history::Occasion;
use crate::ops::review::provenance;
use crate::present::history::History;
use crate::present::tone::Tone;

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadHistory {
    pub lane: LaneRef,
}

impl Action for ReadHistory {
    type Output = History;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<History> {
        Ok(provenance::history(
            &*call.project()?,
            &call.lane(&self.lane)?,
        )?)
    }
}

/// Gives what changed between a checkpoint and the one before it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReadTurn {
    pub lane: LaneId,
    pub checkpoint: usize,
}

impl Action for ReadTurn {
    type Output = Vec<FileChange>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<FileChange>> {
        let project = call.project()?;
        let lane = project.lane(self.lane)?;
        let before = provenance::tree_at(&project, &lane, self.checkpoint.saturating_sub(1))?;
        let after = provenance::tree_at(&project, &lane, self.checkpoint)?;
        Ok(project.repo.changes(&before, &after, None)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub lane: LaneRef,
}

impl Action for Checkpoint {
    type Output = ();
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<()> {
        let lane = call.lane(&self.lane)?;
        provenance::checkpoint(&*call.project()?, lane.id, Occasion::Asked)?;
        Ok(())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rewind {
    pub lane: LaneRef,
    pub checkpoint: usize,
}

impl Action for Rewind {
    type Output = Lane;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Lane> {
        let project = call.project()?;
        let lane = call.lane(&self.lane)?;
        lane.require_own_worktree()?;
        let tree = provenance::tree_at(&project, &lane, self.checkpoint)?;
        let title = format!("Rewind {} to checkpoint {}", lane.name(), self.checkpoint);
        let body = Tone::Plain.lines(0, provenance::REWIND_EXPLANATION);
        call.confirm(Confirmation::new(title, body, "rewind"), &(lane.id, tree))?;
        provenance::rewind(&project, lane.id, self.checkpoint)?;
        Ok(lane)
    }
}
