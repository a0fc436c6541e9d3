//! What a supervisor says about its pane.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ids::Timestamp;
use super::receipt::Exit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Starting,
    Working,
    /// It needs the operator.
    Waiting,
    Settled,
    Error,
    Exited,
    /// The pane is gone.
    Stopped,
    Unknown,
}

/// How a state is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// An OSC 7501 status sequence.
    Status,
    Process,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub state: State,
    pub source: Source,
    pub detail: Option<String>,
    pub since: Timestamp,
}

/// Where a pane can be reached. Good only while its supervisor lives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub tmux_socket: PathBuf,
    /// tmux's id, such as `%7`.
    pub tmux_pane: String,
    pub socket: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    /// Tells a pane from the one that it replaced.
    pub generation: Timestamp,
    pub address: Address,
    /// A plain terminal of the operator's.
    pub plain: bool,
    pub status: Status,
    pub exit: Option<Exit>,
    /// The agent has ended, and the operator has a shell in its place.
    pub shell_open: bool,
    /// Automatic checks are queued or running.
    pub checking: bool,
}

impl State {
    pub const ALL: [Self; 8] = [
        Self::Starting,
        Self::Working,
        Self::Waiting,
        Self::Settled,
        Self::Error,
        Self::Exited,
        Self::Stopped,
        Self::Unknown,
    ];

    pub fn word(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Working => "working",
            Self::Waiting => "waiting",
            Self::Settled => "settled",
            Self::Error => "error",
            Self::Exited => "exited",
            Self::Stopped => "stopped",
            Self::Unknown => "unknown",
        }
    }

    /// The agent has finished what it was doing.
    pub fn is_at_rest(self) -> bool {
        matches!(self, Self::Settled | Self::Exited)
    }
}

impl Source {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Status => "its status sequence",
            Self::Process => "its process",
        }
    }
}
