//! Runs experiments, and reads their results.

use std::path::PathBuf;

use crate::api::Progress;
use crate::api::commands::prelude::*;
use crate::model::base::text;
use crate::model::workflow::experiment::{Design, Experiment, Graded, Trial};
use crate::ops::Project;
pub use crate::ops::experiments::Pace;
use crate::ops::experiments::{self, Prepared};

#[derive(Serialize, Deserialize)]
pub struct ExperimentRecord {
    pub name: String,
    design: Design,
    results: Vec<(Trial, Graded)>,
}

impl ExperimentRecord {
    fn read(project: &Project, name: Option<&str>) -> Result<Self> {
        let (name, experiment) = experiments::load(project, name)?;
        Ok(Self {
            name,
            design: experiment.design,
            results: experiment.results.into_iter().collect(),
        })
    }

    pub fn experiment(&self) -> Experiment {
        Experiment {
            design: self.design.clone(),
            results: self.results.iter().cloned().collect(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListExperiments;

impl Action for ListExperiments {
    type Output = Vec<ExperimentRecord>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<ExperimentRecord>> {
        let project = call.project()?;
        let mut records = Vec::new();
        for name in project.journal.experiments()? {
            records.push(ExperimentRecord::read(&project, Some(&name))?);
        }
        Ok(records)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadExperiment {
    /// Without one, the latest.
    pub name: Option<String>,
}

impl Action for ReadExperiment {
    type Output = ExperimentRecord;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<ExperimentRecord> {
        Ok(ExperimentRecord::read(
            &*call.project()?,
            self.name.as_deref(),
        )?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RunExperiment {
    pub spec: PathBuf,
    pub name: Option<String>,
    pub pace: Pace,
}

impl Action for RunExperiment {
    type Output = ExperimentRecord;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<ExperimentRecord> {
        let project = call.project()?;
        call.offer_trust(None)?;
        let prepared = Prepared::read(&project, &call.path(&self.spec), self.name.as_deref())?;
        call.permit_about(&prepared.describe(), &prepared.digest)?;
        let describe = |(trial, graded): (Trial, &Graded)| {
            let words = format!("{}: {}", prepared.spec.describe(trial), graded.grade.word());
            match &graded.why {
                Some(why) => format!("{words}, {}", text::line(why)),
                None => words,
            }
        };
        let mut watch = |done, total, last: Option<(Trial, &Graded)>| {
            call.tell(Progress::Trials {
                done,
                total,
                last: last.map(describe),
            });
        };
        experiments::run(
            &project,
            &prepared,
            self.pace,
            &mut watch,
            &mut call.reporter()?,
        )?;
        Ok(ExperimentRecord::read(&project, Some(&prepared.name))?)
    }
}
