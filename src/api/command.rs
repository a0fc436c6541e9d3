//! What a command is, and the list of all of them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::access::Access;
use super::call::{Call, Handled};
use super::commands::*;
use crate::model::base::error::{Error, Result};

/// One command: its arguments, who may send it, and what it does.
pub trait Action: Listed + Clone + Serialize + DeserializeOwned {
    type Output: Serialize + DeserializeOwned;

    /// Whether a sandboxed agent may send it. That agent can name no lane but its own.
    const SUITS_A_SANDBOX: bool = false;

    /// Whether the project's service is started afterwards, if it has work waiting.
    const STARTS_THE_SERVICE: bool = true;

    fn access(&self) -> Access<'_>;

    fn run(self, call: &Call) -> Handled<Self::Output>;
}

/// Ties a command to its variants of `Command` and `Output`. The list below implements it.
pub trait Listed: Into<Command> {
    fn output_in(output: Output) -> Result<<Self as Action>::Output>
    where
        Self: Action;
}

macro_rules! commands {
    ($($name:ident),* $(,)?) => {
        #[derive(Clone, Serialize, Deserialize)]
        #[allow(clippy::large_enum_variant, reason = "there is one for each request")]
        pub enum Command {
            $($name($name)),*
        }

        /// Each command's output, in the variant that has the command's name.
        #[derive(Serialize, Deserialize)]
        #[allow(clippy::large_enum_variant, reason = "a reply holds it in a box")]
        pub enum Output {
            $($name(<$name as Action>::Output)),*
        }

        impl Command {
            /// All that the log says of a command, since its arguments may hold a prompt.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name)),*
                }
            }

            pub(super) fn access(&self) -> Access<'_> {
                match self {
                    $(Self::$name(action) => action.access()),*
                }
            }

            pub(super) fn suits_a_sandbox(&self) -> bool {
                match self {
                    $(Self::$name(_) => $name::SUITS_A_SANDBOX),*
                }
            }

            pub(super) fn starts_the_service(&self) -> bool {
                match self {
                    $(Self::$name(_) => $name::STARTS_THE_SERVICE),*
                }
            }

            pub(super) fn run(self, call: &Call) -> Handled<Output> {
                match self {
                    $(Self::$name(action) => action.run(call).map(Output::$name)),*
                }
            }
        }

        $(
            impl From<$name> for Command {
                fn from(action: $name) -> Self {
                    Self::$name(action)
                }
            }

            impl Listed for $name {
                fn output_in(output: Output) -> Result<<Self as Action>::Output> {
                    match output {
                        Output::$name(output) => Ok(output),
                        _ => Err(Error::inconclusive("the reply is to another command")),
                    }
                }
            }
        )*
    };
}

commands! {
    // Lanes
    OpenLanes, ListChoices, FindMissingAgent, ListLanes, FindLane, ShowLane, ReadBrief, CountLanes,
    WaitForLane, Attach, AttachInWindow, MarkSeen, Rename, Retarget, ArrangePane, ClosePane, Close,
    Restore, Collect, ListTasks, SaveTask, SaveLaneAsTask,
    // Agents
    SendMessage, WithdrawMessages, StopAgent, Resume, ResumeAll, ListRules, WithdrawRule,
    ListLeases, EndLease, RequestLease, ReturnLease, ListLeasedLanes, ObserveLane, MessageLane,
    InterruptLane, CreateLane,
    // Review
    RunChecks, CheckBase, CancelChecks, ReadEvidence, ReadCheckLog, ReadReceiptLog, ExportEvidence,
    SetAside, Tick, Accept, Replan, ReplanAll, ReadDiff, ReadBlob, ListFiles, AddComment,
    MarkViewed, SendComments, SendFailure, ReadHistory, ReadTurn, Checkpoint, Rewind,
    ReadTimeline, ReadEfforts, CompareAttempts, DiffLanes, ListSessions, LinkSession,
    OpenCovenSession, MessageCovenSession,
    // Landing
    ProposeLanding, DraftMessage, Land, ResumeLanding, Undo, SyncLanes, AbortSync, RefreshPulls,
    SendFeedback,
    // Autopilot
    LandWhenReady, WithdrawApproval, QueueTasks, ReviewLane, DismissQuestion, ShowAutopilot,
    ReadQueue,
    ReadAutopilotLog, PauseAutopilot,
    // Workflows
    ListWorkflows, ReadWorkflow, ReadWorkflowText, ConvertWorkflow,
    StartRun, ResumeRun, PauseRun, CancelRun,
    AnswerRun, ReviseRun, ProposeRevision, DeclareBlocked, ReadRun, PlanGoal, ListRituals,
    ReadRitualParams, PreviewRitual, RunRitual, UndoRitual, SaveRitual, ListExperiments,
    ReadExperiment, RunExperiment,
    // Set-up
    Init, Trust, Examine, TryChecks, Rebuild, ListProjects, AddProject, RemoveProject, ListNames,
    ServiceStatus, StopService, AddHost, ListHosts, RemoveHost, ListDevices, RevokeDevices,
}
