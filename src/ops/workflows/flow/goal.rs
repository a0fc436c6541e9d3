//! `goal`: an agent turns prose into a workflow, which then waits for the operator's approval.

use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};

use super::turn::{self, TurnEnd};
use crate::config::Source;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{RunId, Timestamp};
use crate::model::lane::Lane;
use crate::model::lane::task::TaskStatus;
use crate::model::workflow::Workflow;
use crate::model::workflow::graph::Graph;
use crate::ops::lanes::new_lane::{self, NewLane};
use crate::ops::lanes::{close, tasks};
use crate::ops::project::configure::Config;
use crate::ops::project::{catalog, secrets};
use crate::ops::{Project, Reporter};
use crate::process;

const INSTRUCTIONS: &str = include_str!("../../../../assets/goal.md");
const FILE: &str = "sluice-workflow.toml";
const MAX_DRAFTS: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Goal {
    pub text: String,
    pub agent: Option<String>,
    pub base: Option<String>,
}

/// Returns the proposed run. If no draft is valid, the planner's lane stays open with the last.
pub fn goal(project: &Project, goal: &Goal, reporter: &mut Reporter) -> Result<RunId> {
    if goal.text.trim().is_empty() {
        return Err(Error::refused("the goal is empty").hint("say what is to be done"));
    }
    let checks: String = catalog::known(project, goal.base.as_deref())?
        .checks
        .iter()
        .map(|check| format!("- {}: {}\n", check.name, check.definition.describe()))
        .collect();
    let (before, after) = INSTRUCTIONS.split_once("{checks}").unwrap_or_default();
    let prompt = format!(
        "{}{}{}",
        before.replace("{file}", FILE),
        if checks.is_empty() { "none\n" } else { &checks },
        after.replace("{goal}", &goal.text)
    );
    let request = NewLane {
        prompt: prompt.clone(),
        stem: Some(secrets::lane_name(project, &goal.text, "goal").with_suffix("plan")?),
        agents: Vec::from_iter(goal.agent.clone()),
        base: goal.base.clone(),
        size: turn::SIZE,
        ..NewLane::default()
    };
    let lane = new_lane::open(project, &request, reporter)?
        .pop()
        .ok_or_else(|| Error::refused("no lane was opened"))?;
    let draft = drafts(project, &lane, goal, &prompt, reporter)
        .map_err(|error| error.hint(format!("the planner's lane is {}", lane.name())))?;
    let id = super::create(
        project,
        Workflow {
            objective: goal.text.clone(),
            ..draft
        },
        goal.base.clone(),
        None,
        true,
        reporter,
    )?;
    let copy = project
        .layout
        .lane_dir(super::Flow::load(project, id)?.lane)
        .join("workflow.toml");
    fs::read(lane.opening.path.join(FILE))
        .context("cannot read the draft")
        .and_then(|text| process::write_file(&copy, text))?;
    reporter.step(&format!("the draft is kept in {}", copy.display()));
    close::close(project, lane.id, true, reporter)?;
    tasks::save(project, Some(lane.opening.task), |task| {
        task.status = TaskStatus::Done
    })
    .map(|_| id)
}

fn drafts(
    project: &Project,
    lane: &Lane,
    goal: &Goal,
    prompt: &str,
    reporter: &mut Reporter,
) -> Result<Workflow> {
    let mut since = Timestamp(0);
    let stop = reporter.interrupt.clone();
    let mut number = 0;
    loop {
        number += 1;
        reporter.step(&format!(
            "{} is writing draft {number} in {}",
            lane.opening.agent,
            lane.name()
        ));
        let waits = |waiting: bool| {
            if waiting {
                reporter.step("the planning agent needs you: open the cockpit");
            }
            Ok(())
        };
        match turn::end_of(project, lane.id, since, &stop, waits)? {
            TurnEnd::Done(_) => {}
            TurnEnd::Lost => return Err(Error::inconclusive("the planning agent is gone")),
            TurnEnd::Failed(why) => {
                return Err(Error::inconclusive(format!(
                    "the planning agent failed: {why}"
                )));
            }
        }
        let path = lane.opening.path.join(FILE);
        let source = if path.is_file() && !path.is_symlink() {
            Source::read(&path)
        } else {
            Err(Error::refused(format!("there is no file {FILE}")))
        };
        let read = |source| {
            let workflow = catalog::read(
                project,
                &Source {
                    name: FILE.into(),
                    ..source
                },
                goal.base.as_deref(),
                &BTreeMap::new(),
            )?;
            let scripts = Graph::new(workflow.clone()).scripts_of_the_base();
            catalog::require_scripts(project, &lane.opening.base, &lane.opening.start, &scripts)?;
            catalog::require_agents(
                project,
                &Config::load(project, goal.base.as_deref())?,
                &workflow,
            )
            .map(|()| workflow)
        };
        let faults = match source.and_then(read) {
            Ok(workflow) => return Ok(workflow),
            Err(error) if number == MAX_DRAFTS => {
                return Err(Error::negative(format!(
                    "none of {MAX_DRAFTS} drafts was valid\n{error}"
                )));
            }
            Err(error) => error.cause,
        };
        reporter.step(&faults);
        let message =
            format!("The workflow in {FILE} is not valid. Please fix these faults:\n\n{faults}");
        since = process::now();
        turn::tell(
            project,
            lane.id,
            &message,
            &format!("{prompt}\n# Your last draft\n\n{message}"),
            |_| Ok(()),
        )?;
    }
}
