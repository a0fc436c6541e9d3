//! Runs a web tool in a process of its own, so that no page can slow the pane or bloat its memory.

use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::approvals;
use super::context::PaneContext;
use crate::ipc::{Connection, Link, Reply};
use crate::model::agent::approval::{Answer, Subject};
use crate::model::agent::web::{SearchServices, WebTool};
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::process::env::Env;
use crate::web;

/// The hidden command that runs one call.
pub const COMMAND: &str = "__web";

#[derive(Serialize, Deserialize)]
enum Progress {
    /// The lines of a request to the operator. It is answered with a `Result<()>`.
    Asks(Vec<String>),
    Ended(Result<serde_json::Value>),
}

pub(super) async fn run(caller: &mut Link, context: &PaneContext, tool: WebTool) -> Result<Reply> {
    let launch = &context.launch;
    let Some(services) = &launch.program.tools.web else {
        return Err(Error::refused(
            "the web tools are not turned on for this agent",
        ));
    };
    let (mut child_link, its_end) = Link::pair().context("cannot make a socket")?;
    let mut command = tokio::process::Command::from(launch.env.command(&launch.location.local.exe));
    command.arg(COMMAND).stdin(its_end).kill_on_drop(true);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let _child = command.spawn().context("cannot run the tool")?;
    drop(command);
    child_link.send(&(services, tool)).await?;
    loop {
        let progress = tokio::select! {
            progress = child_link.receive() => progress,
            () = caller.closed() => return Err(Error::inconclusive("the call was cancelled")),
        };
        match progress.map_err(|error| error.during("the tool failed"))? {
            Progress::Asks(lines) => {
                let verb = "web".into();
                let subject = Subject::Command { verb, lines };
                let answer = approvals::ask(context, subject, caller.closed()).await?;
                child_link.send(&Answer::require(answer).map(drop)).await?;
            }
            Progress::Ended(result) => {
                return Ok(Reply::Ran {
                    outcome: Outcome::Done,
                    stdout: result?.to_string(),
                    stderr: String::new(),
                });
            }
        }
    }
}

/// The body of that process.
pub fn serve() -> Result<()> {
    let mut supervisor = Connection::inherited()?;
    let (services, tool): (SearchServices, WebTool) = supervisor.receive()?;
    let asked = match &tool {
        WebTool::Read { url, .. } | WebTool::Fetch { url, .. } => url.clone(),
        WebTool::Search { .. } | WebTool::News { .. } => String::new(),
    };
    let result = web::use_tool(tool, &services, &Env::current(), &mut |url, address| {
        let mut lines = vec![
            format!("Read {url}"),
            format!("{address} is a private address."),
        ];
        if url::Url::parse(&asked).as_ref() != Ok(url) {
            lines.push(format!("{asked} redirects there."));
        }
        supervisor.send(&Progress::Asks(lines))?;
        supervisor.receive()?
    });
    supervisor.send(&Progress::Ended(result))
}
