//! `replan`: replaces the plan that a lane was opened with, and records the change.

use std::path::Path;

use crate::config::{self, Settings, Source};
use crate::model::agent::pane::State;
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::model::evidence::plan::Plan;
use crate::model::evidence::receipt::Asker;
use crate::model::lane::{Event, Lane, Plans};
use crate::ops::Project;
use crate::ops::project::configure::Config;
use crate::ops::project::job::{Job, Selection};
use crate::ops::project::{checkout_of, openings};
use crate::ops::status::{self, is_outdated};
use crate::present::tone::{Sentence, Tone};

/// The project's checks as they are today, with the plan in `file` or else the one that the lane
/// was given.
pub fn propose(project: &Project, lane: &Lane, file: Option<&Path>) -> Result<Plans> {
    checkout_of(lane)?;
    let config = Config::load(project, Some(&lane.opening.base))?;
    plans(file, &lane.opening.plans.own, config.trusted()?)
}

pub fn replan(project: &Project, lane: &Lane, plans: Plans) -> Result<Lane> {
    let lane = project
        .journal
        .append(lane.id, &Event::Replanned(Box::new(plans)))?;
    openings::remember(project, &lane).map(|()| lane)
}

/// A lane, and the plans that it would get.
#[derive(Clone, Debug)]
pub struct Revision {
    pub lane: Lane,
    pub plans: Plans,
}

pub fn propose_all(project: &Project) -> Result<Vec<Revision>> {
    let lanes = status::list_quickly(project)?
        .into_iter()
        .map(|view| view.lane_state.lane);
    let revision = |lane: Lane| {
        let plans = propose(project, &lane, None).map_err(|error| error.during(lane.name()))?;
        Ok(Revision { lane, plans })
    };
    lanes
        .filter(|lane| checkout_of(lane).is_ok() && is_outdated(project, lane))
        .map(revision)
        .collect()
}

/// Revises each lane, and starts the new checks of those whose agents have finished.
pub fn replan_all(project: &Project, revisions: &[Revision]) -> Result<()> {
    for Revision { lane, plans } in revisions {
        replan(project, lane, plans.clone())?;
        let state = status::state_of(project, lane.id)?.status().state;
        if state.is_at_rest() || state == State::Stopped {
            let job = Job::Check {
                lane: lane.id,
                selection: Selection::Due,
                asker: Asker::Automatic,
            };
            let mut child = job.start(&project.location)?;
            std::thread::spawn(move || child.wait());
        }
    }
    Ok(())
}

pub fn describe_all(revisions: &[Revision]) -> Vec<Sentence> {
    revisions
        .iter()
        .flat_map(|revision| describe(&revision.lane, &revision.plans))
        .collect()
}

/// Lists the checks that the lane would have to pass, and the checks and protections that it loses.
pub fn describe(lane: &Lane, plans: &Plans) -> Vec<Sentence> {
    let old = lane.plan();
    let new = &plans.whole;
    let mut lines = Tone::Plain.lines(
        0,
        &format!(
            "{} would have to pass {}:",
            lane.name(),
            text::count(new.checks.len(), "check")
        ),
    );
    let mut tell = |tone: Tone, words: String| lines.extend(tone.lines(2, &words));
    for check in &new.checks {
        let change = match old.check(&check.name) {
            None => " (new)",
            Some(before) if before == check => "",
            Some(_) => " (changed)",
        };
        tell(
            Tone::Strong,
            format!("{}: {}{change}", check.name, check.definition.describe()),
        );
    }
    for check in old
        .checks
        .iter()
        .filter(|check| new.check(&check.name).is_none())
    {
        tell(Tone::Doubt, format!("no longer checked: {}", check.name));
    }
    let guarded = old
        .guards
        .iter()
        .filter(|guard| !new.guards.contains(guard))
        .flat_map(|guard| &guard.paths.0);
    for pattern in old
        .protect
        .0
        .iter()
        .chain(guarded)
        .filter(|pattern| !new.protect.0.contains(pattern))
    {
        tell(Tone::Doubt, format!("no longer protected: {pattern}"));
    }
    lines
}

/// The plan in `file`, or else `own`, joined with the project's.
pub fn plans(file: Option<&Path>, own: &Plan, settings: &Settings) -> Result<Plans> {
    let read = |file| config::read_plan(&Source::read(file)?, &settings.plan);
    let own = file.map_or_else(|| Ok(own.clone()), read)?;
    Ok(Plans {
        whole: own.clone().joined(&settings.plan)?,
        own,
    })
}
