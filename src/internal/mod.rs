//! The commands that Sluice runs for itself. They do not pay for building the parser.

use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;

use serde::Serialize;

use crate::agents::hooks::Payload;
use crate::agents::{status_line, wiring};
use crate::api::{self, detached};
use crate::ipc::{Connection, LINE_LIMIT, Reply, Request};
use crate::model::agent::approval::Answer;
use crate::model::agent::signal::Signal;
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::ops::agents::{git_guard, launch, toolset};
use crate::ops::project::{self, job};
use crate::ops::{hosts, run_job};
use crate::process::env::{self, Env};
use crate::process::logging;
use crate::{sandbox, service, supervisor, web};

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
        (hosts::calls::COMMAND, [timeout]) => api::hosts::serve(timeout).map(done),
        (detached::COMMAND, []) => detached::serve().map(done),
        (project::service::COMMAND, []) => {
            let outcome = service::run(std::io::stdin().lock()).map(done);
            print_json(&outcome);
            outcome
        }
        (wiring::HOOK_COMMAND, []) => hook().map(done),
        (status_line::COMMAND, [sources, given @ ..]) => {
            print_status_line(sources, given.first()).map(done)
        }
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
        (web::relay::COMMAND, []) => web::relay::run(&Env::current()).map(done),
        (supervisor::web_tools::COMMAND, []) => supervisor::web_tools::serve().map(done),
        (toolset::MCP_COMMAND, [socket, name]) => mcp(Path::new(socket), name).map(done),
        _ => return None,
    })
}

/// Exit 2 from a hook blocks whatever the agent was doing, so only a tool call may fail.
fn hook() -> Result<()> {
    let socket = Env::current().path(env::LANE_SOCKET).unwrap_or_default();
    let payload: Payload = serde_json::from_reader(std::io::stdin().lock().take(LINE_LIMIT))
        .map_err(|error| Error::negative(format!("cannot read the hook's input: {error}")))?;
    if let Ok(Reply::Tally { tally }) = Connection::request(&socket, &Request::Tally) {
        send(&socket, payload.usage(tally.map(|tally| *tally)));
    }
    send(&socket, payload.signals());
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

/// An agent goes on without its supervisor, so a failure is ignored.
fn send(socket: &Path, signals: Vec<Signal>) {
    if !signals.is_empty() {
        let _ = Connection::request(socket, &Request::Signals { signals });
    }
}

/// Reports Claude Code's usage, and lets the user's own command print the line.
fn print_status_line(sources: &str, given: Option<&String>) -> Result<()> {
    let env = Env::current();
    let socket = env.path(env::LANE_SOCKET).unwrap_or_default();
    let input = std::io::read_to_string(std::io::stdin().lock().take(LINE_LIMIT))
        .context("cannot read the status")?;
    let status = serde_json::from_str(&input).unwrap_or_default();
    if let Ok(Reply::Tally { tally: Some(tally) }) = Connection::request(&socket, &Request::Tally) {
        send(&socket, Vec::from_iter(status_line::usage(&status, *tally)));
    }
    let found = || status_line::users_command(&status, sources, &env);
    let Some(line) = given.cloned().or_else(found) else {
        return Ok(());
    };
    let mut shell = std::process::Command::new("/bin/sh")
        .args(["-c", &line])
        .stdin(Stdio::piped())
        .spawn()
        .context("cannot run your status line")?;
    if let Some(mut stdin) = shell.stdin.take() {
        // The command need not read its input.
        let _ = stdin.write_all(input.as_bytes());
    }
    shell.wait().map(drop).context("your status line was lost")
}

fn mcp(socket: &Path, name: &str) -> Result<()> {
    let mut supervisor = Connection::to(socket)?;
    supervisor.call(&Request::Mcp { name: name.into() })?;
    supervisor.splice().context("the MCP connection broke")
}
