//! The lanes of a run's nodes: finding them again, and putting them away once the run has
//! succeeded.

use std::collections::HashMap;

use super::{Flow, turn};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId, RunId};
use crate::model::base::{change, text};
use crate::model::lane::{Lane, Phase};
use crate::model::workflow::event::{Ending, RunEvent, Ticket};
use crate::ops::agents::resume::{self, Start};
use crate::ops::lanes::close;
use crate::ops::review::provenance;
use crate::ops::{Project, Reporter, status};

/// The lane that was opened for this start of a node, unless it is closed.
pub fn opened_for(project: &Project, run: RunId, ticket: Ticket) -> Result<Option<Lane>> {
    let parts = project.journal.parts(run)?;
    let mut lanes = parts.into_iter().filter_map(|lane| project.lane(lane).ok());
    Ok(lanes.rfind(|lane| (lane.opening.part.as_ref()).is_some_and(|part| part.ticket == ticket)))
}

/// A lane that an earlier driver had begun to open for this start is finished, or put away.
pub fn recover(
    project: &Project,
    run: RunId,
    ticket: Ticket,
    reporter: &mut Reporter,
) -> Result<Option<LaneId>> {
    let Some(lane) = opened_for(project, run, ticket)? else {
        return Ok(None);
    };
    if lane.phase != Phase::Open {
        close::close(project, lane.id, false, reporter)?;
        return Ok(None);
    }
    let never_started = !lane.briefed && status::state_of(project, lane.id)?.pane.is_none();
    if never_started {
        resume::resume(project, lane.id, Start::Conversation, turn::SIZE)?;
    }
    Ok(Some(lane.id))
}

/// A lane with edits that the run did not take stays open, with a warning on the run's lane.
pub fn close_all(project: &Project, flow: &Flow, reporter: &mut Reporter) -> Result<()> {
    let taken = taken(project, flow)?;
    for lane in project.journal.parts(flow.id)? {
        let closed = taken
            .get(&lane)
            .map_or(Ok(()), |commit| refuse_if_edited(project, lane, commit))
            .and_then(|()| close::close(project, lane, true, &mut Reporter::none()));
        if let Err(error) = closed {
            reporter.warn(project, flow.lane, &error.cause);
        }
    }
    Ok(())
}

/// What was taken from each lane whose last turn gave something.
fn taken(project: &Project, flow: &Flow) -> Result<HashMap<LaneId, CommitId>> {
    let mut lanes = HashMap::new();
    let mut taken = HashMap::new();
    for (_, event) in super::events(project, flow.id)? {
        match event {
            RunEvent::Told { ticket, lane, .. } => {
                lanes.insert(ticket.0, lane);
                taken.remove(&lane);
            }
            RunEvent::Finished {
                ticket,
                ending: Ending::Made { commit, .. } | Ending::Joined { commit },
                ..
            } => {
                if let Some(lane) = lanes.get(&ticket.0) {
                    taken.insert(*lane, commit);
                }
            }
            _ => {}
        }
    }
    Ok(taken)
}

fn refuse_if_edited(project: &Project, lane: LaneId, taken: &CommitId) -> Result<()> {
    let repo = &project.repo;
    let lane = project.lane(lane)?;
    // A lane whose files cannot be read is for `close` to judge.
    let Ok(present) = provenance::keep(project, &lane) else {
        return Ok(());
    };
    match change::paths(&repo.changes(&repo.tree_of(taken)?, &present.tree, None)?).as_slice() {
        [] => Ok(()),
        paths => Err(Error::refused(format!(
            "{} stays open, since it has later edits that the result lacks: {}",
            lane.name(),
            text::list(paths)
        ))),
    }
}
