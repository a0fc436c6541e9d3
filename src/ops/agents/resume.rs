//! `resume`: gives a lane whose agent has ended a new pane.

use serde::{Deserialize, Serialize};

use super::launch;
use super::program::Program;
use crate::config::Settings;
use crate::model::agent::brief;
use crate::model::agent::manifest::{Bridge, Handover};
use crate::model::agent::pane::State;
use crate::model::agent::timeline::Step;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, Revision};
use crate::model::lane::Lane;
use crate::model::status::view::LaneState;
use crate::ops::project::checkout_of;
use crate::ops::project::configure::{Agent, Config};
use crate::ops::{Project, status};
use crate::tmux::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    /// The agent's own conversation. An agent that never started gets its brief.
    Conversation,
    /// A new conversation, with the brief.
    Afresh,
    Shell,
}

pub fn resume(project: &Project, id: LaneId, start: Start, size: Size) -> Result<()> {
    // This is checked before taking the lock too, since taking it cancels running checks.
    lane_if_pane_is_replaceable(project, id)?;
    let _lock = launch::lock_cancelling_checks(project, id)?;
    start_pane(
        project,
        &lane_if_pane_is_replaceable(project, id)?,
        start,
        size,
    )
}

/// Starts the agent in a new conversation, on another prompt than the lane's first.
pub fn restart(project: &Project, id: LaneId, prompt: &str, size: Size) -> Result<()> {
    let _lock = launch::lock_cancelling_checks(project, id)?;
    let lane = lane_if_pane_is_replaceable(project, id)?;
    let config = Config::load(project, Some(&lane.opening.base))?;
    let agent = config.agent(
        project.local(),
        &lane.opening.path,
        Some(&lane.opening.agent),
    )?;
    let program = Program::briefed(
        project,
        &lane,
        &agent,
        config.trusted()?,
        brief::compose(prompt, lane.plan()),
    )?;
    launch::stop(project, id)?;
    launch::start(
        project,
        &lane,
        program,
        config.trusted()?,
        launch::PendingSupervisor::start(project, &lane, size)?,
    )
}

/// Resumes every lane that has lost its pane, as after a reboot, and says how each went.
pub fn resume_all(project: &Project, size: Size) -> Result<Vec<(Lane, Result<()>)>> {
    let listed = project.journal.lanes_since(Revision(0), false)?.changed;
    let cut_off = listed
        .into_iter()
        .map(|listed| status::lane_state(project, listed))
        .filter(LaneState::was_cut_off);
    Ok(cut_off
        .map(|LaneState { lane, .. }| {
            let resumed = resume(project, lane.id, Start::Conversation, size);
            (lane, resumed)
        })
        .collect())
}

fn lane_if_pane_is_replaceable(project: &Project, id: LaneId) -> Result<Lane> {
    let lane_state = status::state_of(project, id)?;
    let name = lane_state.lane.name();
    checkout_of(&lane_state.lane)?;
    let cause = match &lane_state.pane {
        // In a lane whose agent never started, an idle shell may be replaced.
        Some(pane)
            if pane.plain && !lane_state.lane.briefed && pane.status.state == State::Settled =>
        {
            return Ok(lane_state.lane);
        }
        Some(pane) if pane.shell_open || (pane.plain && pane.exit.is_none()) => {
            format!("a shell is open in the pane of {name}")
        }
        Some(pane) if pane.exit.is_none() => format!("the agent of {name} is still running"),
        _ => return Ok(lane_state.lane),
    };
    Err(Error::refused(cause).hint(format!("`sluice attach {name}` opens that pane")))
}

/// The caller holds the lane's lock.
pub fn start_pane(project: &Project, lane: &Lane, start: Start, size: Size) -> Result<()> {
    let config = Config::load(project, Some(&lane.opening.base))?;
    let (program, settings) = if start == Start::Shell {
        // A shell is the way to a lane's files when all else fails, so it depends on no config.
        (
            Program::shell(project),
            Settings {
                hooks: Default::default(),
                ..config.preferences().clone()
            },
        )
    } else {
        let settings = config.trusted()?.clone();
        let agent = config.agent(
            project.local(),
            &lane.opening.path,
            Some(&lane.opening.agent),
        )?;
        let cannot_resume = || {
            Error::refused(format!("{} cannot go back to its conversation", agent.name)).hint(
                format!(
                    "`sluice resume {} --fresh` starts it again with its brief",
                    lane.name()
                ),
            )
        };
        let program = match start {
            Start::Conversation if lane.briefed => {
                conversation(project, lane, &agent, &settings)?.ok_or_else(cannot_resume)?
            }
            _ => Program::fresh(project, lane, &agent, &settings)?,
        };
        (program, settings)
    };
    launch::stop(project, lane.id)?;
    launch::start(
        project,
        lane,
        program,
        &settings,
        launch::PendingSupervisor::start(project, lane, size)?,
    )
}

/// The program that goes back to the lane's conversation. Most agents save none until their first
/// prompt.
fn conversation(
    project: &Project,
    lane: &Lane,
    agent: &Agent,
    settings: &Settings,
) -> Result<Option<Program>> {
    let resumed = Program::resumed(project, lane, agent, settings)?;
    if !has_had_no_turn(project, lane)? {
        return Ok(resumed);
    }
    let manifest = &agent.manifest;
    let has_prompt = project.journal.brief(lane.id)?.prompted;
    // Only an agent that reports its turns is known not to have worked on its prompt.
    let may_repeat_prompt =
        manifest.bridge() != Bridge::None && manifest.handover() == Handover::Argument;
    match resumed {
        // The operator may have typed to it or loaded another conversation, so the agent
        // decides whether there is one to resume.
        Some(program) if !manifest.bridge().is_driven() && (!has_prompt || may_repeat_prompt) => {
            let first = Program::first_again(project, lane, agent, settings)?;
            Ok(Some(Program {
                if_no_conversation: first.map(|first| first.argv),
                ..program
            }))
        }
        _ if !has_prompt => Program::fresh(project, lane, agent, settings).map(Some),
        resumed => Ok(resumed),
    }
}

/// Whether the timeline shows the start of the present conversation, and no work after that.
fn has_had_no_turn(project: &Project, lane: &Lane) -> Result<bool> {
    for entry in project.journal.timeline(lane.id)?.steps.iter().rev() {
        match entry.step {
            Step::Began { fresh: true, .. } => return Ok(true),
            Step::Began { .. } | Step::Exited { .. } | Step::Used { .. } => {}
            _ => break,
        }
    }
    Ok(false)
}
