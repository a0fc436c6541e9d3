use serde_json::json;

use crate::api::commands::{ServiceStatus, StopService};
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::present::tone::Tone;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say whether the service is running, and what work it has
    Status,
    /// End the service. Nothing is lost, and it starts again when it is needed
    Stop,
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::Status => status(session),
        Command::Stop => stop(session),
    }
}

fn status(session: &Session) -> Result<()> {
    let status = session.run(ServiceStatus)?;
    let words = match status.pid {
        Some(pid) => format!("The service is running as process {pid}."),
        None if status.running => "The service is starting.".into(),
        None if status.pending.is_empty() => "The service is not running, and has no work.".into(),
        None => "The service is not running. Your next command starts it.".into(),
    };
    let mut lines = Tone::Plain.lines(0, &words);
    for work in &status.pending {
        lines.extend(Tone::Faint.lines(2, work));
    }
    session.console.result(&status, &lines);
    Ok(())
}

fn stop(session: &Session) -> Result<()> {
    let pid = session.run(StopService)?;
    let words = match pid {
        Some(_) => "Stopped the service. An open cockpit starts it again.",
        None => "The service was not running.",
    };
    let report = json!({ "stopped": pid.is_some(), "pid": pid });
    session
        .console
        .result(&report, &Tone::Plain.lines(0, words));
    Ok(())
}
