//! The tools that Sluice offers to agents. Their comments are what the agent reads.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of Sluice's own MCP server.
pub const SERVER: &str = "sluice";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    tag = "tool",
    content = "arguments",
    rename_all = "snake_case",
    deny_unknown_fields
)]
pub enum Tool {
    /// The checks and criteria that your lane is held to.
    Plan {},
    /// What is established about your lane's present code.
    Ledger {},
    /// Run your lane's planned checks, and get the ledger. Only these runs count as evidence.
    RunChecks {
        /// All, if empty.
        #[serde(default)]
        names: Vec<String>,
    },
    /// Ask the operator a question, and wait up to five minutes for the answer.
    AskOperator {
        question: String,
        /// With none, the answer is free text.
        #[serde(default)]
        options: Vec<String>,
    },
    /// Propose a new workflow for the run that your lane is part of. The operator decides.
    ProposeRevision {
        /// A workflow file in your worktree.
        path: String,
    },
    /// If your lane is a task of a workflow, declare that the task cannot be done as things stand.
    /// Then end your turn.
    DeclareBlocked {
        /// `repository`: other work on the code must come first. `external`: you lack something
        /// outside the repository. `safeguard`: a rule or a permission forbids it. `question`: a
        /// person must decide.
        kind: BlockerKind,
        /// What is missing, in a few sentences.
        reason: String,
    },
    /// Ask the operator for the right to lead other lanes. It cannot be widened or renewed.
    RequestLease {
        reason: String,
        capabilities: BTreeSet<Capability>,
        /// The lanes that exist already. Those that you create are covered too.
        #[serde(default)]
        lanes: Vec<String>,
        /// How many lanes you may create, up to 16.
        #[serde(default)]
        new_lanes: u32,
        /// Up to 1800.
        seconds: u32,
    },
    /// Give your lease back.
    EndLease {},
    /// List the project's open lanes. Needs a lease to list.
    ListLanes {},
    /// A lane's state, its ledger, and the end of its screen. Needs a lease to observe.
    ObserveLane {
        lane: String,
        /// Up to 200. 40 by default.
        lines: Option<u32>,
    },
    /// Wait until a lane's agent has finished and its checks are over, or it needs the operator.
    /// Needs a lease to observe.
    WaitForLane {
        lane: String,
        /// Up to 300. 50 by default.
        seconds: Option<u32>,
    },
    /// Give a lane's agent a message. Needs a lease to message.
    MessageLane {
        lane: String,
        text: String,
        key: Option<Key>,
    },
    /// Interrupt a lane's agent. Needs a lease to interrupt.
    InterruptLane { lane: String, key: Option<Key> },
    /// Open a lane with an agent at work on the prompt, on the base of your own. Needs a lease to
    /// create.
    CreateLane {
        prompt: String,
        name: Option<String>,
        agent: Option<String>,
        key: Option<Key>,
    },
    /// Ask the operator to land lanes, or with none named your own.
    Land {
        #[serde(default)]
        lanes: Vec<String>,
        key: Option<Key>,
    },
    /// Ask the operator to push lanes and open their pull requests, or with none named your own.
    Push {
        #[serde(default)]
        lanes: Vec<String>,
        key: Option<Key>,
    },
    /// Ask the operator to close lanes.
    Close {
        lanes: Vec<String>,
        key: Option<Key>,
    },
}

/// Any text of your choice. A call that repeats it gets the first call's result, and has no second
/// effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Key(pub String);

impl Tool {
    pub const NAMES: &str = "plan ledger run_checks ask_operator propose_revision declare_blocked \
         request_lease end_lease list_lanes observe_lane wait_for_lane message_lane interrupt_lane \
         create_lane land push close";

    pub fn key(&self) -> Option<&Key> {
        match self {
            Self::MessageLane { key, .. }
            | Self::InterruptLane { key, .. }
            | Self::CreateLane { key, .. }
            | Self::Land { key, .. }
            | Self::Push { key, .. }
            | Self::Close { key, .. } => key.as_ref(),
            _ => None,
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    List,
    Observe,
    Message,
    Interrupt,
    Create,
}

impl Capability {
    pub fn word(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Observe => "observe",
            Self::Message => "message",
            Self::Interrupt => "interrupt",
            Self::Create => "create",
        }
    }
}

// The variants have no comments of their own, which would make the schema a `oneOf`. Some model
// providers refuse that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BlockerKind {
    Repository,
    External,
    Safeguard,
    Question,
}

impl BlockerKind {
    pub const ALL: [(&str, Self); 4] = [
        ("repository", Self::Repository),
        ("external", Self::External),
        ("safeguard", Self::Safeguard),
        ("question", Self::Question),
    ];
}
