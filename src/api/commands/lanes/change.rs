//! Changes a lane's name, its base, or how its pane is shown.

use crate::api::commands::prelude::*;
use crate::model::lane::{Lane, Showing};
use crate::ops::lanes::{panes, rename, retarget};

#[derive(Clone, Serialize, Deserialize)]
pub struct Rename {
    pub lane: LaneRef,
    pub new_name: String,
}

impl Action for Rename {
    type Output = Lane;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Lane> {
        let project = call.project()?;
        let lane = call.lane(&self.lane)?;
        Ok(rename::rename(&project, lane.id, &self.new_name)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Retarget {
    pub lane: LaneRef,
    pub base: String,
}

#[derive(Serialize, Deserialize)]
pub struct Retargeted {
    pub lane: Lane,
    /// Its own name, and those of the lanes that are stacked with it.
    pub moved: Vec<String>,
}

impl Action for Retarget {
    type Output = Retargeted;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Retargeted> {
        let project = call.project()?;
        let id = call.lane(&self.lane)?.id;
        let moved = retarget::retarget(&project, id, &self.base, &mut call.reporter()?)?;
        Ok(Retargeted {
            lane: project.lane(id)?,
            moved: moved.iter().map(|lane| lane.name().into()).collect(),
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ArrangePane {
    pub pane: LaneRef,
    pub showing: Showing,
}

impl Action for ArrangePane {
    type Output = Lane;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Lane> {
        let project = call.project()?;
        let id = call.lane(&self.pane)?.id;
        panes::arrange(&project, id, self.showing)?;
        Ok(project.lane(id)?)
    }
}
