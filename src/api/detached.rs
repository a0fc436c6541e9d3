//! Runs a request in a process of its own, so that it goes on when its front end has quit.

use std::io::{BufRead, BufReader, Write};

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::dispatch::dispatch;
use super::request::{Listener, Progress, Reply, Request};
use crate::model::base::error::{Context, Error, Result};
use crate::ops::project::job;
use crate::process;
use crate::process::interrupt::Interrupt;

/// The hidden command that runs such a request.
pub const COMMAND: &str = "__request";

/// One line of that process's output.
#[derive(Serialize, Deserialize)]
enum Line {
    Progress(Progress),
    Ended(Result<Reply>),
}

pub struct Detached(std::process::Child);

impl Detached {
    pub fn start(caller: &Caller, request: &Request) -> Result<Self> {
        let location = (caller.project.as_ref())
            .ok_or_else(|| Error::refused("background work needs a project"))?;
        job::start_detached(location, COMMAND, &(caller, request)).map(Self)
    }

    pub fn wait(mut self, listener: &dyn Listener) -> Result<Reply> {
        let mut ended = None;
        if let Some(output) = self.0.stdout.take() {
            for line in BufReader::new(output).lines().map_while(|line| line.ok()) {
                match serde_json::from_str(&line) {
                    Ok(Line::Progress(progress)) => listener.hear(progress),
                    Ok(Line::Ended(reply)) => ended = Some(reply),
                    Err(error) => tracing::warn!("cannot read a job's output: {error}"),
                }
            }
        }
        let exit = process::exit_of(self.0.wait().context("cannot wait for the job")?);
        ended.unwrap_or_else(|| Err(Error::inconclusive(format!("the job ended: {exit}"))))
    }
}

struct Parent(Interrupt);

impl Parent {
    /// The front end may have quit, which is no reason to stop.
    fn send(line: &Line) {
        let text = serde_json::to_string(line).unwrap_or_default();
        let _ = writeln!(std::io::stdout(), "{text}");
    }
}

impl Listener for Parent {
    fn hear(&self, progress: Progress) {
        Self::send(&Line::Progress(progress));
    }

    fn interrupt(&self) -> Result<Interrupt> {
        Ok(self.0.clone())
    }
}

/// The body of that process.
pub fn serve() -> Result<()> {
    let parent = Parent(Interrupt::catch()?);
    let (caller, request): (Caller, Request) =
        serde_json::from_reader(std::io::stdin().lock()).context("cannot read the request")?;
    let job = request.command.name();
    tracing::info!(job, "a job started");
    let reply = dispatch(&caller, &request, &parent);
    match &reply {
        Ok(_) => tracing::info!(job, "a job ended"),
        Err(error) => tracing::warn!(job, kind = ?error.kind, "a job failed: {}", error.summary()),
    }
    Parent::send(&Line::Ended(reply));
    Ok(())
}
