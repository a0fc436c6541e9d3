//! `compare` and `timeline`: the attempts at a task, and what their agents did.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::provenance;
use crate::agents::sessions;
use crate::model::agent::timeline::Timeline;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Revision, TreeId};
use crate::model::lane::Lane;
use crate::ops::Project;
use crate::ops::status::{self, Content};
use crate::present::comparison::{Layers, Likeness};

/// An agent's run: a lane's, or one from a saved session.
#[derive(Serialize, Deserialize)]
pub struct Side {
    pub name: String,
    pub lane: Option<Lane>,
    pub timeline: Timeline,
}

impl Side {
    pub fn of(project: &Project, lane: Lane) -> Result<Self> {
        Ok(Self {
            name: lane.name().into(),
            timeline: project.journal.timeline(lane.id)?,
            lane: Some(lane),
        })
    }

    /// Finds the lane with this name, or else imports the saved session in the file of that name.
    pub fn find(project: Result<&Project, &Error>, dir: &Path, name: Option<&str>) -> Result<Self> {
        let found = project
            .map_err(Error::clone)
            .and_then(|project| Self::of(project, project.find(name)?));
        match (found, name) {
            (Err(_), Some(file)) if dir.join(file).is_file() || file.ends_with(".jsonl") => {
                Ok(Self {
                    name: file.into(),
                    lane: None,
                    timeline: sessions::import(&dir.join(file))?,
                })
            }
            (found, _) => found,
        }
    }
}

/// The lane and the others on its task, oldest first. Closed lanes are included only if this lane
/// is closed too.
pub fn attempts(project: &Project, lane: &Lane) -> Result<Vec<Lane>> {
    let all = project
        .journal
        .lanes_since(Revision(0), lane.is_closed())?
        .changed
        .into_iter()
        .map(|listed| listed.lane);
    Ok(all
        .filter(|other| other.id == lane.id || other.competes_with(lane))
        .collect())
}

fn tree(project: &Project, lane: &Lane) -> Result<TreeId> {
    let snapshot = if lane.is_closed() {
        Content::scratch_snapshot(project, lane)?.snapshot
    } else {
        provenance::keep(project, lane)?
    };
    Ok(snapshot.tree)
}

/// What would turn the first lane's files into the second's.
pub fn patch(project: &Project, a: &Lane, b: &Lane) -> Result<Vec<u8>> {
    project
        .repo
        .patch(&tree(project, a)?, &tree(project, b)?, None)
}

pub fn layers(project: Option<&Project>, [a, b]: [&Side; 2]) -> Layers {
    let outcome = |project, a: &Lane, b: &Lane| {
        let has_one_plan = a.plan().checks == b.plan().checks;
        let [a, b] = [a, b].map(|lane| {
            let content = if lane.is_closed() {
                Content::scratch_snapshot(project, lane)
            } else {
                Content::of(project, lane, provenance::keep(project, lane)?, None)
            }?;
            Ok::<_, Error>((
                status::ledger(project, lane, Ok(&content)),
                content.snapshot.tree,
            ))
        });
        let (a_ledger, a_tree) = a?;
        let (b_ledger, b_tree) = b?;
        Ok::<_, Error>(Likeness::of_outcomes(
            [&a_ledger, &b_ledger],
            project.repo.changes(&a_tree, &b_tree, None)?.first(),
            has_one_plan,
        ))
    };
    let outcome = match (project, &a.lane, &b.lane) {
        (Some(project), Some(a), Some(b)) => outcome(project, a, b)
            .unwrap_or_else(|error| Likeness::Unavailable { why: error.cause }),
        _ => Likeness::Unavailable {
            why: "a saved session has no code".into(),
        },
    };
    Layers::of([&a.timeline, &b.timeline], outcome)
}
