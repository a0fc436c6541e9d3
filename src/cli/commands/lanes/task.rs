use std::path::PathBuf;

use serde::Serialize;

use crate::cli::output::console;
use crate::cli::session::Session;
use crate::config::{self, Source};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::TaskId;
use crate::model::base::text;
use crate::model::lane::task::TaskStatus;
use crate::ops::lanes::tasks::{self, TaskRow};
use crate::ops::project::configure::Config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put a task in the backlog. `sluice new --task N` opens a lane on it
    Add {
        prompt: String,
        /// Checks and criteria for every attempt, in TOML or JSON
        #[arg(long, value_name = "FILE")]
        plan: Option<PathBuf>,
    },
    /// List the tasks that are still to do, with their attempts
    Ls {
        /// Those that are done or dropped too
        #[arg(long, short)]
        all: bool,
    },
    /// Change a task's prompt or plan, for its later attempts
    Edit {
        task: i64,
        #[arg(required_unless_present = "plan")]
        prompt: Option<String>,
        #[arg(long, value_name = "FILE")]
        plan: Option<PathBuf>,
    },
    /// Move a task to todo, doing, done or dropped
    Status { task: i64, status: String },
}

#[derive(Serialize)]
struct Task<'a> {
    id: TaskId,
    title: &'a str,
    prompt: &'a str,
    status: TaskStatus,
    checks: Vec<&'a str>,
    attempts: &'a [String],
}

fn json(TaskRow { id, task, attempts }: &TaskRow) -> Task<'_> {
    let checks = task
        .plan
        .checks
        .iter()
        .map(|check| check.name.as_str())
        .collect();
    Task {
        id: *id,
        title: &task.title,
        prompt: &task.prompt,
        status: task.status,
        checks,
        attempts,
    }
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    let project = session.project()?;
    let (id, prompt, file, status) = match command {
        Command::Ls { all } => {
            let mut listed = tasks::list(&project)?;
            listed.retain(|listed| all || listed.task.status <= TaskStatus::Doing);
            let rows: Vec<_> = listed.iter().map(TaskRow::row).collect();
            session.console.result(
                &listed.iter().map(json).collect::<Vec<_>>(),
                &console::table(&rows),
            );
            return Ok(());
        }
        Command::Add { prompt, plan } => (None, Some(prompt), plan, None),
        Command::Edit { task, prompt, plan } => (Some(TaskId(task)), prompt, plan, None),
        Command::Status { task, status } => {
            let unknown = || {
                Error::refused(format!("`{status}` is no status")).hint(text::suggest(
                    &status,
                    &TaskStatus::ALL.map(TaskStatus::word),
                ))
            };
            (
                Some(TaskId(task)),
                None,
                None,
                Some(
                    TaskStatus::ALL
                        .into_iter()
                        .find(|known| known.word() == status)
                        .ok_or_else(unknown)?,
                ),
            )
        }
    };
    let source = file
        .map(|file| Source::read(&session.dir.join(file)))
        .transpose()?;
    let plan = source
        .as_ref()
        .map(|source| config::read_plan(source, &Config::load(&project, None)?.preferences().plan))
        .transpose()?;
    session.permit(&[source.as_ref().map_or("", |source| &source.text)])?;
    let id = tasks::save(&project, id, |task| {
        task.prompt = prompt.unwrap_or(std::mem::take(&mut task.prompt));
        task.plan = plan.unwrap_or(std::mem::take(&mut task.plan));
        task.status = status.unwrap_or(task.status);
    })?;
    for listed in tasks::list(&project)?
        .iter()
        .filter(|listed| listed.id == id)
    {
        session
            .console
            .result(&json(listed), &console::table(&[listed.row()]));
    }
    Ok(())
}
