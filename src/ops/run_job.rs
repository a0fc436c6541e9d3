//! The body of a job's process. `project::job` describes and starts jobs.

use super::autopilot::{self, issues, turn_end};
use super::checks::{check, settle};
use super::landing::pull;
use super::lanes::titles;
use super::project::job::Job;
use super::review::provenance;
use super::workflows::flow;
use super::worktrees::hooks;
use super::{ProjectLocation, Reporter};
use crate::git::Memory;
use crate::model::base::error::{Context, Outcome, Result};
use crate::model::base::hook::Hook;
use crate::model::lane::history::Occasion;
use crate::process::interrupt::Interrupt;
use crate::process::logging::OrLog;

/// Reads a job from `input`, and does it.
pub fn run(input: impl std::io::Read) -> Result<Outcome> {
    let reporter = Reporter {
        interrupt: Interrupt::catch()?,
        ..Reporter::none()
    };
    let (location, job): (ProjectLocation, Job) =
        serde_json::from_reader(input).context("cannot read the job")?;
    let name = job.name();
    tracing::info!(job = name, "a job started");
    let ended = perform(&location, job, reporter);
    match &ended {
        Ok(outcome) => tracing::info!(job = name, ?outcome, "a job ended"),
        Err(error) => {
            tracing::warn!(job = name, kind = ?error.kind, "a job failed: {}", error.summary());
        }
    }
    ended
}

fn perform(location: &ProjectLocation, job: Job, mut reporter: Reporter) -> Result<Outcome> {
    let project = location.open()?;
    match job {
        Job::Check {
            lane,
            selection,
            asker,
        } => Ok(check::check(&project, lane, &selection, asker, &mut reporter)?.outcome),
        Job::Checkpoint { lane, occasion } => {
            provenance::checkpoint(&project, lane, occasion)?;
            if occasion == Occasion::Settled {
                turn_end::hand_over(&project, lane, &reporter).or_log("start the autopilot");
            }
            Ok(Outcome::Done)
        }
        Job::Flow { run } => flow::drive(&project, run, &mut reporter).map(|flow| flow.outcome()),
        Job::Title { lanes, renames } => {
            titles::ask(&project, &lanes, renames, &mut reporter).map(|()| Outcome::Done)
        }
        Job::Settle {
            lane,
            keeps_checkpoint,
        } => {
            let mut memory = Memory::default();
            if keeps_checkpoint {
                provenance::checkpoint_remembering(&project, lane, Occasion::Settled, &mut memory)
                    .or_log("keep the checkpoint of a turn");
            }
            let outcome = settle::settle(&project, lane, memory, &mut reporter)?;
            turn_end::hand_over(&project, lane, &reporter).or_log("start the autopilot");
            Ok(outcome)
        }
        Job::Autopilot(action) => {
            autopilot::perform(&project, &action, &mut reporter)?;
            Ok(Outcome::Done)
        }
        Job::FollowIssues => {
            issues::follow(&project, &mut reporter)?;
            Ok(Outcome::Done)
        }
        Job::Attention { lane, reason } => {
            let variables = [("SLUICE_ATTENTION", reason.as_str())];
            hooks::after(
                &project,
                &project.lane(lane)?,
                Hook::Attention,
                &variables,
                &mut reporter,
            );
            Ok(Outcome::Done)
        }
        Job::AfterLand { lane, commit } => {
            pull::after_merge(&project, &project.lane(lane)?, &commit, &mut reporter);
            Ok(Outcome::Done)
        }
    }
}
