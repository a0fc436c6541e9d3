use std::path::PathBuf;

use serde::Serialize;

use crate::api::commands::{ListTasks, SaveTask, TaskRow};
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::TaskId;
use crate::model::base::text;
use crate::model::lane::task::TaskStatus;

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
        /// Also list tasks that are done or dropped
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
    let save = match command {
        Command::Ls { all } => return list(session, all),
        Command::Add { prompt, plan } => SaveTask {
            prompt: Some(prompt),
            plan,
            ..SaveTask::default()
        },
        Command::Edit { task, prompt, plan } => SaveTask {
            task: Some(TaskId(task)),
            prompt,
            plan,
            status: None,
        },
        Command::Status { task, status } => SaveTask {
            task: Some(TaskId(task)),
            status: Some(parse_status(&status)?),
            ..SaveTask::default()
        },
    };
    let saved = session.run(save)?;
    session
        .console
        .result(&json(&saved), &console::table(&[saved.row()]));
    Ok(())
}

fn list(session: &Session, all: bool) -> Result<()> {
    let mut listed = session.run(ListTasks)?;
    listed.retain(|row| all || row.task.status <= TaskStatus::Doing);
    let rows: Vec<_> = listed.iter().map(TaskRow::row).collect();
    let tasks: Vec<_> = listed.iter().map(json).collect();
    session.console.result(&tasks, &console::table(&rows));
    Ok(())
}

fn parse_status(word: &str) -> Result<TaskStatus> {
    let found = TaskStatus::ALL
        .into_iter()
        .find(|known| known.word() == word);
    found.ok_or_else(|| {
        let hint = text::suggest(word, &TaskStatus::ALL.map(TaskStatus::word));
        Error::refused(format!("`{word}` is no status")).hint(hint)
    })
}
