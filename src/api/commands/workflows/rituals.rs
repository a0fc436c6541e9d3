//! Opens and saves rituals.

use std::path::PathBuf;

use super::Values;
use super::runs::as_text;
use crate::api::commands::prelude::*;
use crate::config::{self, Param};
use crate::model::base::ids::LaneId;
use crate::model::lane::Lane;
use crate::ops::ProjectLocation;
use crate::ops::lanes::close;
use crate::ops::project::catalog::{self, Found};
pub use crate::ops::workflows::ritual::Offer;
use crate::ops::workflows::ritual::{self, Prepared};
use crate::ops::workflows::save_ritual::{self, SavedRitual};
use crate::present::tone::Sentence;

#[derive(Clone, Serialize, Deserialize)]
pub enum RitualRef {
    /// The one that the config names.
    Default,
    Named(String),
    /// A file if there is one by this path, and otherwise a name.
    NameOrFile(String),
}

impl RitualRef {
    fn find(&self, call: &Call) -> Result<Found> {
        let project = call.project()?;
        let known = catalog::rituals(&project);
        match self {
            Self::NameOrFile(name) => catalog::choose(&call.caller.dir, name, known),
            Self::Named(name) => catalog::named(name, known),
            // The config's default is never a path, since a file is trusted by being named.
            Self::Default => match &catalog::default_ritual(&project)? {
                Some(name) => catalog::named(name, known),
                None => Err(Error::refused("name a ritual: the config has no default")
                    .hint("`sluice ritual ls` lists them")),
            },
        }
    }

    fn prepare(&self, call: &Call, values: &Values) -> Result<(Found, Prepared)> {
        let found = self.find(call)?;
        let values = values.by_name(&found.source)?;
        let prepared = ritual::prepare(&*call.project()?, &found, &values)?;
        Ok((found, prepared))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListRituals {
    pub with_workflows: bool,
}

#[derive(Serialize, Deserialize)]
pub struct RitualList {
    pub offers: Vec<Offer>,
    /// Why some files are missing from the list.
    pub faults: Vec<Error>,
}

impl Action for ListRituals {
    type Output = RitualList;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<RitualList> {
        let (offers, faults) = ritual::offers(&*call.project()?, self.with_workflows)?;
        Ok(RitualList { offers, faults })
    }
}

/// Gives the parameters of a ritual that still need a value.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReadRitualParams {
    pub ritual: RitualRef,
    pub values: Values,
}

impl Action for ReadRitualParams {
    type Output = Vec<Param>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<Param>> {
        let source = self.ritual.find(call)?.source;
        let given = self.values.by_name(&source)?;
        let mut params = config::params(&source);
        params.retain(|param| param.default.is_none() && !given.contains_key(&param.name));
        Ok(params)
    }
}

/// Says what a ritual would open.
#[derive(Clone, Serialize, Deserialize)]
pub struct PreviewRitual {
    pub ritual: RitualRef,
    pub values: Values,
}

impl Action for PreviewRitual {
    type Output = Vec<Sentence>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<Sentence>> {
        Ok(self.ritual.prepare(call, &self.values)?.1.describe())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RunRitual {
    pub ritual: RitualRef,
    pub values: Values,
}

#[derive(Serialize, Deserialize)]
pub struct RitualRun {
    pub name: String,
    pub opened: Vec<RitualLane>,
    /// Why it stopped half way. `UndoRitual` closes what it had opened.
    pub failure: Option<Error>,
}

/// A ritual can open lanes in other projects than the caller's.
#[derive(Serialize, Deserialize)]
pub struct RitualLane {
    pub lane: Lane,
    pub common_dir: PathBuf,
    pub is_in_this_project: bool,
}

impl RitualRun {
    pub fn undo(&self) -> UndoRitual {
        let lanes = self.opened.iter();
        UndoRitual {
            lanes: lanes
                .map(|each| (each.common_dir.clone(), each.lane.id))
                .collect(),
        }
    }
}

impl Action for RunRitual {
    type Output = RitualRun;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<RitualRun> {
        let project = call.project()?;
        let (found, prepared) = self.ritual.prepare(call, &self.values)?;
        call.offer_trust(None)?;
        call.require_trust_in_file(prepared.untrusted.as_ref())?;
        let subject = (&found.source.text, &prepared.workflow);
        call.permit_about(&as_text(&prepared.describe()), &subject)?;
        let launched = ritual::launch(&project, &prepared, call.caller.size, &mut call.reporter()?);
        let failure = launched.failure_with_context();
        if launched.lanes.is_empty()
            && let Some(error) = failure
        {
            return Err(error.into());
        }
        let opened = launched
            .lanes
            .into_iter()
            .map(|(location, lane)| RitualLane {
                lane,
                is_in_this_project: location.common_dir == project.location.common_dir,
                common_dir: location.common_dir,
            });
        Ok(RitualRun {
            name: found.name,
            opened: opened.collect(),
            failure,
        })
    }
}

/// Closes what a ritual opened, last first, so that all of it can be restored.
#[derive(Clone, Serialize, Deserialize)]
pub struct UndoRitual {
    /// Each lane with the git common dir of its project.
    lanes: Vec<(PathBuf, LaneId)>,
}

impl Action for UndoRitual {
    type Output = ();

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<()> {
        let here = call.project()?;
        let mut reporter = call.reporter()?;
        for (common_dir, lane) in self.lanes.into_iter().rev() {
            if common_dir == here.location.common_dir {
                close::close(&here, lane, true, &mut reporter)?;
            } else {
                let location = ProjectLocation::primary(here.local(), common_dir);
                close::close(&location.open()?, lane, true, &mut reporter)?;
            }
        }
        Ok(())
    }
}

/// Records the open lanes and their panes as a ritual, and gives the file.
#[derive(Clone, Serialize, Deserialize)]
pub struct SaveRitual {
    pub name: String,
    pub shared: bool,
}

impl Action for SaveRitual {
    type Output = SavedRitual;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<SavedRitual> {
        Ok(save_ritual::save(
            &*call.project()?,
            &self.name,
            self.shared,
        )?)
    }
}
