//! What passes between a supervisor and the bridge in its agent.

use serde::{Deserialize, Serialize};

use super::pane::{Usage, UsageLimit};
use super::tally::TallyUpdate;
use super::tracker::StateReport;
use crate::model::base::ids::MessageId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "signal", content = "data", rename_all = "snake_case")]
pub enum Signal {
    Report(StateReport),
    Session(String),
    /// The totals of its conversation.
    Usage(Usage),
    /// The totals that it starts from, as it loads a conversation.
    UsageAtStart(Usage),
    Tallied(Box<TallyUpdate>),
    /// The failure that it is about to report is a usage limit.
    Limited(UsageLimit),
    /// The turn whose end it is about to report was cut short.
    Interrupted,
    /// Its last message of a turn.
    Claim(String),
    Accepted(MessageId),
    Refused {
        id: MessageId,
        reason: String,
    },
    /// A tool has run, so any request to approve it was answered in the pane.
    ToolRan {
        name: String,
        input: serde_json::Value,
    },
    /// A tool call, to be recorded in the timeline.
    ToolCalled {
        id: String,
        name: String,
        input: serde_json::Value,
    },
    ToolReturned {
        id: String,
        failed: Option<bool>,
        result: serde_json::Value,
    },
    Lost(String),
    /// Something that the operator should know of the pane.
    Notice(String),
    /// The jobs that it left running at the end of its turn.
    BackgroundJobs(Vec<String>),
    WorkingDirectory(std::path::PathBuf),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Order {
    Message {
        id: MessageId,
        text: String,
        steer: bool,
    },
    Stop,
}
