//! What agents did, and how two attempts differ.

use crate::api::commands::prelude::*;
use crate::model::agent::timeline::Effort;
use crate::model::base::ids::LaneId;
use crate::model::status::view::LaneView;
use crate::ops::review::compare;
pub use crate::ops::review::compare::Side as AgentRun;
use crate::ops::status;
use crate::present::comparison::Layers;
use crate::store::Layout;

/// Reads a lane's timeline, or that of a saved session.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReadTimeline {
    /// A lane or a file.
    pub name: Option<String>,
}

fn find_run(call: &Call, name: Option<&str>) -> Result<AgentRun> {
    AgentRun::find(call.project().as_deref(), &call.caller.dir, name)
}

impl Action for ReadTimeline {
    type Output = AgentRun;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<AgentRun> {
        Ok(find_run(call, self.name.as_deref())?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadEfforts {
    pub lanes: Vec<LaneId>,
}

impl Action for ReadEfforts {
    type Output = Vec<(LaneId, Effort)>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Self::Output> {
        let project = call.project()?;
        let mut efforts = Vec::new();
        for lane in self.lanes {
            efforts.push((lane, project.journal.timeline(lane)?.effort()));
        }
        Ok(efforts)
    }
}

/// One lane stands for all the attempts at its task.
fn find_attempts(call: &Call, names: &[String]) -> Result<Vec<AgentRun>> {
    if names.len() > 1 {
        return names
            .iter()
            .map(|name| find_run(call, Some(name)))
            .collect();
    }
    let project = call.project()?;
    let lane = call.lane(&names.first().cloned().into())?;
    let attempts = compare::attempts(&project, &lane)?;
    (attempts.into_iter())
        .map(|lane| AgentRun::of(&project, lane))
        .collect()
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CompareAttempts {
    /// Lanes or files.
    pub names: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Comparison {
    /// A saved session has no view.
    pub attempts: Vec<(AgentRun, Option<LaneView>)>,
    /// Present if exactly two were named.
    pub layers: Option<Layers>,
    pub layout: Option<Layout>,
}

impl Action for CompareAttempts {
    type Output = Comparison;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Comparison> {
        let runs = find_attempts(call, &self.names)?;
        let project = call.project().ok();
        let layers = match runs.as_slice() {
            [a, b] if self.names.len() == 2 => Some(compare::layers(project.as_deref(), [a, b])),
            _ => None,
        };
        let mut attempts = Vec::new();
        for run in runs {
            let view = match (&project, &run.lane) {
                (Some(project), Some(lane)) => Some(status::view(project, lane.id)?),
                _ => None,
            };
            attempts.push((run, view));
        }
        Ok(Comparison {
            attempts,
            layers,
            layout: project.map(|project| project.layout.clone()),
        })
    }
}

/// Gives the patch from the first of two lanes to the second.
#[derive(Clone, Serialize, Deserialize)]
pub struct DiffLanes {
    pub names: Vec<String>,
}

impl Action for DiffLanes {
    type Output = Vec<u8>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<u8>> {
        let runs = find_attempts(call, &self.names)?;
        let [
            AgentRun { lane: Some(a), .. },
            AgentRun { lane: Some(b), .. },
        ] = runs.as_slice()
        else {
            return Err(Error::refused("--diff takes two lanes")
                .hint("name them")
                .into());
        };
        Ok(compare::patch(&*call.project()?, a, b)?)
    }
}
