//! A changing command that an agent calls is a request. Its supervisor runs it, and the operator is
//! asked.

use std::cell::RefCell;
use std::io::Write;
use std::path::Path;

use crate::ipc::{AgentAction, AgentRequest, Called, Connection, Reply, Request};
use crate::model::agent::approval::{Answer, Subject};
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::model::base::text;

/// The agent's side: hands the command over, and prints what came of it.
pub fn forward(socket: &Path, args: &[String], input: Option<String>) -> Result<Outcome> {
    let called = Called {
        args: args.into(),
        dir: std::env::current_dir().context("this folder is gone")?,
        input,
    };
    let unreachable = |error: Error| {
        error.hint("an agent's commands go through its lane's supervisor; ask the operator instead")
    };
    let Reply::Ran {
        outcome,
        stdout,
        stderr,
    } = Connection::request(socket, &Request::Run(called)).map_err(unreachable)?
    else {
        return Err(Error::inconclusive("the supervisor gave no result"));
    };
    let _ = std::io::stderr().write_all(stderr.as_bytes());
    let _ = std::io::stdout().write_all(stdout.as_bytes());
    Ok(outcome)
}

/// The supervisor's side: the command as it was called, and the way to the operator.
pub struct AgentCaller {
    pub request: AgentRequest,
    supervisor: RefCell<Connection>,
}

impl AgentCaller {
    pub fn receive() -> Result<Self> {
        let mut supervisor = Connection::inherited()?;
        Ok(Self {
            request: supervisor.receive()?,
            supervisor: supervisor.into(),
        })
    }

    pub fn called(&self) -> Option<&Called> {
        if let AgentAction::Command(called) = &self.request.action {
            Some(called)
        } else {
            None
        }
    }

    /// Returns only if the operator allows the command, having seen it and `details`.
    pub fn submit(&self, verb: &str, details: impl IntoIterator<Item = String>) -> Result<()> {
        let heading = self.called().into_iter().flat_map(|called| {
            [
                format!("sluice {}", text::command(&called.args)),
                format!("in {}", called.dir.display()),
                " ".into(),
            ]
        });
        self.ask(&Subject::Command {
            verb: verb.into(),
            lines: heading.chain(details).collect(),
        })
        .map(drop)
    }

    /// The text of the answer, if it has any.
    pub fn ask(&self, subject: &Subject) -> Result<String> {
        let mut supervisor = self.supervisor.borrow_mut();
        supervisor.send(subject)?;
        match supervisor.receive()? {
            Some(Answer::Allow) => Ok(String::new()),
            Some(Answer::Text { text }) => Ok(text),
            Some(Answer::Deny { reason }) => {
                Err(Error::refused(format!("the request was denied. {reason}"))
                    .hint("nothing was done; do not ask again unless told to"))
            }
            _ => Err(
                Error::inconclusive("the operator did not answer within five minutes")
                    .hint("nothing was done"),
            ),
        }
    }
}

/// For content that is read again after the operator has seen it.
pub fn void() -> Error {
    Error::refused("what was approved has changed since, so the approval is void")
        .hint("nothing was done; ask again")
}
