//! Work that goes on when whoever started it has quit: the same verbs, in a process of their own.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use serde::{Deserialize, Serialize};
use tokio::process::Child;

use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::model::base::ids::{LaneId, RunId};
use crate::model::evidence::receipt::Asker;
use crate::model::landing::Order;
use crate::model::lane::history::Occasion;
use crate::ops::checks::check::{self, Selection};
use crate::ops::checks::settle;
use crate::ops::landing::land::{self, Undoing};
use crate::ops::review::provenance;
use crate::ops::workflows::flow::{self, Goal};
use crate::ops::{ProjectLocation, Reporter};
use crate::process;
use crate::process::interrupt::Interrupt;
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
    Control {
        lane: LaneId,
    },
    Checkpoint {
        lane: LaneId,
        occasion: Occasion,
    },
    Settle {
        lane: LaneId,
    },
    Land(Vec<Order>),
    Undo(Box<Undoing>),
    Flow {
        run: RunId,
    },
    Goal {
        text: String,
    },
}

impl Job {
    /// All that the log says of a job, since the rest may hold a prompt.
    fn name(&self) -> &'static str {
        match self {
            Self::Check { .. } => "check",
            Self::Control { .. } => "control",
            Self::Checkpoint { .. } => "checkpoint",
            Self::Settle { .. } => "settle",
            Self::Land(_) => "land",
            Self::Undo(_) => "undo",
            Self::Flow { .. } => "flow",
            Self::Goal { .. } => "goal",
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
            | Self::Settle { lane }
            | Self::Control { lane }
            | Self::Checkpoint { lane, .. } => Some(*lane),
            Self::Land(orders) => orders.first().map(|order| order.lane),
            Self::Undo(undoing) => Some(undoing.lane),
            Self::Flow { .. } | Self::Goal { .. } => None,
        };
        let path = Layout::new(&location.common_dir).job_log(lane);
        path.parent().map(process::make_dir).transpose()?;
        let log = File::options()
            .create(true)
            .append(true)
            .open(path)
            .context("cannot open the job's log")?;
        let text = serde_json::to_vec(&(location, self)).context("cannot describe the job")?;
        let (input, mut pipe) = std::io::pipe().context("cannot make a pipe")?;
        // The description holds the environment, which is never stored, and may be more than a pipe
        // holds.
        if text.len() <= 16 << 10 {
            pipe.write_all(&text).context("cannot describe the job")?;
        } else {
            std::thread::spawn(move || pipe.write_all(&text));
        }
        let mut command = location
            .local
            .env
            .clone()
            .outside_lane()
            .command(&location.local.exe);
        command
            .arg(COMMAND)
            .current_dir("/")
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(log);
        process::detach(&mut command);
        Ok(command)
    }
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

/// The body of a job's process.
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
        Job::Control { lane } => {
            land::control(&project, lane, &[], &mut reporter).map(|()| Outcome::Done)
        }
        Job::Checkpoint { lane, occasion } => {
            provenance::checkpoint(&project, lane, occasion).map(|_| Outcome::Done)
        }
        Job::Flow { run } => flow::drive(&project, run, &mut reporter).map(|flow| flow.outcome()),
        Job::Goal { text } => flow::goal(
            &project,
            &Goal {
                text,
                ..Goal::default()
            },
            &mut reporter,
        )
        .map(|_| Outcome::Done),
        Job::Settle { lane } => settle::settle(&project, lane, &mut reporter),
        Job::Undo(undoing) => land::undo(&project, &undoing, &mut reporter).map(|_| Outcome::Done),
        Job::Land(orders) => {
            let first_rejection = land::land(&project, &orders, &mut reporter)
                .into_iter()
                .zip(&orders)
                .find_map(|(result, order)| Some((result.err()?, order.lane)));
            let Some((rejection, lane)) = first_rejection else {
                return Ok(Outcome::Done);
            };
            Err(rejection
                .error
                .during(format_args!("{} was rejected", project.lane(lane)?.name())))
        }
    }
}
