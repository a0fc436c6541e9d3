//! The commands that Sluice runs for itself. They do not pay for building the parser.

use std::io::{Read, Write};
use std::path::Path;

use serde::Serialize;

use crate::agents::hooks::Payload;
use crate::agents::wiring;
use crate::api::detached;
use crate::ipc::{Connection, LINE_LIMIT, Request};
use crate::model::agent::approval::Answer;
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::ops::agents::{git_guard, launch, program};
use crate::ops::project::{self, job};
use crate::ops::run_job;
use crate::process::env::{self, Env};
use crate::process::logging;
use crate::{sandbox, service, supervisor};

/// A supervisor starts its log later, with the environment that it is sent.
pub fn start_log(args: &[String]) {
    if args.first().is_none_or(|word| word != launch::COMMAND) {
        logging::start(&Env::current());
    }
}

/// Whoever started this process may have gone, which is no failure.
fn print_json(value: &impl Serialize) {
    let json = serde_json::to_string(value).unwrap_or_default();
    let _ = writeln!(std::io::stdout(), "{json}");
}

/// `None` if the arguments are no such command.
pub fn run(args: &[String]) -> Option<Result<Outcome>> {
    let (command, rest) = args.split_first()?;
    let done = |()| Outcome::Done;
    Some(match (command.as_str(), rest) {
        (launch::COMMAND, [socket]) => supervisor::run(Path::new(socket)).map(done),
        (job::COMMAND, []) => {
            let outcome = run_job::run(std::io::stdin().lock());
            print_json(&outcome);
            outcome
        }
        (detached::COMMAND, []) => detached::serve().map(done),
        (project::service::COMMAND, []) => {
            let outcome = service::run(std::io::stdin().lock()).map(done);
            print_json(&outcome);
            outcome
        }
        (wiring::HOOK_COMMAND, []) => hook().map(done),
        (wiring::DRIVE_COMMAND, [protocol, argv @ ..]) => {
            supervisor::driver::run(protocol, argv).map(done)
        }
        (sandbox::COMMAND, [boundary, ..]) => {
            let argv: Vec<_> = std::env::args_os().skip(3).collect();
            sandbox::enter(boundary, argv.first()?, &argv[1..]).map(done)
        }
        (git_guard::front::COMMAND, [folder, ..]) => {
            git_guard::front::run(Path::new(folder), std::env::args_os().skip(3).collect())
                .map(done)
        }
        (git_guard::hook::COMMAND, [folder, name, ..]) => git_guard::hook::run(
            Path::new(folder),
            name,
            &std::env::args_os().skip(4).collect::<Vec<_>>(),
        ),
        (program::MCP_COMMAND, [socket, name]) => mcp(Path::new(socket), name).map(done),
        _ => return None,
    })
}

/// Exit 2 from a hook blocks whatever the agent was doing, so only a tool call may fail.
fn hook() -> Result<()> {
    let socket = Env::current().path(env::LANE_SOCKET).unwrap_or_default();
    let payload: Payload = serde_json::from_reader(std::io::stdin().lock().take(LINE_LIMIT))
        .map_err(|error| Error::negative(format!("cannot read the hook's input: {error}")))?;
    let _ = Connection::request(
        &socket,
        &Request::Signals {
            signals: payload.signals(),
        },
    );
    let Some(stage) = payload.stage() else {
        return Ok(());
    };
    let request = Request::Tool {
        stage,
        name: payload.tool_name.clone(),
        input: payload.tool_input.clone(),
        dir: payload.cwd.clone(),
    };
    let answer = Answer::from(Connection::request(&socket, &request));
    if let Some(output) = payload.output(&answer) {
        print_json(&output);
    }
    Ok(())
}

fn mcp(socket: &Path, name: &str) -> Result<()> {
    let mut supervisor = Connection::to(socket)?;
    supervisor.call(&Request::Mcp { name: name.into() })?;
    supervisor.splice().context("the MCP connection broke")
}
