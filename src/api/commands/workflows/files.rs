//! Finds and reads workflow files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::api::commands::prelude::*;
use crate::config::hypagraph::{self, Conversion};
use crate::config::workflow::Known;
use crate::config::{self, Source};
use crate::model::base::ids::RunId;
use crate::model::workflow::Workflow;
use crate::model::workflow::event::RunState;
use crate::ops::project::catalog::{self, Found};
use crate::ops::status;

/// The values that were given for the parameters of a workflow or a ritual.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Values {
    /// The value of the first parameter, given without its name.
    pub first: Option<String>,
    pub named: Vec<(String, String)>,
}

impl Values {
    pub(super) fn by_name(&self, source: &Source) -> Result<BTreeMap<String, String>> {
        let mut values = BTreeMap::new();
        // A file that does not parse gets a better message when it is read.
        if let Some(value) = &self.first
            && config::parses(source)
        {
            let Some(param) = config::params(source).into_iter().next() else {
                let cause = format!("{} has no parameters", source.name);
                return Err(Error::refused(cause).hint("give only its name"));
            };
            values.insert(param.name, value.clone());
        }
        values.extend(self.named.iter().cloned());
        Ok(values)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct WorkflowFile {
    /// A file, or a workflow's name.
    pub name: String,
    pub values: Values,
    /// It was picked from a list, so a file of the same name is not meant.
    pub is_by_name: bool,
}

impl WorkflowFile {
    fn read(&self, call: &Call, base: Option<&str>) -> Result<(Found, Workflow)> {
        let project = call.project()?;
        let known = catalog::workflows(&project);
        let found = if self.is_by_name {
            catalog::named(&self.name, known)?
        } else {
            catalog::choose(&call.caller.dir, &self.name, known)?
        };
        let values = self.values.by_name(&found.source)?;
        let workflow = catalog::read(&project, &found.source, base, &values)?;
        Ok((found, workflow))
    }

    /// A workflow that came with the project must be trusted before it is run.
    pub(super) fn read_to_run(&self, call: &Call, base: Option<&str>) -> Handled<Workflow> {
        call.offer_trust(base)?;
        let (found, workflow) = self.read(call, base)?;
        let untrusted = catalog::untrusted(&*call.project()?, &found, workflow.commands())?;
        call.require_trust_in_file(untrusted.as_ref())?;
        Ok(workflow)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadWorkflow {
    pub file: WorkflowFile,
}

impl Action for ReadWorkflow {
    type Output = Workflow;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Workflow> {
        Ok(self.file.read(call, None)?.1)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadWorkflowText {
    pub name: String,
}

impl Action for ReadWorkflowText {
    type Output = String;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<String> {
        let known = catalog::workflows(&*call.project()?);
        Ok(catalog::choose(&call.caller.dir, &self.name, known)?
            .source
            .text)
    }
}

/// Converts a workflow of Hypagraph's.
#[derive(Clone, Serialize, Deserialize)]
pub struct ConvertWorkflow {
    pub file: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Converted {
    #[serde(flatten)]
    pub conversion: Conversion,
    /// What must be put right before it can run.
    pub errors: Option<String>,
}

impl Action for ConvertWorkflow {
    type Output = Converted;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Converted> {
        let conversion = hypagraph::convert(&Source::read(&call.path(self.file))?)?;
        let result = Source {
            name: "the converted workflow".into(),
            text: conversion.workflow.clone(),
        };
        let read = config::workflow::read(&result, &Known::default(), &BTreeMap::new());
        let errors = read.err().map(|error| error.cause);
        Ok(Converted { conversion, errors })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListWorkflows;

#[derive(Default, Serialize, Deserialize)]
pub struct WorkflowList {
    /// The name of each, and what it is for.
    pub workflows: Vec<(String, String)>,
    pub runs: Vec<RunRow>,
    /// Why some files are missing from the list.
    pub faults: Vec<Error>,
}

#[derive(Serialize, Deserialize)]
pub struct RunRow {
    pub id: RunId,
    pub state: RunState,
    pub lane: String,
    pub objective: String,
}

impl Action for ListWorkflows {
    type Output = WorkflowList;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<WorkflowList> {
        let project = call.project()?;
        let mut list = WorkflowList::default();
        for found in catalog::workflows(&project) {
            match found {
                Ok(found) => list
                    .workflows
                    .push((found.name, config::about(&found.source))),
                Err(fault) => list.faults.push(fault),
            }
        }
        for (_, lane) in project.journal.runs()? {
            let lane_state = status::state_of(&project, lane)?;
            if let Some(run) = lane_state.run {
                list.runs.push(RunRow {
                    id: run.id,
                    state: run.state,
                    lane: lane_state.lane.name().into(),
                    objective: lane_state.lane.opening.title,
                });
            }
        }
        Ok(list)
    }
}
