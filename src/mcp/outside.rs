//! Serves the operator's own agent, which works in no lane. It may read every lane, and each
//! change that it asks for waits in the cockpit's inbox.

use tokio::sync::watch;

use super::tools::{ToolResult, ToolUser};
use crate::api::live::approvals;
use crate::api::{Caller, Silent};
use crate::model::agent::approval::{Answer, Subject};
use crate::model::agent::control::Tool;
use crate::model::base::error::{Context, Error, Result};

pub const INSTRUCTIONS: &str = "Sluice runs coding agents in lanes. You may read every lane. Each \
     change that you ask for waits up to five minutes for the operator, who answers in Sluice's \
     cockpit.";

/// The tools on offer, each with its description.
pub const TOOLS: [(&str, &str); 9] = [
    ("list_lanes", "List the project's open lanes."),
    (
        "observe_lane",
        "A lane's state, its checks, its changed files and the end of its screen.",
    ),
    (
        "wait_for_lane",
        "Wait until a lane's agent has finished and its checks are over, or it needs the operator.",
    ),
    (
        "message_lane",
        "Ask the operator to give a lane's agent a message.",
    ),
    (
        "interrupt_lane",
        "Ask the operator to interrupt a lane's agent.",
    ),
    (
        "create_lane",
        "Ask the operator to open a lane, with an agent at work on the prompt.",
    ),
    ("land", "Ask the operator to land lanes."),
    (
        "push",
        "Ask the operator to push lanes and open their pull requests.",
    ),
    ("close", "Ask the operator to close lanes."),
];

/// Dropping the future withdraws any request from the inbox.
pub async fn call(caller: &Caller, client: &str, name: &str, tool: Tool) -> Result<ToolResult> {
    if !TOOLS.iter().any(|(offered, _)| *offered == name) {
        return Err(Error::refused(format!(
            "`{name}` is only for the agent of a lane"
        )));
    }
    let (_is_awaited, awaited) = watch::channel(());
    let runtime = tokio::runtime::Handle::current();
    let caller = caller.clone();
    let client = client.to_owned();
    let work = tokio::task::spawn_blocking(move || {
        let ask = |subject: &Subject| {
            runtime.block_on(ask_the_operator(&caller, &client, subject, awaited.clone()))
        };
        let user = ToolUser {
            caller: &caller,
            listener: &Silent,
            ask: &ask,
        };
        user.call(tool)
    });
    work.await.context("the tool failed")?
}

async fn ask_the_operator(
    caller: &Caller,
    client: &str,
    subject: &Subject,
    mut awaited: watch::Receiver<()>,
) -> Result<Option<Answer>> {
    let ask = approvals::from_outside(client, subject.clone());
    tokio::select! {
        biased;
        _ = awaited.changed() => Ok(None),
        answer = approvals::ask_the_operator(caller, &ask) => answer,
    }
}
