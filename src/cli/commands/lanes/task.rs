use std::path::PathBuf;

use serde::Serialize;

use super::new::AutopilotArgs;
use crate::api::commands::{ListTasks, QueueTasks, SaveTask, TaskRow};
use crate::cli::output::console;
use crate::cli::session::{Session, one_of};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::TaskId;
use crate::model::base::sandbox::Sandbox;
use crate::model::base::text;
use crate::model::lane::task::{StartOptions, TaskStatus};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put a task in the backlog. `task start` queues it, and `new --task N` opens it at once
    Add {
        prompt: String,
        /// Checks and criteria for every attempt, in TOML or JSON
        #[arg(long, value_name = "FILE")]
        plan: Option<PathBuf>,
        /// Queue it, to start once these tasks have landed
        #[arg(long, value_name = "ID[,ID]", value_delimiter = ',')]
        after: Vec<i64>,
    },
    /// Queue tasks. Each gets a lane when a slot is free
    Start(StartArgs),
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
    /// Move a task to todo, doing, done or dropped, and take it off the queue
    Status { task: i64, status: String },
}

#[derive(clap::Args)]
pub struct StartArgs {
    #[arg(value_name = "ID", required_unless_present = "all")]
    tasks: Vec<i64>,
    /// Every task that is still to do and has had no lane
    #[arg(long, conflicts_with = "tasks")]
    all: bool,
    /// The agent [default: the role's]
    #[arg(long)]
    agent: Option<String>,
    /// Take the agent and model from this role of the config [default: coding]
    #[arg(long)]
    role: Option<String>,
    /// The model, by the name that the agent knows
    #[arg(long)]
    model: Option<String>,
    /// The branch to start from and land on [default: the current branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Run each agent and its checks in a sandbox, as `new --sandbox` does
    #[arg(
        long,
        value_name = "NETWORK",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "online",
        value_parser = |word: &str| one_of(&Sandbox::ALL, word)
    )]
    sandbox: Option<Sandbox>,
    #[command(flatten)]
    autopilot: AutopilotArgs,
}

#[derive(Serialize)]
struct Task<'a> {
    id: TaskId,
    title: &'a str,
    prompt: &'a str,
    status: TaskStatus,
    checks: Vec<&'a str>,
    attempts: &'a [String],
    queued: bool,
    after: &'a [TaskId],
    issue: Option<u64>,
    start_error: Option<&'a str>,
    sessions: &'a [PathBuf],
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
        queued: task.queued.is_some(),
        after: &task.after,
        issue: task.issue.as_ref().map(|issue| issue.number),
        start_error: task.start_error.as_deref(),
        sessions: &task.sessions,
    }
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    let save = match command {
        Command::Ls { all } => return list(session, all),
        Command::Start(args) => return start(session, args),
        Command::Add {
            prompt,
            plan,
            after,
        } => SaveTask {
            after: after.into_iter().map(TaskId).collect(),
            prompt: Some(prompt),
            plan,
            ..SaveTask::default()
        },
        Command::Edit { task, prompt, plan } => SaveTask {
            task: Some(TaskId(task)),
            prompt,
            plan,
            ..SaveTask::default()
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

fn start(session: &Session, args: StartArgs) -> Result<()> {
    let queued = session.run(QueueTasks {
        tasks: args.tasks.into_iter().map(TaskId).collect(),
        all: args.all,
        options: StartOptions {
            agent: args.agent,
            role: args.role,
            model: args.model,
            base: args.base,
            sandbox: args.sandbox,
            repair: args.autopilot.repair,
            auto_land: args.autopilot.auto_land,
            ..StartOptions::default()
        },
    })?;
    print(session, &queued);
    if queued.is_empty() {
        (session.console).remark("No task is waiting to start. `sluice task add` makes one.");
    }
    Ok(())
}

fn print(session: &Session, listed: &[TaskRow]) {
    let rows: Vec<_> = listed.iter().map(TaskRow::row).collect();
    let tasks: Vec<_> = listed.iter().map(json).collect();
    session.console.result(&tasks, &console::table(&rows));
}

fn list(session: &Session, all: bool) -> Result<()> {
    let mut listed = session.run(ListTasks)?;
    listed.retain(|row| all || row.task.status <= TaskStatus::Doing);
    print(session, &listed);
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
