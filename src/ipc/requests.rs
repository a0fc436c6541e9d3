//! What a supervisor can be asked. The agent knows its socket, so nothing here grants an approval.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::agent::approval::{Answer, Form, Stage};
use crate::model::agent::control::Tool;
use crate::model::agent::signal::Signal;
use crate::model::agent::tally::Tally;
use crate::model::agent::web::WebTool;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::LaneId;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// Answered with a `Tick` whenever the pane has shown something new.
    Watch,
    /// The connection stays open, for signals one way and orders the other.
    Bridge,
    Signals {
        signals: Vec<Signal>,
    },
    /// Asks how far the agent's transcripts have been counted.
    Tally,
    Tool {
        stage: Stage,
        name: String,
        input: serde_json::Value,
        /// The folder that the agent's shell is in, if the agent says.
        #[serde(default)]
        dir: Option<PathBuf>,
    },
    Dialog {
        title: String,
        message: String,
        form: Form,
    },
    /// Runs a command of Sluice's for the agent, with the operator's environment rather than its
    /// own.
    Run(Called),
    /// Likewise, for one of the tools that `sluice mcp` offers.
    Use {
        tool: Tool,
    },
    Web {
        tool: WebTool,
    },
    /// There is a new message in the journal. Answered once the queue is empty or has to wait.
    Deliver,
    Stop,
    /// After the reply, the connection is that MCP server's standard input and output.
    Mcp {
        name: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Called {
    pub args: Vec<String>,
    pub dir: PathBuf,
    pub input: Option<String>,
}

/// What a supervisor has a process do for its agent. Only the errand is the agent's word.
#[derive(Debug, Serialize, Deserialize)]
pub struct AgentRequest {
    pub lane: LaneId,
    /// The git common dir of the agent's own project.
    #[serde(default)]
    pub common_dir: Option<PathBuf>,
    pub is_sandboxed: bool,
    #[serde(rename = "errand")]
    pub action: AgentAction,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum AgentAction {
    Command(Called),
    Tool(Tool),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub enum Reply {
    Tick,
    Done,
    Answered {
        answer: Answer,
    },
    Tally {
        tally: Option<Box<Tally>>,
    },
    Ran {
        outcome: Outcome,
        stdout: String,
        stderr: String,
    },
    Failed {
        error: Error,
    },
}

impl Reply {
    pub fn checked(self) -> Result<Self> {
        if let Self::Failed { error } = self {
            Err(error)
        } else {
            Ok(self)
        }
    }
}

/// Whatever went wrong on the way, the answer is no.
impl From<Result<Reply>> for Answer {
    fn from(reply: Result<Reply>) -> Self {
        match reply {
            Ok(Reply::Answered { answer }) => answer,
            _ => Self::deny("Sluice could not be reached."),
        }
    }
}
