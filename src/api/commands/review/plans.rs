//! Gives lanes the project's present checks, or a new plan.

use std::path::PathBuf;

use crate::api::commands::prelude::*;
use crate::config::detect::Detected;
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::model::evidence::plan::Plan;
use crate::model::lane::Lane;
use crate::ops::checks::replan;
use crate::ops::project::configure;
use crate::ops::setup::init;
use crate::present::tone::{Sentence, Tone};

#[derive(Clone, Serialize, Deserialize)]
pub struct Replan {
    pub lane: LaneRef,
    /// It replaces the lane's own checks and criteria too.
    pub plan: Option<PathBuf>,
    /// For a host, what home has read from that file.
    pub given: Option<Plan>,
    /// If the project has no checks, offer its usual test command and write that to the config.
    pub detects_checks: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Replanned {
    pub lane: Lane,
    pub has_changed: bool,
}

/// The commands that a detected config would run, under a heading.
pub(in crate::api) fn describe_detected(heading: &str, detected: &Detected) -> Vec<Sentence> {
    let mut lines = Tone::Plain.lines(0, heading);
    for command in detected.settings().commands() {
        lines.extend(Tone::Strong.lines(2, &command));
    }
    lines
}

impl Action for Replan {
    type Output = Replanned;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Replanned> {
        let project = call.project()?;
        let lane = call.lane(&self.lane)?;
        call.offer_trust(Some(&lane.opening.base))?;
        let file = self.plan.map(|file| call.path(file));
        let mut revised = lane.clone();
        revised.opening.plans.own = self.given.unwrap_or(revised.opening.plans.own);
        let mut plans = replan::propose(&project, &revised, file.as_deref())?;
        let mut detected = None;
        if self.detects_checks && plans.whole.checks.is_empty() {
            let found = configure::detect(&project);
            plans.whole = plans.whole.joined(&found.settings().plan)?;
            if plans.whole.checks.is_empty() {
                let cause = "this project has no checks, and no test command that Sluice knows";
                let hint = configure::how_to_add_checks(&project);
                return Err(Error::refused(cause).hint(hint).into());
            }
            detected = Some(found);
        }

        let has_changed = plans != lane.opening.plans;
        if has_changed {
            let mut body = replan::describe(&lane, &plans);
            if let Some(detected) = &detected {
                let config = project.layout.config();
                let heading = format!("For later lanes too, this goes in {}:", config.display());
                body.extend(describe_detected(&heading, detected));
            }
            let title = format!("Revise the plan of {}", lane.name());
            let commands = detected.as_ref().map(|found| found.settings().commands());
            call.confirm(
                Confirmation::new(title, body, "use them"),
                &(&plans, commands),
            )?;
            if let Some(detected) = &detected {
                init::write_without_trial(&project, detected, false)?;
            }
            replan::replan(&project, &lane, plans)?;
        }
        Ok(Replanned { lane, has_changed })
    }
}

/// Updates every open lane whose checks differ from the project's, and names those lanes.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReplanAll;

impl Action for ReplanAll {
    type Output = Vec<LaneId>;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Vec<LaneId>> {
        let project = call.project()?;
        call.offer_trust(None)?;
        let revisions = replan::propose_all(&project)?;
        if !revisions.is_empty() {
            let title = format!(
                "Update the checks of {}",
                text::count(revisions.len(), "lane")
            );
            let plans: Vec<_> = (revisions.iter())
                .map(|revision| (revision.lane.id, &revision.plans))
                .collect();
            let body = replan::describe_all(&revisions);
            call.confirm(Confirmation::new(title, body, "update"), &plans)?;
            replan::replan_all(&project, &revisions)?;
        }
        Ok(revisions.iter().map(|revision| revision.lane.id).collect())
    }
}
