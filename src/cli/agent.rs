//! A command that an agent calls is a request, unless it only reads. The agent's supervisor runs
//! it in a new process, which can ask the operator.

use std::cell::RefCell;
use std::io::Write;
use std::path::Path;

use super::output::console::Console;
use super::output::progress::{OnSignal, ProgressPrinter};
use super::session;
use crate::api::{Caller, Reach, Role};
use crate::ipc::{AgentAction, AgentRequest, Called, Connection, Reply, Request};
use crate::mcp::tools::ToolUser;
use crate::model::agent::approval::{Answer, Subject};
use crate::model::agent::control::Tool;
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::model::base::text;

/// The agent's side: hands the command over, and prints what came of it.
pub fn forward(socket: &Path, args: &[String], input: Option<String>) -> Result<Outcome> {
    let called = Called {
        args: args.into(),
        dir: std::env::current_dir().context("this folder is gone")?,
        input,
    };
    let reply = Connection::request(socket, &Request::Run(called)).map_err(|error| {
        error.hint(
            "this shell cannot reach the lane's supervisor; use Sluice's MCP tools instead, such \
             as `run_checks` for `sluice check`",
        )
    })?;
    let Reply::Ran {
        outcome,
        stdout,
        stderr,
    } = reply
    else {
        return Err(Error::inconclusive("the supervisor gave no result"));
    };
    // A reader that has gone is no failure of the command.
    let _ = std::io::stderr().write_all(stderr.as_bytes());
    let mut output = std::io::stdout();
    let _ = output
        .write_all(stdout.as_bytes())
        .and_then(|()| output.flush());
    Ok(outcome)
}

/// The supervisor's side: what the agent asked for, and the way to the operator.
pub struct AgentRequests {
    pub request: AgentRequest,
    supervisor: RefCell<Connection>,
}

impl AgentRequests {
    pub fn receive() -> Result<Self> {
        let mut supervisor = Connection::inherited()?;
        Ok(Self {
            request: supervisor.receive()?,
            supervisor: supervisor.into(),
        })
    }

    pub fn is_sandboxed(&self) -> bool {
        self.request.is_sandboxed
    }

    pub fn role(&self) -> Role {
        // A tool that reaches another lane has a lease or an approval for that.
        let reach = match self.request.action {
            AgentAction::Tool(_) => Reach::Project,
            AgentAction::Command(_) if self.is_sandboxed() => Reach::Sandbox,
            AgentAction::Command(_) => Reach::Anywhere,
        };
        Role::Agent {
            lane: self.request.lane,
            common_dir: self.request.common_dir.clone(),
            reach,
        }
    }

    /// What the agent gave the command on its standard input.
    pub fn input(&self) -> String {
        match &self.request.action {
            AgentAction::Command(called) => called.input.clone().unwrap_or_default(),
            AgentAction::Tool(_) => String::new(),
        }
    }

    /// Returns only if the operator allows the command, having seen it and `details`.
    pub fn submit(&self, verb: &str, details: Vec<String>) -> Result<()> {
        let mut lines = Vec::new();
        if let AgentAction::Command(called) = &self.request.action {
            lines.push(format!("sluice {}", text::command(&called.args)));
            lines.push(format!("in {}", called.dir.display()));
            lines.push(" ".into());
        }
        lines.extend(details);
        let verb = verb.into();
        Answer::require(self.ask(&Subject::Command { verb, lines })?)?;
        Ok(())
    }

    fn ask(&self, subject: &Subject) -> Result<Option<Answer>> {
        let mut supervisor = self.supervisor.borrow_mut();
        supervisor.send(subject)?;
        supervisor.receive()
    }
}

/// Carries out a tool of `sluice mcp`, and prints its result.
pub fn use_tool(agent: &AgentRequests, tool: Tool, console: Console) -> Result<Outcome> {
    // A lane that closes itself hangs up on this process, which must still finish.
    let on_signal = match tool {
        Tool::Close { .. } => OnSignal::GoOn,
        _ => OnSignal::Stop,
    };
    let caller = Caller {
        role: agent.role(),
        ..session::caller_in(Path::new("."))?
    };
    let user = ToolUser {
        caller: &caller,
        listener: &ProgressPrinter::new(console, on_signal),
        ask: &|subject| agent.ask(subject),
    };
    let result = user.call(tool)?;
    console.json(&result.value);
    Ok(result.outcome)
}
