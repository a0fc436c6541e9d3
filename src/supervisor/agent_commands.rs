//! Runs an agent's command or tool in a process of ours, which asks before it changes anything.

use std::cell::Cell;
use std::process::Stdio;

use super::context::PaneContext;
use super::{ASKED_COMMAND, approvals};
use crate::ipc::{AgentAction, AgentRequest, Link, Reply};
use crate::model::agent::approval::{Answer, Subject};
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::model::base::ids::Digest;
use crate::process;

const MAX_OUTPUT_BYTES: usize = 1 << 20;

pub async fn run(caller: &mut Link, context: &PaneContext, action: AgentAction) -> Result<Reply> {
    let (recorder, lane, turned_down) = (&context.recorder, context.launch.lane, Cell::new(false));
    let keyed = if let AgentAction::Tool(tool) = &action {
        tool.key().map(|key| {
            (
                Digest::of(&key.0),
                Digest::of(serde_json::to_vec(tool).unwrap_or_default()),
            )
        })
    } else {
        None
    };
    let Some((key, content)) = keyed else {
        return carry_out(caller, context, action, &turned_down).await;
    };
    let claim = recorder.write(|writer| writer.claim_request(lane, &key, &content));
    if let Some(earlier) = claim.await? {
        return Ok(earlier);
    }
    let reply = carry_out(caller, context, action, &turned_down).await;
    let had_effect = |reply: &&Reply| {
        !turned_down.get()
            && !matches!(
                reply,
                Reply::Ran {
                    outcome: Outcome::Refused,
                    ..
                }
            )
    };
    let _ = recorder
        .write(|writer| writer.settle_request(lane, &key, reply.as_ref().ok().filter(had_effect)))
        .await;
    reply
}

async fn carry_out(
    caller: &mut Link,
    context: &PaneContext,
    action: AgentAction,
    turned_down: &Cell<bool>,
) -> Result<Reply> {
    let (launch, local) = (&context.launch, &context.launch.location.local);
    let dir = match &action {
        AgentAction::Command(called) if launch.sandbox.is_none() => &called.dir,
        _ => &launch.dir,
    };
    let (mut child_link, its_end) = Link::pair().context("cannot make a socket")?;
    let mut command = local.env.clone().outside_lane().command(&local.exe);
    command
        .arg(ASKED_COMMAND)
        .current_dir(dir)
        .stdin(its_end)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    process::detach(&mut command);
    let child = tokio::process::Command::from(command)
        .spawn()
        .context("cannot run the command")?;
    let relay = async move {
        child_link
            .send(&AgentRequest {
                lane: launch.lane,
                common_dir: Some(launch.location.common_dir.clone()),
                is_sandboxed: launch.sandbox.is_some(),
                action,
            })
            .await?;
        while let Ok(subject) = child_link.receive().await {
            turned_down.set(true);
            let answer = match subject {
                Subject::Command { .. } if context.policy.read_only => {
                    Some(Answer::deny("This pane is read-only."))
                }
                subject => approvals::ask(context, subject, caller.closed()).await?,
            };
            turned_down.set(answer != Some(Answer::Allow));
            child_link.send(&answer).await?;
        }
        Ok::<_, Error>(())
    };
    let (output, _) = tokio::join!(child.wait_with_output(), relay);
    let output = output.context("cannot wait for the command")?;
    let outcomes = [Outcome::Done, Outcome::Negative, Outcome::Refused];
    let outcome = outcomes
        .into_iter()
        .find(|outcome| Some(*outcome as i32) == output.status.code());
    let text = |bytes: &[u8]| {
        String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(MAX_OUTPUT_BYTES)..]).into_owned()
    };
    Ok(Reply::Ran {
        outcome: outcome.unwrap_or(Outcome::Inconclusive),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    })
}
