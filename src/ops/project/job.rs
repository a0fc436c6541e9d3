//! Work that goes on when whoever started it has quit: an operation in a process of its own.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use serde::{Deserialize, Serialize};
use tokio::process::Child;

use crate::model::autopilot::Action;
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::model::base::ids::{CommitId, LaneId, RunId};
use crate::model::evidence::receipt::Asker;
use crate::model::lane::history::Occasion;
use crate::ops::ProjectLocation;
use crate::process::{self, interrupt};
use crate::store::Layout;

/// The hidden command that runs a job.
pub const COMMAND: &str = "__job";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    Check {
        lane: LaneId,
        selection: Selection,
        asker: Asker,
    },
    Checkpoint {
        lane: LaneId,
        occasion: Occasion,
    },
    Settle {
        lane: LaneId,
        /// First keep the checkpoint of the turn's end, whose snapshot the checks then share.
        #[serde(default)]
        keeps_checkpoint: bool,
    },
    Flow {
        run: RunId,
    },
    /// Has a model write the title of a task's lanes.
    Title {
        lanes: Vec<LaneId>,
        renames: bool,
    },
    /// The hook of a lane whose pull request was merged.
    AfterLand {
        lane: LaneId,
        commit: CommitId,
    },
    Autopilot(Action),
    FollowIssues,
    /// The operator's hook, for a lane on a host.
    Attention {
        lane: LaneId,
        reason: String,
    },
}

impl Job {
    /// All that the log says of a job, since the rest may hold a prompt.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Check { .. } => "check",
            Self::Checkpoint { .. } => "checkpoint",
            Self::Settle { .. } => "settle",
            Self::Flow { .. } => "flow",
            Self::Title { .. } => "title",
            Self::AfterLand { .. } => "after_land",
            Self::Autopilot(_) => "autopilot",
            Self::FollowIssues => "follow_issues",
            Self::Attention { .. } => "attention",
        }
    }

    /// The process reads the job from a pipe, and answers with one `Result<Outcome>` on stdout.
    pub fn spawn(&self, location: &ProjectLocation) -> Result<Child> {
        tokio::process::Command::from(self.command(location)?)
            .spawn()
            .context("cannot start the job")
    }

    /// Like `spawn`, for a caller with no async runtime.
    pub fn start(&self, location: &ProjectLocation) -> Result<std::process::Child> {
        self.command(location)?
            .spawn()
            .context("cannot start the job")
    }

    fn command(&self, location: &ProjectLocation) -> Result<std::process::Command> {
        let lane = match self {
            Self::Check { lane, .. }
            | Self::Settle { lane, .. }
            | Self::AfterLand { lane, .. }
            | Self::Attention { lane, .. }
            | Self::Checkpoint { lane, .. } => Some(*lane),
            Self::Flow { .. } | Self::Title { .. } | Self::Autopilot(_) | Self::FollowIssues => {
                None
            }
        };
        let text = serde_json::to_vec(&(location, self)).context("cannot describe the job")?;
        let (input, mut pipe) = std::io::pipe().context("cannot make a pipe")?;
        // The description holds the environment, which is never stored, and may be more than a pipe
        // holds.
        if text.len() <= 16 << 10 {
            pipe.write_all(&text).context("cannot describe the job")?;
        } else {
            std::thread::spawn(move || pipe.write_all(&text));
        }
        let mut command = detached_command(location, COMMAND, lane)?;
        interrupt::defer_cancel(command.stdin(input));
        Ok(command)
    }
}

/// Starts one of Sluice's hidden commands so that it outlives this process, and gives it `input`.
pub fn start_detached(
    location: &ProjectLocation,
    name: &str,
    input: &impl Serialize,
) -> Result<std::process::Child> {
    let text = serde_json::to_vec(input).context("cannot describe the job")?;
    let mut command = detached_command(location, name, None)?;
    let mut child = command
        .stdin(Stdio::piped())
        .spawn()
        .context("cannot start the job")?;
    if let Some(mut pipe) = child.stdin.take() {
        pipe.write_all(&text).context("cannot describe the job")?;
    }
    Ok(child)
}

fn detached_command(
    location: &ProjectLocation,
    name: &str,
    lane: Option<LaneId>,
) -> Result<std::process::Command> {
    let path = Layout::new(&location.common_dir).job_log(lane);
    if let Some(folder) = path.parent() {
        process::make_dir(folder)?;
    }
    let log = File::options().create(true).append(true).open(path);
    let local = &location.local;
    let mut command = local.env.clone().outside_lane().command(&local.exe);
    command
        .arg(name)
        .current_dir("/")
        .stdout(Stdio::piped())
        .stderr(log.context("cannot open the job's log")?);
    process::detach(&mut command);
    Ok(command)
}

/// Dropping the future does not stop the job.
pub async fn answer(job: Child) -> Result<Outcome> {
    let output = job
        .wait_with_output()
        .await
        .context("cannot wait for the job")?;
    let died = |_| {
        Error::inconclusive(format!(
            "the job ended: {}",
            process::exit_of(output.status)
        ))
    };
    serde_json::from_slice(&output.stdout).map_err(died)?
}

/// Which checks to run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Selection {
    /// These checks of the plan, or with no names all of them.
    Planned(Vec<String>),
    /// Those that run when an agent settles, unless this code has been through them.
    Due,
    /// A command that is not in the plan. It leaves a receipt, and does not move the ledger.
    Unplanned(Vec<String>),
}
