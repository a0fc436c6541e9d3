//! What Sluice saw when it ran one check on one snapshot.

use serde::{Deserialize, Serialize};

use super::plan::Definition;
use super::report::TestReport;
use crate::model::base::ids::{Digest, LaneId, ReceiptId, Timestamp};
use crate::model::base::snapshot::Snapshot;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub id: ReceiptId,
    pub lane: LaneId,
    pub site: Site,
    /// For a run with the base's tests, the lane's content and the files that were put back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<Digest>,
    pub check: String,
    pub definition: Definition,
    pub snapshot: Snapshot,
    pub asker: Asker,
    pub started: Timestamp,
    /// Absent while the check runs.
    pub end: Option<End>,
    /// Why the operator said that this run does not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_aside: Option<String>,
}

/// The worktree in which a check ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Site {
    Lane,
    Integration,
    /// The integration worktree, at the commit that the lane forked from.
    Control,
    /// A worktree for the checks of workflows.
    Workflow,
    /// A worktree of Sluice's own, with the lane's code and the base's tests.
    BaseTests,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asker {
    Operator,
    Agent,
    Automatic,
    Landing,
    Workflow,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub at: Timestamp,
    pub exit: Exit,
    pub verdict: Verdict,
    /// Why it did not pass.
    pub reason: Option<String>,
    /// Absent if the job died before it could say.
    pub output: Option<Output>,
    #[serde(default, skip_serializing_if = "crate::model::is_default")]
    pub left_processes: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<TestReport>,
    /// How many tests ran, if its report or its output said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<u64>,
    /// Where it ran, if not on the machine that has this receipt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub stdout: Digest,
    pub stderr: Digest,
    pub log_bytes: u64,
    /// Secrets are masked here and in `telling`, but not in the log file.
    pub last_lines: String,
    /// The part of the output that best explains a failure. It is empty after a pass.
    pub telling: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Interrupted,
    Cancelled,
    NotStarted(String),
    /// Its runner failed, which says nothing about the code.
    Lost(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    Inconclusive,
    /// Stopped because its answer was no longer wanted. The ledger leaves it out.
    Cancelled,
}

/// A stored receipt that cannot be relied on.
#[derive(Clone, Debug, PartialEq)]
pub struct Damaged {
    pub id: ReceiptId,
    pub check: String,
    pub cause: String,
}

impl Receipt {
    pub fn verdict(&self) -> Option<Verdict> {
        self.end.as_ref().map(|end| end.verdict)
    }
}

impl End {
    pub fn not_started(at: Timestamp, cause: &str) -> Self {
        let exit = Exit::NotStarted(cause.into());
        Self {
            reason: Some(exit.to_string()),
            exit,
            ..Self::interrupted(at)
        }
    }

    /// The end of a run whose job died before it could record one.
    pub fn interrupted(at: Timestamp) -> Self {
        Self {
            at,
            exit: Exit::Interrupted,
            verdict: Verdict::Inconclusive,
            reason: Some(Exit::Interrupted.to_string()),
            output: None,
            left_processes: false,
            report: None,
            tests: None,
            machine: None,
        }
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Interrupted => f.write_str("interrupted"),
            Self::Cancelled => f.write_str("cancelled"),
            Self::NotStarted(cause) => write!(f, "could not start: {cause}"),
            Self::Lost(cause) => write!(f, "its runner gave no result: {cause}"),
        }
    }
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Inconclusive => "inconclusive",
            Self::Cancelled => "cancelled",
        }
    }
}
