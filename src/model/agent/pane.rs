//! What a supervisor says about its pane.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::base::ids::{MessageId, Timestamp};
use crate::model::base::ports::Ports;
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::model::is_default;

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
    /// Its extension, its hooks or its protocol.
    Events,
    /// An OSC 7501 status sequence.
    Status,
    Title,
    Process,
    /// The rules in its manifest.
    Screen,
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
    /// Set at home, for a pane on a host. The paths are then that machine's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<Box<RemoteTmux>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteTmux {
    /// The arguments with which ssh reaches the host.
    pub ssh: Vec<String>,
    pub program: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// How many of its requests wait for the operator.
    pub approvals: usize,
    /// It takes messages in the middle of a turn.
    pub steerable: bool,
    /// The message that is on its way.
    pub sending: Option<MessageId>,
    /// What the next message waits for.
    pub held_for: Option<String>,
    pub usage: Usage,
    /// What has gone wrong without stopping the agent.
    pub notices: Vec<String>,
    #[serde(default)]
    pub ports: Option<Ports>,
    /// The process that wrote this. It counts only while that one holds the pane's lock.
    #[serde(default)]
    pub supervisor: Option<u32>,
    /// The jobs that the agent left running at the end of its turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background_jobs: Vec<String>,
    /// The other worktree that the agent has moved to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elsewhere: Option<PathBuf>,
    /// Its last turn ended at a usage limit of its account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage_limit: Option<UsageLimit>,
    /// It is working, and has shown no progress since then, for longer than the config allows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stalled_since: Option<Timestamp>,
    /// The question with which its last turn ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Its last turn was cut short, by `stop` or by a key in its pane.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_interrupted: bool,
    /// The operator has typed something in it that is not yet sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_draft: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageLimit {
    /// Absent if the agent did not say.
    pub resets: Option<Timestamp>,
}

/// What agents have used, across all their conversations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    /// Input, cached input and output together.
    pub tokens: u64,
    pub usd: f64,
}

/// Totals for the conversation. What an agent does not report stays absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Cached input included.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
}

impl Pane {
    pub fn new(address: Address, plain: bool, now: Timestamp) -> Self {
        Self {
            generation: now,
            address,
            plain,
            status: Status {
                state: State::Starting,
                source: Source::Process,
                detail: None,
                since: now,
            },
            exit: None,
            shell_open: false,
            checking: false,
            approvals: 0,
            steerable: false,
            sending: None,
            held_for: None,
            usage: Usage::default(),
            notices: Vec::new(),
            ports: None,
            supervisor: None,
            background_jobs: Vec::new(),
            elsewhere: None,
            usage_limit: None,
            stalled_since: None,
            question: None,
            was_interrupted: false,
            has_draft: false,
        }
    }

    pub fn has_crashed(&self) -> bool {
        !self.plain
            && self
                .exit
                .as_ref()
                .is_some_and(|exit| *exit != Exit::Code(0))
    }
}

impl Spent {
    pub fn plus(self, more: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(more.tokens),
            // JSON cannot hold infinity.
            usd: (self.usd + more.usd).min(f64::MAX),
        }
    }

    /// By how much this is more than `earlier`, in each unit.
    pub fn beyond(self, earlier: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_sub(earlier.tokens),
            usd: (self.usd - earlier.usd).max(0.0),
        }
    }
}

impl Usage {
    pub fn spent(&self) -> Spent {
        let input = self.input_tokens.unwrap_or(0);
        Spent {
            tokens: input.saturating_add(self.output_tokens.unwrap_or(0)),
            usd: self.cost_usd.unwrap_or(0.0).max(0.0),
        }
    }

    /// Such as "12k in, 800 out, $0.04, context 6%".
    pub fn describe(&self) -> Option<String> {
        let short = text::tokens;
        let context = |used: u64| {
            used.saturating_mul(100)
                .checked_div(self.context_window.unwrap_or(0))
                .map_or_else(|| short(used), |share| format!("{share}%"))
        };
        let parts = [
            self.input_tokens
                .map(|tokens| format!("{} in", short(tokens))),
            self.output_tokens
                .map(|tokens| format!("{} out", short(tokens))),
            self.cost_usd
                .filter(|cost| *cost > 0.0)
                .map(|cost| format!("${cost:.2}")),
            self.context_tokens
                .map(|used| format!("context {}", context(used))),
        ];
        parts
            .into_iter()
            .flatten()
            .reduce(|words, part| format!("{words}, {part}"))
    }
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
            Self::Events => "its own events",
            Self::Status => "its status sequence",
            Self::Title => "its title",
            Self::Screen => "its screen",
            Self::Process => "its process",
        }
    }
}
